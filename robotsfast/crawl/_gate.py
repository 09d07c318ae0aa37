"""Whether and when a crawler may fetch a URL, for any number of threads, tasks and loops.

Files are fetched on the gate's own threads, and callers only wait for the result. So cancelling or
interrupting one caller never affects the others.
"""

import asyncio
import os
import time
from collections import deque
from collections.abc import Generator
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import partial
from threading import Thread
from typing import Any, NamedTuple, Protocol

from robotsfast._agents import lookup_order
from robotsfast._core import Robots, origin_key, remembered_permit
from robotsfast._errors import FetchError
from robotsfast._fetch.fetcher import Fetcher
from robotsfast._fetch.site import FetchResult, fetch_site
from robotsfast._http.download import LIBRARY_USER_AGENT, new_client
from robotsfast._http.replies import retry_after_seconds
from robotsfast._io.files import StrPath
from robotsfast._io.threads import importing
from robotsfast._store.answers import Held
from robotsfast._store.store import Store
from robotsfast._types import Rule
from robotsfast.crawl._cache import DEFAULT_CACHE_BYTES, CachedSite, RobotsCache
from robotsfast.crawl._limiter import RateLimiter, Slot, gap_after, longest_gap
from robotsfast.crawl._reader import ReaderThread


class UrlObject(Protocol):
    """A URL class such as httpx's or yarl's, whose `str` is the URL as it is sent."""

    @property
    def scheme(self) -> str: ...
    @property
    def host(self) -> str | None: ...


Url = str | bytes | UrlObject


class Permit(NamedTuple):
    """Whether a request may be sent, and the seconds until the slot booked for it. True if allowed.

    A refusal has the `rule` behind it, or else a `problem` in words. If the problem may pass,
    `retry_after` is the seconds until it is worth asking again.
    """

    allowed: bool
    wait: float = 0.0
    rule: Rule | None = None
    problem: str | None = None
    retry_after: float | None = None

    def __bool__(self) -> bool:
        return self.allowed


_NO_HOST = Permit(False, problem="the URL has no valid host")


class Gate:
    """One crawler's robots.txt checks. It fetches and refreshes files, and books request slots.

    Answers are kept in `store`, or else in memory. `agent` is also sent as the User-Agent, unless
    `fetcher` has one of your own. It can be shared between threads, used after a fork, and pickled
    (as its settings).
    """

    def __init__(
        self,
        agent: str,
        store: Store | StrPath | None = None,
        fetcher: Fetcher | None = None,
        *,
        max_cache_bytes: int = DEFAULT_CACHE_BYTES,
    ) -> None:
        lookup_order(agent)
        self.agent, self.max_cache_bytes = agent, max_cache_bytes
        self.fetcher = fetcher or Fetcher()
        if agent != "*" and (not fetcher or fetcher.user_agent == LIBRARY_USER_AGENT):
            self.fetcher = replace(self.fetcher, user_agent=agent)
        with importing:  # Load the extra now, and not on a thread that a fork could interrupt.
            new_client(self.fetcher)
        self.store = store if store is None or isinstance(store, Store) else Store(store)
        self._limiter = RateLimiter()
        self._cache = RobotsCache(self._limiter, self.store, max_cache_bytes)
        self._reader = ReaderThread()
        self._start_afresh()

    def __reduce__(self) -> tuple[Any, ...]:
        make = partial(Gate, max_cache_bytes=self.max_cache_bytes)
        return make, (self.agent, self.store, self.fetcher)

    def check(self, url: Url, max_wait: float | None = None) -> Permit:
        """Whether `url` may be fetched. If so its slot is booked, and `wait` seconds away.

        A slot further off than `max_wait` is not booked, and the permit is a refusal.
        """
        try:  # `_look_up`, inlined for speed. A str skips the conversion.
            origin = origin_key(url)  # type: ignore[arg-type]
        except TypeError:
            origin = origin_key(url := _as_text(url))
        permit: Permit | None = remembered_permit(self._cache.sites, origin, url, time.time())  # type: ignore[arg-type]
        if permit is not None:
            return permit
        if origin is None:
            return _NO_HOST
        return self._book(self._cache.fresh(origin) or self._site(origin), url, max_wait)[0]  # type: ignore[arg-type]

    async def check_async(self, url: Url, max_wait: float | None = None) -> Permit:
        """`check`, without blocking the event loop."""
        text, origin, permit = self._look_up(url)
        if permit is not None:
            return permit
        return self._book(await self._site_async(origin), text, max_wait)[0]

    def acquire(self, url: Url, max_wait: float | None = None) -> Permit:
        """`check`, and sleep until the slot. A wait that is interrupted gives its slot back."""
        text, origin, permit = self._look_up(url)
        while permit is None:
            site = self._site(origin)
            permit, slot = self._book(site, text, max_wait)
            with closing(self._sleeps(site, permit, slot)) as sleeps:
                for seconds in sleeps:
                    if seconds is None:
                        permit = None
                    else:
                        time.sleep(seconds)
        return permit._replace(wait=0.0) if permit.wait else permit

    async def acquire_async(self, url: Url, max_wait: float | None = None) -> Permit:
        """`acquire`, without blocking the event loop. If cancelled, it gives its slot back."""
        text, origin, permit = self._look_up(url)
        while permit is None:
            site = await self._site_async(origin)
            permit, slot = self._book(site, text, max_wait)
            with closing(self._sleeps(site, permit, slot)) as sleeps:
                for seconds in sleeps:
                    if seconds is None:
                        permit = None
                    else:
                        await asyncio.sleep(seconds)
        return permit._replace(wait=0.0) if permit.wait else permit

    def report(self, url: Url, status: int, retry_after: str | bytes | float | None = None) -> None:
        """Pass on a page's status and Retry-After header.

        A 429 or 5xx pauses the site for as long as the header says. With no header, a 429 or 503
        pauses it for a time that doubles until a page is served.
        """
        if isinstance(retry_after, bytes):
            retry_after = retry_after.decode("latin-1")
        seconds = retry_after_seconds(status, str(retry_after or ""))
        if origin := origin_key(_as_text(url)):
            with self._limiter.lock:
                self._limiter.report(origin, status, seconds)
                if self._limiter.pause_left(origin) and (site := self._cache.sites.get(origin)):
                    site.forget()

    def robots(self, url: Url) -> Robots:
        """The robots.txt that `url` goes by, fetched if need be. With none, a FetchError."""
        if (origin := origin_key(_as_text(url))) is None:
            raise FetchError(_NO_HOST.problem)
        site = self._site(origin)
        if site.robots is None:
            raise FetchError(site.why_no_file)
        return site.robots

    def _look_up(self, url: Url) -> tuple[str | bytes, str, Permit | None]:
        """The URL as text, its origin, and its permit if that needs neither a fetch nor a slot."""
        text: Any = url
        try:
            origin = origin_key(text)
        except TypeError:
            origin = origin_key(text := _as_text(url))
        if origin is None:
            return text, "", _NO_HOST
        return text, origin, remembered_permit(self._cache.sites, origin, text, time.time())

    def _site_or_refresh(self, origin: str) -> CachedSite | Future[CachedSite]:
        """It may wait for the store, but not for the network."""
        if site := self._cache.fresh(origin):
            return site
        # A refresh in progress has stored an answer a moment before it applies its Retry-After.
        stored = None if origin in self._refreshes else self._cache.load(origin)
        return stored or self._refresh_of(origin)

    def _site(self, origin: str) -> CachedSite:
        found = self._site_or_refresh(origin)
        return found.result() if isinstance(found, Future) else found

    async def _site_async(self, origin: str) -> CachedSite:
        if site := self._cache.fresh(origin):
            return site
        if self.store is None:
            return await asyncio.wrap_future(self._refresh_of(origin))
        found = await self._reader.call(partial(self._site_or_refresh, origin))
        return await asyncio.wrap_future(found) if isinstance(found, Future) else found

    def _book(
        self, site: CachedSite, url: str | bytes, max_wait: float | None
    ) -> tuple[Permit, Slot | None]:
        """The verdict, and the slot that was booked for it if the site asks for a gap."""
        if site.robots is None:
            retry_after = max(site.due_at - time.time(), 0.0)
            return Permit(False, 0.0, None, site.why_no_file, retry_after), None
        matcher, limiter = site.robots.matcher(self.agent), self._limiter
        decision = matcher.explain(url)
        gap = longest_gap(matcher)
        with limiter.lock:
            if not decision.allowed or not (gap or limiter.pause_left(site.origin)):
                permit = Permit(decision.allowed, 0.0, decision.rule)
                site.remember(matcher, url, permit)
                return permit, None
            now = time.monotonic()
            start = limiter.next_slot(site.origin, site.host, gap, now)
            wait = start - now
            if max_wait is not None and wait > max_wait:
                problem = f"the next slot at {site.origin} is {wait:,.1f} seconds away"
                return Permit(False, 0.0, None, problem, wait - max_wait), None
            if matcher.request_rate:  # It may hold only at other hours.
                gap = gap_after(matcher, wait)
            if slot := (start, start + gap) if gap else None:
                limiter.book(site.host, slot)
        return Permit(True, wait, decision.rule), slot

    def _sleeps(
        self, site: CachedSite, permit: Permit, slot: Slot | None
    ) -> Generator[float | None, None, None]:
        """Yield the sleeps before a request: until its slot, then until a gap after the last send.

        None means that the site was paused meanwhile, so book again. An unused slot is given back.
        """
        if not permit:
            return
        try:
            if permit.wait:
                yield permit.wait
            while not self._limiter.pause_left(site.origin):
                seconds = self._limiter.acquire(site.host, slot[1] - slot[0]) if slot else 0
                if not seconds:
                    slot = None
                    return
                yield seconds
            yield None
        finally:
            if slot:
                self._limiter.release(site.host, slot)

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._refreshes: dict[str, Future[CachedSite]] = {}
        self._queue: deque[str] = deque()
        self._threads = 0

    def _refresh_of(self, origin: str) -> Future[CachedSite]:
        """The site's refresh in progress, which all callers share. It is started if need be."""
        with self._limiter.lock:
            if self._process != os.getpid():  # A fork leaves the threads behind.
                self._start_afresh()
            if refresh := self._refreshes.get(origin):
                return refresh
            refresh = Future()
            refresh.set_running_or_notify_cancel()  # So that no waiter can cancel it.
            if site := self._cache.fresh(origin):
                refresh.set_result(site)
                return refresh
            # They are daemons, unlike an executor's, so Ctrl-C never waits for a slow server.
            if self._threads < self.fetcher.concurrency:
                Thread(target=self._work, name="robotsfast-gate", daemon=True).start()
                self._threads += 1
            self._refreshes[origin] = refresh
            self._queue.append(origin)
            return refresh

    def _work(self) -> None:
        while True:
            with self._limiter.lock:
                if not self._queue:
                    self._threads -= 1
                    return
                origin = self._queue.popleft()
            try:
                site = asyncio.run(self._cache.refresh(origin, self._fetch))
            except Exception as error:
                self._finished(origin).set_exception(error)
            else:
                self._finished(origin).set_result(site)

    def _finished(self, origin: str) -> Future[CachedSite]:
        with self._limiter.lock:
            return self._refreshes.pop(origin)

    async def _fetch(self, origin: str, held: Held | None) -> FetchResult:
        async with new_client(self.fetcher) as client:
            return await fetch_site(origin, held, client.get)


def _as_text(url: Url) -> str | bytes:
    if isinstance(url, str | bytes):
        return url
    if hasattr(url, "scheme") and hasattr(url, "host"):
        return str(url)
    raise TypeError(f"a URL must be str, bytes, httpx.URL or yarl.URL, not {type(url).__name__}")

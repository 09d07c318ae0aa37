"""The gate, against real servers on loopback."""

import asyncio
import gc
import multiprocessing
import os
import pickle
import random
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from itertools import pairwise

import httpx
import pytest
from yarl import URL

from robotsfast import Fetcher, FetchError, Gate, InputError, Permit, Rule
from robotsfast._fetch.site import fetch_site
from robotsfast._http.replies import Reply
from robotsfast.crawl._limiter import RateLimiter
from robotsfast.sites import Answer, Store
from tests.servers import mock_resolver, redirect, refusing, serving
from tests.support import ROOT
from tests.test_docs import blocks, fenced

RULES = "User-agent: *\nDisallow: /private\n"
LOCAL = Fetcher("examplebot/1.0", allow_private=True)
MINUTE, HOUR, DAY = 60, 3600, 24 * 3600


class Clock:
    """Stands in for `time` in the gate's modules. It moves only when told to, or slept on."""

    def __init__(self):
        self.now = time.time() // DAY * DAY  # Midnight, UTC.
        self.on_sleep = lambda: None

    def time(self):
        return self.now

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.on_sleep()
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in ("_gate", "_cache", "_limiter"):
        monkeypatch.setattr(f"robotsfast.crawl.{module}.time", clock)
    for module in ("_fetch.site", "_store.memory", "_store.store"):
        monkeypatch.setattr(f"robotsfast.{module}.time", clock)
    monkeypatch.setattr("robotsfast._http.replies.time", clock)
    return clock


@pytest.fixture
def site():
    with serving({"/robots.txt": RULES}) as site:
        yield site


@pytest.fixture(params=["memory", "store"])
def gate(request, tmp_path):
    return Gate("examplebot", tmp_path / "store" if request.param == "store" else None, LOCAL)


def verdicts(gate, site):
    return [gate.check(site.url + path).allowed for path in ("/page", "/private")]


def waits(gate, site, count):
    return [gate.check(site.url + "/page").wait for _ in range(count)]


def hold_back(site):
    """Make the site answer only once `go` is set. `asked` is set when a request has come."""
    asked, go = threading.Event(), threading.Event()
    page = site.pages["/robots.txt"]
    site.pages["/robots.txt"] = lambda _: (asked.set(), go.wait(30), page)[-1]
    return asked, go


# Verdicts


def test_a_permit_names_its_rule(gate, site):
    site.pages["/robots.txt"] = RULES + "Allow: /private/open\n"
    for _ in range(2):
        assert gate.check(site.url + "/") == Permit(True, 0, None)
        assert gate.check(site.url + "/private") == Permit(False, 0, Rule(False, "/private", 2))
        assert gate.check(f"{site.url}/private/open".encode()).rule.line == 3
        assert not asyncio.run(gate.check_async(site.url + "/private/b"))
    assert site.paths == ["/robots.txt"]


@pytest.mark.parametrize(
    ("status", "expected"),
    [(200, [True, False])]
    + [(status, [True, True]) for status in (401, 403, 404)]
    + [(status, [False, False]) for status in (206, 304, 429, 500, 503)],
)
def test_the_table_of_answers(gate, site, status, expected):
    site.pages["/robots.txt"] = (status, {}, RULES)
    assert verdicts(gate, site) == expected
    assert len(site.paths) == 1


@pytest.mark.parametrize(
    ("later", "expected", "asked_again_after"),
    [
        ((200, {}, "User-agent: *\nDisallow: /page"), [False, True], DAY),
        ((404, {}, ""), [True, True], DAY),
        ((403, {}, ""), [True, False], DAY),
        ((200, {}, "<html>Are you human?"), [True, False], DAY),
        ((200, {}, '{"error": 1}'), [True, False], DAY),
        ((451, {}, ""), [True, False], DAY),
        (redirect("/robots.txt"), [True, False], DAY),
        ((408, {}, ""), [True, False], 10 * MINUTE),
        ((200, {}, bytes(range(256))), [True, False], 10 * MINUTE),
        ((503, {}, ""), [True, False], 10 * MINUTE),
    ],
)
def test_a_stale_file_is_refreshed(clock, gate, site, later, expected, asked_again_after):
    assert verdicts(gate, site) == [True, False]
    site.pages["/robots.txt"] = later
    for lifetime in (DAY, asked_again_after, asked_again_after):
        clock.now += lifetime - 1
        requests = len(site.paths)
        verdicts(gate, site)
        assert len(site.paths) == requests
        clock.now += 1
        assert verdicts(gate, site) == expected
        assert len(site.paths) == requests + (6 if later[0] == 302 else 1)


def test_a_refresh_is_conditional(clock, gate, site):
    site.pages["/robots.txt"] = (200, {"ETag": '"a"'}, RULES)
    verdicts(gate, site)
    site.pages["/robots.txt"] = (304, {}, "")
    for _ in range(2):
        clock.now += DAY
        assert verdicts(gate, site) == [True, False]
    assert [headers["If-None-Match"] for _, headers in site.requests] == [None, '"a"', '"a"']


def test_an_unreachable_site_says_why_and_for_how_long(clock, gate):
    with refusing() as url:
        permit = gate.check(url)
    assert (permit.allowed, permit.rule, permit.retry_after) == (False, None, 10 * MINUTE)
    assert "cannot connect" in permit.problem


def test_being_offline_is_no_answer(clock, gate, site, monkeypatch):
    url = f"http://site.example:{site.port}/page"
    mock_resolver(monkeypatch, lambda _: [], is_online=False)
    permit = gate.check(url)
    assert (permit.allowed, permit.retry_after) == (False, MINUTE)
    assert "offline" in permit.problem
    assert gate.store is None or len(gate.store) == 0
    mock_resolver(monkeypatch, lambda _: ["127.0.0.1"])
    clock.now += MINUTE
    assert gate.check(url)


def test_a_redirect_binds_only_the_first_site(gate, site):
    with serving({"/robots.txt": "", "/other.txt": RULES}) as other:
        site.pages["/robots.txt"] = redirect(other.url + "/other.txt")
        assert verdicts(gate, site) == [True, False]
        assert verdicts(gate, other) == [True, True]


def test_a_private_address_is_refused_and_not_stored(site, tmp_path):
    gate = Gate("examplebot", tmp_path / "store")
    permit = gate.check(site.url + "/page")
    assert not permit
    assert "private address" in permit.problem
    assert (site.paths, len(gate.store)) == ([], 0)


@pytest.mark.parametrize("url", ["", "/page", "mailto:a@example.com", "ftp://127.0.0.1/a"])
def test_a_url_that_no_site_answers_for_is_refused(gate, url):
    for permit in (gate.check(url), asyncio.run(gate.check_async(url))):
        assert not permit
        assert permit.problem


def test_a_url_with_no_scheme(gate, site):
    assert [bool(gate.check(f"127.0.0.1:{site.port}{p}")) for p in ("/a", "/private")] == [1, 0]


def test_the_agent_is_checked_and_sent():
    assert Gate("examplebot/2").fetcher.user_agent == "examplebot/2"
    with pytest.raises(InputError, match="list of names"):
        Gate("GPTBot, CCBot")


def test_a_fetcher_with_no_header_of_its_own_sends_the_agent(site, monkeypatch):
    monkeypatch.delenv("ROBOTSFAST_USER_AGENT", raising=False)
    gate = Gate("examplebot/2", fetcher=Fetcher(timeout=7, allow_private=True))
    assert gate.check(site.url)
    assert site.requests[0][1]["User-Agent"] == "examplebot/2"
    assert gate.fetcher == Fetcher("examplebot/2", timeout=7, allow_private=True)
    assert Gate("examplebot", fetcher=LOCAL).fetcher is LOCAL
    assert Gate("*").fetcher == Fetcher()
    monkeypatch.setenv("ROBOTSFAST_USER_AGENT", "examplebot/3")
    assert Gate("examplebot", fetcher=Fetcher()).fetcher.user_agent == "examplebot/3"


@pytest.mark.parametrize("library", ["yarl", "httpx", "httpx2"])
def test_url_objects_are_judged_as_they_are_sent(clock, gate, site, library):
    url = pytest.importorskip(library).URL
    for path, allowed in [("/page", True), ("/private", False), ("/a/../private", False)]:
        each = url(site.url + path)
        assert gate.check(each).allowed == gate.acquire(each).allowed == allowed
        assert asyncio.run(gate.check_async(each)).allowed == allowed
        assert asyncio.run(gate.acquire_async(each)).allowed == allowed
    gate.report(url(site.url), 429, "30")
    assert waits(gate, site, 1) == [30]


def test_what_is_no_url_is_a_type_error(gate):
    for method in (gate.check, gate.acquire, gate.robots):
        with pytest.raises(TypeError, match=r"yarl\.URL, not int"):
            method(7)


def test_the_file_that_a_url_goes_by(gate, site):
    site.pages["/robots.txt"] = "Sitemap: https://example.com/map.xml"
    assert gate.robots(URL(site.url)).sitemaps == ["https://example.com/map.xml"]
    assert gate.check(site.url)
    assert len(site.paths) == 1
    with refusing() as dead, pytest.raises(FetchError, match="cannot connect"):
        gate.robots(dead)


def test_pickles_from_before_the_move_open():
    def old(value, module, old_module):
        data = pickle.dumps(value, 0)
        assert module in data
        return pickle.loads(data.replace(module, old_module))

    gate = Gate("examplebot", None, LOCAL, max_cache_bytes=7)
    gate = old(gate, b"robotsfast.crawl._gate", b"robotsfast.sites._gate")
    assert (type(gate), gate.fetcher, gate.max_cache_bytes) == (Gate, LOCAL, 7)
    assert old(Permit(True, 2), b"robotsfast.crawl._gate", b"robotsfast.sites._keeper").wait == 2


# Slots


@pytest.mark.parametrize(
    ("lines", "gap"),
    [
        ("", 0),
        ("Crawl-delay: 0.5", 0.5),
        ("Crawl-delay: -3", 0),
        ("Crawl-delay: 999999999999999", DAY),
        ("Request-rate: 4/1m", 15),
        ("Request-rate: 1/999999999999999d", DAY),
        ("Crawl-delay: 20\nRequest-rate: 4/1m", 20),
        ("Crawl-delay: 2\nRequest-rate: 4/1m", 15),
        ("User-agent: other\nCrawl-delay: 9", 0),
    ],
)
def test_slots_are_a_gap_apart(clock, site, lines, gap):
    site.pages["/robots.txt"] = RULES + lines
    gate = Gate("examplebot", fetcher=LOCAL)
    assert gate.check(site.url + "/private").wait == 0  # A refusal books nothing.
    assert waits(gate, site, 3) == [0, gap, 2 * gap]
    clock.now += 10 * gap  # Unused slots are not saved up.
    assert waits(gate, site, 2) == [0, gap]


@pytest.mark.parametrize(
    ("window", "hour", "expected"),
    [
        ("0800-1700", 7.9, [0, 0, 0, 0]),
        ("0800-1700", 8, [0, 1, 2, 3]),
        ("0800-1700", 15, [0, 1, 2, 2]),
        ("2200-0200", 23, [0, 1, 2, 3]),
        ("2200-0200", 12, [0, 0, 0, 0]),
        ("0000-2400", 12, [0, 1, 2, 3]),
    ],
)
def test_a_request_rate_holds_in_its_window(clock, site, window, hour, expected):
    site.pages["/robots.txt"] = f"{RULES}Request-rate: 1/1h {window}"
    clock.now += hour * HOUR
    assert [wait / HOUR for wait in waits(Gate("a", fetcher=LOCAL), site, 4)] == expected


def test_a_slot_too_far_off_is_not_booked(clock, gate, site):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 60"
    assert gate.check(site.url, max_wait=0)
    for _ in range(2):
        permit = gate.check(site.url, max_wait=10)
        assert (permit.allowed, permit.rule, permit.retry_after) == (False, None, 50)
    assert gate.check(site.url, max_wait=60).wait == 60


def test_http_and_https_share_their_slots(clock, tmp_path, monkeypatch):
    mock_resolver(monkeypatch, lambda _: [])
    store = Store(tmp_path / "store")
    store.put([Answer("example.com", b"User-agent: *\nCrawl-delay: 5")])
    gate = Gate("examplebot", store)
    assert [gate.check(f"{scheme}://example.com").wait for scheme in ("http", "https")] == [0, 5]


def test_acquire_sleeps_until_the_slot(site):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 0.1"
    gate = Gate("examplebot", fetcher=LOCAL)
    start = time.monotonic()

    async def three():
        return await asyncio.gather(*(gate.acquire_async(site.url) for _ in range(3)))

    assert [*asyncio.run(three()), gate.acquire(site.url)] == [Permit(True)] * 4
    assert time.monotonic() - start >= 0.29
    assert not gate.acquire(site.url + "/private")


def test_slots_missed_by_a_blocked_loop_do_not_come_together(site):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 0.1"
    gate, times = Gate("examplebot", fetcher=LOCAL), []

    async def one():
        await gate.acquire_async(site.url)
        times.append(time.monotonic())
        if len(times) == 2:
            time.sleep(0.4)

    async def six():
        await asyncio.gather(*(one() for _ in range(6)))

    asyncio.run(six())
    assert times[-1] - times[1] >= 0.4 + 0.29


@pytest.mark.parametrize(
    ("cancelled", "expected"),
    [
        ([0, 1, 2, 3], [1, 2, 3]),
        ([3, 2, 1, 0], [1, 2, 3]),
        ([1], [2, 5, 6]),
        ([2, 0], [1, 3, 5]),
        ([1, 3, 2], [2, 3, 4]),
    ],
)
def test_a_cancelled_wait_gives_its_slot_back(clock, site, cancelled, expected):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 60"
    gate = Gate("examplebot", fetcher=LOCAL)
    gate.acquire(site.url)

    async def cancel_some():
        tasks = [asyncio.create_task(gate.acquire_async(site.url)) for _ in range(4)]
        await asyncio.sleep(0)
        for index in cancelled:
            tasks[index].cancel()
            await asyncio.wait([tasks[index]])
        return waits(gate, site, 3)

    assert asyncio.run(cancel_some()) == [MINUTE * each for each in expected]


def test_an_interrupted_wait_gives_its_slot_back(clock, gate, site):
    def interrupt():
        raise KeyboardInterrupt

    site.pages["/robots.txt"] = RULES + "Crawl-delay: 60"
    gate.acquire(site.url)
    clock.on_sleep = interrupt
    with pytest.raises(KeyboardInterrupt):
        gate.acquire(site.url)
    assert waits(gate, site, 2) == [60, 120]


@pytest.mark.parametrize("seed", range(20))
def test_slots_never_overlap_and_none_is_lost(clock, seed):
    chance, limiter, held = random.Random(seed), RateLimiter(), []
    for _ in range(300):
        clock.now += chance.choice([0, 0, 0.25, 1])
        waiting = [slot for slot in held if slot[0] > clock.now]
        if waiting and chance.random() < 0.45:
            held.remove(slot := chance.choice(waiting))
            limiter.release("host", slot)
            continue
        gap = chance.choice([1, 2, 2, 3])
        starts = sorted({clock.now, *(end for _, end in held if end > clock.now)})
        first = next(t for t in starts if all(end <= t or t + gap <= at for at, end in held))
        assert limiter.next_slot("origin", "host", gap, clock.now) == first
        limiter.book("host", slot := (first, first + gap))
        held.append(slot)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(sorted(held)))


# Pauses


@pytest.mark.parametrize(("status", "header"), [(429, None), (503, "later"), (429, "0")])
def test_with_no_retry_after_the_pause_doubles_until_a_page_is_served(
    clock, gate, site, status, header
):
    assert waits(gate, site, 2) == [0, 0]
    for expected in (1, 2, 4, 8, 16, 32, 60, 60):
        for each in (status, status, 200):  # Requests that were in flight together count once.
            gate.report(site.url, each, header)
        assert waits(gate, site, 1) == [expected]
        clock.now += expected
    gate.report(site.url, 200)
    gate.report(site.url, status, header)
    assert waits(gate, site, 1) == [1]
    clock.now += HOUR
    gate.report(site.url, status, header)
    assert waits(gate, site, 1) == [1]


def test_a_429_for_robots_txt_backs_the_pages_off(clock, gate, site):
    verdicts(gate, site)
    site.pages["/robots.txt"] = (429, {}, "")
    clock.now += DAY
    assert gate.check(site.url) == Permit(True, 1)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("5", 5),
        ("7200", 7200),
        ("0", 1),
        ("9" * 400, DAY),
        (lambda now: formatdate(now + 90, usegmt=True), 90),
        ("Fri, 31 Dec 9999 23:59:59 GMT", DAY),
        ("Sun Nov  6 08:49:37 1994", 1),
        ("-5", 10 * MINUTE),
        ("nan", 10 * MINUTE),
        ("soon", 10 * MINUTE),
    ],
    ids=lambda value: str(value)[:9],
)
def test_retry_after_says_when_to_ask_again(clock, gate, site, header, seconds):
    value = header(clock.now) if callable(header) else header
    site.pages["/robots.txt"] = (503, {"Retry-After": value}, "")
    assert gate.check(site.url).retry_after == seconds
    site.pages["/robots.txt"] = RULES
    clock.now += seconds - 0.5
    assert verdicts(gate, site) == [False, False]
    clock.now += 0.5
    assert verdicts(gate, site) == [True, False]
    assert len(site.paths) == 2


def test_retry_after_on_a_refresh_pauses_the_pages(clock, gate, site):
    verdicts(gate, site)
    site.pages["/robots.txt"] = (429, {"Retry-After": "30"}, "")
    clock.now += DAY
    assert gate.check(site.url) == Permit(True, 30)


def test_a_page_can_pause_its_site(clock, gate, site):
    assert waits(gate, site, 2) == [0, 0]
    for status, header in [(200, "9"), (301, "9"), (500, None), (502, "later")]:
        gate.report(site.url + "/page", status, header)
    assert waits(gate, site, 1) == [0]
    gate.report(site.url + "/page", 429, "30")
    gate.report(site.url + "/page", 429, "5")
    assert waits(gate, site, 2) == [30, 30]
    clock.now += 30
    assert waits(gate, site, 2) == [0, 0]


@pytest.mark.parametrize("retry_after", [b"30", 30, 30.0])
def test_a_pause_may_be_bytes_or_a_number(clock, gate, site, retry_after):
    assert waits(gate, site, 1) == [0]
    gate.report(site.url, 429, retry_after)
    assert waits(gate, site, 1) == [30]


def test_acquire_books_again_if_a_pause_came_meanwhile(clock, gate, site):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 1"
    start = clock.now
    gate.acquire(site.url)
    clock.on_sleep = lambda: clock.now == start and gate.report(site.url, 429, "30")
    assert gate.acquire(site.url)
    assert clock.now - start == 30


# Many callers


def test_threads_and_event_loops_share_one_fetch_and_no_slot(clock, gate, site):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 1"
    asked, go = hold_back(site)

    async def ten():
        return await asyncio.gather(*(gate.check_async(site.url) for _ in range(10)))

    with ThreadPoolExecutor(25) as pool:
        loops = [pool.submit(asyncio.run, ten()) for _ in range(5)]
        threads = [pool.submit(lambda: [gate.check(site.url)]) for _ in range(20)]
        assert asked.wait(30)
        go.set()
        permits = [permit for each in loops + threads for permit in each.result()]
    assert sorted(permit.wait for permit in permits) == list(range(70))
    assert site.paths == ["/robots.txt"]


def test_the_first_caller_can_be_cancelled_and_its_loop_closed(gate, site):
    asked, go = hold_back(site)

    async def give_up():
        first = asyncio.create_task(gate.check_async(site.url))
        await asyncio.to_thread(asked.wait, 30)
        first.cancel()
        await asyncio.wait([first])
        assert first.cancelled()

    async def outlast():
        tasks = [asyncio.create_task(gate.check_async(site.url)) for _ in range(3)]
        await asyncio.sleep(0)
        tasks.pop(0).cancel()
        go.set()
        return await asyncio.gather(*tasks)

    asyncio.run(give_up())
    assert asyncio.run(outlast()) == [Permit(True)] * 2
    assert site.paths == ["/robots.txt"]


def test_a_slow_site_holds_up_no_other(gate, site):
    asked, go = hold_back(site)
    with ThreadPoolExecutor(1) as pool, serving({"/robots.txt": RULES}) as other:
        slow = pool.submit(gate.check, site.url)
        assert asked.wait(30)
        assert verdicts(gate, other) == [True, False]
        assert not slow.done()
        go.set()


def test_no_more_sites_are_asked_at_once_than_the_fetcher_allows(site, monkeypatch):
    mock_resolver(monkeypatch, lambda _: ["127.0.0.1"])
    gate = Gate("examplebot", fetcher=Fetcher(concurrency=2, allow_private=True))
    present, crowds = set(), []

    def page(handler):
        present.add(handler)
        time.sleep(0.02)
        crowds.append(len(present))
        present.remove(handler)
        return RULES

    async def many():
        urls = [f"http://site{number}.example:{site.port}/" for number in range(12)]
        return await asyncio.gather(*map(gate.check_async, urls))

    site.pages["/robots.txt"] = page
    assert all(asyncio.run(many()))
    assert len(crowds) == 12
    assert max(crowds) <= 2


def test_an_error_reaches_the_caller_and_is_not_remembered(site, tmp_path):
    gate = Gate("examplebot", path := tmp_path / "store", LOCAL)
    gate.store.close()
    path.rename(tmp_path / "away")
    with pytest.raises(InputError):
        gate.check(site.url)
    (tmp_path / "away").rename(path)
    assert gate.check(site.url)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_fetch_makes_its_own(gate, site):
    asked, go = hold_back(site)
    with ThreadPoolExecutor(1) as pool:
        parents = pool.submit(verdicts, gate, site)
        assert asked.wait(30)
        child = multiprocessing.get_context("fork").Process(
            target=lambda: os._exit(verdicts(gate, site) != [True, False]), daemon=True
        )
        child.start()
        go.set()
        child.join(30)
    assert (child.exitcode, parents.result()) == (0, [True, False])


def test_gates_that_share_a_store_ask_once(clock, site, tmp_path):
    first = Gate("examplebot", tmp_path / "store", LOCAL)
    second = pickle.loads(pickle.dumps(first))
    assert verdicts(first, site) == verdicts(second, site) == [True, False]
    site.pages["/robots.txt"] = ""
    clock.now += DAY
    assert verdicts(second, site) == verdicts(first, site) == [True, True]
    assert len(site.paths) == 2


def test_a_stored_site_needs_no_thread_or_event_loop(tmp_path, monkeypatch):
    gate = Gate("examplebot", tmp_path / "store")
    gate.store.put(Answer(host, RULES.encode()) for host in ("a.example", "b.example"))

    async def check_async():
        monkeypatch.delattr(asyncio, "run")
        return await gate.check_async("https://a.example/private")

    assert asyncio.run(check_async()).rule.pattern == "/private"
    monkeypatch.delattr(threading.Thread, "start")
    assert gate.check("https://b.example/private").rule.pattern == "/private"


@pytest.fixture
def stored_gate(tmp_path):
    gate = Gate("examplebot", tmp_path / "store")
    gate.store.put(Answer(f"{name}.example", RULES.encode()) for name in "abc")
    return gate


def ask_async(gate, name):
    permit = asyncio.run(asyncio.wait_for(gate.check_async(f"https://{name}.example/private"), 30))
    assert permit.rule.pattern == "/private"


def test_a_locked_store_does_not_block_the_event_loop(stored_gate, caplog):
    is_locked, may_unlock = threading.Event(), threading.Event()

    def hold(_):
        is_locked.set()
        return may_unlock.wait(30)

    async def start(name):
        task = asyncio.create_task(stored_gate.check_async(f"https://{name}.example/private"))
        await asyncio.sleep(0.01)
        assert not task.done()
        return task

    async def cancel_one_and_await_another():
        (await start("b")).cancel()
        waiting = await start("c")
        may_unlock.set()
        return await waiting

    with ThreadPoolExecutor() as pool:
        holding = pool.submit(stored_gate.store.read, hold)
        is_locked.wait()
        asyncio.run(start("a"))  # Its loop closes before the answer comes.
        assert asyncio.run(cancel_one_and_await_another()).rule.pattern == "/private"
        assert holding.result()
    assert not caplog.records


def test_the_reader_thread_ends_when_idle_and_starts_again(stored_gate):
    for name in "ab":
        ask_async(stored_gate, name)
        for thread in threading.enumerate():
            if thread.name == "robotsfast-reader":
                thread.join(30)
                assert not thread.is_alive()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_fork_starts_its_own_reader_thread(stored_gate):
    ask_async(stored_gate, "a")
    child = multiprocessing.get_context("fork").Process(target=ask_async, args=(stored_gate, "b"))
    child.start()
    child.join()
    assert child.exitcode == 0


def test_an_error_of_the_store_reaches_the_coroutine(stored_gate):
    stored_gate.store.close()
    os.remove(stored_gate.store.path)
    with pytest.raises(InputError, match="store"):
        ask_async(stored_gate, "a")


def test_the_recipe_in_the_docs(site):
    recipe = next(b for b in blocks(ROOT / "docs" / "crawling.md", "python") if "aiohttp" in b)
    exec(recipe, names := {})
    times = []
    site.pages |= {"/robots.txt": RULES + "Crawl-delay: 0.1", "/moved": redirect("/private")}
    site.pages |= {"/a": lambda _: times.append(time.monotonic()) or "a", "/b": redirect("/a")}
    urls = [site.url + path for path in ("/a", "/private", "/moved", "/b", "/a/../private")]
    gate, start = Gate("examplebot", fetcher=LOCAL), time.monotonic()
    assert asyncio.run(names["crawl"](gate, urls)) == [b"a", None, None, b"a", None]
    assert sorted(site.paths) == ["/a", "/a", "/b", "/moved", "/robots.txt"]
    assert times[1] - start >= 0.29


def test_the_recipe_for_httpx(site):
    page = (ROOT / "docs" / "crawling.md").read_text(encoding="utf-8")
    exec(next(block for block in fenced(page, "python") if "httpx" in block), names := {})
    site.pages |= {"/robots.txt": RULES, "/a": "a", "/b": redirect("/a")}
    site.pages["/moved"] = redirect("/private")

    async def get(path):
        async with names["polite_client"](gate) as client:
            return (await client.get(site.url + path)).text

    gate = Gate("examplebot", fetcher=LOCAL)
    assert asyncio.run(get("/b")) == "a"
    for path in "/private", "/moved":
        with pytest.raises(httpx.RequestError, match="Disallow: /private"):
            asyncio.run(get(path))
    assert site.paths == ["/robots.txt", "/b", "/a", "/moved"]


# Memory


def test_a_dropped_file_keeps_its_slots_and_its_pause(clock, site):
    site.pages["/robots.txt"] = RULES + "Crawl-delay: 60"
    gate = Gate("examplebot", fetcher=LOCAL, max_cache_bytes=0)
    with serving({"/robots.txt": (503, {"Retry-After": "3600"}, "")}) as busy:
        for slot in range(3):
            assert waits(gate, site, 1) == [60 * slot]
            assert gate.check(busy.url).retry_after == 3600
        assert (len(site.paths), len(busy.paths)) == (3, 1)


def test_memory_is_bounded_and_busy_sites_stay(clock):
    gate, asked = Gate("examplebot", max_cache_bytes=200_000), []

    async def get(url, *_):
        if "busy" in url:
            asked.append(url)
        delay = DAY if "slow" in url else 1
        return Reply(url, 200, [], f"{RULES}Crawl-delay: {delay}".encode(), 0)

    async def check(origin):
        if not gate._cache.fresh(origin):
            await gate._cache.refresh(origin, lambda *known: fetch_site(*known, get))
        return gate.check(origin)

    async def crawl(numbers):
        for number in numbers:
            clock.now += 1
            await check(f"https://site{number}.example")
            await check("https://busy.example")
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    asyncio.run(check("https://slow.example"))
    tracemalloc.start()
    try:
        early, late = asyncio.run(crawl(range(1100))), asyncio.run(crawl(range(1100, 5200)))
    finally:
        tracemalloc.stop()
    assert late - early < 100_000
    assert len(asked) == 1
    assert asyncio.run(check("https://slow.example")).wait == DAY - 5200

"""What some records of WARC files add to a store."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from robotsfast._core import (
    DEFINITIVE,
    FAILED,
    ROBOTS_PATH,
    WarcRecord,
    authority_of,
    origin_key,
    split_key,
)
from robotsfast._http.archived import record_location
from robotsfast._http.codings import COMPRESSED_STARTS
from robotsfast._http.status import NETWORK_FAILURE, NOT_MODIFIED
from robotsfast._store.answers import BATCH_ANSWERS, BATCH_BYTES, Skipped
from robotsfast._store.records import Source, WriteBatch, page_key
from robotsfast._times import seconds_of
from robotsfast.sites.importers.warc._responses import body_of, lacks_body, location_of


class Revisit(NamedTuple):
    """A response without a body, and what it says of the earlier one that had it."""

    origin: str
    target: str
    time: float
    status: int  # 0 if it is the earlier response's.
    etag: str | None
    last_modified: str | None
    digest: str | None
    earlier_url: str
    earlier_time: float | None
    place: str  # Of its record, for messages.
    source: int


class ResponseBatch:
    """It may span files, since a crawl's are small. `answers` leaves out redirects and pages."""

    def __init__(self) -> None:
        self.writes = WriteBatch()
        self.redirects: set[tuple[str, str]] = set()
        self.revisits: list[Revisit] = []
        self.skipped: list[tuple[str, str, int]] = []
        self.finished: list[Source] = []
        self.answers = self._size = 0
        self._now = time.time()

    def is_full(self) -> bool:
        count = len(self.writes.records) + len(self.skipped) + len(self.revisits)
        return count >= BATCH_ANSWERS or self._size > BATCH_BYTES

    def fill(self, responses: Iterator[WarcRecord | Skipped], source: Source) -> bool:
        """Take responses until they end or the batch is full. Returns whether it is."""
        source_id = source.id
        for response in responses:
            if not isinstance(response, WarcRecord):
                self.skipped.append((*response, source_id))
            elif response.is_plain and not (body := response.body).startswith(COMPRESSED_STARTS):
                self.keep(response, response.status, body, None, source_id)
            elif lacks_body(response):
                self.revisits.append(_revisit(response, source))
            else:
                try:
                    body = body_of(response)
                except ValueError as error:
                    if response.target == ROBOTS_PATH:
                        place = record_location(source.name, response)
                        self.skipped.append((place, str(error), source_id))
                else:
                    self.keep(response, response.status, body, location_of(response), source_id)
            if self.is_full():
                return True
        return False

    def keep(
        self,
        response: WarcRecord | Revisit,
        status: int,
        body: bytes,
        location: str | None,
        source: int,
    ) -> None:
        """Any page may be a redirect's target, but its body is kept only if it is a robots.txt."""
        scheme, host = split_key(response.origin)
        kept: bytes | None = body
        if response.target == ROBOTS_PATH:
            page, details = 0, (1, 0, response.etag, response.last_modified, source)
            self.answers += location is None
        else:
            page, details = page_key(response.target), (1, 0, None, None, source)
            if body and (authority := authority_of(status, body)) != DEFINITIVE:
                status, kept = (NETWORK_FAILURE, b"") if authority == FAILED else (status, None)
        if location and (target := split_key(origin_key(location) or "")[1]) not in ("", host):
            self.redirects.add((target, host))
        at = response.time if response.time < self._now else self._now
        self.writes.add(host, page, at, scheme, status, kept, location, details)
        self._size += len(kept or location or "")


def _revisit(response: WarcRecord, source: Source) -> Revisit:
    earlier_time = None
    with suppress(ValueError):
        earlier_time = seconds_of(response.earlier_date)
    # The digest of a 304 is that of its own empty body.
    is_not_modified = response.status == NOT_MODIFIED or "not-modified" in response.profile
    return Revisit(
        response.origin,
        response.target,
        response.time,
        0 if is_not_modified else response.status,
        response.etag,
        response.last_modified,
        None if is_not_modified else response.digest or None,
        response.earlier_url.strip("<>") or response.url,
        earlier_time,
        record_location(source.name, response),
        source.id,
    )

"""robotsfast sites show: what a store holds."""

import argparse
import sys
from functools import partial
from hashlib import sha256
from itertools import groupby

from robotsfast._core import DEFINITIVE, FAILED, authority_of
from robotsfast._errors import InputError
from robotsfast._store.evidence import Evidence, evidence_for
from robotsfast._store.origins import site_key
from robotsfast._store.remote import open_store
from robotsfast._text import printable
from robotsfast._times import given_time, utc_time
from robotsfast.cli._terminal import print_table
from robotsfast.sites import NETWORK_FAILURE, Answer, Store, origin_key


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="a store made by 'sites add'")
    parser.add_argument(
        "sites", nargs="*", default=[], metavar="SITE", help="a host or URL whose history to show"
    )
    parser.add_argument(
        "--body",
        action="store_true",
        help="print only the robots.txt that applies to SITE, as it was served",
    )
    parser.add_argument(
        "--as-of", metavar="DATE", help="show SITE as it was on this date, such as 2026-03-10"
    )


def run(args: argparse.Namespace) -> int:
    if args.body and len(args.sites) != 1:
        raise InputError("--body needs exactly one SITE")
    if args.as_of is not None and not args.sites:
        raise InputError("--as-of needs a SITE")
    as_of = given_time(args.as_of)
    with open_store(args.store) as store:
        if args.body:
            _print_body(args.sites[0], _evidence(store, args.sites[0], as_of).answer)
        elif args.sites:
            header = "site", "answer", "first seen (UTC)", "source", "bytes", "last seen"
            print_table(header, [r for site in args.sites for r in _site_rows(store, site, as_of)])
            for site in filter(origin_key, args.sites):
                _print_evidence(site, _evidence(store, site, as_of))
        else:
            counts = store.count_statuses()
            print_table(("answer", "sites"), [(_status(s), n) for s, n in counts.items()])
    return 0


def _evidence(store: Store, site: str, as_of: float | None) -> Evidence:
    return store.read(partial(evidence_for, site_key(site), as_of))


def _print_body(site: str, answer: Answer | None) -> None:
    if answer is None:
        raise InputError(f"{site}: the store holds no answer for it")
    if not 200 <= answer.status < 300:
        raise InputError(f"{site}: it goes by {_kind(answer)}, for which no body is kept")
    if sys.stdout.isatty():
        for line in answer.body.splitlines():
            print(printable(line.decode(errors="replace").expandtabs()))
    else:
        sys.stdout.buffer.write(answer.body)


def _print_evidence(site: str, evidence: Evidence) -> None:
    answer, responses = evidence
    if answer:
        lines = [f"{site_key(site)} goes by {_kind(answer)}, {_time(answer.fetched_at)}"]
        if 200 <= answer.status < 300:
            lines.append(f"  sha256 {sha256(answer.body).hexdigest()}")
    elif responses:
        lines = [f"{site_key(site)} redirects, and its target's answer for that day is not held"]
    else:
        return
    for url, status, time, location, source in responses:
        if source or len(responses) > 1:
            onward = f" to {location}" if location else ""
            lines.append(f"  {url}: {_status(status)}{onward}, {_time(time)}")
            lines += [f"    from {source}"] if source else []
    print("", *map(printable, lines), sep="\n")


def _status(status: int) -> str:
    return "network failure" if status == NETWORK_FAILURE else f"HTTP {status}"


def _kind(answer: Answer) -> str:
    authority = authority_of(answer.status, answer.body)
    if authority == FAILED and answer.body:
        return f"{_status(answer.status)}, not readable"
    return _status(answer.status) + ("" if authority in (FAILED, DEFINITIVE) else ", inconclusive")


def _site_rows(store: Store, site: str, as_of: float | None) -> list[tuple[str | int, ...]]:
    """A row for each stretch of time in which an origin's answer stayed the same."""
    history = store.history(site)
    if as_of is not None:
        history = [a for a in history if a.fetched_at is not None and a.fetched_at <= as_of]
    if not history:
        return [(site, "unknown" if origin_key(site) else "not a site", "", "", "", "")]
    history.sort(key=lambda answer: answer.origin)  # Crawls often ask under both schemes in turn.
    return [_row(list(same)) for _, same in groupby(history, lambda answer: answer[:3])]


def _row(same: list[Answer]) -> tuple[str | int, ...]:
    first, last = same[0], same[-1]
    source = "imported" if last.imported else "fetched"
    is_failure = authority_of(first.status, first.body) == FAILED
    copy = ("", "") if is_failure else (source, len(first.body))
    last_seen = _time(last.fetched_at) * (len(same) > 1)
    return first.origin, _kind(first), _time(first.fetched_at), *copy, last_seen


def _time(seconds: float | None) -> str:
    if seconds is None or seconds < 0:
        return "undated"
    return f"{utc_time(seconds):%Y-%m-%d %H:%M:%S}"

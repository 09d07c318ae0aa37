"""Which answer wins, now and as of a time, whether the answers are in memory or in a store."""

import gzip
import math
import time
from datetime import UTC, date, datetime
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robotsfast import InputError, Sites
from robotsfast.sites import Answer, Reason, Store, export_answers, import_answers
from tests.support import run

SITE, URL = "https://a.test", "https://a.test/private"
FILE, OPEN = b"User-agent: *\nDisallow: /private", b"User-agent: *\nDisallow:"
PAGE = b"\xef\xbb\xbf\n<!DOCTYPE html><title>Just a moment...</title>"
NO_FILES = [
    b"Access denied",
    b'{"error": "rate limited"}',
    b"# Error\nThe service is unavailable.",
    b"<html><script>\nhost: 'a.test',\nuserAgent: navigator.userAgent,\nallowCookies: true\n",
    b"\x1b\x05\x00\xf8",
]


@pytest.fixture(params=["memory", "store"])
def sites_of(request, tmp_path_factory):
    def make(answers):
        if request.param == "memory":
            return Sites(answers)
        store = Store(tmp_path_factory.mktemp("store") / "s.db")
        for answer in answers:
            store.put([answer])
        return Sites.open(store)

    return make


@pytest.mark.parametrize(
    ("history", "allowed", "reason"),
    [
        ([(FILE, 200), (b"", 401)], False, "RULE"),
        ([(FILE, 200), (PAGE, 403)], False, "RULE"),
        ([(FILE, 200), (PAGE, 200)], False, "RULE"),
        ([(FILE, 200), (b"\r\n" * 2000 + PAGE[3:], 200)], False, "RULE"),
        ([(FILE, 200), (PAGE[3:].decode().encode("utf-16"), 200)], False, "RULE"),
        ([(FILE, 200), (b"", 202)], False, "RULE"),
        ([(FILE, 200), (OPEN[:9], 206)], False, "RULE"),
        ([(FILE, 200), (gzip.compress(OPEN), 200)], False, "RULE"),
        ([(FILE, 200), (b"", 200)], True, "NO_RULE"),
        ([(FILE, 200), (b"<pre>\n" + OPEN, 200)], True, "NO_RULE"),
        ([(FILE, 200), (b"", 404), (b"", 403)], True, "NO_FILE"),
        *(([(FILE, 200), (body, 200)], False, "RULE") for body in NO_FILES),
        *(([(FILE, 200), (b"", status)], False, "RULE") for status in (301, 400, 405, 408, 451)),
        ([(FILE, 200), (b"", 410)], True, "NO_FILE"),
        ([(FILE, 200), (b"", 204)], True, "NO_RULE"),
        ([(FILE, 200), (b"\xef\xbb\xbf# Welcome\r\n\r\n  # all", 200)], True, "NO_RULE"),
        ([(FILE, 200), (b"junk\nSitemap: https://a.test/map.xml", 200)], True, "NO_RULE"),
        ([(FILE, 200), (OPEN.decode().encode("utf-16"), 200)], True, "NO_RULE"),
        ([(b"", 404), (b"<br>\nUser-agent: *\nContent-Signal: ai-train=no", 200)], True, "NO_RULE"),
        ([(PAGE, 200)], True, "INCONCLUSIVE"),
        ([(b"Access denied", 200)], True, "INCONCLUSIVE"),
        ([(b"", 403), (b"", 503)], True, "INCONCLUSIVE"),
        ([(b"", 408)], False, "UNREACHABLE"),
        ([(b"#\x05\xc1\x01\x02", 200)], False, "UNREACHABLE"),
        ([(OPEN, 206)], False, "UNREACHABLE"),
        ([(gzip.compress(OPEN), 200)], False, "UNREACHABLE"),
    ],
)
def test_the_table_of_answers_in_any_order(sites_of, history, allowed, reason):
    answers = [Answer(SITE, body, status, at) for at, (body, status) in enumerate(history)]
    for order in permutations(answers):
        sites = sites_of(order)
        decisions = sites.decide([URL], "bot")
        assert (decisions.verdicts[0], Reason(decisions.reasons[0]).name) == (allowed, reason)
        assert sites.robots(URL).allowed(URL, "bot") is allowed


def test_later_errors_in_a_store_leave_its_file_in_force(tmp_path):
    later = [Answer(SITE, body, 200, 2) for body in NO_FILES] + [Answer(SITE, b"", 405, 3)]
    with Store(tmp_path / "s.db") as store:
        store.put([Answer(SITE, FILE, 200, 1), *later, Answer("b.test", b"", 405, 1)])
    found = Sites.open(store).decide([URL, "b.test/"], "bot")
    assert (found.verdicts, [*found.reasons]) == (b"\0\1", [Reason.RULE, Reason.INCONCLUSIVE])
    assert store.get(SITE).good.body == FILE
    assert b"HTTP 405, inconclusive" in run("sites", "show", store.path, SITE).stdout


def test_an_undated_import_never_displaces_a_dated_answer(sites_of):
    undated = Answer(SITE, OPEN, imported=True)
    assert not sites_of([Answer(SITE, FILE, 200, 0), undated]).allowed(URL, "bot")
    assert sites_of([Answer(SITE, b"", 503, 9), undated]).allowed(URL, "bot")
    assert sites_of([undated, undated._replace(body=FILE), undated]).allowed(URL, "bot")
    assert sites_of([undated]).judge([URL], "bot", as_of=time.time()) == b"\2"


def test_a_date_in_the_future_counts_as_now(sites_of):
    ahead = Answer(SITE, OPEN, 200, time.time() + 1e8, imported=True)
    assert not sites_of([ahead, Answer(SITE, FILE)]).allowed(URL, "bot")


def day(number):
    return datetime(2024, 5, number, 12, tzinfo=UTC)


HISTORY = [
    Answer(SITE, b"", 503, day(2).timestamp()),
    Answer(SITE, OPEN, 200, day(4).timestamp()),
    Answer("a.test", FILE, 200, day(6).timestamp()),
    Answer(SITE, b"", 403, day(7).timestamp()),
    Answer(SITE, OPEN, 200, day(8).timestamp()),
]
VERDICT_BY_DAY = {1: 2, 2: 0, 3: 0, 4: 1, 5: 1, 6: 0, 7: 0, 8: 1, 9: 1}
DAYS = [day(number) for number in VERDICT_BY_DAY]


def test_as_of_one_time(sites_of):
    sites = sites_of(HISTORY[::-1])
    for number, verdict in VERDICT_BY_DAY.items():
        forms = day(number), day(number).timestamp(), date(2024, 5, number), f"2024-05-0{number}"
        for as_of in *forms, np.datetime64(forms[-1]):
            assert sites.judge([URL], "bot", as_of=as_of)[0] == verdict
            robots = sites.robots(URL, as_of)
            assert (2 if robots is None else robots.allowed(URL, "bot")) == verdict
    assert sites.judge([URL], "bot", as_of="2024-05-06T11:59:59Z") == b"\1"
    times = sites.decide([URL] * 2, "bot", as_of=[day(1), day(7)]).fetched_at
    assert (math.isnan(times[0]), times[1]) == (True, day(6).timestamp())


@pytest.mark.parametrize(
    "form",
    [
        list,
        pa.array,
        pl.Series,
        pd.Series,
        lambda days: pa.chunked_array([[each and each.date() for each in days]]),
        pd.Categorical,
        lambda days: pd.Categorical([each and each.replace(tzinfo=None) for each in days]),
        lambda days: [each and f"{each:%Y-%m-%d}" for each in days],
        lambda days: pa.array([each and each.isoformat() for each in days]),
        lambda days: pl.Series([each and f"{each:%Y%m%d%H%M%S}" for each in days]),
        lambda days: pd.Series([each and int(f"{each:%Y%m%d%H%M%S}") for each in days]),
        lambda days: pa.array([each and int(f"{each:%Y%m%d}") for each in days]),
        lambda days: [each and np.int64(f"{each:%Y%m%d%H%M}") for each in days],
        lambda days: np.array([each.timestamp() * 1000 if each else np.nan for each in days]),
    ],
)
def test_as_of_a_time_for_each_url(form):
    times, expected = form([*DAYS, None] * 2000), [*VERDICT_BY_DAY.values(), 2] * 2000
    assert list(Sites(HISTORY).judge([URL] * 20_000, "bot", 2, as_of=times)) == expected


@pytest.mark.parametrize("as_of", [DAYS[:1], DAYS[:3], "yesterday", -5])
def test_times_that_do_not_fit(as_of):
    with pytest.raises(InputError, match="time"):
        Sites(HISTORY).judge([URL] * 2, "bot", as_of=as_of)


def test_an_export_holds_the_whole_history(tmp_path):
    others = [Answer("b.test", FILE, imported=True), Answer("c.test", b"", 301, 9e8)]
    Store(tmp_path / "s.db").put([*HISTORY, *others])
    result = run("sites", "export", tmp_path / "s.db", tmp_path / "out.parquet")
    assert result.stderr.endswith(b"7 answers written\n")
    rows = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert {"origin": "b.test", "status": 200, "fetched_at": None, "body": FILE} in rows
    assert import_answers(tmp_path / "back.db", tmp_path / "out.parquet") == (7, 0)
    sites = Sites.open(tmp_path / "back.db")
    assert list(sites.judge([URL] * 9, "bot", as_of=DAYS)) == list(VERDICT_BY_DAY.values())
    assert sites.judge(["b.test/private", "c.test/private"], "bot") == b"\0\1"
    assert sites.decide(["c.test/private"], "bot").reasons[0] == Reason.INCONCLUSIVE
    assert run("sites", "export", tmp_path / "s.db", tmp_path / "s.db").returncode == 2


@pytest.mark.parametrize("name", ["other.db", "other", "out.csv", "out.parquet.gz"])
def test_an_export_neither_replaces_a_store_nor_takes_another_formats_name(tmp_path, name):
    for each in "s.db", "other.db", "other":
        with Store(tmp_path / each) as store:
            store.put(HISTORY)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="Parquet"):
        export_answers(tmp_path / "s.db", tmp_path / name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before

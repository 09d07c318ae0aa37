"""Which answer wins, now and as of a time, whether the answers are in memory or in a store."""

import gzip
import math
import time
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import permutations
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robotsfast import InputError, Sites
from robotsfast._times import seconds_of_each, seconds_until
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


SPELLINGS = {
    "datetime": lambda time: time,
    "date": datetime.date,
    "8 digits": lambda time: int(f"{time:%Y%m%d}"),
    "12 digits": lambda time: int(f"{time:%Y%m%d%H%M}"),
    "14 digits": lambda time: int(f"{time:%Y%m%d%H%M%S}"),
    "seconds": datetime.timestamp,
    "decimal seconds": lambda time: Decimal(f"{time.timestamp():.3f}"),
    "float32 seconds": lambda time: np.float32(time.timestamp()),
    "milliseconds": lambda time: int(time.timestamp()) * 10**3,
    "nanoseconds": lambda time: int(time.timestamp()) * 10**9,
    "slashes": lambda time: f"{time:%Y/%m/%d}",
    "text": lambda time: f"{time:%Y%m%d%H%M}",
}
COLUMNS = {
    "numpy": lambda cells: pd.Series(cells).to_numpy(),
    "pandas": pd.Series,
    "pandas category": pd.Categorical,
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow dictionary": lambda cells: pa.chunked_array([cells]).dictionary_encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("missing", [[], [None]])
def test_a_time_means_the_same_in_every_kind_of_column(spelling, column, missing):
    times = [SPELLINGS[spelling](datetime(year, 5, 1, 10, 30, tzinfo=UTC)) for year in (2019, 2024)]
    found = seconds_of_each(COLUMNS[column](times + missing))
    assert memoryview(found).format == "d"
    np.testing.assert_array_equal(found, [*map(seconds_until, times + missing)])
    assert datetime.fromtimestamp(found[1], UTC).date() == date(2024, 5, 1)


def test_a_date64_stands_for_the_end_of_its_day():
    found = seconds_of_each(pa.array([date(2024, 5, 1), None], pa.date64()))
    np.testing.assert_array_equal(found, [seconds_until("2024-05-01"), math.nan])


@pytest.mark.parametrize("time", [20240501103000123, "20240501103000123", 20240501103000.5])
@pytest.mark.parametrize("column", [list, pa.array])
def test_a_longer_date_in_digits_is_not_taken_for_a_unix_time(time, column):
    with pytest.raises(InputError, match="is not a time"):
        seconds_of_each(column([time]))


def test_the_core_reads_time_objects_as_python_does():
    random, berlin = Random(1), ZoneInfo("Europe/Berlin")
    zones = [None, UTC, berlin, timezone(-timedelta(hours=9, minutes=30, microseconds=5))]
    cells = [None, math.nan, pd.NaT, pd.NA, 0, 20240501, 1.7e12, "2024-05-01", date(1970, 1, 1)]
    cells += [datetime(2024, 10, 27, 2, 30, tzinfo=berlin, fold=fold) for fold in (0, 1)]
    cells += [datetime(1969, 12, 31, 23, tzinfo=zones[-1]), 10**8, 10**11, 202405011200]
    for _ in range(500):
        moment = datetime(1974, 1, 1) + timedelta(microseconds=random.randrange(8 * 10**15))
        moment = moment.replace(tzinfo=random.choice(zones))
        cells += [moment, moment.date(), moment.timestamp(), int(moment.timestamp())]
        cells.append(pd.Timestamp(moment.replace(tzinfo=UTC)))
        ms, digits = random.randrange(10**12, 10**13), int(f"{moment:%Y%m%d%H%M%S}")
        cells += [ms, float(ms), np.int64(ms), np.int64(ms // 1000), digits, float(digits)]
        cells += [np.datetime64(moment.replace(tzinfo=None), unit) for unit in ("D", "h", "s")]
    wanted = list(map(seconds_until, cells))
    for found in seconds_of_each(cells), seconds_of_each(iter(cells)), map(seconds_of_each, cells):
        np.testing.assert_array_equal(np.array(list(found), float), wanted)


@pytest.mark.parametrize(
    "cell",
    [datetime(1960, 1, 1), date(6000, 1, 1), 2024, -1.0, 10**400, True, math.inf, np.int64(2024)],
)
def test_a_list_with_a_time_that_no_crawl_has(cell):
    with pytest.raises(InputError):
        seconds_of_each([datetime(2024, 1, 1), cell])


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

"""A time means the same however it is spelt, alone or in any kind of column."""

import math
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from robotsfast import InputError, _times
from robotsfast._time_columns import seconds_of_each
from robotsfast._times import seconds_until


@pytest.fixture(autouse=True)
def _in_2027(monkeypatch):
    monkeypatch.setattr(_times, "now", datetime(2027, 1, 1, tzinfo=UTC).timestamp)


SPELLINGS = {
    "datetime": lambda time: time,
    "date": datetime.date,
    "8 digits": lambda time: int(f"{time:%Y%m%d}"),
    "10 digits": lambda time: int(f"{time:%Y%m%d%H}"),
    "10 digits as text": lambda time: f"{time:%Y%m%d%H}",
    "12 digits": lambda time: int(f"{time:%Y%m%d%H%M}"),
    "14 digits": lambda time: int(f"{time:%Y%m%d%H%M%S}"),
    "17 digits": lambda time: int(f"{time:%Y%m%d%H%M%S}120"),
    "20 digits": lambda time: f"{time:%Y%m%d%H%M%S}123456",
    "8 digits with a scale": lambda time: Decimal(f"{time:%Y%m%d}.00"),
    "12 digits with a scale": lambda time: Decimal(f"{time:%Y%m%d%H%M}.00"),
    "14 digits with a scale": lambda time: Decimal(f"{time:%Y%m%d%H%M%S}.000000000"),
    "12 digits with an exponent": lambda time: Decimal(f"{time:%Y%m%d%H%M}").normalize(),
    "text with a scale": lambda time: f"{time:%Y%m%d%H%M}.00",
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
    "pandas frame": lambda cells: pd.DataFrame({"time": cells}),
    "pandas arrow": lambda cells: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells))),
    "pandas arrow dictionary": lambda cells: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.chunked_array([cells[:1], cells[1:]]).dictionary_encode())
    ),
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


@pytest.mark.parametrize(
    "form", ["%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S", "%Y%m%dT%H%M%S.%f", "%Y%m%dT%H"]
)
@pytest.mark.parametrize("zone", ["", "Z", "+01", "-0530", "+05:30"])
def test_the_short_forms_of_iso_8601(form, zone):
    text = datetime(2024, 2, 29, 23, 7, 9, 120_000).strftime(form) + zone
    expected = datetime.fromisoformat(text + "Z" * (not zone)).timestamp()
    assert seconds_until(text) == seconds_of_each([text])[0] == expected


def test_ten_digits_are_a_unix_time_once_it_has_passed(monkeypatch):
    monkeypatch.setattr(_times, "now", lambda: 2024050110)
    for column in [2024050110], ["2024050110"], np.array([2024050110]):
        assert seconds_of_each(column)[0] == seconds_until(column[0]) == 2024050110


def test_a_date64_stands_for_the_end_of_its_day():
    found = seconds_of_each(pa.array([date(2024, 5, 1), None], pa.date64()))
    np.testing.assert_array_equal(found, [seconds_until("2024-05-01"), math.nan])


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (20240501103000123, "2024-05-01T10:30:00.123"),
        ("20240501103000123456", "2024-05-01T10:30:00.123456"),
        (float(20240501103059999), "2024-05-01T10:31:00"),  # The nearest float ends in 60000.
        (2024050110, "2024-05-01T10:00:00"),
        (2_000_000_000, "2033-05-18T03:33:20"),  # There is no month 0.
        (Decimal("202405011030.00"), "2024-05-01T10:30:00"),
        (Decimal("20240501.00"), "2024-05-01T23:59:59.999999"),
        (np.float32(20240502), "2024-05-02T23:59:59.999999"),
    ],
)
def test_a_date_in_digits(time, expected):
    seconds = datetime.fromisoformat(f"{expected}Z").timestamp()
    assert seconds_of_each(time) == seconds_of_each([time])[0] == pytest.approx(seconds, abs=1e-6)


@pytest.mark.parametrize(
    "time",
    [
        *(20241301103000123, "202405011030001234567", 20240501103000.5, 99_999_999_999),
        *(253402300799, "253402300799", 253402300799000, 99991231),  # The end of 9999.
        638501562000000000,  # .NET's ticks.
        *("2024-05-01+01:00", "2024-05-01-05:00"),
    ],
)
@pytest.mark.parametrize("column", [list, pa.array])
def test_what_only_looks_like_a_time(time, column):
    with pytest.raises(InputError, match="is not a time"):
        seconds_of_each(column([time]))


@pytest.mark.parametrize("time", [date(9999, 12, 31), datetime(1969, 1, 1)])
@pytest.mark.parametrize("column", COLUMNS)
def test_no_column_takes_a_time_that_no_crawl_has(time, column):
    with pytest.raises(InputError, match="cannot be a crawl's"):
        seconds_of_each(COLUMNS[column]([time]))


@pytest.mark.parametrize("dtype", [int, float, "datetime64[us]", "datetime64[ns]"])
def test_a_masked_time_is_missing(dtype):
    times = np.array([1714559400] * 2, "datetime64[s]").astype(dtype)
    found = seconds_of_each(np.ma.array(times, mask=[False, True]))
    np.testing.assert_array_equal(found, [1714559400, math.nan])


def test_the_core_reads_time_objects_as_python_does():
    random, berlin = Random(1), ZoneInfo("Europe/Berlin")
    zones = [None, UTC, berlin, timezone(-timedelta(hours=9, minutes=30, microseconds=5))]
    cells = [None, math.nan, pd.NaT, pd.NA, 0, 20240501, 1.7e12, "2024-05-01", date(1970, 1, 1)]
    cells += [datetime(2024, 10, 27, 2, 30, tzinfo=berlin, fold=fold) for fold in (0, 1)]
    cells += [datetime(1969, 12, 31, 23, tzinfo=zones[-1]), 10**8, 10**10, 202405011200]
    for _ in range(500):
        moment = datetime(1974, 1, 1) + timedelta(microseconds=random.randrange(8 * 10**15))
        moment = moment.replace(tzinfo=random.choice(zones))
        cells += [moment, moment.date(), moment.timestamp(), int(moment.timestamp())]
        cells.append(pd.Timestamp(moment.replace(tzinfo=UTC)))
        ms, digits = random.randrange(10**12, 10**13), int(f"{moment:%Y%m%d%H%M%S}")
        cells += [ms, float(ms), np.int64(ms), np.int64(ms // 1000), digits, float(digits)]
        longer = int(f"{moment:%Y%m%d%H%M%S%f}"[:17])
        cells += [longer, float(longer), Decimal(digits), Decimal(ms) / 1000]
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

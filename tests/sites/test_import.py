import gzip
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robotsfast import InputError
from robotsfast.sites import Answer, Store, import_answers
from tests.sites.imports import BODY, OTHER, OVERSIZED, add, states
from tests.support import ROOT, run


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


@pytest.mark.parametrize(
    ("name", "covered", "not_covered"),
    [
        ("example.com", "http://example.com", "http://www.example.com"),
        ("Example.COM.TXT", "https://example.com", "https://example.com:8443"),
        ("example.com.robots.txt", "https://example.com", "ftp://example.com"),
        ("example.com_robots.txt.gz", "https://example.com", "https://example.org"),
        ("example.com/robots.txt", "https://example.com", "https://example.org"),
        ("example.com_8443", "https://example.com:8443", "https://example.com"),
        ("https_example.com", "https://example.com", "http://example.com"),
        ("https___example.com_8443.txt", "https://example.com:8443", "http://example.com:8443"),
        ("https%3A%2F%2Fexample.com%2Frobots.txt", "https://example.com", "http://example.com"),
        ("bücher.example", "https://xn--bcher-kva.example", "https://bucher.example"),
        ("httpbin.org", "https://httpbin.org", "https://bin.org"),
    ],
)
def test_file_names(store, folder, name, covered, not_covered):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(gzip.compress(BODY) if name.endswith(".gz") else BODY)
    assert add(store, folder) == []
    for path in store, folder:
        assert states(path, covered, not_covered) == ["body", "unknown"]


def test_a_folders_bad_files_cost_only_themselves(store, folder):
    files = {
        "good.example": BODY,
        "empty.example": b"",
        "big.example": OVERSIZED,
        "cut.example.gz": gzip.compress(BODY)[:-9],
        "robots.txt": BODY,
        "my notes.txt": b"",
        ".DS_Store": b"\0",
    }
    for name, body in files.items():
        (folder / name).write_bytes(body)
    (folder / "bare.example").mkdir()
    (folder / "bare.example/ads.txt").touch()
    result = run("sites", "add", store, folder)
    *named, summary = result.stderr.decode().splitlines()
    assert (result.returncode, summary) == (0, f"{store}: 2 answers added, 5 records skipped")
    for name in "big.example", "cut.example", "robots.txt", "my notes.txt", "bare.example":
        assert any(str(folder / name) in line for line in named)
    for path in store, folder:
        hosts = (f"{host}.example" for host in ("good", "empty", "big", "cut", "bare"))
        assert states(path, *hosts) == ["body", "open", "unknown", "unknown", "unknown"]


def test_an_origins_file_overrides_its_hosts_and_an_edit_is_taken_up(store, folder):
    (folder / "https_example.com").write_bytes(OTHER)
    (folder / "example.com").write_bytes(BODY)
    os.utime(folder / "https_example.com", (1, 1))
    add(store, folder)
    for path in store, folder:
        assert states(path, "https://example.com", "http://example.com") == ["other", "body"]
    (folder / "example.com").write_bytes(b"")
    add(store, folder)
    assert states(store, "https://example.com", "http://example.com") == ["other", "open"]


def table(path, **columns):
    pq.write_table(pa.table(columns), path)
    return path


def test_parquet_statuses_and_bad_rows(store, tmp_path):
    rows = [
        ("https://a.example/robots.txt", BODY, 200, "body"),
        ("b.example", BODY, 404, "open"),
        ("c.example", None, 403, "open"),
        ("d.example", b"<html>", 503, "shut"),
        ("e.example", None, 429, "shut"),
        ("f.example", None, 0, "shut"),
        ("g.example", b"", 301, "unknown"),
        ("h.example", None, 200, "unknown"),
        ("i.example", BODY, None, "unknown"),
        ("j.example", OVERSIZED, 200, "unknown"),
        ("https://k.example/login", b"<html>", 200, "unknown"),
        (None, BODY, 200, "unknown"),
    ]
    urls, bodies, statuses, expected = zip(*rows, strict=True)
    skipped = add(store, table(tmp_path / "t", url=urls, body=bodies, status=statuses))
    assert [f"row {n} " in line for n, line in enumerate(skipped, 7)] == [True] * 6
    assert states(store, *(f"https://{c}.example" for c in "abcdefghijkl")) == list(expected)


TIMES = [datetime(2025, 3, 1, tzinfo=UTC), datetime(2024, 3, 1, tzinfo=UTC)]


@pytest.mark.parametrize(
    "times",
    [
        *(pa.array(TIMES, pa.timestamp(unit)) for unit in ("s", "ms", "us", "ns")),
        [time.date() for time in TIMES],
        [time.timestamp() for time in TIMES],
        [int(time.timestamp() * 1000) for time in TIMES],
        ["2025-03-01T01:00:00+01:00", "2024-03-01"],
        ["20250301000000", "20240301000000"],
        [20250301000000, 20240301000000],
        [20250301, 20240301],
        [str(int(time.timestamp())) for time in TIMES],
    ],
)
def test_the_newest_row_wins(store, tmp_path, times):
    hosts = pa.array(["a.example"] * 2).dictionary_encode()
    columns = {"Domain": hosts, "Content": [BODY.decode(), OTHER.decode()], "Fetch Time": times}
    assert add(store, table(tmp_path / "t", **columns)) == []
    good = Store(store).get("a.example").good
    assert (good.body, good.fetched_at, good.imported) == (BODY, TIMES[0].timestamp(), True)


@pytest.mark.parametrize(
    "time",
    [datetime(9999, 12, 31), datetime(1, 1, 1), 253402300799, 99991231, 2026, 202603, 46085.4],
)
def test_a_row_whose_time_is_no_crawls_is_skipped(store, tmp_path, time):
    (skipped,) = add(store, table(tmp_path / "t", host=["a.example"], body=[BODY], time=[time]))
    assert "time" in skipped.partition("a.example")[2]
    assert states(store, "a.example") == ["unknown"]


@pytest.mark.parametrize("time", [0, "0", 0.0, "1970-01-01", datetime(1970, 1, 1)])
def test_a_row_whose_time_is_zero_is_undated(store, tmp_path, time):
    (part := tmp_path / "dt=1970-01-01").mkdir()
    assert add(store, table(part / "t", host=["a.example"], body=[BODY], time=[time])) == []
    assert Store(store).get("a.example").good.fetched_at is None


@pytest.mark.parametrize("date", ["", float("nan")])
def test_a_date_that_is_given_must_be_a_time(tmp_path, folder, date):
    (folder / "a.example").write_bytes(BODY)
    with pytest.raises(InputError, match="is not a time"):
        import_answers(tmp_path / "new.db", folder, date=date)
    assert not (tmp_path / "new.db").exists()


def test_columns_are_named_or_asked_for(store, folder):
    table(folder / "part-0.parquet", where=["a.example"], what=[BODY])
    (folder / "_SUCCESS").touch()
    for source in folder, folder / "part-0.parquet":
        result = run("sites", "add", store, source)
        assert result.returncode == 2
        assert b"no site column among where, what; name it with --site-column" in result.stderr
    result = run("sites", "add", store, folder, "--site-column", "where", "--body-column", "what")
    assert result.returncode == 0
    assert states(store, "a.example") == ["body"]


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("date=2025-03-01", "date=2024-03-01"),
        ("dt=20250301", "dt=20240301"),
        ("dt=2025030100", "dt=2025022823"),
        ("dt=2025-03-01-00", "dt=2025-02-28-23"),
        ("dt=20250301/batch=2012345678", "dt=20240301/batch=2012345679"),
        ("dt=202503010000", "dt=20240301000000000"),
        ("dt=20250301T000000Z", "dt=20240301T000000Z"),
        ("snapshot=2025-03/lang=en", "snapshot=2024-03/lang=en"),
        ("year=2025/month=3/day=1", "year=2024/month=12/day=31"),
        ("fetched_at=2025-03-01%2000%3A00%3A00", "fetched_at=2024-03-01%2000%3A00%3A00"),
    ],
)
def test_a_table_is_dated_by_its_folders(store, folder, newer, older):
    for name, body in (newer, BODY), (older, OTHER):
        (folder / name).mkdir(parents=True)
        assert add(store, table(folder / name / "0.parquet", host=["a.example"], body=[body])) == []
    good = Store(store).get("a.example").good
    assert (good.body, good.fetched_at) == (BODY, TIMES[0].timestamp())


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("year=2025", "2025-01-01"),
        ("year=2025/dt=2025-03-04", "2025-03-04"),
        ("year=2025/month=03/dt=20250304", "2025-03-04"),
        ("year=2025/month=2025-03/day=2025-03-04", "2025-03-04"),
        ("month=2025-03/day=04", "2025-03-04"),
        ("month=202503/day=4", "2025-03-04"),
        ("crawl_month=202503", "2025-03-01"),
        ("dt=202503/batch=201210", "2025-03-01"),
        ("Year=2025/Month=3/Day=4/Hour=9", "2025-03-04T09"),
        ("dt=2025-03-04/hour=10", "2025-03-04T10"),
        ("date=2025-03-04/hour=10/loaded=2025-05-31", "2025-03-04T10"),
        ("date=2025-03-04/hour=__HIVE_DEFAULT_PARTITION__", "2025-03-04"),
        ("day=4/hour=23/time=2025-03-04T23%3A00-05%3A00", "2025-03-05T04"),
        ("day=2025-03-04/timestamp=1741082400", "2025-03-04T10"),
        ("dt=2025-03-04/hour=24", "2025-03-04"),
        ("year=2025/month=2/loaded=2025-05-31", "2025-02-01"),
        ("year=2025/month=3/day=4/loaded=2026-05-31T08", "2025-03-04"),
        ("year=2025/month=3/day=4/loaded=2025-03-05T08", "2025-03-04"),
        ("year=2025/month=3/day=4/hour=9/loaded=2025-03-04T08", "2025-03-04T09"),
        ("year=2025/month=3/day=4/expires=1970-01-01", "2025-03-04"),
        ("dt=2025-03-04/day=2", "2025-03-04"),
        ("date=20250304/day=2/hour=7", "2025-03-04T07"),
        ("dt=2025-03-04/month=1", "2025-03-04"),
        ("crawl=CC-MAIN-2024-10/day=2", "2024-03-04"),
        ("ts=2025-03-04T23%3A00-05%3A00/day=4", "2025-03-05T04"),
        ("dt=2025-03-04/candidate=201210", "2025-03-04"),
        ("year=2025/month=3/day=45", None),
        ("date=1970-01-01/hour=10", None),
        ("dt=1970-01-01/hour=10", None),
        ("month=3/day=4/hour=10", None),
        ("batch=201210", None),
    ],
)
def test_several_folders_make_up_one_time(store, folder, name, time):
    (folder / name).mkdir(parents=True)
    assert add(store, table(folder / name / "0.parquet", host=["a.example"], body=[BODY])) == []
    expected = time and datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp()
    assert Store(store).get("a.example").good.fetched_at == expected


@pytest.mark.parametrize("key", ["date", "dt"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("0.csv", "host,body\na.example,#\n"), ("0.jsonl", '{"host": "a.example", "body": "#"}\n')],
)
def test_folders_date_a_table_of_text_too(store, folder, key, name, text):
    (part := folder / f"{key}=2025-03-04/hour=10").mkdir(parents=True)
    (part / name).write_text(text)
    assert add(store, folder) == []
    expected = datetime(2025, 3, 4, 10, tzinfo=UTC).timestamp()
    assert Store(store).get("a.example").good.fetched_at == expected


def test_folders_give_a_status_and_a_crawls_week_but_a_rows_own_time_wins(store, folder):
    for host, status in ("a.example", 503), ("b.example", 200):
        (part := folder / f"crawl=CC-MAIN-2024-10/status={status}").mkdir(parents=True)
        rows = {"host": [host, "www." + host], "body": [BODY] * 2, "time": [None, TIMES[0]]}
        table(part / "0.parquet", **rows)
    assert add(store, folder) == []
    assert states(store, "a.example", "b.example") == ["shut", "body"]
    times = [Store(store).get(host).good.fetched_at for host in ("b.example", "www.b.example")]
    assert times == [datetime(2024, 3, 4, tzinfo=UTC).timestamp(), TIMES[0].timestamp()]


def test_a_tables_compressed_bodies_are_decoded_and_partial_ones_skipped(store, tmp_path):
    hosts, bodies = (
        ["a.test", "b.test", "c.test"],
        [gzip.compress(BODY), gzip.compress(BODY)[:-9], BODY],
    )
    assert (
        len(add(store, table(tmp_path / "t", host=hosts, body=bodies, status=[200, 200, 206]))) == 2
    )
    assert states(store, *hosts) == ["body", "unknown", "unknown"]


@pytest.mark.parametrize(
    "name", ["part-0000.jsonl", "a.json.gz", "urls.CSV", "urls.txt", "part-00000", "README.md"]
)
def test_a_file_of_data_is_no_site(store, folder, name):
    (folder / name).write_bytes(b'{"url": "https://a.example/"}\n')
    result = run("sites", "add", store, folder)
    assert (result.returncode, name in result.stderr.decode()) == (2, True)
    (folder / "a.example").write_bytes(BODY)
    (folder / "shard.zip").write_bytes(b"PK\x03\x04")
    assert len(add(store, folder)) == 2
    assert len(Store(store)) == 1


@pytest.mark.parametrize("name", ["wiki/robots.txt", "wiki.robots.txt", "https_wiki"])
def test_a_host_of_one_word_needs_more_than_its_name(store, folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(BODY)
    assert (add(store, folder), states(store, "https://wiki")) == ([], ["body"])


@pytest.mark.parametrize("content", [None, b"", BODY, b"a,b\n", b"PAR1 and no more"])
def test_a_source_that_cannot_be_read_is_one_line_and_exit_2(store, tmp_path, content):
    if content is not None:
        (tmp_path / "source").write_bytes(content)
    result = run("sites", "add", store, tmp_path / "source")
    [line] = result.stderr.decode().splitlines()
    assert result.returncode == 2
    assert line.startswith(f"robotsfast: {tmp_path / 'source'}: ")


def test_an_undated_table_never_displaces_a_dated_answer(store, tmp_path):
    add(store, table(tmp_path / "old", host=["a.example"], body=[BODY], time=["2014-01-01"]))
    add(store, table(tmp_path / "t", host=["a.example", "b.example"], body=[OTHER] * 2))
    assert states(store, "a.example", "b.example") == ["body", "other"]


PARTS = [
    [Answer("https://a.example", BODY, 200, 2e8, "1"), Answer("b.example", OTHER, imported=True)],
    [Answer("https://a.example", OTHER, 200, 1e8), Answer("https://a.example", b"", 503, 3e8)],
]


@pytest.mark.parametrize("order", [1, -1])
def test_stores_merge_in_any_order(store, folder, tmp_path, order):
    paths = [folder / "part.db", folder / "part.store"]
    for path, answers in zip(paths, PARTS, strict=True):
        with Store(path) as part:
            part.put(answers)
    assert add(store, *paths[::order]) == add(tmp_path / "by folder", folder) == []
    for merged in store, tmp_path / "by folder":
        assert set(Store(merged).answers()) == {*PARTS[0], *PARTS[1]}
        assert states(merged, "a.example", "b.example") == ["body", "other"]


def test_a_store_that_is_written_while_it_is_merged_is_taken_as_it_was(store, tmp_path):
    def write_more(*_):
        part.put([Answer("https://a.example", b"User-agent: *\nDisallow: /new", 200, 4e8)])

    with Store(tmp_path / "part.db") as part:
        part.put(PARTS[0])
        stamp = part.stamp
        import_answers(store, part.path, on_stage=write_more)
        assert part.stamp != stamp
    assert set(Store(store).answers()) == set(PARTS[0])
    assert Store(store).stamp == stamp


def test_a_store_of_version_1_is_merged_and_left_as_it_is(store, folder):
    (folder / "old.db").write_bytes((ROOT / "tests/data/store_0a6ce84.db").read_bytes())
    before = (folder / "old.db").read_bytes()
    assert add(store, folder / "old.db") == []
    assert set(Store(store).answers()) == set(Store(folder / "old.db").answers()) != set()
    assert (folder / "old.db").read_bytes() == before


def test_the_store_itself_and_a_foreign_database_add_nothing(folder):
    with Store(store := folder / "all.db") as opened:
        opened.put(PARTS[0])
    with closing(sqlite3.connect(folder / "other.db")) as other:
        other.execute("CREATE TABLE t (c)")
    [itself], [foreign] = add(store, store), add(store, folder)
    assert ("being added to" in itself, "not a robotsfast store" in foreign) == (True, True)
    with pytest.raises(InputError, match="not a robotsfast store"):
        add(store, folder / "other.db")
    assert set(Store(store).answers()) == set(PARTS[0])


def test_csv_as_people_save_it(store, tmp_path):
    body = BODY.decode()
    rows = [
        "Our crawl;;",
        "Domain;HTTP Status;Content",
        f'a.example;200;"{body}"',
        "b.example;200;",
        "c.example;404;NULL",
        "d.example;200;NULL",
        "e.example;200",
        "f.example;200;" + body.replace("\n", "\\n"),
    ]
    (tmp_path / "t").write_text("\r\n".join(rows), encoding="utf-16", newline="")
    assert len(add(store, tmp_path / "t")) == 3
    expected = ["body", "open", "open", "unknown", "unknown", "unknown"]
    assert states(store, *(f"{c}.example" for c in "abcdef")) == expected


def test_with_no_status_an_empty_cell_is_no_answer(store, tmp_path):
    (tmp_path / "t.csv").write_text(f'a.example,\nb.example,"{BODY.decode()}"\n')
    assert len(add(store, tmp_path / "t.csv", columns={"site": "1", "body": "2"})) == 1
    assert states(store, "a.example", "b.example") == ["unknown", "body"]


def test_a_broken_quote_is_placed_and_gives_no_part_of_a_body(store, tmp_path):
    (tmp_path / "t.csv").write_text('site,body\na.example,"User-agent: *\n')
    with pytest.raises(InputError, match="line 2: a quote is never closed"):
        add(store, tmp_path / "t.csv")
    assert not store.exists() or not len(Store(store))


def test_a_home_page_among_pages_is_no_robots_txt(store, folder):
    urls = ["a.example/", "b.example/robots.txt", "c.example/1", "c.example/2", "c.example/3"]
    table(folder / "0.parquet", url=[f"https://{url}" for url in urls], text=[BODY] * 5)
    assert len(add(store, folder)) == 4
    assert states(store, "https://a.example", "https://b.example") == ["unknown", "body"]

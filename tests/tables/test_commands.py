"""`filter`, `logs` and `sites add` find and read their inputs alike."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robotsfast
from robotsfast import InputError, filter_urls
from robotsfast._time_columns import seconds_of_each
from robotsfast._times import seconds_of
from robotsfast.logs import Scan
from robotsfast.sites import Answer, Store
from tests.logs.support import line
from tests.sites.imports import BODY, OTHER, add, states
from tests.support import ROOT, run

ROBOTS = robotsfast.parse(BODY)
OPEN, SHUT = "https://a.example/public", "https://a.example/private"
NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
each_format = pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl.gz", ".parquet"])


def table(suffix, rows):
    if suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), data := io.BytesIO())
        return data.getvalue()
    if suffix == ".jsonl.gz":
        return gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode())
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter="," if suffix == ".csv" else "\t")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()


@pytest.fixture(params=["local", "remote"])
def folder_of(request, tmp_path):
    """Make a folder of {name: content}, on disk or in fsspec's memory, and return its address."""
    fsspec = pytest.importorskip("fsspec")
    system = fsspec.filesystem("memory" if request.param == "remote" else "file")
    root = f"{'memory:/' * (request.param == 'remote')}{(tmp_path / 'data').as_posix()}"

    def make(files):
        for name, content in files.items():
            system.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
            system.pipe_file(f"{root}/{name}", content)
        return root

    yield make
    system.rm(root, recursive=True)


@each_format
@pytest.mark.parametrize("pattern", ["", "/**/part-*"])
def test_each_command_reads_each_format_anywhere(folder_of, tmp_path, suffix, pattern):
    def source(name, *rows):
        parts = {f"{name}/{i}/part-{i}{suffix}": table(suffix, [r]) for i, r in enumerate(rows)}
        return f"{folder_of({**parts, f'{name}/_SUCCESS': b''})}/{name}{pattern}"

    pages = source("pages", {"url": OPEN, "n": 1}, {"url": SHUT, "n": 2})
    assert filter_urls(pages, tmp_path / "out", ROBOTS, "bot")[:2] == (1, 1)

    requests = ({"url": url, "user_agent": "GPTBot/1.0"} for url in (OPEN, SHUT))
    verdicts = Scan(source("logs", *requests), ROBOTS).columns()["verdict"]
    assert verdicts == ["allowed", "disallowed"]

    bodies = {"a.example": BODY, "b.example": OTHER}
    answers = ({"Host": host, "Robots Txt": body.decode()} for host, body in bodies.items())
    assert add(tmp_path / "store", source("answers", *answers)) == []
    assert states(tmp_path / "store", *bodies) == ["body", "other"]


def test_site_files_stores_and_warc_files_anywhere(folder_of, tmp_path):
    with Store(tmp_path / "part.db") as part:
        part.put([Answer("c.example", BODY)])
    warc = (ROOT / "tests/data/revisit.warc.gz").read_bytes()
    files = {"s/a.example": BODY, "s/b.example/robots.txt": OTHER, "w/0.warc.gz": warc}
    root = folder_of({**files, "w/1.warc.gz": b"", "part.db": (tmp_path / "part.db").read_bytes()})
    skipped = add(store := tmp_path / "store", f"{root}/s", f"{root}/part.db", f"{root}/w")
    assert states(store, "a.example", "b.example", "c.example") == ["body", "other", "body"]
    assert len(Store(store)) > 3
    assert any(line.startswith(f"{root}/w/1.warc.gz") for line in skipped)


def test_a_folder_of_logs_as_a_server_leaves_it(tmp_path):
    request = line("/private").encode() + b"\n"
    files = {"access.log": request, "access.log.2.gz": gzip.compress(request), "robots.txt": BODY}
    for name, content in {**files, "error.log.1": b"2026/03/10 [error] 7#7: no\n"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "current").hardlink_to(tmp_path / "access.log")
    options = "--robots", tmp_path / "robots.txt"
    for _ in range(2):
        result = run("logs", tmp_path, *options, "--html", tmp_path / "report.html")
        assert result.stdout.startswith(b"2 violations")
        assert b"not named as data, such as" in result.stdout
    result = run("logs", tmp_path / "acc*", *options, "--block", tmp_path / "access.log")
    assert (result.returncode, (tmp_path / "access.log").read_bytes()) == (2, request)


@each_format
@pytest.mark.parametrize("column", [None, "Meta.URL"])
def test_a_key_in_json_text_is_a_column(tmp_path, suffix, column):
    cells = [json.dumps({"url": url, "n": 5}) for url in (OPEN, SHUT, 7)] + ["", "{cut"]
    (path := tmp_path / f"in{suffix}").write_bytes(
        table(suffix, [{"text": "a", "meta": cell} for cell in cells])
    )
    report = filter_urls(path, tmp_path / "out", ROBOTS, "bot", column=column, weight="meta.n")
    assert (report.kept, report.dropped, report.invalid) == (1, 1, 3)
    assert "by meta.n: kept 5, dropped 5, could not judge 5" in report.notes
    for wrong in "meta.ulr", "text.url":
        with pytest.raises(InputError, match=f"no column '{wrong}'"):
            filter_urls(path, tmp_path / "out", ROBOTS, "bot", column=wrong)


@each_format
def test_an_import_names_columns_as_the_filter_does(tmp_path, suffix):
    row = {"meta": json.dumps({"at": "a.example"}), "What": BODY.decode(), "third": 503}
    (path := tmp_path / f"in{suffix}").write_bytes(table(suffix, [row]))
    with pytest.raises(InputError, match="name it with --site-column"):
        add(tmp_path / "store", path)
    add(tmp_path / "store", path, columns={"site": "meta.at", "body": "what", "status": "3"})
    assert states(tmp_path / "store", "a.example") == ["shut"]


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-10T13:00:00+01:00",
        "2026-03-10 12:00:00.000 UTC",
        "2026-03-10T12:00Z",
        "2026-03-10T13:00+01:00",
        "20260310T120000Z",
        "20260310120000",
        "20260310120000000",
        "10/Mar/2026:07:00:00 -0500",
        "Tue, 10 Mar 2026 12:00:00 GMT",
        "1773144000",
        "1773144000000000000",
    ],
)
def test_logs_and_tables_read_the_same_times(tmp_path, text):
    (path := tmp_path / "log").write_text(json.dumps({"time": text, "url": OPEN, "ua": "Bot"}))
    assert Scan(path, ROBOTS).columns()["time"] == [NOON]
    assert seconds_of(text) == seconds_of_each([text])[0] == NOON.timestamp()


@pytest.mark.parametrize("text", ["2026-03-10 12:00:00 IST", "2026-03-10 12:00:00 (local)"])
def test_a_time_in_an_unknown_zone_is_refused(text):
    with pytest.raises(InputError, match="is not a time"):
        seconds_of_each([text])

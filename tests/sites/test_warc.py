import base64
import gzip
import hashlib
import io
import signal
import sqlite3
import subprocess
import sys
import time
import zlib
from contextlib import closing, suppress
from random import Random

import psutil
import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from examples.workloads.warcs import write_crawl
from robotsfast import Sites, Verdict
from robotsfast._core import WarcSplitter
from robotsfast.sites import Reason, Store, import_answers
from robotsfast.sites.importers.warc import _batch, _import
from tests.sites.imports import BODY, OTHER, OVERSIZED, add, states
from tests.support import ROOT, command


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def record(url, status=200, body=b"", day=1, year=2025, warc=(), **headers):
    """A request and its response, as uncompressed WARC records."""
    out = io.BytesIO()
    writer = WARCWriter(out, gzip=False)
    fields = [(name.replace("_", "-"), value) for name, value in headers.items()]
    for kind, http, payload in (
        ("request", StatusAndHeaders("GET / HTTP/1.1", [], is_http_request=True), b""),
        ("response", StatusAndHeaders(f"{status} X", fields, protocol="HTTP/1.1"), body),
    ):
        writer.write_record(
            writer.create_warc_record(
                url if "/" in url[8:] else url + "/robots.txt",
                kind,
                io.BytesIO(payload),
                len(payload),
                http_headers=http,
                warc_headers_dict={
                    "WARC-Date": f"{year}-01-{day:02}T00:00:00Z",
                    "WARC-Record-ID": f"<urn:test:{kind}:{zlib.crc32(url.encode())}:{day}>",
                    **dict(warc),
                },
            )
        )
    return out.getvalue()


def warc(path, records, pack=gzip.compress):
    path.write_bytes(b"".join(map(pack, records)))
    return path


def chain(site, redirects):
    hops = [
        record(f"{site}/{n or 'robots.txt'}", 301, Location=f"/{n + 1}") for n in range(redirects)
    ]
    return [*hops, record(f"{site}/{redirects}", 200, BODY)]


def raw_record(kind, url, block, day=2, **fields):
    """A record that warcio would not write."""
    fields = {"Type": kind, "Target_URI": url, "Date": f"2025-01-{day:02}T00:00:00Z", **fields}
    head = "".join(f"WARC-{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.1\r\n{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def revisit(url, payload, block=b"HTTP/1.1 200 OK\r\n\r\n", **fields):
    digest = "sha1:" + base64.b32encode(hashlib.sha1(payload).digest()).decode()
    return raw_record("revisit", url, block, Payload_Digest=digest, **fields)


OK = b"HTTP/1.1 200 OK\r\n\r\n"
A_ROBOTS, B_ROBOTS = "https://a.example/robots.txt", "https://b.example/robots.txt"
ZIPPED = gzip.compress(BODY)
A = "https://a.example"
B = "https://b.example"
CRAWLS = {
    "plain": ("body", [record(A, 200, BODY)]),
    "missing": ("open", [record(A, 404, BODY)]),
    "failing": ("shut", [record(A, 500, BODY)]),
    "throttled": ("shut", [record(A, 429)]),
    "newest": ("other", [record(A, 200, BODY, 1), record(A, 200, OTHER, 2)]),
    "last good": ("body", [record(A, 200, BODY, 1), record(A, 503, day=2)]),
    "across hosts": ("body", [record(A, 301, Location=B + "/robots.txt"), record(B, 200, BODY)]),
    "respelt": (
        "body",
        [record(A, 302, location="//B.example:443/a b#c"), record(B + "/a%20b", 200, BODY)],
    ),
    "to a 404": ("open", [record(A, 301, Location=B + "/x"), record(B + "/x", 404)]),
    "to a 503": ("shut", [record(A, 301, Location=B + "/robots.txt"), record(B, 503)]),
    "newer redirect": (
        "other",
        [record(A, 200, BODY), record(A, 301, day=2, Location="/x"), record(A + "/x", 200, OTHER)],
    ),
    "older redirect": (
        "body",
        [record(A, 200, BODY, 2), record(A, 301, Location="/x"), record(A + "/x", 200, OTHER)],
    ),
    "five hops": ("body", chain(A, 5)),
    "six hops": ("open", chain(A, 6)),
    "loop": ("open", [record(A, 301, Location="/robots.txt")]),
    "cookie check": ("body", [record(A, 302, Location="/robots.txt"), record(A, 200, BODY)]),
    "to a page": (
        "body",
        [record(B + "/y", 200, OTHER), record(A, 301, Location="/x"), record(A + "/x", 200, BODY)],
    ),
    "the page of that time": (
        "body",
        [
            record(A, 301, year=2023, Location="/x"),
            *(record(A + "/x", 200, OTHER, year=year) for year in (2022, 2024)),
            record(A + "/x", 200, BODY, year=2023),
        ],
    ),
    "revisit": ("body", [record(B, 200, BODY), revisit(A_ROBOTS, BODY)]),
    "revisit of a page": ("body", [record(B + "/x", 200, BODY), revisit(A_ROBOTS, BODY)]),
    "revisit of gzip": (
        "body",
        [record(B, 200, ZIPPED, Content_Encoding="gzip"), revisit(A_ROBOTS, ZIPPED)],
    ),
    "bare revisit": (
        "body",
        [record(B, 200, BODY), revisit(A_ROBOTS, BODY, b"", Refers_To_Target_URI=B_ROBOTS)],
    ),
    "revisit of an error": (
        "open",
        [record(A, 200, BODY), revisit(A_ROBOTS, b"gone", b"HTTP/1.1 404 Not Found\r\n\r\n")],
    ),
    "to a revisit": (
        "body",
        [
            record(A, 301, day=2, Location="/x"),
            revisit(A + "/x", BODY),
            record(B + "/y", 200, BODY, year=2020),
        ],
    ),
    "not modified": ("body", [record(A, 200, BODY, ETag="1"), record(A, 304, day=2, ETag="1")]),
    "early hints": (
        "body",
        [raw_record("response", A_ROBOTS, b"HTTP/1.1 103 X\r\nLink: <a>\r\n\r\n" + OK + BODY)],
    ),
    "brackets": ("body", [raw_record("response", f"<{A_ROBOTS}>", OK + BODY)]),
    "resource": ("body", [raw_record("resource", A_ROBOTS, BODY)]),
    "folded header": (
        "body",
        [
            raw_record("response", A_ROBOTS, b"HTTP/1.0 301\nLOCATION :\n\t/x\nA: b\n c\n\n"),
            record(A + "/x", 200, BODY, 2),
        ],
    ),
    "one line end": ("body", [record(B, 200, OTHER)[:-2], record(A, 200, BODY)[:-2]]),
    "decoded, with its headers kept": (
        "body",
        [record(A, 200, BODY, Content_Encoding="br", Transfer_Encoding="chunked")],
    ),
    "a page only": ("unknown", [record(A + "/page", 200, BODY)]),
    "decoded": ("body", [record(A, 200, BODY, X_Crawler_Content_Encoding="gzip")]),
    "gzip": ("body", [record(A, 200, ZIPPED, Content_Encoding="gzip")]),
    "chunked": (
        "body",
        [record(A, 200, b"%x\r\n%s\r\n0\r\n\r\n" % (len(BODY), BODY), Transfer_Encoding="chunked")],
    ),
}


@pytest.fixture(params=["one batch", "a batch for each record"])
def batches(request, monkeypatch):
    if request.param != "one batch":
        monkeypatch.setattr(_batch, "BATCH_ANSWERS", 1)


@pytest.mark.parametrize("name", CRAWLS)
@pytest.mark.usefixtures("batches")
def test_a_crawl_means_the_same_in_any_order_and_any_files(tmp_path, name):
    expected, records = CRAWLS[name]
    layouts = [
        [warc(tmp_path / "one.warc.gz", records)],
        [warc(tmp_path / "reversed.warc", records[::-1], bytes)],
        [warc(tmp_path / "whole.warc.gz", [b"".join(records)])],
        [warc(tmp_path / f"{n}.warc.gz", [one]) for n, one in enumerate(records)],
    ]
    for number, sources in enumerate(layouts):
        assert add(tmp_path / f"{number}.db", *sources) == []
        assert states(tmp_path / f"{number}.db", A, "http://a.example") == [expected, "unknown"]


WHOLE = record(A, 200, BODY)
BAD_RECORDS = {
    "lost target": lambda: record(A, 301, Location=B + "/gone"),
    "HEAD": lambda: record(A, 200).replace(b"GET / HTTP/1.1", b"HEAD / HTTP/2."),
    "truncated": lambda: record(A, 200, BODY, warc={"WARC-Truncated": "length"}),
    "short": lambda: record(A, 200, BODY, Content_Length="999"),
    "oversized": lambda: record(A, 200, OVERSIZED),
    "bomb": lambda: record(A, 200, gzip.compress(OVERSIZED * 2, 1), Content_Encoding="gzip"),
    "cut gzip": lambda: record(A, 200, ZIPPED[:-12], Content_Encoding="gzip"),
    "segment": lambda: record(A, 200, BODY, warc={"WARC-Segment-Number": "1"}),
    "cut page": lambda: record(A, 301, Location="/x") + record(A + "/x", 206, BODY),
    "304 of nothing": lambda: record(A, 304, ETag="1"),
    "unknown coding": lambda: record(A, 200, b"\x28\xb5", Content_Encoding="zstd"),
    "no status": lambda: record(A, "OK", BODY),
    "no date": lambda: WHOLE.replace(b"2025-01-01", b"some time "),
    "no host": lambda: record("https://a example/robots.txt", 200, BODY),
    "junk": lambda: b"junk\r\nand more\r\n",
}


@pytest.mark.parametrize("name", BAD_RECORDS)
def test_a_bad_record_is_named_and_the_import_goes_on(store, tmp_path, name):
    records = [record(B, 200, BODY), BAD_RECORDS[name](), record("https://c.example", 200, OTHER)]
    [skipped] = add(store, warc(tmp_path / "x.warc.gz", records))
    assert ("after record 2" if name == "junk" else "example/robots.txt") in skipped
    assert states(store, A, B, "https://c.example") == ["unknown", "body", "other"]


@pytest.mark.parametrize(
    "later",
    [
        lambda: record(A, 301, day=2),
        lambda: record(A, 301, day=2, Location="http://["),
        lambda: record(A, 301, day=2, Location="/robots.txt"),
    ],
)
def test_a_redirect_with_no_end_is_inconclusive(store, tmp_path, later):
    assert add(store, warc(tmp_path / "x.warc.gz", [later()])) == []
    assert Sites.open(store).decide([A], "bot").reasons[0] == Reason.INCONCLUSIVE
    assert add(store, warc(tmp_path / "y.warc.gz", [WHOLE])) == []
    assert states(store, A) == ["body"]


@pytest.mark.parametrize("request_comes_first", [True, False])
@pytest.mark.parametrize("status", [200, 404])
def test_only_a_heads_own_response_is_left_out(store, tmp_path, request_comes_first, status):
    def exchange(method, day, status, body):
        warc = {"WARC-Concurrent-To": f"<urn:test:request:{zlib.crc32(A.encode())}:{day}>"}
        request, _, response = record(A, status, body, day, warc=warc).rpartition(b"WARC/1.0")
        request = request.replace(b"GET / HTTP/1.1", method.ljust(14))
        return [request, b"WARC/1.0" + response][:: 1 if request_comes_first else -1]

    head, get = b"HEAD / HTTP/2", b"GET / HTTP/2"
    records = [*exchange(head, 1, status, b""), *exchange(get, 2, 200, BODY)]
    records += exchange(head, 3, status, b"")
    assert len(add(store, warc(tmp_path / "x.warc.gz", records))) == 2
    assert [answer.body for answer in Store(store).answers()] == [BODY]


def test_a_status_line_in_lower_case(store, tmp_path):
    records = [WHOLE.replace(b"HTTP/1.1 200", b"http/1.1 200")]
    assert add(store, warc(tmp_path / "x.warc.gz", records)) == []
    assert states(store, A) == ["body"]


def test_damage_to_any_byte_of_a_gzip_member_costs_only_that_member(tmp_path):
    before, middle, after = (gzip.compress(record(s, 200, BODY)) for s in (B, A, "http://c.test"))
    for at in Random(1).sample(range(10, len(middle)), 20):
        flipped = middle[:at] + bytes([middle[at] ^ 16]) + middle[at + 1 :]
        for name, damaged in ("flipped", flipped), ("cut", middle[:at]):
            with suppress(zlib.error):
                # A flip in padding, or to an equal back-reference, damages nothing.
                if zlib.decompress(damaged, wbits=31) == gzip.decompress(middle):
                    continue
            store = tmp_path / f"{name}{at}.db"
            assert add(store, warc(tmp_path / "x.warc.gz", [before, damaged, after], bytes))
            assert states(store, B, A, "http://c.test") == ["body", "unknown", "body"]


def test_a_crawls_folder_is_searched_at_any_depth_and_its_bad_files_are_named(store, folder):
    deep = folder / "segments/1/robotstxt"
    deep.mkdir(parents=True)
    warc(deep / "0.warc.gz", [record(A, 301, Location=B + "/robots.txt")])
    warc(
        deep / "1.warc.gz", [ZIPPED[:10] + b"\xff" * 9, gzip.compress(record(B, 200, BODY))], bytes
    )
    (deep / "2.warc.gz").touch()
    first, second = add(store, folder)
    assert ("1.warc.gz" in first, "2.warc.gz" in second) == (True, True)
    assert states(store, A, B) == ["body", "body"]


def test_a_cut_off_file_that_was_compressed_whole_gives_its_whole_records(store, tmp_path):
    packed = gzip.compress(record(B, 200, BODY) + WHOLE)
    assert add(store, warc(tmp_path / "x.warc.gz", [packed[:-20]], bytes))
    assert states(store, A, B) == ["unknown", "body"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_cut_off_file_never_gives_part_of_a_body(tmp_path, pack):
    first, second = pack(record(B, 200, BODY)), pack(WHOLE)
    for end in range(len(second) - 60, len(second) - 12, 5):
        store = tmp_path / f"{end}.db"
        assert add(store, warc(tmp_path / "x.warc", [first, second[:end]], bytes))
        assert Sites.open(store).judge([A, B], "bot") == bytes([Verdict.UNKNOWN, Verdict.ALLOWED])


WWW = "https://www.a.example"
YEARS_APART = [
    record(A, 301, year=2021, Location=WWW + "/robots.txt") + record(WWW, 200, OTHER, year=2021),
    record(WWW, 301, year=2024, Location=A_ROBOTS),
]


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("order", [1, -1])
def test_redirects_of_different_years_make_no_loop(tmp_path, order):
    files = [warc(tmp_path / f"{n}.warc.gz", [year]) for n, year in enumerate(YEARS_APART)][::order]
    assert len(add(tmp_path / "together", *files)) == 1
    assert sum(len(add(tmp_path / "apart", file)) for file in files) == 1
    for store in tmp_path / "together", tmp_path / "apart":
        assert states(store, A, WWW) == ["other", "other"]


@pytest.mark.usefixtures("batches")
@pytest.mark.parametrize("target", [B_ROBOTS, B + "/page"])
def test_a_redirect_is_not_joined_to_another_years_answer(store, tmp_path, target):
    records = [record(A, 301, Location=target), record(target, 404, year=2021)]
    [skipped] = add(store, warc(tmp_path / "x.warc.gz", records))
    assert "no answer from there is held for that day" in skipped
    assert states(store, A) == ["unknown"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (record(A, 301, Location=B_ROBOTS), "body"),
        (record(A, 301, day=9, Location=B_ROBOTS), "unknown"),
        (revisit(A_ROBOTS, BODY, Refers_To_Target_URI=B_ROBOTS), "body"),
        (revisit(A_ROBOTS, OTHER, Refers_To_Target_URI=B_ROBOTS), "unknown"),
        (
            revisit(A_ROBOTS, ZIPPED, Refers_To_Target_URI=B_ROBOTS, Refers_To_Date="2025-01-01"),
            "body",
        ),
    ],
    ids=["redirect", "late redirect", "revisit", "revisit of another body", "revisit by date"],
)
def test_what_an_earlier_import_stored_is_used(store, tmp_path, later, expected):
    add(store, warc(tmp_path / "1.warc.gz", [record(B, 200, BODY)]))
    assert len(add(store, warc(tmp_path / "2.warc.gz", [later]))) == (expected == "unknown")
    assert states(store, A) == [expected]


@pytest.mark.parametrize("name", ["revisit.warc.gz", "dictionary.warc.zst"])
def test_reported_archives(store, name):
    assert add(store, ROOT / "tests/data" / name) == []
    urls = ["https://shop.example/hats", "https://shop.example/staff/rota"]
    assert list(Sites.open(store).judge(urls, "bot")) == [Verdict.ALLOWED, Verdict.DISALLOWED]


@pytest.mark.parametrize("error", [-9, -1000, 9, 300, 10**6, 10**8])
def test_a_wrong_length_never_gives_a_wrong_body(store, tmp_path, error):
    right = len(OK + BODY)
    wrong = raw_record("response", A_ROBOTS, OK + BODY).replace(
        b"Length: %d" % right, b"Length: %d" % (right + error)
    )
    assert add(store, warc(tmp_path / "x.warc", [wrong, record(B, 200, BODY)], bytes))
    assert states(store, A) == ["unknown"]
    assert states(store, B) == ["body"] or error == 10**8


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)])
def test_large_records_among_small_ones(store, tmp_path, pack):
    padding = b"#" * (1 << 20) + b"\n"
    video = raw_record("response", B + "/video", OK + bytes(33 << 20))
    records = [record(A, 301, day=2, Location="/x"), video, record(A + "/x", 200, padding + BODY)]
    assert add(store, warc(tmp_path / "x.warc", [*records, record(B, 200, OTHER)], pack)) == []
    assert states(store, A, B) == ["body", "other"]


def test_damage_in_a_large_member_is_found_before_any_of_it_is_used(store, tmp_path):
    whole = gzip.compress(WHOLE + raw_record("metadata", B, bytes(5 << 20)), 0)
    damaged = whole.replace(b"Disallow: /private", b"Disallow: /pr1vate")
    assert add(
        store, warc(tmp_path / "x.warc.gz", [damaged, gzip.compress(record(B, 200, BODY))], bytes)
    )
    assert states(store, A, B) == ["unknown", "body"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_generated_crawl(store, folder, monkeypatch, workers):
    monkeypatch.setattr(_import, "_MIN_GROUP_BYTES", 1)
    expected = write_crawl(folder, [BODY, OTHER], files=5, sites_each=120)
    assert import_answers(store, folder, workers=workers) == (len(expected), 0)
    held = Store(store).get_many(list(expected))
    found = {origin: good or failure for origin, (good, failure) in held.items()}
    assert {origin: (a.status, a.body) for origin, a in found.items()} == expected


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_the_command(store, folder, name):
    for number in range(2):
        warc(folder / f"{number}.warc", [WHOLE * 10_000], bytes)
    Store(store).close()
    with closing(sqlite3.connect(store)) as other:
        other.execute("BEGIN IMMEDIATE")  # So the workers cannot finish.
        arguments = command("sites", "add", store, folder, "--workers", 2)
        with subprocess.Popen(arguments, stderr=subprocess.PIPE) as process:
            parent = psutil.Process(process.pid)
            while sum(child.num_threads() > 1 for child in parent.children()) < 2:
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(getattr(signal, name))
            # The workers share its standard error, which ends only when they do.
            errors = process.communicate(timeout=30)[1]
    assert name == "SIGKILL" or (process.returncode, errors) == (130, b"")


def split(content, piece_bytes):
    splitter, found = WarcSplitter(), []
    for at in range(0, len(content), piece_bytes):
        found += splitter.feed(content[at : at + piece_bytes])
    found += splitter.end("")
    return [each if isinstance(each, tuple) else (each.url, each.body) for each in found]


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ("Location: a\r\n\tb \r\n \r\n c", "a b c"),
        ("Location:\r\n é", "é"),
        ("Location:\r\nLocation: a\r\nOther: x\r\n y\r\nlocation: b\r\n c", "a\nb c"),
        pytest.param("Location: é" + "\n a" * 80_000, "é" + " a" * 80_000, id="many lines"),
    ],
)
def test_a_field_on_several_lines(lines, wanted):
    splitter = WarcSplitter()
    splitter.feed(raw_record("response", B_ROBOTS, f"HTTP/1.1 200 OK\r\n{lines}\r\n\r\n".encode()))
    assert [each.location for each in splitter.end("")] == [wanted]


def test_what_a_response_lacks_or_cannot_send_back_is_stored_as_null(store, folder):
    block = b"HTTP/1.1 200 OK\r\nETag: a\r\nETag: b\r\n\r\n" + BODY
    import_answers(store, warc(folder / "a.warc.gz", [raw_record("response", A_ROBOTS, block)]))
    with closing(sqlite3.connect(store)) as connection:
        query = "SELECT location, etag, last_modified, typeof(zstd) FROM answers, bodies"
        assert connection.execute(query).fetchall() == [(None, None, None, "blob")]


def test_damaged_content_is_split_alike_in_any_pieces_and_its_neighbours_survive():
    random, before, after = Random(1), record(B, 200, BODY), record("http://c.test", 200, OTHER)
    for _ in range(500):
        start = random.randrange(len(WHOLE))
        junk = random.choice([b"", b"\r\n", b"9", b"WARC/1.0\r\n", random.randbytes(5)])
        content = before + WHOLE[:start] + junk + WHOLE[start + random.randrange(40) :] + after
        found = split(content, len(content))
        assert split(content, random.randint(1, 300)) == found
        assert (found[0], found[-1]) == ((B_ROBOTS, BODY), ("http://c.test/robots.txt", OTHER))


@pytest.mark.parametrize("line", [b"", b"Content-Length: 1\r\n"])
def test_a_run_of_cut_heads_is_one_damaged_record(store, tmp_path, line):
    """To read from each of them in turn would take quadratic time."""
    cut = (b"WARC/1.0\r\nWARC-Type: response\r\n" + line) * 4000
    skipped = add(store, warc(tmp_path / "x.warc.gz", [cut, record(A, 200, BODY)]))
    assert (len(skipped), states(store, A)) == (1, ["body"])


def test_a_plain_response_is_stored_as_any_other_is(tmp_path):
    """Without a Content-Length, or with a coding, the same body takes the long way."""
    length = {"Content_Length": str(len(BODY))}
    packed = gzip.compress(BODY)
    forms = [
        record(A, 200, BODY, **length),
        record(A, 200, BODY),
        record(A, 200, packed, Content_Length=str(len(packed))),
        record(A, 200, packed, Content_Length=str(len(packed)), Content_Encoding="gzip"),
    ]
    stamps = set()
    for number, form in enumerate(forms):
        assert not add(tmp_path / f"{number}.db", warc(tmp_path / f"{number}.warc.gz", [form]))
        stamps.add(Store(tmp_path / f"{number}.db").stamp)
    assert len(stamps) == 1

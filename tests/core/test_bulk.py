"""Bulk calls: every form of input, workers, and interruption."""

import signal
import subprocess
import sys
import threading
import time
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import robotsfast
from robotsfast import reference
from robotsfast._core import text_bytes

BODY = "User-agent: *\nDisallow: /a\nAllow: /ab$\nDisallow: /*é\nDisallow: /*😀*ツ"
URLS = [
    f"{origin}{path}"
    for origin in ("https://example.com", "http://example.com", "", "//b.test")
    for path in ("/", "/a", "/ab", "/abc/and/a/long/tail", "/x/é", "/x/%c3%a9", "/😀-ツ", "?a")
]


def in_chunks(urls):
    distinct = pa.chunked_array([["pad"], sorted(set(urls) - {None})], pa.string())
    return pd.array(distinct, dtype="string[pyarrow]")


FORMS = {
    "list": list,
    "tuple": tuple,
    "generator": lambda urls: (url for url in urls),
    "bytes items": lambda urls: [url.encode() for url in urls],
    "str subclass": lambda urls: [np.str_(url) for url in urls],
    "numpy object": lambda urls: np.array(urls, dtype=object),
    "numpy U": np.array,
    "numpy U, big-endian": lambda urls: np.array(urls, dtype=">U70"),
    "numpy U, strided": lambda urls: np.repeat(np.array(urls), 2)[::2],
    "numpy S": lambda urls: np.array([url.encode() for url in urls], dtype="S"),
    "numpy StringDType": lambda urls: np.array(urls, dtype=np.dtypes.StringDType()),
    "arrow": lambda urls: pa.array(urls),
    "arrow large": lambda urls: pa.array(urls, pa.large_string()),
    "arrow view": lambda urls: pa.array(urls, pa.string_view()),
    "arrow binary": lambda urls: pa.array(urls, pa.binary()),
    "arrow slice": lambda urls: pa.array(["pad", None, "pad", *urls])[3:],
    "arrow view slice": lambda urls: pa.array(["pad", None, *urls], pa.string_view())[2:],
    "arrow chunks": lambda urls: pa.chunked_array([urls[:5], [], urls[5:]], pa.string()),
    "arrow dictionary": lambda urls: pa.array(["pad", *urls], pa.string()).dictionary_encode()[1:],
    "arrow table": lambda urls: pa.table({"url": ["pad", *urls]})[1:],
    "polars": lambda urls: pl.Series(urls, dtype=pl.String),
    "polars categorical": lambda urls: pl.Series(urls, dtype=pl.Categorical),
    "pandas": lambda urls: pd.Series(urls, dtype="str"),
    "pandas object": lambda urls: pd.Series(urls, dtype=object),
    "pandas python storage": lambda urls: pd.Series(urls, dtype="string[python]"),
    "pandas category": lambda urls: pd.Series(urls, dtype="category"),
    "pandas category of objects": lambda urls: pd.Series(urls, dtype=object).astype("category"),
    "pandas category in chunks": lambda urls: pd.Categorical(urls, in_chunks(urls)),
    "pandas index": lambda urls: pd.Index(urls),
    "pandas array": lambda urls: pd.array(urls, dtype="string[pyarrow]"),
    "buffer": lambda urls: "\n".join(urls).encode(),
    "buffer, CRLF and BOM": lambda urls: "".join(u + "\r\n" for u in urls).encode("utf-8-sig"),
    "buffer, CR": lambda urls: bytearray("".join(url + "\r" for url in urls).encode()),
    "memoryview": lambda urls: memoryview("\n".join(urls).encode()),
}
NULLABLE = [name for name in FORMS if name.startswith(("list", "arrow", "polars", "pandas"))]


@pytest.fixture
def matcher():
    return robotsfast.parse(BODY).matcher("examplebot")


def expected(urls):
    explain = reference.parse(BODY).matcher("examplebot").explain
    decisions = [explain(url) for url in urls]
    return [d.allowed for d in decisions], [d.rule.line if d.rule else 0 for d in decisions]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("repeats", "workers"), [(0, 1), (1, 1), (1, -1), (5000, 1), (5000, 3)])
def test_every_form(matcher, form, repeats, workers):
    verdicts, lines = expected(URLS)
    allowed = matcher.allowed_many(FORMS[form](URLS * repeats), workers=workers)
    rule_lines = matcher.rule_lines(FORMS[form](URLS * repeats), workers=workers)
    assert (allowed.dtype, rule_lines.dtype) == (np.bool_, np.int32)
    assert allowed.flags.writeable
    assert allowed.tolist() == verdicts * repeats
    assert rule_lines.tolist() == lines * repeats


@pytest.mark.parametrize("form", NULLABLE)
@pytest.mark.parametrize("urls", [[None, "/", None, "/a", "", None] * 900, [None, None]])
def test_a_missing_value_is_not_allowed(matcher, form, urls):
    verdicts, lines = expected(urls)
    assert matcher.allowed_many(FORMS[form](urls)).tolist() == verdicts
    assert matcher.rule_lines(FORMS[form](urls)).tolist() == lines


@pytest.mark.parametrize("odd", [None, b"/a", "/a" + "é" * 9000, "/a" * 200_000], ids=type)
def test_a_long_list_with_an_odd_item_part_way(matcher, odd):
    verdicts, lines = expected([*URLS, odd])
    urls = [*URLS * 200, odd, *URLS * 200]
    assert (
        matcher.allowed_many(urls).tolist() == verdicts[:-1] * 199 + verdicts + verdicts[:-1] * 200
    )
    assert matcher.rule_lines(urls).tolist() == lines[:-1] * 199 + lines + lines[:-1] * 200


def test_a_list_with_much_text_to_encode(matcher):
    urls = [f"/{'жa'[i % 2]}{'ж' * (i % 300)}{'é' * (i % 3)}" for i in range(3000)]
    verdicts, lines = expected(urls)
    assert matcher.allowed_many(urls).tolist() == verdicts
    assert matcher.rule_lines(urls[:1000]).tolist() == lines[:1000]


@pytest.mark.parametrize(
    "char", ["\x7f", "\x80", "é", "Ā", "ツ", "\U00010041", "\udc80"], ids=ascii
)
def test_a_character_is_encoded_at_every_place(char):
    for before, after in product(range(18), repeat=2):
        text = "/abcdefghijklmnopq"[:before] + char + "rstuvwxyz012345678"[:after]
        assert text_bytes(text) == text.encode(errors="surrogateescape")


@pytest.mark.parametrize("rule", ["/$", "/a$", "/ab$", "/abc$", "/*z$"])
@pytest.mark.parametrize("space", [" ", "\t", "\r\n", "\v\f  "])
def test_white_space_after_a_url_of_the_same_site_is_trimmed(rule, space):
    paths = ["/other", "/", "/a", "/ab", "/abc", "/long/enough/for/two/loads/z"]
    urls = [f"https://www.example.com{path}" for path in paths]
    matcher = robotsfast.parse(f"User-agent: *\nDisallow: {rule}").matcher("bot")
    verdicts = matcher.allowed_many([url + space for url in urls]).tolist()
    assert verdicts == [matcher.allowed(url) for url in urls]
    assert verdicts.count(False) == 1


def test_a_url_that_starts_almost_like_the_one_before(matcher):
    """Each byte of an origin of each length is changed in turn, or ends the URL."""
    urls = []
    for origin in ("a:", "h", "//h", *(f"http://{'h' * length}" for length in range(44))):
        url = f"{origin}/a/long/enough/path"
        for at in range(len(origin) + 3):
            for other in (url[:at], f"{url[:at]}/a{url[at + 2 :]}", f"{url[:at]}#{url[at + 1 :]}"):
                urls += [url, other]
        urls += [
            url,
            f"{origin}/ab ",
            url,
            f"{origin}/ab{' ' * 16}",
            url,
            f"{origin}//h/a/long/path",
        ]
    verdicts, lines = expected(urls)
    for start in range(0, len(urls), 50):
        fresh = robotsfast.parse(BODY).matcher("examplebot")
        assert fresh.allowed_many(urls[start : start + 50]).tolist() == verdicts[start : start + 50]
    assert [matcher.allowed(url) for url in urls] == verdicts
    assert matcher.rule_lines(pa.array(urls)).tolist() == lines


def test_other_missing_values(matcher):
    assert not matcher.allowed_many([float("nan"), np.nan, pd.NA, pd.NaT]).any()
    masked = np.ma.array(["/", "/"], mask=[True, False])
    assert matcher.allowed_many(masked).tolist() == [False, True]
    assert not matcher.allowed(None)


def test_results_line_up_with_the_lines_of_a_buffer(matcher):
    assert matcher.allowed_many(b"/a\n\n/a\r\n\r\n/b\n").tolist() == [0, 1, 0, 1, 1]


def test_a_utf16_buffer_is_refused(matcher):
    with pytest.raises(robotsfast.InputError, match="UTF-16"):
        matcher.allowed_many("/a\n/b".encode("utf-16"))


@pytest.mark.parametrize("form", ["list", "generator", "numpy object"])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_wrong_element_is_named(matcher, form, workers):
    with pytest.raises(TypeError, match="index 70000 must be str or bytes, not int"):
        matcher.allowed_many(FORMS[form](["/"] * 70_000 + [7, "/"]), workers=workers)


@pytest.mark.parametrize(
    "urls",
    [
        "https://example.com/",
        7,
        [1.5],
        np.arange(3),
        np.array([["/a"], ["/b"]]),
        pa.array([1]),
        pa.table({"a": ["/"], "b": ["/"]}),
        pd.DataFrame({"a": ["/"], "b": ["/"]}),
        pd.MultiIndex.from_tuples([("/a", "/b")]),
        pd.Categorical([1]),
        pd.to_datetime(["2026-03-04"]),
    ],
)
def test_a_wrong_container_raises(matcher, urls):
    with pytest.raises(TypeError):
        matcher.allowed_many(urls)


@pytest.mark.parametrize("workers", [0, -2])
def test_a_wrong_worker_count_raises(matcher, workers):
    with pytest.raises(ValueError, match="workers"):
        matcher.allowed_many([], workers=workers)


def test_a_failing_arrow_stream_raises(matcher):
    def batches():
        yield pa.record_batch({"url": ["/"]})
        raise ValueError("the disk went away")

    reader = pa.RecordBatchReader.from_batches(pa.schema({"url": pa.string()}), batches())
    with pytest.raises(robotsfast.InputError, match="the disk went away"):
        matcher.allowed_many(reader)


def test_an_iterator_stays_on_the_calling_thread(matcher):
    threads = set()
    matcher.allowed_many((threads.add(threading.get_ident()) for _ in range(99_999)), workers=2)
    assert threads == {threading.get_ident()}


def test_strings_are_left_as_they_were(matcher):
    urls = ["https://example.com/" + "é" * count for count in range(3)]
    before = [(sys.getsizeof(url), sys.getrefcount(url)) for url in urls]
    matcher.allowed_many(urls)
    assert [(sys.getsizeof(url), sys.getrefcount(url)) for url in urls] == before


def test_a_long_list_releases_the_gil_to_a_thread_that_empties_it(matcher):
    urls = [f"https://example.com/a{number}" for number in range(20_000)] * 200
    total, started = len(urls), threading.Event()
    thread = threading.Thread(target=lambda: started.wait() and urls.clear())
    matcher.allowed_many(urls[:10])  # It imports what it needs.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Threads now switch only when one releases the GIL.
    try:
        thread.start()
        started.set()
        allowed = matcher.allowed_many(urls)
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    assert len(allowed) < total
    assert not allowed.any()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_a_call_that_would_take_many_minutes(workers):
    program = f"""
import numpy, robotsfast
matcher = robotsfast.parse("User-agent: *\\nDisallow: /*b").matcher("x")
urls = ["/" + "a" * 60_000] * 20_000_000
try:
    print(flush=True)
    matcher.allowed_many(urls, workers={workers})
except KeyboardInterrupt:
    print(matcher.allowed_many(["/a", "/b"]).tolist())
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.2)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=30)[0].strip() == b"[True, False]"
        finally:
            process.kill()

"""robotsfast filter over text, and what the command does whatever the format."""

import gzip
import os
import signal
import subprocess
import sys
import time

import pytest

import robotsfast
from robotsfast._core import is_url
from robotsfast._io.files import open_output
from robotsfast.filter import filter_urls, read_urls
from tests.support import ROOT, command, corpus, needs_shared, run

ROBOTS = ROOT / "examples/robots.txt"
RULES = ("--robots", ROBOTS, "--agent", "examplebot")
A, B = b"https://example.com/shoes", b"https://example.com/private/press/a,b"
CART = b"https://example.com/cart"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


def lines(*urls, end=b"\n"):
    return b"".join(url + end for url in urls)


def many(count):
    return lines(
        *(b"https://example.com/%s/%d" % (b"cart" if i % 3 else b"x", i) for i in range(count))
    )


def assert_refused(result, *words):
    message = result.stderr.decode()
    assert result.returncode == 2
    assert message.count("\n") == 1
    assert all(word in message for word in words), message


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
def test_lines_come_out_unchanged(end, bom):
    odd = b"  https://example.com/\xff\x00 "
    text = bom + lines(A, CART, b"", b" ", odd, b" " + CART, B, end=end)
    result = run("filter", *RULES, "--encoding", "utf-8", stdin=text)
    assert (result.returncode, result.stdout) == (0, lines(A, odd, B, end=end))
    assert result.stderr.endswith(b"kept 3, dropped 2, could not judge 0\n")


def test_keep_disallowed():
    assert run("filter", *RULES, "--keep", "disallowed", stdin=lines(A, CART)).stdout == lines(CART)


def test_a_url_must_be_allowed_for_every_agent():
    blog = b"https://example.com/blog/a"
    result = run("filter", *RULES, "--agent", "GPTBot", stdin=lines(A, blog, blog + b".pdf"))
    assert result.stdout == lines(blog)


def test_annotate_gives_the_rule_of_the_first_agent_refused():
    result = run(
        "filter", *RULES, "--agent", "GPTBot", "--annotate", stdin=b"/cart\n/a\n/blog/\nx\n"
    )
    assert result.stdout.decode().splitlines() == [
        "/cart\tdisallowed\t2\tDisallow: /cart\trule\texamplebot,GPTBot\t",
        "/a\tdisallowed\t12\tDisallow: /\trule\tGPTBot\t",
        "/blog/\tallowed\t\t\tno-rule\t\t",
        "x\tinvalid\t\t\tinvalid\t\t",
    ]


@pytest.mark.parametrize("suffix", [".txt", ".gz", ".zst"])
def test_files_and_standard_input_in_order(tmp_path, suffix):
    first, empty = tmp_path / f"first{suffix}", tmp_path / "empty.csv"
    with open_output(first) as stream:
        stream.write(CART + b"\n" + A)
    empty.touch()
    result = run("filter", empty, first, "-", first, *RULES, stdin=gzip.compress(B))
    assert result.stdout == lines(A, B, A)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
def test_other_encodings(tmp_path, encoding):
    (tmp_path / "robots.txt").write_bytes("User-agent: *\nDisallow: /café".encode())
    named = ["--encoding", encoding] * (encoding == "cp1252")
    rules = ["--robots", tmp_path / "robots.txt", "--agent", "a"]
    result = run("filter", *rules, *named, stdin="/café\n/thé\n".encode(encoding))
    assert result.stdout == "/thé\n".encode(encoding if named else "utf-8")


@pytest.mark.parametrize(
    "text",
    ["https://a", " HTTP://a.b/c d", "ftp://x/", "//cdn/x", "/", "a.com", "a.com./x?y",
     "bücher.de/", "localhost/x", "box:8080/x", "10.0.0.1/x", "[::1]:80/x"],
)  # fmt: skip
def test_urls(text):
    assert is_url(text)


@pytest.mark.parametrize(
    "text",
    ["", " ", "URL", "Top pages", "N/A", "# /comment", "3.14", "12:30",
     "01/02/2024", "...", "text/html", "mailto:a@b.com", "a@b.com", '"https://a.com/"', "https://",
     "See https://a.com/", "Done.", "<html>", "[a]"],
)  # fmt: skip
def test_not_urls(text):
    assert not is_url(text)


def test_annotating_counts_the_kept_rows_that_were_not_judged():
    result = run("filter", *RULES, "--annotate", stdin=lines(A, CART, b"N/A"))
    assert result.stderr.endswith(b"kept 3, dropped 0 (1 allowed, 1 disallowed, 1 not judged)\n")


@pytest.mark.parametrize("keep", ["allowed", "disallowed"])
def test_a_title_is_withheld_and_named(keep):
    result = run("filter", *RULES, "--keep", keep, stdin=lines(b"Links, \x1b[2J", b"URL", A, CART))
    assert result.stdout == lines(A if keep == "allowed" else CART)
    assert b'2 rows with no URL, such as "Links, \\x1b[2J"' in result.stderr
    assert b"kept 1, dropped 1, could not judge 2" in result.stderr


def test_several_hosts_point_to_sites():
    assert b"--sites" in run("filter", *RULES, stdin=many(60_000) + b"http://other.org/\n").stderr
    same = lines(A, b"HTTP://EXAMPLE.com:80/a", b"/a", b"example.com/a", b"https://u@example.com.")
    assert b"--sites" not in run("filter", *RULES, stdin=same).stderr


@pytest.mark.parametrize("workers", [1, 3])
def test_many_blocks_stay_in_order(tmp_path, workers):
    text = many(300_000)
    (tmp_path / "in").write_bytes(text)
    matcher, seen = robotsfast.parse(ROBOTS.read_bytes()).matcher("a"), []
    report = filter_urls(
        tmp_path / "in", tmp_path / "out", matcher, workers=workers, progress=seen.append
    )
    assert (tmp_path / "out").read_bytes() == lines(*text.split()[::3])
    assert (report.kept, report.dropped, report.total, seen[-1]) == (
        100_000,
        200_000,
        *[300_000] * 2,
    )


def test_sitemap():
    entries = b"".join(b"<url><loc>%s</loc></url>" % url for url in (A, CART + b"?a&amp;b"))
    sitemap = b'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">%s</urlset>' % entries
    result = run("filter", *RULES, "--keep", "disallowed", stdin=gzip.compress(sitemap))
    assert result.stdout == lines(CART + b"?a&b")


def test_an_annotated_list_saved_as_csv_is_a_table(tmp_path):
    run("filter", *RULES, "--annotate", "-o", tmp_path / "a.csv", stdin=b'/cart,"\n=1+1\n')
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "url,robots_verdict,robots_rule_line,robots_rule,"
        "robots_reason,robots_agents,robots_fetched_at",
        '"/cart,""",disallowed,2,Disallow: /cart,rule,examplebot,',
        '"\'=1+1",invalid,,,invalid,,',
    ]


def test_read_urls_leaves_out_what_is_no_url(tmp_path):
    (tmp_path / "a.txt").write_bytes(lines(b"Title", A, b"", CART))
    (tmp_path / "a.csv").write_bytes(lines(b"id,link", b"1," + A, b"2,", b"3," + CART))
    assert list(read_urls(tmp_path / "a.txt")) == list(read_urls(tmp_path / "a.csv")) == [[A, CART]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (gzip.compress(many(100_000))[:-2000], "damaged"),
        (b"/" + b"a" * (17 << 20), "16 MiB"),
        (b"PK\x03\x04", "CSV"),
        (b'[{"url": "/a"}]', "JSON Lines"),
        ("/a\n".encode("utf-16-le"), "--encoding"),
    ],
    ids=range(6),
)
def test_a_bad_input_spares_the_output(tmp_path, content, cause):
    source, out = tmp_path / "list", tmp_path / "out" / "kept"
    if content:
        source.write_bytes(content)
    out.parent.mkdir()
    out.write_text("old")
    assert_refused(run("filter", source, *RULES, "-o", out), "list", cause)
    assert [file.read_text() for file in out.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("victim", ["urls", "robots"])
def test_an_input_is_never_the_output(tmp_path, victim):
    for name in ("urls", "robots"):
        (tmp_path / name).write_text("User-agent: *\n")
    rules = ["--robots", tmp_path / "robots", "--agent", "a"]
    assert_refused(
        run("filter", tmp_path / "urls", *rules, "-o", tmp_path / victim), "also an input"
    )


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["https://example.com/a"], "--fetch"),
        (["--encoding", "nope"], "nope"),
        (["--workers", "0"], "workers"),
        (["--robots", "-"], "standard input"),
    ],
)
def test_bad_arguments(args, cause):
    rules = RULES[2:] if "--robots" in args else RULES
    assert_refused(run("filter", *rules, *args, stdin=A), cause)


def start(*args, **streams):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command("filter", *RULES, *args), **(pipes | streams))


@posix_only
def test_a_slow_pipe_is_answered_at_once_and_ctrl_c_is_quiet():
    with start() as process:
        for _ in range(2):
            process.stdin.write(lines(CART, A))
            process.stdin.flush()
            assert process.stdout.readline() == lines(A)
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stderr.read()) == (130, b"")


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "in").write_bytes(many(200_000))
    with start(tmp_path / "in") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (141, b"")


@posix_only
def test_progress_on_a_terminal():
    terminal, stderr = os.openpty()
    with start(stderr=stderr) as process:
        for _ in range(2):
            process.stdin.write(lines(A))
            process.stdin.flush()
            process.stdout.readline()
            time.sleep(0.3)
    assert b"2 URLs, " in os.read(terminal, 1000)
    os.close(terminal)
    os.close(stderr)


def test_text_loads_nothing_heavy():
    args = ["filter", str(ROOT / "examples/urls.txt"), *map(str, RULES)]
    code = (
        f"import sys; from robotsfast.cli import main; main({args!r}); "
        "sys.exit(bool({'numpy', 'sqlite3', 'asyncio', 'msgspec'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


@needs_shared
def test_real_links(tmp_path):
    for site, body, links in corpus():
        matcher = robotsfast.parse(body).matcher("examplebot")
        (tmp_path / "in").write_bytes("\n".join(links).encode())
        filter_urls(tmp_path / "in", tmp_path / "out", matcher, workers=1)
        expected = "".join(f"{link}\n" for link in links if link and matcher.allowed(link))
        assert (tmp_path / "out").read_bytes().decode() == expected, site


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("count", [2, 100_000])
def test_a_last_line_gets_the_line_end_of_the_others(sift, end, count):
    lines = end.join([b"https://example.com/a"] * count)
    assert sift(lines) == lines + end

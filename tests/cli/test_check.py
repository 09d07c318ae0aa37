"""robotsfast check, and what all commands share."""

import gzip

import pytest

from tests.support import ROOT, run

ROBOTS = ROOT / "examples/robots.txt"


def test_verdicts_and_exit_status():
    result = run("check", ROBOTS, "/shoes", "--agent", "x", "https://example.com/cart")
    assert result.returncode == 1
    assert result.stdout.decode().splitlines() == [
        "allowed\t/shoes\tno rule applies",
        "disallowed\thttps://example.com/cart\tline 2: Disallow: /cart",
    ]
    assert run("check", ROBOTS, "/blog/", "--agent", "GPTBot").returncode == 0


@pytest.mark.parametrize("url", ["cart", "private/page"])
def test_a_path_without_its_slash_is_not_taken_for_a_host(url):
    result = run("check", ROBOTS, "example.com/shoes", url, "--agent", "x")
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"start a path with '/'" in result.stderr


def test_an_empty_url_is_refused():
    result = run("check", ROBOTS, "example.com/shoes", "", "--agent", "x")
    assert (result.returncode, result.stdout) == (2, b"")
    assert b"argument URL: the value is empty" in result.stderr


def test_every_agent_is_checked():
    result = run("check", ROBOTS, "/shoes", "--agent", "GPTBot", "--agent", "x")
    assert result.returncode == 1
    assert result.stdout.decode().splitlines() == [
        "disallowed\t/shoes\tline 12: Disallow: /\tGPTBot",
        "allowed\t/shoes\tno rule applies\tx",
    ]


@pytest.mark.parametrize(
    "command",
    [
        ("check", ROBOTS, "/"),
        ("audit", ROBOTS),
        ("diff", ROBOTS, ROBOTS),
        ("filter", "-", "--robots", ROBOTS),
        ("page", "-"),
    ],
)
def test_agents_are_checked_by_every_command(command):
    stdin = b"<html></html>" if command[0] == "page" else b"https://example.com/\n"
    refused = run(*command, "--agent", "GPTBot,CCBot", stdin=stdin)
    assert (refused.returncode, refused.stdout) == (2, b"")
    assert b"--agent GPTBot --agent CCBot" in refused.stderr
    assert b"Did you mean GPTBot?" in run(*command, "--agent", "GTPBot", stdin=stdin).stderr


def test_no_option_drops_a_repeat():
    check = ("check", ROBOTS, "/", "--agent", "x", "--dialect", "google")
    assert run(*check, "--dialect=google").returncode == 0
    for command in [
        (*check, "--dial", "standard"),
        ("diff", ROBOTS, ROBOTS, "--urls", ROBOTS, "--urls", "-"),
    ]:
        result = run(*command)
        assert (result.returncode, result.stdout) == (2, b"")
        assert b"was given more than once" in result.stderr


def test_compressed_standard_input_and_dialect():
    body = gzip.compress(b"User-agent: *\nDisallow: /\n")
    arguments = ("check", "-", "/robots.txt", "--agent", "x")
    assert run(*arguments, stdin=body).returncode == 0
    assert run(*arguments, "--dialect", "google", stdin=body).returncode == 1


def test_a_file_that_is_no_robots_txt_is_pointed_out():
    result = run("check", ROOT / "examples/page.html", "/", "--agent", "x")
    assert result.returncode == 0
    assert b"page.html: no User-agent line was found" in result.stderr


def test_control_characters_stay_text():
    result = run("check", "-", "/\x1b[2J", "--agent", "x", stdin=b"User-agent: *\nDisallow: /\x1b")
    assert result.stdout.strip() == b"disallowed\t/\\x1b[2J\tline 2: Disallow: /\\x1b"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"SQLite format 3\0User-agent: *", "store of many sites"),
        (gzip.compress(b"#" * (17 << 20), mtime=0), "16 MiB"),
        (gzip.compress(b"User-agent: *", mtime=0)[:-9], "damaged"),
    ],
    ids=["missing", "store", "too large", "cut off"],
)
def test_a_bad_file_gets_one_line(tmp_path, content, cause):
    path = tmp_path / "robots.txt"
    if content:
        path.write_bytes(content)
    result = run("check", path, "/", "--agent", "x")
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout) == (2, b"")
    assert cause in line
    assert str(path) in line


@pytest.mark.parametrize("arguments", [(), ("nonsense",), ("check", ROBOTS, "/")])
def test_wrong_usage_gets_one_line(arguments):
    result = run(*arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)

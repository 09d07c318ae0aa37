"""Block lists hold only what is safe to refuse, and real servers refuse it."""

import csv
import json

import pytest

from examples.workloads import access_logs
from examples.workloads.visitors import ROBOTS, Shop, in_order
from tests.logs import support as logs_support
from tests.logs.daemons import apache, nginx
from tests.logs.support import FIREFOX, GOOGLEBOT, line
from tests.support import run

scan = logs_support.scan

SCRAPY = "Scrapy/2.11"
FORMATS = ["ips", "nginx", "apache", "cloudflare"]


def violation(ip, agent=SCRAPY):
    return line("/private/", agent, ip)


@pytest.fixture
def write_list(tmp_path):
    (tmp_path / "robots.txt").write_text(ROBOTS + 'User-agent: a"b\\\nDisallow: /\n')
    spread = map(access_logs.combined, in_order(Shop(0).spread_crawler("203.0.113.1")))
    offenders = [
        violation("192.0.2.1"),
        violation("2001:db8::1"),
        violation("192.0.2.2", r"a\"b\\"),
    ]
    (tmp_path / "access.log").write_text("\n".join([*offenders, *spread]))

    def write(format, *options, name="blocked"):
        files = tmp_path / "access.log", "--robots", tmp_path / "robots.txt"
        return run("logs", *files, "--block", tmp_path / name, "--block-format", format, *options)

    return write


def test_each_violator_shows_its_busiest_addresses(scan):
    lines = [violation(f"192.0.2.{n}") for n in range(1, 6) for _ in range(n)]
    [bot] = scan([*lines, line("/", SCRAPY, "192.0.2.9")], ROBOTS).report(top=2).bots
    assert (bot.address_count, bot.top_addresses) == (5, [("192.0.2.5", 5, 5), ("192.0.2.4", 4, 4)])


def test_who_is_blocked_and_who_is_spared(scan, tmp_path):
    (tmp_path / "googlebot.json").write_text('{"prefixes": [{"ipv4Prefix": "192.0.2.64/27"}]}')
    lines = [
        violation("192.0.2.1"),
        line("/", GOOGLEBOT, "192.0.2.2"),
        line("/", SCRAPY, "192.0.2.3"),
        violation("192.0.2.4", "Feedly/1.0"),
        violation("10.0.0.1"),
        violation("::ffff:192.168.0.1"),
        violation("192.0.2.65", GOOGLEBOT),
        violation("192.0.2.66"),
        violation("192.0.2.5", "bingbot/2.0"),
        violation("192.0.2.6"),
        line("/", FIREFOX, "192.0.2.6"),
        *(violation("192.0.2.7", agent) for agent in (SCRAPY, "GPTBot/1.0", "CCBot/2.0")),
        violation("162.158.0.1"),
        # A client can name any address here, and a proxy that we do not know looks the same.
        violation("192.0.2.8") + ' "192.0.2.99"',
    ]
    blocked, spared = scan(lines, ROBOTS, ip_ranges=tmp_path / "googlebot.json").block_list()
    assert blocked == {
        "192.0.2.1": "Scrapy: 1 violation of robots.txt",
        "192.0.2.2": "posed as Googlebot in 1 request",
    }
    assert spared == {
        **dict.fromkeys(["10.0.0.1", "192.168.0.1"], "are private"),
        **dict.fromkeys(
            ["192.0.2.65", "192.0.2.66", "192.0.2.5"], "are, or may be, a search engine's"
        ),
        "192.0.2.6": "browsers use too",
        **dict.fromkeys(["192.0.2.7", "162.158.0.1", "192.0.2.8"], "may be a proxy's or a CDN's"),
    }


def test_a_network_with_a_search_engine_in_it_is_not_blocked(scan):
    spread = list(map(access_logs.combined, in_order(Shop(0).spread_crawler("203.0.113.1"))))
    assert list(scan(spread, ROBOTS).block_list().blocked) == ["203.0.113.0/24"]
    assert not scan([*spread, line(ip="203.0.113.255")], ROBOTS).block_list().blocked


def test_the_plain_and_cloudflare_forms(write_list, tmp_path):
    expected = ["203.0.113.0/24", "192.0.2.1", "192.0.2.2", "2001:db8::1"]
    result = write_list("ips", "--format", "json")
    assert json.loads(result.stdout)["notes"][-1] == "The block list has 4 entries."
    lines = (tmp_path / "blocked").read_text().splitlines()
    assert sorted(text for text in lines if not text.startswith("#")) == sorted(expected)
    assert lines[2].startswith("# suspected crawler: spread over")
    write_list("cloudflare")
    rows = dict(csv.reader((tmp_path / "blocked").read_text().splitlines()))
    assert rows.keys() == set(expected)
    assert rows["192.0.2.2"] == "robotsfast: a?b?: 1 violation of robots.txt"


def test_a_list_replaces_only_a_list(write_list, tmp_path):
    for format in [*FORMATS, "ips"]:
        assert write_list(format).returncode == 0
    for name, content in [("mine.txt", "192.0.2.200\n"), ("nginx.conf", "deny 192.0.2.200;\n")]:
        (tmp_path / name).write_text(content)
        result = write_list("ips", name=name)
        assert (result.returncode, (tmp_path / name).read_text()) == (2, content)
        assert b"is not a block list" in result.stderr
    assert b"also an input" in write_list("ips", name="access.log").stderr
    assert b"a file each" in write_list("ips", "--html", tmp_path / "new", name="new").stderr


def test_an_anonymised_address_is_not_blocked(scan):
    lines = [violation(ip) for ip in ("192.0.2.0", "2001:db8:1:2::", "2001:db8::100")]
    blocked, spared = scan(lines, ROBOTS).block_list()
    assert list(blocked) == ["2001:db8::100"]
    assert set(spared.values()) == {"end in zeros, as anonymised ones do"}


def is_refused(server, address, path="/missing"):
    answer = server.send(f"GET {path} HTTP/1.0\r\nX-Forwarded-For: {address}\r\n\r\n".encode())
    return {b"403": True, b"404": False}[answer.split()[1]]


@pytest.mark.parametrize("is_empty", [False, True])
@pytest.mark.parametrize("format", ["nginx", "apache"])
def test_nginx_and_apache_refuse_the_list(write_list, tmp_path, format, is_empty):
    write_list(format, *["--since", "2030-01-01"] * is_empty)
    # Both take the client's address from a header, so that loopback can stand for any.
    if format == "nginx":
        daemon = nginx(
            tmp_path,
            "access_log off; set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;",
            f"root {tmp_path}; include {tmp_path}/blocked; location /closed {{ deny all; }}",
        )
    else:
        daemon = apache(
            tmp_path,
            ["authz_host", "remoteip"],
            "RemoteIPHeader X-Forwarded-For\nRemoteIPInternalProxy 127.0.0.1",
            f"Include {tmp_path}/blocked",
            "<Location /closed>\nRequire all denied\n</Location>",
        )
    with daemon as server:
        for address in ("203.0.113.254", "192.0.2.1", "192.0.2.2", "2001:db8::1"):
            assert is_refused(server, address) != is_empty
        for address in ("203.0.114.1", "192.0.2.3", "2001:db8::2"):
            assert not is_refused(server, address)
            assert is_refused(server, address, "/closed")

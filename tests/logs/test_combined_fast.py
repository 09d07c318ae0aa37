"""The fast path for combined lines must give the same records as the general reader."""

from ipaddress import IPv4Address
from itertools import product
from random import Random

import pytest

from examples.workloads import access_logs
from tests.logs import support
from tests.logs.support import FIREFOX, GOOGLEBOT, line, rows, split

scan = support.scan

STARTS = [
    *("192.0.2.7 - -", "10.0.0.1 - -", "10.0.0.1 - frank", "2001:db8::1 - -", "192.0.2.7:81 - -"),
    *("example.com:443 10.0.0.1 - -", "203.0.113.9, 10.0.0.1 - -", "10.0.0.1 (203.0.113.9) - -"),
    *("crawler.example.com - -", "192.168.100.200 - -", "192.0.2.7 example.com -", "1 - -"),
    *("fe80::1 - -", "12:2001:db8::1 - -", "::ffff:192.0.2.7 - -", "fc00::1,2001:db8::1 - -"),
    *("2001:db8:1:2:3:4:5:6 - -", "2001:db8::1 - frank", "cafe - -", "cafe:80 - -"),
]
TIMES = [
    *("04/Mar/2026:10:00:00 +0000", "04/Mar/2026:10:59:59 +0000", "04/Mar/2026:10:59:60 +0000"),
    *("04/Mar/2026:10:60:00 +0000", "04/Mar/2026:10:07:30 -0130", "04/Mar/2026:11:07:30 -0130"),
    *("01/Jan/1970:00:10:00 +0030", "01/Jan/1970:00:40:00 +0030", "04/Mar/2026:10:00:00 PM CET"),
]
REQUESTS = [
    *("GET / HTTP/1.1", "GET /robots.txt HTTP/2", "POST /a b?c HTTP/1.1", "GET /", "-", ""),
    *("GET http://example.com/a HTTP/1.1", f"HEAD /{'long/' * 30} HTTP/1.0", "G3T / HTTP/1.1"),
    f"GET /{'x' * 5000} HTTP/1.1",
]
RESULTS = ["200 12", "304 -", "200 0", "404 12345678", "200 1234567890", "- 0", "200 1,234"]
ENDS = ["", "", "", " ", ' "-"', ' "203.0.113.9"', ' "-" 0.003', ' "" xff="203.0.113.9"', ' "odd']


def varied_lines(random, count):
    for _ in range(count):
        start, time, request, result, end = map(
            random.choice, (STARTS, TIMES, REQUESTS, RESULTS, ENDS)
        )
        agent = random.choice([GOOGLEBOT, FIREFOX, FIREFOX * 3, "-", "", r"a \"b\""])
        referer = random.choice(["-", "", f"https://example.com/{'a' * 70}"])
        text = f'{start} [{time}] "{request}" {result} "{referer}" "{agent}"{end}'
        while random.random() < 0.3:
            at = random.randrange(len(text) + 1)
            text = (
                text[:at] + random.choice(["", *'"\\ []-,:\t0x']) + text[at + random.randrange(2) :]
            )
        yield text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_line_is_read_the_same_with_a_space_before_it(line_end):
    """No such line takes the fast path."""
    lines = list(varied_lines(Random(line_end), 20_000))
    found = split(line_end.join(lines))
    assert found == split(line_end.join(f" {text}" for text in lines))
    assert sum(row["target"] is not None for row in found) > 5000


def test_a_time_does_not_depend_on_the_one_before():
    for first in TIMES:
        for second in TIMES:
            both = split(f"{line(time=first)}\n{line(time=second)}\n")
            assert both[1]["time"] == split(line(time=second))[0]["time"]


def test_a_block_may_end_anywhere():
    text = f'{line()}\r\n{line(agent=FIREFOX)} "-"\r\n'
    for size in range(len(text)):
        assert split(text[:size]) == split(f" {text[:size]}".replace("\n", "\n "))


def test_threads_change_no_record(scan):
    urls = [f"https://example.com/private/{number}" for number in range(20_000)]
    lines = list(map(access_logs.combined, access_logs.requests(urls)))
    assert rows(scan(lines, workers=1)) == rows(scan(lines, workers=2))


def test_an_address_is_one_client_however_it_is_spelt(scan):
    spellings = ["192.0.2.7", "::ffff:192.0.2.7", "::ffff:c000:207"]
    (bot,) = scan([line("/private/", ip=ip) for ip in spellings]).report().bots
    assert [(top.address, top.requests) for top in bot.top_addresses] == [("192.0.2.7", 3)]


def test_numbers_of_every_length_are_written_as_they_were_read():
    sizes = [max(10**digits + step, 0) for digits in range(13) for step in (-1, 0, 1)]
    sizes += [Random(digits).randrange(10**digits) for digits in range(14)]
    found = split("\n".join(line().replace(" 12 ", f" {size} ") for size in sizes))
    assert [row["bytes"] for row in found] == sizes


def test_an_ipv4_address_has_four_parts_of_up_to_255(scan):
    parts = ["", "0", "9", "42", "007", "199", "255", "256", "999", "1000", "1/", "1.1"]
    texts = [
        ".".join(["11"] * place + [first, second] + ["200"] * (2 - place))
        for place, first, second in product(range(3), parts, parts)
    ]
    expected = {
        str(IPv4Address(bytes(map(int, found))))
        for found in (text.split(".") for text in texts)
        if len(found) == 4 and all(n.isdigit() and len(n) < 4 and int(n) < 256 for n in found)
    }
    (bot,) = scan([line("/private/", ip=text) for text in texts]).report(top=1000).bots
    assert {top.address for top in bot.top_addresses} == expected

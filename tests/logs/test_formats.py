"""Every format gives the same records, and what cannot be read is counted or refused."""

import calendar
import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robotsfast
from examples.workloads import access_logs
from robotsfast import InputError
from robotsfast._core import split_log
from robotsfast.logs import Scan
from robotsfast.logs.parsing import _reading
from robotsfast.logs.parsing._formats import LogFormats
from tests.logs import support as logs_support
from tests.logs.support import FIREFOX, GOOGLEBOT, ROBOTS, SAMPLE, line, rows, split, subset
from tests.support import ROOT, SHARED, needs_shared, other_cases

scan = logs_support.scan
CASES = ROOT / "tests/cases/logs"
TEN = datetime(2026, 3, 4, 10, tzinfo=UTC)
PATHS = ["/", "/private/a%2Fb", "/x?sort=1&q=a+b", "//double", "/private/press", "/ツ", "/x??y"]
REQUESTS = list(access_logs.requests([f"https://example.com{path}" for path in PATHS] * 40))


@pytest.mark.parametrize("format", access_logs.FORMATS)
def test_every_format_gives_the_same_records(tmp_path, format):
    path = access_logs.write_log(tmp_path / "log", format, REQUESTS)
    robots = robotsfast.parse(ROBOTS)
    custom = access_logs.CUSTOM_FORMAT if format == "custom" else None
    records = rows(Scan(path, robots, log_format=custom))
    for record, request in zip(records, REQUESTS, strict=True):
        verdict = "not-a-bot"
        if request.agent in access_logs.BOT_HEADERS:
            allowed = robots.allowed(f"https://example.com{request.target}", request.agent)
            verdict = "allowed" if allowed else "disallowed"
        expected = {
            "ip": request.ip,
            "time": datetime.fromtimestamp(request.time, UTC),
            "method": None if format == "bunny" else "GET",
            "target": request.target,
            "status": request.status,
            "bytes": request.size,
            "user_agent": request.agent.replace("+", " ") if format == "iis" else request.agent,
            "verdict": verdict,
        }
        assert subset(record, expected) == expected
        if access_logs.WRITERS.get(format) in access_logs.WITHOUT_HOSTS:
            assert record["host"] is None
        else:
            assert record["host"].removesuffix(":443") == "example.com"


# Each has GPTBot at 203.0.113.9 asking for /shoes?sort=price. These lack some of the other fields.
LACKING = {
    "host": "athena.parquet cri-combined cri-json docker-compose docker-json-file docker-logs-t "
    "ecs fastly-classic grep-prefix haproxy-clf ingress-nginx journalctl-json json-array ltsv "
    "syslog3164 syslog5424",
    "method": "athena.csv athena.parquet bunny",
    "status": "aws-waf",
    "bytes": "apache-json athena.csv athena.parquet aws-waf cloudflare-graphql ecs vercel",
}
DIFFERENT = {
    "azure-frontdoor": {"host": "example.com:443"},
    "haproxy-capture": {"time": SAMPLE["time"] + timedelta(milliseconds=123)},
    "s3": {"host": "mybucket.s3.amazonaws.com"},
}


@pytest.mark.parametrize("path", sorted(CASES.iterdir()), ids=lambda path: path.name)
def test_vendors_need_no_options(path):
    name = path.name.removesuffix(".log")
    expected = SAMPLE | DIFFERENT.get(name, {})
    expected |= {field: None for field, names in LACKING.items() if name in names.split()}
    [record] = rows(Scan(path, robotsfast.parse(ROBOTS)))
    assert subset(record, expected) == expected


def test_lines_of_every_vendor_may_share_a_file(scan):
    texts = [path.read_text() for path in sorted(CASES.glob("*.log"))]
    lines = [text.strip("\n") for text in texts if text.count("\n") <= 1]
    alone = [split(text)[0] | {"line": 0} for text in lines]
    for before in lines:
        mixed = split("".join(f"{before}\n{text}\n" for text in lines))
        assert [record | {"line": 0} for record in mixed[1::2]] == alone


@pytest.mark.parametrize("case", other_cases("log"), ids=lambda case: case["id"])
def test_cases(scan, case):
    [record] = rows(scan([case["input"]]))
    assert subset(record, case["expected"]) == case["expected"]


@pytest.mark.parametrize(
    "text",
    [
        line("/a?b=1").replace(" 12 ", " 12 shop.example ") + ' "-"',  # IONOS
        '#Fields: cs(User-Agent) cs-uri cs-uri-query\n"GPTBot" "shop.example/a" "b=1"',
        '{"ua": "GPTBot", "url": "shop.example/a?b=1"}',
    ],
)
def test_a_host_in_an_unusual_place(scan, text):
    [record] = rows(scan([text]))
    assert (record["host"], record["target"]) == ("shop.example", "/a?b=1")
    assert record["bot"]


def request(text):
    return line().replace("GET / HTTP/1.1", text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (line(ip="2001:db8::1"), {"ip": "2001:db8::1", "host": None}),
        (line(ip="192.0.2.7, 10.0.0.1, ::1"), {"ip": "192.0.2.7", "host": None}),
        (line(ip="192.0.2.7,10.0.0.1"), {"ip": "192.0.2.7", "host": None}),
        (line(ip="[2001:db8::1]:5000"), {"ip": "2001:db8::1"}),
        (
            line(ip="a.example:443 192.0.2.7, 10.0.0.1"),
            {"ip": "192.0.2.7", "host": "a.example:443"},
        ),
        (line(ip="10.0.0.1 192.0.2.7"), {"ip": "192.0.2.7", "host": None}),
        (line(ip="a.example bot.example"), {"ip": "bot.example", "host": "a.example"}),
        (line(ip="Mar  4 10:00:00 web1 nginx: 192.0.2.7"), {"ip": "192.0.2.7", "host": None}),
        (line().replace("- - [", '- a [b] \\"c ['), {"ip": "192.0.2.7", "target": "/"}),
        (line().replace("- - [", '- "" ['), {"target": "/", "user_agent": GOOGLEBOT}),
        (line(time="04/Mar/2026:05:30:00 -0430"), {"time": TEN}),
        (line(time="2026-03-04T11:00:00.25+01:00"), {"time": TEN + timedelta(seconds=0.25)}),
        (line(r"/\xE3\x83\x84\x22\\"), {"target": '/ツ"\\'}),
        (line(r"/\xff\xC3"), {"target": "/%FF%C3"}),
        (line("/a b"), {"target": "/a b"}),
        (line(r"/a\" 404 1 \"b"), {"target": '/a" 404 1 "b', "status": 200}),
        (line("//double"), {"target": "//double", "verdict": "disallowed"}),
        (line("//x/private/"), {"verdict": "allowed"}),
        (line("http://a.example/private/"), {"host": "a.example", "verdict": "disallowed"}),
        (line("HTTPS://a.example?sort=1"), {"host": "a.example", "target": "/?sort=1"}),
        (request("GET /a"), {"target": "/a"}),
        (request("GET /a HTTP/2"), {"target": "/a"}),
        (line(agent="Bot\\\\"), {"user_agent": "Bot\\"}),
        (line(agent='7" tab') + ' 1 "web@file" "http://10.0.0.2" 3ms', {"user_agent": '7" tab'}),
        (line() + ' "-" rt=0.1 ua="x"', {"user_agent": GOOGLEBOT}),
        (line().replace(" 12 ", " - "), {"bytes": None, "status": 200}),
        (line(agent="-"), {"user_agent": None, "verdict": "not-a-bot"}),
        ('"' + line().replace('"', '""') + '"', {"ip": "192.0.2.7", "user_agent": GOOGLEBOT}),
        ("\0\0\0" + line(), {"ip": "192.0.2.7"}),
        *(
            (request(junk), {"verdict": "no-request", "target": None, "bot": None})
            for junk in [
                "",
                "-",
                r"\x16\x03\x01 /a",
                "OPTIONS * HTTP/1.0",
                "CONNECT a:443 HTTP/1.1",
            ]
        ),
        (line(time="04/Mrz/2026:10:00:00 +0000"), {"verdict": "unparsed"}),
        (line(time="04/Mar/2026:25:00:00 +0000"), {"verdict": "unparsed"}),
    ],
)
def test_combined_lines(scan, text, expected):
    assert subset(rows(scan([text, line()]))[0], expected) == expected


@pytest.mark.parametrize(
    "format", ["combined", "caddy", "cloudflare", "nginx_json", "docker", "cri", "haproxy", "ecs"]
)
def test_a_cut_off_line_is_unparsed(format):
    whole = access_logs.WRITERS[format](REQUESTS[1])
    cuts = [whole[:end] for end in range(1, len(whole))]
    assert {record["verdict"] for record in split("\n".join(cuts))} == {"unparsed"}


@pytest.mark.parametrize("quotes", [0, 1, 9, 10, 11, 70])
def test_quotes_may_fall_anywhere_in_a_line(quotes):
    targets = ["/" + "x" * size + '"' * quotes for size in range(140)]
    text = "\n".join(line(target.replace('"', '\\"')) for target in targets)
    found = [(record["target"], record["user_agent"]) for record in split(text)]
    assert found == [(target, GOOGLEBOT) for target in targets]


def test_a_line_that_runs_into_the_next_is_never_a_blend():
    first, second = line("/first", FIREFOX), line("/second")
    for record in split("\n".join(first[:end] + second for end in range(len(first)))):
        assert (record["target"], record["user_agent"]) in [(None, None), ("/second", GOOGLEBOT)]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"uri": "/x", "args": "?y"}, {"target": "/x??y"}),
        ({"uri": "/index.php", "args": "a=1"}, {"target": "/index.php?a=1"}),
        ({"request_uri": "/a", "uri": "/index.php", "args": "q=/a"}, {"target": "/a"}),
        (
            {"uri": "/😀/ツ", "ts": 1772618400.5},
            {"target": "/😀/ツ", "time": "2026-03-04T10:00:00.500Z"},
        ),
        ({"uri": "/", "EdgeStartTimestamp": "1772618400"}, {"time": "2026-03-04T10:00:00Z"}),
        ({"uri": "/", "time": "0.003", "status": None}, {"time": None, "status": None}),
        ({"uri": "/", "other": {"uri": "/no", "list": [1, "]}"]}}, {"target": "/"}),
        (
            {"uri": "/", "method": None, "status": 200.0, "size": 10.0},
            {"target": "/", "status": 200, "bytes": 10},
        ),
        ({"request": ""}, {"verdict": "no-request"}),
        ({"msg": "server started"}, {"verdict": "unparsed"}),
        (
            {
                "request": {"uri": "/", "headers": {"Url": ["/no"], "Status": ["404"]}},
                "status": 200,
            },
            {"target": "/", "status": 200},
        ),
    ],
)
def test_json_lines(record, expected):
    assert subset(split(json.dumps(record | {"ua": "Bot"}))[0], expected) == expected


def test_caddy_omits_a_header_that_was_not_sent():
    assert split('{"request":{"uri":"/","headers":{}}}')[0]["verdict"] == "not-a-bot"


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("block_bytes", [64, 300, 1 << 20])
def test_fields_may_change_and_formats_mix(scan, monkeypatch, workers, block_bytes):
    monkeypatch.setattr(_reading, "BLOCK_BYTES", block_bytes)
    lines = [
        "#Fields: date time cs-uri-stem cs(User-Agent)",
        "2026-03-04 10:00:00 /one Bot+1",
        "",
        "#Fields: cs(User-Agent) cs-uri-query cs-uri-stem",
        '"Bot 2" a=1 /two',
        line("/three", "Bot 3"),
        "junk",
    ]
    found = scan(lines * 50, workers=workers).columns()
    assert found["target"] == ["/one", "/two?a=1", "/three", None] * 50
    assert found["user_agent"] == ["Bot 1", "Bot 2", "Bot 3", None] * 50
    assert found["line"] == [7 * i + n for i in range(50) for n in (2, 5, 6, 7)]


def test_iis_writes_a_space_in_a_path_as_a_plus(scan):
    lines = ["#Fields: cs-uri-stem cs-uri-query cs(User-Agent)", "/my+docs/a+ q=a+b bingbot/2.0"]
    [record] = rows(scan(lines, "User-agent: *\nDisallow: /my docs/"))
    assert (record["target"], record["verdict"]) == ("/my%20docs/a%20?q=a+b", "disallowed")


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.5", "203.0.113.9", "203.0.113.9"),
        ("10.0.0.5", "203.0.113.9, 10.0.0.2", "203.0.113.9"),
        ("10.0.0.5", "198.51.100.1, 203.0.113.9", "203.0.113.9"),  # The first may be forged.
        ("203.0.113.9", "198.51.100.1", "203.0.113.9"),
        ("::ffff:127.0.0.1", "[2001:db8::1]:5000", "2001:db8::1"),
        ("172.70.1.1", "203.0.113.9", "203.0.113.9"),  # Cloudflare
        ("172.16.0.0", "172.15.255.255, 172.31.255.255", "172.15.255.255"),  # a range's ends
        ("10.0.0.5", "203.0.113.9, 172.32.0.0", "172.32.0.0"),
        ("fc00::", "2a06:98c8::, 2a06:98c7:ffff:ffff:ffff:ffff:ffff:ffff", "2a06:98c8::"),
        ("unix:", "203.0.113.9, 172.70.1.1", "203.0.113.9"),
        ("10.0.0.5", "192.168.1.20, 10.0.0.2", "192.168.1.20"),
        ("10.0.0.5", "10.0.0.9:8080", "10.0.0.5"),  # an upstream
        ("10.0.0.5", "-", "10.0.0.5"),
        ("10.0.0.5", "unknown", "10.0.0.5"),
    ],
)
def test_the_client_is_behind_our_own_proxies(peer, forwarded, client):
    keyed = {"remote_addr": peer, "x_forwarded_for": forwarded, "uri": "/", "ua": "Bot"}
    found = split(f'{line(ip=peer)} "{forwarded}"\n{json.dumps(keyed)}')
    assert [record["ip"] for record in found] == [client, client]


@pytest.mark.parametrize("name", ["crawl-192-0-2-7.example.com", "localhost", "gateway"])
@pytest.mark.parametrize("last_fields", ["", ' "-" 0.003'])
@pytest.mark.parametrize("user", ["-", "ann"])
def test_a_client_logged_by_its_name_is_not_the_site(name, last_fields, user):
    [record] = split(line(ip=name).replace("- [", f"{user} [") + last_fields)
    assert (record["ip"], record["host"]) == (name, None)


def test_an_address_after_a_name_is_the_client():
    [record] = split(line(ip="a.example").replace("- [", "192.0.2.9 ["))
    assert record["ip"] == "192.0.2.9"


@pytest.mark.parametrize(
    ("peer", "last_fields", "client"),
    [
        ("10.0.0.5", '0.003 0.002 "198.51.100.1, 203.0.113.9, 10.0.0.2"', "203.0.113.9"),
        ("10.0.0.5", "203.0.113.9", "203.0.113.9"),
        ("10.0.0.5", '"a.example" "2001:db8::1"', "2001:db8::1"),
        ("10.0.0.5", 'pid=1 forwarded_for="203.0.113.9" id="x"', "203.0.113.9"),
        ("172.70.1.1", '"-" 10.0.0.2 xff=203.0.113.9', "203.0.113.9"),
        ("10.0.0.5", '"203.0.113.9" 0.003 "198.51.100.1"', "203.0.113.9"),
        ("10.0.0.5", "312 0.004 [web-80] [] 198.51.100.1:8080 512", "10.0.0.5"),  # an upstream
        ("10.0.0.5", '0.003 "seen=198.51.100.1"', "10.0.0.5"),
        ("203.0.113.9", '0.003 "198.51.100.1"', "203.0.113.9"),
    ],
)
def test_a_proxy_passes_on_the_client_in_any_last_field(peer, last_fields, client):
    assert split(f"{line(ip=peer)} {last_fields}")[0]["ip"] == client


@pytest.mark.parametrize(
    "text",
    [
        '@IP 0.003 HIT [@TIME] example.com "GET @URL HTTP/1.1" 200 512 "-" "@UA"',
        '2026-03-10T12:00:00Z app[148e] lhr [info]@IP - - [@TIME] "GET @URL" 200 512 "-" "@UA"',
        "2026-03-10 12:00:00 10.0.0.1 GET /shoes sort=price 443 - @IP @UA - 200 0 0 15",
        '#Fields: date time c-ip cs-uri cs(User-Agent)\n2026-03-10\t12:00:00\t@IP\t@URL\t"@UA"',
        "Date/Time,IP Address,URL,User Agent\n2026-03-10 12:00:00,@IP,@URL,@UA",
        "time_micros,c_ip,cs_uri,cs_user_agent\n1773144000000000,@IP,@URL,@UA",
    ],
    ids=["easyengine", "fly", "iis-less-fields", "w3c-quoted", "csv-slash", "cloud-storage"],
)
def test_more_layouts(scan, text):
    values = {"@IP": SAMPLE["ip"], "@URL": SAMPLE["target"], "@UA": "GPTBot/1.2"}
    for mark, value in (values | {"@TIME": "10/Mar/2026:12:00:00 +0000"}).items():
        text = text.replace(mark, value)
    expected = subset(SAMPLE, ["time", "ip", "target", "verdict"]) | {"user_agent": "GPTBot/1.2"}
    assert [subset(record, expected) for record in rows(scan([text]))] == [expected]


@pytest.mark.parametrize(
    ("captures", "expected"),
    [
        ("{Bot/1.0 (x)}", {"user_agent": "Bot/1.0 (x)", "host": None}),
        ("{text/html,*/*|GPTBot|a.example}", {"user_agent": "GPTBot", "host": "a.example"}),
        ("{https://b.example/|de|Bot/1} {nginx/1.22}", {"user_agent": "Bot/1", "host": None}),
        ("{203.0.113.9|Bot#7C1 #22}", {"user_agent": 'Bot|1 "', "ip": "203.0.113.9"}),
        ("{a.example|}", {"user_agent": None, "verdict": "not-a-bot", "ip": "fd00::1"}),
        ("{a.example}", {"verdict": "unparsed"}),
    ],
)
def test_haproxy_captures_headers_in_any_order(captures, expected):
    start = "fd00::1:5555 [04/Mar/2026:10:00:00.000] fe~ b/s 0/0/1/2/3 200 +5 - - -- 1/1/0/0/0 0/0"
    assert subset(split(f'{start} {captures} "GET / HTTP/1.1"')[0], expected) == expected


def test_istio_has_the_peer_after_the_usual_fields():
    [record] = split(
        '[2026-03-04T10:00:00.000Z] "GET /a HTTP/1.1" 200 - via_upstream - "-" 0 512 5 4 "-" '
        '"Bot 1" "84961386" "a.example" "10.0.0.2:80" in|80|| - 10.0.0.2:80 192.0.2.7:5555 - x'
    )
    expected = {"ip": "192.0.2.7", "host": "a.example", "bytes": 512, "user_agent": "Bot 1"}
    assert subset(record, expected) == expected


@pytest.mark.parametrize(
    ("time_format", "text", "expected"),
    [
        ("[%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t]", "[04/Mar/2026 12:00:00.250 +0200]", 0.25),
        ("%{%F}t %{%T}t%{%z}t", "2026-03-04 05:00:00-0500", 0),
        ("%{%z}t %{%FT%T}t.%{usec_frac}t", "+0530 2026-03-04T15:30:00.500000", 0.5),
        ("%{%a, %d %b %Y %r %Z}t", "Wed, 04 Mar 2026 11:00:00 AM CET", 0),
        ("%{%c}t +0800", "Wed Mar  4 18:00:00 2026 +0800", 0),
        ("%{begin:%d.%m.%y %H%M%S %Z(%z)}t", "04.03.26 040000 CST(-0600)", 0),
        ("%{sec}t.%{msec_frac}t", "1772618400.125", 0.125),
    ],
)
def test_a_time_may_be_spread_over_directives(scan, time_format, text, expected):
    log_format = f'%h {time_format} "%r" "%{{User-Agent}}i"'
    [record] = rows(scan([f'::1 {text} "GET / HTTP/1.1" "Bot"'], log_format=log_format))
    assert record["time"] == TEN + timedelta(seconds=expected)


def test_cloudfront_is_decoded_once_but_for_the_agent(scan):
    lines = ["#Fields: cs-uri-stem cs(User-Agent)", "/a%252Fb%2Fc%2520\tA%2520B+C%20D"]
    assert subset(rows(scan(lines))[0], ["target", "user_agent"]) == {
        "target": "/a%2Fb%2Fc%20",
        "user_agent": "A B+C D",
    }


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r", 50).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-32"),
        lambda text: text.rstrip().encode(),
        lambda text: gzip.compress(text.encode()),
    ],
)
@pytest.mark.parametrize("format", ["combined", "iis", "caddy", "csv", "json_array", "cri"])
def test_however_it_was_saved(scan, tmp_path, format, save):
    text = access_logs.write_log(tmp_path / "clean", format, REQUESTS).read_text()
    assert scan(text.encode()).columns() == scan(save(text)).columns()


def test_line_ends_may_change_within_a_log(scan):
    report = scan(f"{line()}\r".encode() * 50 + f"{line()}\n".encode() * 5).report()
    assert (report.lines, report.unparsed) == (55, 0)


def test_damaged_utf16_is_refused(scan):
    with pytest.raises(InputError, match="not utf-16-le text"):
        scan(b"\xff\xfe" + line("/\ud800x").encode("utf-16-le", "surrogatepass")).report()


@pytest.mark.parametrize("year", [2000, 2024, 2026, 2100])
def test_only_days_of_the_calendar_are_dates(year):
    for month, day in product(range(1, 13), range(28, 33)):
        expected = f"{year}-{month:02}-{day}T10:00:00Z"
        times = [expected, f"{day}/{calendar.month_abbr[month]}/{year}:10:00:00 +0000"]
        if day > calendar.monthrange(year, month)[1]:
            expected = None
        assert [split(line(time=time))[0]["time"] for time in times] == [expected] * 2


@pytest.mark.parametrize("workers", [1, 2])
def test_records_before_a_damaged_file_are_written(tmp_path, workers):
    paths, output = [tmp_path / "a.log", tmp_path / "b.log.gz"], io.BytesIO()
    paths[0].write_text(line())
    paths[1].write_bytes(gzip.compress(line().encode())[:20])
    with pytest.raises(InputError, match="damaged"):
        Scan(paths, robotsfast.parse(ROBOTS), workers=workers).write(output)
    assert json.loads(output.getvalue())["bot"] == "Googlebot"


@pytest.mark.parametrize(
    ("log_format", "text"),
    [
        (
            r'LogFormat "%v:%p %h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-Agent}i\"" vhost',
            'a.example:443 192.0.2.7 - - [04/Mar/2026:10:00:00 +0000] "GET /a?b HTTP/1.1" 200 1 '
            '"-" "Bot (x)"',
        ),
        (
            r"%{%Y-%m-%d %H:%M:%S}t %a %V %m %U%q %>s %D 100%%\t%{User-agent}i",
            "2026-03-04 10:00:00 192.0.2.7 a.example GET /a?b 200 15 100%\tBot (x)",
        ),
        (
            """log_format main '$time_local $remote_addr $upstream_addr $request '
                    '$status "$http_user_agent" ${host}';""",
            "04/Mar/2026:10:00:00 +0000 192.0.2.7 a:1, b:2 GET /a?b HTTP/1.1 200 "
            '"Bot (x)" a.example',
        ),
        (
            '$msec;$remote_addr;$scheme://$host$uri$is_args$args;$status;"$http_user_agent"',
            '1772618400.000;192.0.2.7;https://a.example/a?b;200;"Bot (x)"',
        ),
    ],
)
def test_custom_formats(scan, log_format, text):
    expected = {"time": TEN, "ip": "192.0.2.7", "host": "a.example", "target": "/a?b"}
    expected |= {"status": 200, "user_agent": "Bot (x)"}
    record, junk = rows(scan([text, "junk"], log_format=log_format))
    assert subset(record, expected) == expected
    assert junk["verdict"] == "unparsed"


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["hello", "world"], {}, "not in a known access log format"),
        ([line().split(' "-"')[0]], {}, "no User-Agent field"),
        (["#Fields: c-ip cs-uri-stem", "192.0.2.7 /"], {}, "no User-Agent field"),
        (['{"RequestPath":"/","DownstreamStatus":200}'], {}, "no User-Agent field"),
        ([line(agent="-")] * 10, {}, "User-Agent field is empty"),
        ([line(agent="https://a.example/")], {}, "where the User-Agent should"),
        ([line(agent="192.0.2.1, 10.0.0.1")] * 300, {}, "where the User-Agent should"),
        ([line(agent="shop.example")] * 10, {}, "where the User-Agent should"),
        ([line(agent="sid=1; theme=dark")] * 10, {}, "where the User-Agent should"),
        (["TimeGenerated [UTC],uri,ua", '"3/10/2026, 1:00:00 PM",/,Bot'], {}, "tell the time"),
        (['{"uri":"/","ua":"Bot"}'], {"since": "2026-01-01"}, "no times"),
        ([line("shoes")], {}, "no path that starts"),
        ([line(), *[line("shoes")] * 10], {}, "no path that starts"),
        ([line(time="04/Mar/2026:10:00:00 CST")], {}, "cannot tell the time"),
        (["10:00 2026-03-04 IST|/|Bot"], {"log_format": "%{%R %F %Z}t|%U|%{User-Agent}i"}, "time"),
        ([line()], {"log_format": "%h %r"}, "no User-Agent field"),
        ([line()], {"log_format": "combined"}, "no User-Agent field"),
        ([line()], {"log_format": "$http_user_agent"}, "no request field"),
        ([line()], {"log_format": "$http_user_agent $request"}, "needs quotes"),
        ([line()], {"log_format": "$status$request|$http_user_agent"}, "nothing between"),
        ([line()], {"log_format": "$request|$http_user_agent"}, "no line fits"),
    ],
)
def test_what_cannot_be_judged_is_refused(scan, lines, options, message):
    with pytest.raises(InputError, match=message):
        scan(lines, **options).report()


def test_a_log_with_no_times_says_so(scan):
    report = scan(["time,uri,ua", "46095.5,/private/,ExampleBot"]).report()
    assert "No time could be read" in report.notes[0]


def test_a_log_of_junk_alone_is_no_misreading(scan):
    lines = [request("OPTIONS * HTTP/1.0"), request("-").replace(" 200 ", " 408 ")] * 10
    assert scan(lines).report().verdicts["no-request"] == 20


def test_unparsed_lines_are_counted_and_named(scan):
    report = scan([line(), *["x"] * 40_000, line("/private/")]).report()
    assert (report.lines, report.unparsed, report.violations) == (40_002, 40_000, 1)
    assert [place.line for place in report.first_unparsed] == list(range(2, 12))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.datetimes(datetime(1970, 1, 2), datetime(9999, 12, 30)), st.integers(-720, 840))
def test_times(moment, minutes):
    moment = moment.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    for text in (moment.strftime("%d/%b/%Y:%H:%M:%S %z"), moment.isoformat()):
        assert datetime.fromisoformat(split(line(time=text))[0]["time"]) == moment


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.text(min_size=2) | st.binary(min_size=2).map(lambda b: b.decode(errors="surrogateescape"))
)
def test_any_agent_survives_escaping(agent):
    raw = agent.encode(errors="surrogateescape")
    expected = "".join(
        f"%{ord(char) & 0xFF:02X}" if "\udc80" <= char <= "\udcff" else char for char in agent
    )
    assert split(line(agent="".join(f"\\x{b:02X}" for b in raw)))[0]["user_agent"] == expected
    # In JSON, an agent that is quoted, percent-encoded or written as by IIS is decoded.
    is_encoded = agent[0] == agent[-1] == '"' or "%" in agent or "+(" in agent
    if expected == agent and not is_encoded:
        assert split(json.dumps({"uri": "/", "ua": agent}))[0]["user_agent"] == agent


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.sampled_from([name for name in access_logs.WRITERS if name != "json_array"]),
    st.lists(
        st.tuples(
            st.integers(0, 600),
            st.integers(0, 9),
            st.binary(max_size=3) | st.sampled_from([b'"', b"\\", b" ", b"{", b"]", b"\\u", b"%"]),
        ),
        max_size=6,
    ),
)
def test_a_damaged_line_gives_one_well_formed_record(format, edits):
    text = bytearray(access_logs.WRITERS[format](REQUESTS[2]).encode())
    for at, size, new in edits:
        text[at + 1 : at + 1 + size] = new.translate(None, b"\r\n")
    fields = access_logs.HEADINGS.get(format, "").partition("#Fields:")[2].encode()
    layout = (
        LogFormats(access_logs.CUSTOM_FORMAT).of_lines
        if format == "custom"
        else LogFormats().of_w3c(fields)
    )
    as_json, as_csv = split_log(text + b"\n", layout)
    [record] = map(json.loads, as_json.splitlines())
    [row] = csv.reader(io.StringIO(as_csv.decode()))
    assert len(row) == len(record)
    assert row[12] == record["verdict"]


@needs_shared
@pytest.mark.parametrize(
    ("name", "lines", "bot_requests"),
    [
        ("alb.log", 1, 0),
        ("caddy.jsonl", 4, 4),
        ("cloudflare.jsonl", 15, 7),
        ("cloudfront.log", 66, 41),
        ("iis_w3c.log", 210, 14),
    ],
)
def test_real_logs(name, lines, bot_requests):
    report = Scan(SHARED / "logs" / name, robotsfast.parse(ROBOTS)).report()
    assert (report.lines, report.unparsed, report.bot_requests) == (lines, 0, bot_requests)

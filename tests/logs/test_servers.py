"""Logs that nginx, Apache and HAProxy write."""

from datetime import UTC, datetime, timedelta

import pytest

import robotsfast
from robotsfast.logs import Scan
from tests.logs.daemons import apache, haproxy, nginx
from tests.logs.support import ROBOTS, rows

# What is sent, and then the target, the agent and the verdict that the log must give.
REQUESTS = [
    (b"/shoes?sort=%2F", b"bingbot/2.0", "/shoes?sort=%2F", "bingbot/2.0", "disallowed"),
    (b'/b"c', b'ExampleBot (7" \\ #1|} \xff)', '/b"c', 'ExampleBot (7" \\ #1|} %FF)', "allowed"),
    (b"//double", b"bingbot/2.0", "//double", "bingbot/2.0", "disallowed"),
    (b"/private/", b"", "/private/", None, "not-a-bot"),
]
APACHE_FORMATS = {
    "combined": r"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\" "
    r"\"%{X-Forwarded-For}i\"",
    "vhost": r"%V:%p %{X-Forwarded-For}i %h %l %u %t \"%r\" %>s %b \"%{Referer}i\" "
    r"\"%{User-Agent}i\"",
    "beanstalk": r"%h (%{X-Forwarded-For}i) %l %u %t \"%r\" %>s %b \"%{Referer}i\" "
    r"\"%{User-Agent}i\"",
    "timed": r"%h %l %u %t \"%r\" %>s %b \"%{Referer}i\" \"%{User-Agent}i\" %D %{X-Forwarded-For}i",
    "json": r"{\"date\":\"%{%F}t\",\"time\":\"%{%T%z}t\",\"remoteIP\":\"%a\",\"request\":\"%U\","
    r"\"query\":\"%q\",\"userAgent\":\"%{User-agent}i\",\"xff\":\"%{X-Forwarded-For}i\"}",
    "custom": r"%a [%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t] %m %U%q %>s \"%{User-Agent}i\" "
    "%{X-Forwarded-For}i",
}
NGINX_FORMATS = {
    "pantheon": '$remote_addr - $remote_user [$time_local]  "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent" $request_time "$http_x_forwarded_for"',
    "json": '{"time":"$time_iso8601","remote_addr":"$remote_addr","xff":"$http_x_forwarded_for",'
    '"request":"$request","status":$status,"http_user_agent":"$http_user_agent"}',
    "custom": '$time_local $host $request $status "$http_user_agent" $http_x_forwarded_for',
}


def send_requests(server, logs, requests=REQUESTS):
    for target, agent, *_ in requests:
        server.send(
            b"GET %b HTTP/1.0\r\nHost: a.example\r\nX-Forwarded-For: 203.0.113.9\r\n"
            b"User-Agent: %b\r\n\r\n" % (target, agent),
            logs,
        )


def check(log, requests=REQUESTS, **options):
    records = rows(Scan(log, robotsfast.parse(ROBOTS), **options))
    found = [(record["target"], record["user_agent"], record["verdict"]) for record in records]
    assert found == [request[2:] for request in requests], log.read_bytes()
    for record in records:
        assert record["ip"] == "203.0.113.9"
        assert abs(record["time"] - datetime.now(UTC)) < timedelta(minutes=10)
    return records


def test_logs_that_nginx_writes(tmp_path):
    requests = [
        *REQUESTS,
        (b'/"\xe3\x83\x84\\', b"ExampleBot/1", '/"ツ\\', "ExampleBot/1", "allowed"),
        (b"http://a.example/x", b"GPTBot/1.0", "/x", "GPTBot/1.0", "disallowed"),
    ]
    config = "access_log combined.log combined;" + "".join(
        f"log_format {name} {'escape=json' * (name == 'json')} '{text}';"
        f"access_log {name}.log {name};"
        for name, text in NGINX_FORMATS.items()
    )
    logs = {name: tmp_path / f"{name}.log" for name in ("combined", *NGINX_FORMATS)}
    options = {"custom": {"log_format": NGINX_FORMATS["custom"]}}
    with nginx(tmp_path, config, "return 204;") as server:
        send_requests(server, logs.values(), requests)
        for name in NGINX_FORMATS:
            check(logs[name], requests, **options.get(name, {}))
        server.send(b"\x16\x03\x01 junk junk\r\n\r\n", logs.values())
    for name, log in logs.items():
        records = rows(Scan(log, robotsfast.parse(ROBOTS), **options.get(name, {})))
        verdicts = [record["verdict"] for record in records]
        assert verdicts == [*(request[4] for request in requests), "no-request"], name


def test_logs_that_apache_writes(tmp_path):
    config = [f'CustomLog {name}.log "{text}"' for name, text in APACHE_FORMATS.items()]
    logs = {name: tmp_path / f"{name}.log" for name in APACHE_FORMATS}
    requests = [request for request in REQUESTS if request[0] != b"//double"]  # %U has "/double".
    with apache(tmp_path, [], *config) as server:
        send_requests(server, logs.values(), requests)
    for name in "combined", "beanstalk", "timed", "json":
        check(logs[name], requests)
    check(logs["custom"], requests, log_format=f'LogFormat "{APACHE_FORMATS["custom"]}" custom')
    assert check(logs["vhost"], requests)[0]["host"].startswith("a.example:")


@pytest.mark.parametrize(
    ("wrapper", "option"),
    [
        ("rfc5424", "httplog"),
        ("iso", "httpslog"),
        ("rfc3164", "httplog clf"),
        ("raw", "httplog clf"),
    ],
)
def test_logs_that_haproxy_writes(tmp_path, wrapper, option):
    headers = "X-Forwarded-For", "User-Agent", "Host"
    config = [f"capture request header {name} len 256" for name in headers]
    config += [f"option {option}", "http-request return status 200"]
    log = tmp_path / "log"
    with open(log, "wb") as output, haproxy(tmp_path, output, wrapper, *config) as server:
        send_requests(server, [log])
    assert {record["host"] for record in check(log)} == {"a.example"}

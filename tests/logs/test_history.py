"""Each request goes by the robots.txt that was in force, on one site or among very many."""

import json
from datetime import UTC, date, datetime, timedelta
from random import Random

import pytest

import robotsfast
from robotsfast import InputError, Sites, reference
from robotsfast.logs.counting._history import RobotsHistory
from robotsfast.sites import Answer, Store
from tests.logs import support as logs_support
from tests.logs.support import FIREFOX, GOOGLEBOT, line
from tests.support import run

scan = logs_support.scan

OLD, NEW = "User-agent: *\nDisallow: /old\n", "User-agent: *\nAllow: /old\nDisallow: /new\n"
CHANGE = datetime(2026, 3, 4, tzinfo=UTC)


def at(hours, target, agent=GOOGLEBOT, host="a.example:443"):
    return f"{host} {line(target, agent, time=(CHANGE + timedelta(hours=hours)).isoformat())}"


def answer(hours, body, status=200, origin="https://a.example"):
    return Answer(origin, body.encode(), status, CHANGE.timestamp() + 3600 * hours)


def stored(tmp_path, answers):
    with Store(tmp_path / "sites.db") as store:
        store.put(answers)
    return Sites.open(tmp_path / "sites.db")


def dated(files):
    return {time: robotsfast.parse(body) for time, body in files.items()}


@pytest.mark.parametrize("source", ["dates", "undated", "store"])
@pytest.mark.parametrize("copies", [1, 100])  # Enough for matchers to take over from scans.
def test_a_change_binds_a_bot_after_a_day(scan, tmp_path, source, copies):
    rules = {
        "dates": dated({"2026-03-04": NEW, date(2026, 1, 1): OLD}),
        "undated": dated({None: OLD, CHANGE: NEW}),
        # Fetching the same file again starts no new day of grace.
        "store": stored(tmp_path, [answer(-99, OLD), *(answer(h, NEW) for h in (0, 10, 20, 30))]),
    }[source]
    cases = [
        (-1, "/old", "disallowed", 2),
        (-1, "/new", "allowed", None),
        (0, "/old", "allowed", 2),
        (0, "/new", "allowed", None),
        (23.99, "/new", "allowed", None),
        (24, "/new", "disallowed", 3),
        (31, "/new", "disallowed", 3),
    ] * copies
    run = scan([at(hours, target) for hours, target, _, _ in cases], rules)
    columns = run.columns(["verdict", "rule_line"])
    assert list(zip(*columns.values(), strict=True)) == [case[2:] for case in cases]
    report = run.report()
    assert (report.cached, report.presumed) == (2 * copies, 0)
    assert "less than 24 hours old" in report.notes[0]
    assert [(rule.rule, rule.violations, rule.since == CHANGE) for rule in report.rules] == [
        ("Disallow: /old", copies, False),
        ("Allow: /old", 0, True),
        ("Disallow: /new", 2 * copies, True),
    ]


def test_any_file_of_the_day_before_may_allow_a_request(scan):
    closed, hour = "User-agent: *\nDisallow: /", timedelta(hours=1)
    files = dated({None: closed, CHANGE: "", CHANGE + hour: NEW, CHANGE + 2 * hour: closed})
    verdicts = scan([at(hours, "/new") for hours in (-1, 3, 24.5, 25)], files).columns()["verdict"]
    assert verdicts == ["disallowed", "allowed", "allowed", "disallowed"]


@pytest.mark.parametrize("dialect", ["standard", "google"])
@pytest.mark.parametrize("copies", [1, 40])  # Enough for matchers to take over from scans.
def test_files_that_change_often_agree_with_the_reference(scan, dialect, copies):
    random, long = Random(copies), "/" + "x" * 62
    patterns = ["/", "/a", "/a/b", "/a/b$", "/*b", "/a/*.c$", "*?q", "/é", "/d/index.html", "/$"]
    patterns += [f"{long}*y", f"{long}zz", "/folder/one", "/folder/two"]
    targets = ["/", "/a", "/a/b", "/a/b.c", "/%61?q", "/%c3%a9", "/d/", "/folder/one", "/folder/t"]
    targets += [f"{long}/y", f"{long}z", f"{long}zz", "/many/7"]
    lines = [f"{field}: {each}" for field in ("Allow", *["Disallow"] * 2) for each in patterns]
    lines += ["User-agent: Googlebot", "User-agent: *", "Crawl-delay: 1", "# A comment"]
    lines.append("\n".join(f"Disallow: /many/{number}" for number in range(20)))
    bodies, kept = [], []
    for _ in range(150):
        kept.insert(random.randint(0, len(kept)), random.choice(lines))
        if len(kept) > 6:
            del kept[random.randrange(len(kept))]
        bodies.append("\n".join(["User-agent: *", *kept]))
    files = {
        CHANGE + timedelta(hours=4 * number): robotsfast.parse(body, dialect)
        for number, body in enumerate(bodies)
    }
    oracles = [reference.parse(body, dialect) for body in bodies]
    requests = [(number, target) for number in range(len(bodies)) for target in targets]
    allowed = [
        any(each.allowed(target, "Googlebot") for each in oracles[max(number - 6, 0) : number + 1])
        for number, target in requests
    ]
    log = [at(4 * number + 1, target) for number, target in requests] * copies
    verdicts = scan(log, files).columns(["verdict"])["verdict"]
    assert [verdict == "allowed" for verdict in verdicts] == allowed * copies
    assert 0.1 < sum(allowed) / len(allowed) < 0.9


def test_a_request_before_the_first_date_is_not_judged(scan):
    report = scan([at(-1, "/new"), at(1, "/new")], dated({CHANGE: NEW})).report()
    assert (report.verdicts["unknown-site"], report.violations) == (1, 1)
    assert "1 bot request came before the date of the first robots.txt" in report.notes[0]


def test_a_log_older_than_the_store_goes_by_its_oldest_copy_and_says_so(scan, tmp_path):
    sites = stored(tmp_path, [answer(-5, "", 503), answer(0, OLD), answer(50, NEW)])
    run = scan([at(-200, "/old"), at(-200, "/new"), at(1, "/old")], sites)
    assert run.columns()["verdict"] == ["disallowed", "allowed", "disallowed"]
    assert run.report().presumed == 2
    assert "2 bot requests, with 1 violation, came before the oldest" in run.report().notes[0]


def test_our_failure_to_fetch_accuses_nobody(scan, tmp_path):
    report = scan([at(1, "/a")], stored(tmp_path, [answer(0, "", 503)])).report()
    assert (report.violations, report.verdicts["unknown-site"]) == (0, 1)


def test_dates_need_times(scan):
    timeless = json.dumps({"uri": "/new", "user_agent": GOOGLEBOT})
    with pytest.raises(InputError, match="no times"):
        scan([timeless], dated({None: OLD, CHANGE: NEW})).report()


def test_dates_on_the_command_line(tmp_path):
    old, new = tmp_path / "2026=old.txt", tmp_path / "new.txt"
    old.write_text(OLD)
    new.write_text(NEW)
    log = "\n".join([at(-1, "/new"), at(-1, "/old"), at(30, "/new")]).encode()
    result = run("logs", "--robots", f"2026-03-04T01:00+01:00={new}", "--robots", old, stdin=log)
    assert result.stdout.startswith(b"2 violations")
    for first, second, message in [
        (old, new, b"a date of its own"),
        (old, f"04/03/2026={new}", b"is not a time such as"),
        (f"2026-03-04={old}", f"2026-03-04T00:00={new}", b"for the same time"),
    ]:
        result = run("logs", "--robots", first, "--robots", second, stdin=log)
        assert result.returncode == 2
        assert message in result.stderr


@pytest.mark.parametrize("site_count", [5, 2500])  # The larger store is prepared on the way.
def test_many_sites_agree_with_the_reference(scan, tmp_path, site_count):
    random = Random(site_count)
    agents = [GOOGLEBOT, "Googlebot-Image/1.0", "AdsBot-Google", "GPTBot/1.0", FIREFOX]

    def body():
        names = random.sample(["*", "*", "Googlebot", "GPTBot", "other"], 3)
        rule = lambda: f"{random.choice(['Allow', 'Disallow'])}: /{random.choice('ab*')}"  # noqa: E731
        return "".join(f"User-agent: {name}\n{rule()}\n{rule()}b$\n" for name in names)

    # Each site changes its file at some hour of the second day.
    sites = [(body(), random.randrange(24, 48), body()) for _ in range(site_count)]
    answers = [
        answer(hours, text, origin=f"s{n}.example")
        for n, (old, change, new) in enumerate(sites)
        for hours, text in [(0, old), (change, new)]
    ]
    lines, expected = [], []
    for _ in range(12_000):
        n, hours, agent = random.randrange(site_count), random.randrange(96), random.choice(agents)
        target = "/" + "".join(random.choices("ab", k=2))
        old, change, new = sites[n]
        held = [new] * (hours >= change) + [old] * (hours < change + 24)
        allowed = any(reference.parse(text).allowed(target, agent) for text in held)
        lines.append(at(hours, target, agent, f"S{n}.example:{random.choice([80, 443])}"))
        expected.append("not-a-bot" if agent == FIREFOX else "allowed" if allowed else "disallowed")
    stored(tmp_path, answers)
    for _ in range(2):
        run = scan(lines, Sites.open(tmp_path / "sites.db"))
        assert run.columns()["verdict"] == expected
        report = run.report()
        if site_count > 1000:
            assert 900 < len(report.rules) <= 1000  # Two files of a site may share a row.
            assert "only the 1,000 most violated rules" in report.notes[-1]
        else:
            assert sum(rule.violations for rule in report.rules) == report.violations
            assert sum(site.violations for site in report.sites) == report.violations


def test_a_name_that_another_site_uses_changes_no_other_header(scan):
    """Both headers look alike until the second site gives a meaning to one's first word."""
    sites = Sites({"a.example": OLD, "b.example": "User-agent: Acme\nDisallow: /\n"})
    agents = ["Acme/1 (Googlebot/2.1)", "Other/1 (Googlebot/2.1)"]
    lines = [at(0, "/x", agent, host) for host in ("a.example", "b.example") for agent in agents]
    assert scan(lines, sites).columns()["verdict"] == ["allowed"] * 2 + ["disallowed", "allowed"]


def test_each_site_has_its_own_crawl_delay(scan):
    body = "User-agent: *\nCrawl-delay: soon\nCrawl-delay: 7200\nDisallow: /a"
    lines = [at(hours, "/", host=host) for hours in (0, 1) for host in ("a.example", "b.example")]
    [bot] = scan(lines, Sites({"a.example": body, "b.example": body})).report().bots
    assert (bot.crawl_delay, bot.crawl_delay_breaches) == (7200, 2)


@pytest.mark.parametrize("body", ["# Nothing here.", "Sitemap: /s.xml", "<html>Hello</html>"])
def test_a_file_with_no_groups_is_no_version(body):
    history = RobotsHistory(Sites({"a.example": body, "b.example": OLD}))
    versions = history.versions(["a.example", "b.example"])
    assert (len(versions["a.example"]), len(versions["b.example"])) == (0, 1)

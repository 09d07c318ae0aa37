"""Prepared rules agree with the reference, and are never stale or believed when damaged."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from random import Random

import pytest

from robotsfast import Preference, Sites, reference
from robotsfast.sites import Answer, Reason, Store, _books, _prepared
from tests.support import ROOT

NAMES = ["*", "GPTBot", "CCBot", "alpha", "__usage_ai-training", "OAI-SearchBot"]
WISHES = {
    "Content-Signal": ["ai-train=no", "ai-train=yes", "search=yes, ai-input=no", "search=no"],
    "Content-Usage": ["train-ai=n", "train-ai=y", 'ai-use=n, x="a b"', "train-ai=n,,"],
}


def random_path(random, letters="ab/"):
    return "/" + "".join(random.choices(letters, k=random.randrange(4)))


def random_file(random):
    lines = []
    for _ in range(random.randrange(14)):
        kind = random.choice(["User-agent"] * 3 + ["Allow", "Disallow", *WISHES])
        pattern = random_path(random, [*"aab*/$é", "%61"])
        if kind in WISHES:
            lines.append(f"{kind}: {random.choice(['', pattern])} {random.choice(WISHES[kind])}")
        else:
            lines.append(f"{kind}: {random.choice(NAMES) if kind == 'User-agent' else pattern}")
    return "\n".join(lines).encode()


@cache
def web():
    """The files of 2,500 sites, and a URL of each; the last is of an unknown site."""
    random = Random(3)
    files = {f"s{n}.example": random_file(random) for n in range(2500)}
    return files, [f"https://{site}{random_path(random)}" for site in [*files, "other.example"]]


@cache
def expected():
    files, urls = web()
    pairs = zip(files.values(), urls, strict=False)
    return bytes(reference.parse(body).allowed(url, "alpha") for body, url in pairs) + b"\2"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOTSFAST_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def store(tmp_path, folder):
    with Store(tmp_path / "s.db") as store:
        store.put(Answer(site, body, 200, 1) for site, body in web()[0].items())
    return store


def judged(sites):
    return sites.judge(web()[1], "alpha")


def prepared_files(folder):
    return list(folder.glob("*.rules"))


@pytest.mark.parametrize("dialect", ["standard", "google"])
@pytest.mark.parametrize(
    ("use", "agents"), [("ai-training", None), ("ai-input", None), ("ai-training", ["alpha"])]
)
def test_uses_agree_with_the_reference(store, folder, dialect, use, agents):
    (files, urls), sites = web(), Sites.open(store, dialect=dialect)
    loaded = sites.decide(urls[:600], agents, use=use)
    sites.prepare(agents, use=use)
    assert len(prepared_files(folder)) == 1
    mapped = sites.decide(urls[:600], agents, use=use)
    hot = sites.decide(urls[:30] * 3000, agents, use=use)
    assert sites.judge(urls[:30] * 3000, agents, use=use) == hot.verdicts
    assert sites.judge(urls[:600], agents, use=use) == mapped.verdicts

    def evidence(found, i):
        rule, refused = found.rules[found.rule_indexes[i]], found.agents[found.agent_indexes[i]]
        return found.verdicts[i], Reason(found.reasons[i]), rule, refused, found.fetched_at[i]

    for i, (body, url) in enumerate(zip(files.values(), urls[:600], strict=False)):
        robots = reference.parse(body, dialect)
        verdict, reason, rule, refused, _ = evidence(mapped, i)
        assert verdict == robots.may_use(url, use, agents), (body, url)
        assert (reason == Reason.PREFERENCE) == (not verdict and not refused)
        if refused:
            assert robots.matcher(refused[0]).explain(url) == (False, rule)
        if isinstance(rule, Preference):
            assert body.decode().split("\n")[rule.line - 1].split() == rule.text.split()
        assert evidence(loaded, i) == evidence(mapped, i)
        assert i >= 30 or evidence(hot, i - 30) == evidence(mapped, i)
    assert {*mapped.reasons} == {Reason.RULE, Reason.NO_RULE, Reason.PREFERENCE}


@pytest.mark.parametrize("dialect", ["standard", "google"])
def test_urls_that_a_sites_sieve_settles_agree_with_the_reference(dialect):
    random = Random(5)
    letters = [*"aaeeo//", "?", "z", "Q", "%7A", "é", " ", "#", "index.htm"]

    def line():
        start = random.choice(["Disallow: /"] * 4 + ["Allow: /", "Disallow: /*", "Allow: *"])
        if random.random() < 0.3:
            start = random.choice(["User-agent: alpha\n", "User-agent: beta\n"]) + start
        return start + "".join(random.choices(letters, k=random.randrange(4)))

    for _ in range(300):
        lines = [line() for _ in range(random.randrange(6))]
        lines += ["Content-Signal: ai-train=no"] * (random.random() < 0.2)
        body = "\n".join(["User-agent: *", *lines])
        urls = [f"https://a.test/{''.join(random.choices(letters, k=k % 9))}" for k in range(30)]
        sites, robots = Sites({"a.test": body}, dialect=dialect), reference.parse(body, dialect)
        agents = ["alpha", "beta"]
        for use in (None, "ai-training"):
            wanted = bytes(
                robots.may_use(url, use, agents)
                if use
                else all(robots.allowed(url, agent) for agent in agents)
                for url in urls
            )
            assert sites.judge(urls, agents, use=use) == wanted, body
            assert sites.decide(urls, agents, use=use).verdicts == wanted, body
        found = sites.decide(urls, "alpha")
        rules = [robots.matcher("alpha").explain(url).rule for url in urls]
        assert [found.rules[index] for index in found.rule_indexes] == rules, body


def test_histories_are_prepared_whole_across_pages(tmp_path, folder, monkeypatch):
    """Pages are cut by count and by size, and bodies are shared across them and forgotten."""
    for name, value in {"PAGE_HOSTS": 7, "PAGE_BYTES": 60, "MAX_REMEMBERED_BYTES": 3000}.items():
        monkeypatch.setattr(_books, f"_{name}", value)
    random, schemes = Random(2), ["", "http://", "https://"]
    with Store(tmp_path / "s.db") as store:
        store.put(
            Answer(
                f"{random.choice(schemes)}s{random.randrange(800)}.test",
                b"User-agent: *\nDisallow: /%d/" % random.randrange(random.choice([2, 60])),
                random.choice([200, 200, 200, 403, 404, 503]),
                random.randrange(1, 5) * 1e8 + 1e9,
            )
            for _ in range(2400)
        )
    urls = [f"{scheme}s{n}.test/{n % 2}/" for n in range(800) for scheme in schemes]
    for as_of in (None, 1.2e9):
        sites = Sites.open(store)
        sites.prepare("alpha", history=as_of is not None)
        files = [sites.robots(url, as_of) for url in urls]
        wanted = [f.allowed(url, "alpha") if f else 2 for f, url in zip(files, urls, strict=True)]
        assert sites.judge(urls, "alpha", as_of=as_of) == bytes(wanted)
        assert sites.cache_bytes < 100_000
        assert Sites(store.answers()).judge(urls, "alpha", as_of=as_of).count(2) == wanted.count(2)
    assert len(prepared_files(folder)) == 2


def test_every_refusing_agent_is_named_however_many_there_are():
    agents = [f"bot{n}" for n in range(150)]
    body = "".join(f"User-agent: {a}\nDisallow: /{n % 2}\n" for n, a in enumerate(agents))
    found = Sites({"a.test": body}).decide(["a.test/0", "a.test/1", "a.test/2"], agents)
    assert [[*found.agents[i]] for i in found.agent_indexes] == [agents[::2], agents[1::2], []]


def test_a_large_job_prepares_for_the_next_and_a_short_one_does_not(store, folder):
    assert Sites.open(store).judge(web()[1][:500], "alpha") == expected()[:500]
    assert not list(folder.iterdir())
    assert judged(Sites.open(store)) == expected()
    assert len(prepared_files(folder)) == 1
    sites = Sites.open(store)
    assert judged(sites) == expected()
    assert sites.cache_bytes < 50_000


def test_text_that_is_no_url_is_invalid(store, folder):
    (sites := Sites.open(store)).prepare("alpha")
    found = sites.decide(["N/A", "other.example/"], "alpha")
    assert list(found.verdicts) == [3, 2]
    assert list(found.reasons) == [Reason.INVALID, Reason.UNKNOWN_SITE]


def test_the_work_of_several_processes_adds_up(store, folder, monkeypatch):
    monkeypatch.setattr(_prepared, "_SHARE_LOADED", 0.5)
    monkeypatch.setattr(_prepared, "_LEAST_ANSWERS_OF_HUGE_STORE", 2000)
    counts = [judged(Sites.open(store)) and len(prepared_files(folder)) for _ in range(3)]
    assert counts == [0, 0, 1]


def test_a_write_by_any_process_is_seen(store, folder):
    sites, url = Sites.open(store), "https://s7.example/new"
    sites.prepare("alpha")
    put = f"Store({store.path!r}).put([Answer('s7.example', b'User-agent: *\\nDisallow: /new')])"
    subprocess.run([sys.executable, "-c", f"from robotsfast.sites import *; {put}"], cwd=ROOT)
    assert (sites.judge([url], "alpha"), Sites.open(store).judge([url], "alpha")) == (b"\0", b"\0")
    sites.prepare("alpha")
    with closing(sqlite3.connect(store.path)) as connection, connection:
        connection.execute("DELETE FROM answers WHERE host = 's7.example'")
    assert sites.judge([url], "alpha") == b"\2"
    assert len(prepared_files(folder)) == 1


@pytest.mark.parametrize("is_open", [False, True])
def test_damage_never_changes_an_answer(store, folder, is_open, monkeypatch):
    sites, random = Sites.open(store), Random(1)
    sites.prepare("alpha")
    (path,) = prepared_files(folder)
    sound = path.read_bytes()
    monkeypatch.setattr(_prepared.Prepared, "note_loaded", lambda *_: None)
    for turn in range(24):
        path.unlink(missing_ok=True)
        path.write_bytes(sound)
        os.utime(path, (1, 1))
        sites = Sites.open(store)
        if is_open:
            assert judged(sites) == expected()
        at = len(sound) - 1 - random.randrange(random.choice([88, 400, len(sound), len(sound)]))
        with open(path, "r+b") as file:
            file.seek(at)
            if turn % 3:
                file.write(bytes([sound[at] ^ 1]) if turn % 3 == 1 else bytes(5000))
            else:
                file.truncate()
        assert judged(sites) == expected()


def test_another_questions_file_is_not_used(store, folder):
    Sites.open(store).prepare("alpha")
    (ours,) = prepared_files(folder)
    Sites.open(store).prepare("GPTBot")
    (other,) = set(prepared_files(folder)) - {ours}
    os.replace(other, ours)
    assert judged(Sites.open(store)) == expected()


def test_the_folder_is_bounded_and_holds_only_our_files(store, folder, monkeypatch):
    Sites.open(store).prepare("alpha")
    size = prepared_files(folder)[0].stat().st_size
    (folder / "mine.rules").write_bytes(bytes(size))
    monkeypatch.setenv("ROBOTSFAST_CACHE_BYTES", str(int(2.5 * size)))
    for agent in "abcd":
        Sites.open(store).prepare(agent * 5)
    assert 2 <= len(prepared_files(folder)) - 1 <= 3
    assert (folder / "mine.rules").exists()
    assert sum(path.stat().st_size for path in prepared_files(folder)) <= 3.5 * size


def test_without_room_to_prepare_the_answers_are_the_same(store, folder, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", fail)
    assert judged(Sites.open(store)) == expected()
    assert {path.suffix for path in folder.iterdir()} <= {".loaded", ".lock"}


def test_it_can_be_turned_off(store, folder, monkeypatch):
    monkeypatch.setenv("ROBOTSFAST_CACHE_BYTES", "0")
    assert judged(Sites.open(store)) == expected()
    assert not folder.exists()


def test_damage_to_a_file_of_a_busy_site(store, folder):
    rules = b"".join(b"Disallow: /%d/\n" % n for n in range(5000))
    store.put([Answer("big.example", b"User-agent: *\n" + rules)])
    Sites.open(store).prepare("alpha")
    (path,) = prepared_files(folder)
    path.write_bytes(path.read_bytes().replace(b"/4999/", b"/499x/"))
    assert Sites.open(store).judge(["big.example/4999/"] * 5000, "alpha") == bytes(5000)


def test_a_damaged_file_that_cannot_be_deleted_is_passed_over(store, folder, monkeypatch):
    def refuse(_):
        attempts.append(None)
        assert len(attempts) < 9
        raise PermissionError

    Sites.open(store).prepare("alpha")
    (path,), attempts = prepared_files(folder), []
    path.write_bytes(path.read_bytes().replace(b"s7.example", b"s7.exampl!"))
    monkeypatch.setattr(os, "unlink", refuse)
    monkeypatch.setattr(_prepared.Prepared, "note_loaded", lambda *_: None)
    assert judged(Sites.open(store)) == expected()


def test_another_releases_file_is_made_again(store, folder, monkeypatch):
    Sites.open(store).prepare("alpha")
    before = prepared_files(folder)[0].read_bytes()
    monkeypatch.setattr(_prepared, "__version__", "999")
    Sites.open(store).prepare("alpha")
    assert prepared_files(folder)[0].read_bytes() != before


def test_a_user_with_no_home_gets_a_temporary_folder(store, tmp_path, monkeypatch):
    monkeypatch.delenv("ROBOTSFAST_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Sites.open(store).prepare("alpha")
    assert [path.parent.name for path in tmp_path.rglob("*.rules")] == [
        f"robotsfast-{os.geteuid()}"
    ]

"""Where a store's index is kept, when it is built, and that a bad one is never believed."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from robotsfast import InputError, Sites, TooLargeError
from robotsfast._index import file, finder
from robotsfast._io.mapped import replace_mapped
from robotsfast._store import write_log
from robotsfast.logs import Scan
from robotsfast.sites import Answer, Store, import_answers
from tests.sites.web import expected, log_line, web
from tests.support import ROOT, needs_posix, run

NEW = b"User-agent: *\nDisallow: /new"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOTSFAST_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "s.db") as store:
        store.put(Answer(site, body, 200, 1) for site, body in web()[0].items())
    return store


@pytest.fixture
def index(store):
    return Path(Sites.open(store).prepare())


@pytest.fixture
def never_rebuilt(monkeypatch):
    monkeypatch.setattr(finder, "_SHARE_LOADED", 0.0001)


@pytest.fixture
def built(monkeypatch):
    """It grows with each index that is written."""
    found, write_index = [], finder.write_index
    monkeypatch.setattr(finder, "write_index", lambda *args: found.append(write_index(*args)))
    return found


def rewrite(path, content):
    """Windows lets nobody truncate or delete a file that is still mapped."""
    (draft := path.with_name("draft")).write_bytes(content)
    replace_mapped(str(draft), str(path))


def judged(sites):
    return sites.judge(web()[1], "alpha")


def loads_nothing(path, **options):
    """Whether a new reader answers from an index file, but for a few hosts."""
    sites, loaded = Sites.open(path, **options), []
    sites.searchers.finder.note_loaded = lambda answer_count, _: loaded.append(answer_count)
    sites.judge(web()[1][:1500], "alpha")
    return sum(loaded) < 50


def test_a_large_job_builds_one_index_for_every_query_and_a_short_one_none(store, folder):
    assert Sites.open(store).judge(web()[1][:500], "alpha") == expected()[:500]
    assert not list(folder.iterdir())
    assert not loads_nothing(store)
    assert judged(Sites.open(store)) == expected()
    (path,) = folder.iterdir()
    made = path.read_bytes()
    for asked in {"agents": ["a1", "GPTBot"]}, {"use": "ai-input"}, {"agents": "x1", "as_of": 2e9}:
        Sites.open(store).decide(web()[1], **asked)
    assert loads_nothing(store)
    assert [each.read_bytes() for each in folder.iterdir()] == [made]


def test_a_moved_store_finds_its_index_in_the_cache(store, tmp_path):
    judged(Sites.open(store))
    store.close()
    assert loads_nothing(shutil.move(store.path, tmp_path / "moved.db"))


def test_prepare_writes_a_file_that_serves_a_copy_of_the_store(store, tmp_path, folder):
    result = run("sites", "prepare", "s.db", cwd=tmp_path)
    assert (result.returncode, result.stderr[:24]) == (0, b"s.db.index: up to date, ")
    assert sorted(path.name for path in tmp_path.glob("s.db*")) == ["s.db", "s.db.index"]
    (tmp_path / "other").mkdir()
    for name in "s.db", "s.db.index":
        shutil.copy(tmp_path / name, tmp_path / "other" / name.replace("s.", "copy."))
    assert loads_nothing(tmp_path / "other/copy.db")
    assert judged(Sites.open(tmp_path / "other/copy.db")) == expected()
    assert not list(folder.glob("*"))


def test_prepare_rebuilds_only_what_is_out_of_date_or_damaged(store, index):
    made = index.read_bytes()
    Sites.open(store).prepare()
    assert index.read_bytes() == made
    rewrite(index, made.replace(b"s7.example", b"s7.exampl!"))
    Sites.open(store).prepare()
    made = index.read_bytes()
    assert b"s7.example" in made
    store.put([Answer("s7.example", NEW)])
    Sites.open(store).prepare()
    assert index.read_bytes() != made


def test_prepare_replaces_no_other_file(store):
    Path(f"{store.path}.index").write_text("my notes")
    with pytest.raises(InputError, match="not an index"):
        Sites.open(store).prepare()
    assert judged(Sites.open(store)) == expected()
    assert Path(f"{store.path}.index").read_text() == "my notes"


def test_prepare_uses_the_cache_beside_a_read_only_store(store, folder, monkeypatch):
    access, own = os.access, os.path.dirname(store.path)
    monkeypatch.setattr(os, "access", lambda path, mode: str(path) != own and access(path, mode))
    assert Path(Sites.open(store).prepare()).parent == folder
    assert loads_nothing(store)


def test_an_index_in_a_folder_is_no_site(store, index, tmp_path):
    store.close()
    assert import_answers(tmp_path / "cache.db", [tmp_path]).answers == len(web()[0])


def test_a_write_by_any_process_is_seen_and_costs_no_rebuild(store, index, folder):
    sites, urls = Sites.open(store), ["https://s7.example/new", "HTTPS://New.Example/new"]
    assert judged(sites) == expected()
    put = f"Store({store.path!r}).put(Answer(s, {NEW!r}) for s in ('s7.example', 'new.example'))"
    subprocess.run([sys.executable, "-c", f"from robotsfast.sites import *; {put}"], cwd=ROOT)
    assert sites.judge(urls, "alpha") == Sites.open(store).judge(urls, "alpha") == bytes(2)
    assert loads_nothing(store)
    assert not list(folder.glob("*"))


def test_many_writes_bring_a_rebuild(store, index, folder):
    store.put(Answer(site, body, 200, 2) for site, body in web()[0].items())
    assert not loads_nothing(store)
    assert judged(Sites.open(store)) == expected()
    assert loads_nothing(store)


def test_a_write_that_is_not_logged_voids_the_index(store, index):
    sites, url = Sites.open(store), "https://s7.example/new"
    store.put([Answer("s8.example", NEW)])
    assert sites.judge([url], "alpha") != b"\2"
    with closing(sqlite3.connect(store.path)) as connection, connection:
        connection.execute("DELETE FROM answers WHERE host = 's7.example'")
    assert sites.judge([url], "alpha") == b"\2"
    store.put([Answer("s9.example", NEW)])
    assert Sites.open(store).judge([url], "alpha") == b"\2"


def test_the_log_of_writes_is_bounded(store, index, monkeypatch):
    monkeypatch.setattr(write_log, "_MOST_KEPT", 5)
    for number in range(20):
        store.put([Answer(f"s{number}.example", NEW)])
    with closing(sqlite3.connect(store.path)) as connection:
        assert connection.execute("SELECT count(*) FROM writes").fetchone()[0] <= 6
    assert Sites.open(store).judge([f"s{n}.example/new" for n in range(20)], "alpha") == bytes(20)


def test_the_index_of_a_copy_that_went_another_way_is_not_used(store, tmp_path):
    store.close()
    with Store(shutil.copy(store.path, tmp_path / "fork.db")) as fork:
        fork.put([Answer("s7.example", b"")])
        os.replace(Sites.open(fork).prepare(), f"{store.path}.index")
    store.put([Answer("s7.example", NEW)])
    assert Sites.open(store).judge(["s7.example/new"], "alpha") == b"\0"


def test_an_index_that_is_built_beside_a_writer(store, monkeypatch):
    numbers = iter(range(100))

    def write_meanwhile():
        store.put([Answer(f"s{next(numbers)}.example", NEW), Answer("s999.example", NEW)])

    monkeypatch.setattr(file, "stop_if_abandoned", write_meanwhile)
    Sites.open(store.path).prepare()
    urls = [f"s{n}.example/new" for n in (*range(next(numbers)), 999)]
    assert Sites.open(store).judge(urls, "alpha") == bytes(len(urls))
    assert loads_nothing(store)


def test_another_dialects_or_releases_index_is_not_used(store, index, monkeypatch):
    assert loads_nothing(store)
    assert not loads_nothing(store, dialect="google")
    monkeypatch.setattr(file, "_VERSION", "999")
    assert not loads_nothing(store)


@pytest.mark.parametrize("is_open", [False, pytest.param(True, marks=needs_posix)])
def test_damage_never_changes_an_answer(store, index, is_open, never_rebuilt):
    sound, random = index.read_bytes(), Random(1)
    for turn in range(24):
        rewrite(index, sound)
        os.utime(index, (1, 1))
        sites = Sites.open(store)
        if is_open:
            assert judged(sites) == expected()
        at = len(sound) - 1 - random.randrange(random.choice([88, 400, len(sound), len(sound)]))
        with open(index, "r+b") as stream:
            stream.seek(at)
            if turn % 3:
                stream.write(bytes([sound[at] ^ 1]) if turn % 3 == 1 else bytes(5000))
            else:
                stream.truncate()
        assert judged(sites) == expected()


def test_damage_to_a_file_of_a_busy_site(store):
    rules = b"".join(b"Disallow: /%d/\n" % n for n in range(5000))
    store.put([Answer("big.example", b"User-agent: *\n" + rules + b"Disallow: /end/")])
    path = Path(Sites.open(store).prepare())
    assert b"end/" in path.read_bytes()
    rewrite(path, path.read_bytes().replace(b"end/", b"enx/"))
    assert Sites.open(store).judge(["big.example/end/"] * 5000, "alpha") == bytes(5000)


OVERWRITTEN = {
    "zeros": lambda sound, random: bytes(len(sound)),
    "ones": lambda sound, random: b"\xff" * len(sound),
    "noise": lambda sound, random: random.randbytes(len(sound)),
    "shifted": lambda sound, random: sound[48:] + sound[:48],
    "speckled": lambda sound, random: bytes(
        b ^ 1 << i % 8 if i % 37 == 0 else b for i, b in enumerate(sound)
    ),
}


@pytest.mark.parametrize("kind", OVERWRITTEN)
def test_an_index_that_is_overwritten_during_a_call(store, index, tmp_path, monkeypatch, kind):
    """It is overwritten once every block has been checked, and just after its time was."""
    monkeypatch.setattr(finder, "_SHARE_LOADED", 0.0001)
    sound, current, urls = index.read_bytes(), finder.IndexFinder.current, web()[1]
    log = tmp_path / "access.log"
    log.write_text("".join(log_line(*url.split("/", 3)[2:], "alpha") for url in urls))

    def evidence(sites):
        verdicts, indexes, rules = sites.decide(urls + urls[:9] * 500, use="ai-training")
        return verdicts, [rules[number] for number in indexes]

    def records(sites):
        return Scan(log, sites).columns(["verdict", "rule_line", "bot"])

    def overwriting(self, stamp):
        mapped = current(self, stamp)
        if mapped and mapped.hosts.verify_whole():
            with open(index, "r+b") as stream:
                stream.write(OVERWRITTEN[kind](sound, Random(1)))
        return mapped

    for job in judged, evidence, records:
        wanted = job(Sites(web()[0]))
        rewrite(index, sound)
        os.utime(index, (1, 1))
        with monkeypatch.context() as patch:
            patch.setattr(finder.IndexFinder, "current", overwriting)
            assert job(Sites.open(store)) == wanted
        assert index.read_bytes() != sound


def test_a_small_store_with_many_unknown_sites_is_indexed_once(tmp_path, built):
    Store(tmp_path / "small.db").put([Answer("s7.example", NEW)])
    urls = [f"https://s{number}.example/new" for number in range(20_000)]
    for _ in range(2):
        verdicts = Sites.open(tmp_path / "small.db").judge(urls, "alpha")
        assert (verdicts[7], verdicts.count(2), len(built)) == (0, len(urls) - 1, 1)


def test_an_index_that_lost_its_middle_hides_no_other(store, index, built):
    rewrite(index, index.read_bytes()[:100] + index.read_bytes()[5000:])
    assert judged(Sites.open(store)) == judged(Sites.open(store)) == expected()
    assert loads_nothing(store)
    assert len(built) == 1


def test_an_index_that_cannot_be_mapped_is_not_built_again(store, index, built, monkeypatch):
    def fail(*_, **__):
        raise OSError(12, "Cannot allocate memory")

    monkeypatch.setattr(file.mmap, "mmap", fail)
    assert (judged(Sites.open(store)), built) == (expected(), [])


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_an_index_is_read_ahead_only_for_a_large_job(store, index, monkeypatch):
    advice = []
    monkeypatch.setattr(file, "_advise", lambda _, name: advice.append(name))
    sites = Sites.open(store)
    assert judged(sites) == expected()
    assert advice == ["MADV_RANDOM"]
    assert judged(sites) == judged(sites) == expected()
    assert advice == ["MADV_RANDOM", "MADV_NORMAL"]


@needs_posix
def test_the_index_of_a_private_store_is_private(store):
    os.chmod(store.path, 0o600)
    assert os.stat(Sites.open(store).prepare()).st_mode & 0o777 == 0o600


def test_threads_that_race_share_one_mapping(store, index, monkeypatch):
    real_map, mapped, found = file.IndexFile.map, [], []

    def slow_map(self):
        mapped.append(self)
        time.sleep(0.1)
        return real_map(self)

    def find():
        found.append(shared.current("a stamp"))

    monkeypatch.setattr(file.IndexFile, "map", slow_map)
    shared = Sites.open(store).searchers.finder
    threads = [threading.Thread(target=find) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found[0].hosts is found[1].hosts
    assert len(mapped) == 1


def test_threads_build_it_once(store, built):
    sites, found = Sites.open(store), []
    threads = [threading.Thread(target=lambda: found.append(judged(sites))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (found, len(built)) == ([expected()] * 4, 1)


def test_a_call_that_was_loading_while_another_built_it_does_not_build_it_again(store, built):
    sites = Sites.open(store)
    load = sites.searchers._load

    def load_and_be_overtaken(*args):
        del sites.searchers._load
        answer_count = load(*args)
        assert (judged(sites), len(built)) == (expected(), 1)
        return answer_count

    sites.searchers._load = load_and_be_overtaken
    assert (judged(sites), len(built)) == (expected(), 1)


def test_the_cache_is_bounded_and_loses_only_our_files(store, folder, monkeypatch):
    judged(Sites.open(store))
    size = next(folder.iterdir()).stat().st_size
    (folder / "mine.index").write_bytes(bytes(size))
    monkeypatch.setenv("ROBOTSFAST_CACHE_BYTES", str(int(2.5 * size)))
    for number in range(4):
        with Store(f"{store.path}{number}") as other:
            other.put(store.answers())
            judged(Sites.open(other))
    assert len(list(folder.iterdir())) == 3
    assert (folder / "mine.index").exists()


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), MemoryError()])
def test_without_room_the_answers_are_the_same(store, folder, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(os, "replace", fail)
    assert judged(Sites.open(store)) == expected()
    assert not list(folder.iterdir())


def test_a_store_that_is_too_large_for_an_index(store, monkeypatch):
    def overflow(*_):
        raise TooLargeError("an index holds up to 64 GiB")

    monkeypatch.setattr(finder, "write_index", overflow)
    with pytest.raises(TooLargeError, match=r"s\.db: too large, since an index holds up to"):
        Sites.open(store).prepare()
    with pytest.warns(UserWarning, match="going on without one"):
        assert judged(Sites.open(store)) == expected()


def test_the_cache_can_be_turned_off(store, folder, monkeypatch):
    monkeypatch.setenv("ROBOTSFAST_CACHE_BYTES", "0")
    assert judged(Sites.open(store)) == expected()
    assert not folder.exists()


@needs_posix
def test_a_user_with_no_home_gets_a_temporary_folder(store, tmp_path, monkeypatch):
    monkeypatch.delenv("ROBOTSFAST_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    judged(Sites.open(store))
    folders = [path.parent.name for path in tmp_path.rglob("*.index")]
    assert folders == [f"robotsfast-{os.geteuid()}"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_linked_store_has_its_index_beside_the_link(store, index, tmp_path, folder):
    store.close()
    (link := tmp_path / "link.db").symlink_to(store.path)
    Path(f"{link}.index").symlink_to(index.rename(tmp_path / "blob"))
    assert Sites.open(link).prepare() == f"{link}.index"
    assert (Path(f"{link}.index").is_symlink(), index.exists()) == (True, False)

"""A merge gives each answer its own body, whatever ids the two stores have, and whoever writes."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from robotsfast import InputError
from robotsfast._store import body_ids
from robotsfast.sites import Answer, Store, import_answers
from tests.sites.test_warc import record, warc


def body(number):
    return b"User-agent: *\nDisallow: /%d\n" % number


def answers(numbers):
    return [Answer(f"{n}.example", body(n), 200, 5.0, imported=True) for n in numbers]


def bodies_by_host(store):
    return {answer.origin.rpartition("/")[2]: answer.body for answer in store.answers()}


def expected(numbers):
    return {f"{n}.example": body(n) for n in numbers}


def edit(store, *statements):
    with closing(sqlite3.connect(store.path)) as connection, connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "store.db") as opened:
        opened.put(answers(range(15, 25)))
        yield opened


@pytest.fixture
def part(tmp_path):
    with Store(tmp_path / "part.db") as opened:
        opened.put(answers(range(20)))
        yield opened


def merge(store, part, once_bodies_are_copied):
    def take(contents):
        steps = store.merge(contents)
        assert next(steps) == (20, 0)
        once_bodies_are_copied()
        assert list(steps) == [(20, 20)]

    part.give_contents(take)


@pytest.mark.parametrize("most_ids", [1, 12, 1000])
def test_ids_too_high_to_note_are_looked_up(store, part, monkeypatch, most_ids):
    monkeypatch.setattr(body_ids, "_MOST_IDS", most_ids)
    import_answers(store.path, part.path)
    assert bodies_by_host(store) == expected(range(25))


@pytest.mark.parametrize("shift", [-100, 1 << 40])
def test_ids_set_by_hand(store, part, monkeypatch, shift):
    monkeypatch.setattr(body_ids, "_MOST_IDS", 1000)
    for each in store, part:
        edit(
            each,
            f"UPDATE bodies SET id = id + {shift}",
            f"UPDATE answers SET body = body + {shift}",
        )
    import_answers(store.path, part.path)
    assert bodies_by_host(store) == expected(range(25))


def test_beside_a_writer(store, part):
    with Store(store.path) as writer:
        merge(store, part, lambda: writer.put(answers(range(25, 30))))
    assert bodies_by_host(store) == expected(range(30))


def test_bodies_that_are_renumbered_meanwhile_are_found_again(store, part):
    renumbering = "UPDATE bodies SET id = id + 100", "UPDATE answers SET body = body + 100"
    merge(store, part, lambda: edit(store, *renumbering))
    assert bodies_by_host(store) == expected(range(25))


def test_a_deleted_body_is_not_mistaken_for_the_next_with_its_id(store, part):
    def tidy_up():
        edit(store, "DELETE FROM bodies WHERE id NOT IN (SELECT body FROM answers)")
        store.put(answers(range(25, 50)))

    with pytest.raises(InputError, match="each answer's body is held"):
        merge(store, part, tidy_up)
    assert bodies_by_host(store) == expected(range(15, 50))


def test_a_backup_that_is_restored_meanwhile_gets_no_answer_without_a_body(store, part, tmp_path):
    store.close()
    backup = shutil.copy(store.path, tmp_path / "backup.db")

    def restore():
        store.close()
        shutil.copy(backup, store.path)

    with pytest.raises(InputError, match="each answer's body is held"):
        merge(store, part, restore)
    assert bodies_by_host(store) == expected(range(15, 25))


def test_warc_batches_that_share_bodies(store, tmp_path, monkeypatch):
    monkeypatch.setattr("robotsfast.sites.importers.warc._batch.BATCH_ANSWERS", 7)
    records = [record(f"https://w{n}.example", 200, body(n % 18)) for n in range(60)]
    import_answers(store.path, warc(tmp_path / "x.warc.gz", records))
    imported = {f"w{n}.example": body(n % 18) for n in range(60)}
    assert bodies_by_host(store) == expected(range(15, 25)) | imported

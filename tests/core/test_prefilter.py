"""The prefilter never rules out a path that a wildcard rule matches."""

from itertools import product
from random import Random
from string import ascii_letters, digits

import pytest

from robotsfast import Sites, parse
from tests.core.engines import assert_agrees

ORIGIN = "https://www.shop.test"


def checked_verdicts(patterns, paths, dialect="standard"):
    body = "User-agent: *\n" + "".join(f"Disallow: {pattern}\n" for pattern in patterns)
    urls = [ORIGIN + path for path in paths]
    assert_agrees(body, urls + paths, "bot", dialect, engines=["any"])
    verdicts = parse(body, dialect).matcher("bot").allowed_many(urls).tolist()
    assert Sites({ORIGIN: body}, dialect=dialect).allowed_many(urls, "bot").tolist() == verdicts
    return verdicts


def test_every_pair_of_bytes_is_found_when_later_rules_take_every_needle():
    for pair in map("".join, product(ascii_letters + digits + "/-.?=", repeat=2)):
        patterns = [f"/*e{pair}", "/*ll", "/*nn", "/*oo"]
        assert checked_verdicts(patterns, [f"/aaa/e{pair}", "/aaa/eee"])[0] is False


@pytest.mark.parametrize("needle", ["?", "mb", "a/m", "%6Db", "m%62", "é", "%2A"])
def test_a_needle_is_found_at_every_place_in_a_path(needle):
    for length in range(2, 52):
        paths = [f"/{'a' * at}{needle}{'a' * (length - at)}" for at in range(length + 1)]
        patterns = ["/*?", "/*mb", "*/m", "/*é", "/*%2A"]
        *with_needle, without = checked_verdicts(patterns, [*paths, "/" + "a" * length])
        assert without
        assert not any(with_needle)


@pytest.mark.parametrize("dialect", ["standard", "google"])
def test_random_wildcard_rules(dialect):
    random, pieces = Random(1), [*"aeimpw/" * 4, *"?z=.A~!|", "%61", "%2F", "é"]

    def text(most):
        return "".join(random.choices(pieces, k=random.randint(1, most)))

    for _ in range(300):
        patterns = [
            random.choice(["*", "/*"]) + text(4) + random.choice(["", "", "$", "*" + text(2)])
            for _ in range(random.randint(1, 8))
        ]
        paths = ["/x" + text(random.choice([6, 40])) for _ in range(20)]
        paths += [f"/xx{pattern.rstrip('$').replace('*', 'e')}" for pattern in patterns]
        checked_verdicts(patterns, paths, dialect)


def test_a_file_with_no_rules_still_checks_each_item():
    class Text(str):
        pass

    matcher = parse("User-agent: *\nDisallow:\n").matcher("bot")
    assert matcher.allowed_many(["/a", "/é", Text("/b")]).tolist() == [True] * 3
    assert matcher.allowed_many(["/a", None, b"/b"]).tolist() == [True, False, True]
    with pytest.raises(TypeError):
        matcher.allowed_many(["/a", 1])

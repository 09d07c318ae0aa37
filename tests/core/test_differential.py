"""The core against the reference, on verdict and deciding rule."""

from itertools import combinations, product
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robotsfast
from examples.workloads.urls import path_of, urls_for
from robotsfast import _core, reference
from tests.core.engines import assert_agrees, pinned
from tests.support import corpus, needs_shared

DIALECTS = ["standard", "google"]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def words(alphabet, longest):
    return ["".join(w) for n in range(longest + 1) for w in product(alphabet, repeat=n)]


def file_of(rules):
    return "User-agent: *\n" + "".join(f"{key}: {pattern}\n" for key, pattern in rules)


def test_every_small_pattern():
    paths = ["/" + word for word in words("ab$", 4)]
    for word, start in product(words("ab*$", 4), "/*"):
        assert_agrees(file_of([("Disallow", start + word)]), paths)


def test_every_pair_of_small_patterns():
    paths = ["https://example.com/" + word for word in words("ab", 4)]
    patterns = ["/" + word + end for word in words("ab*", 3) for end in ("", "$")]
    for first, second in combinations(patterns, 2):
        for keys in (("Allow", "Disallow"), ("Disallow", "Allow")):
            body = file_of(zip(keys, (first, second), strict=True))
            assert_agrees(body, paths, engines=("scan", "dfa", "ranks", "fallback"))


@pytest.mark.parametrize("seed", range(40))
def test_crowded_wildcard_rules(seed):
    """Few letters and many rules, so that pieces overlap and stars share them."""
    random = Random(seed)

    def text(alphabet, shortest, longest):
        return "".join(random.choices(alphabet, k=random.randint(shortest, longest)))

    rules = [
        (random.choice(["Allow", "Disallow"]), "/" + text("aabbc/**", 3, 14) + text("$", 0, 1))
        for _ in range(random.choice([3, 20, 200]))
    ]
    assert_agrees(file_of(rules), ["http://a.test/" + text("aabbc/", 0, 40) for _ in range(300)])


@pytest.mark.parametrize("seed", range(30))
def test_the_same_rules_under_many_languages(seed):
    """Suffixes are shared, except where a rule is left out, reversed or outranked."""
    random = Random(seed)
    languages = ["".join(random.choices("abcd-", k=random.choice([2, 2, 5]))) for _ in range(60)]
    pieces = ["/a", "/ab", "/b", "*", "*?", "/*/c", "$"]
    endings = ["".join(random.choices(pieces, k=random.randint(1, 3))) for _ in range(12)]
    keys = random.choices(["Allow", "Disallow"], [seed % 3, 2], k=len(endings))
    rules = [
        (random.choice(keys) if random.random() < 0.02 else key, f"/{language}{ending}")
        for language in languages
        for key, ending in zip(keys, endings, strict=True)
        if random.random() < 0.98
    ]
    rules += [(random.choice(keys), "/*" + ending) for ending in endings[: seed % 4]]
    steps = ["/a", "/ab", "/b", "/c", "?", "x"]
    paths = [
        f"/{random.choice(languages)}{''.join(random.choices(steps, k=random.randint(0, 4)))}"
        for _ in range(300)
    ]
    assert_agrees(file_of(rules), paths, engines=("dfa", "prefixes"))


def test_the_same_rules_under_many_languages_take_few_states():
    languages = ["".join(letters) for letters in product("abcdefghij", repeat=2)]
    paths = [f"/{language}/{n}/a-page-of-its-own" for language in languages for n in range(20)]
    matcher = pinned(file_of(("Disallow", path) for path in paths[:1000]), "bot", "standard", "dfa")
    before = _core.cache_bytes()
    assert matcher.allowed_many(paths).tolist() == [False] * 1000 + [True] * 1000
    assert _core.cache_bytes() - before < 100_000  # Unshared, its 20,000 states take 2 MB.


@pytest.mark.parametrize("count", [63, 65, 1023, 1024, 1025, 2500])
@pytest.mark.parametrize("floating", [[], [("Disallow", "*%C3%A9$")]])
def test_long_arrays_of_unlike_urls(count, floating):
    """Lanes are refilled among URLs that need normalising, need no lane, or start otherwise."""
    random = Random(count)
    origins = ["https://example.com"] * 8 + ["http://example.org", "", " //a"]
    parts = ["/a", "/ab", "/é", "%61", "/long-enough-to-fill-a-word", "?", "#"]
    urls = [
        random.choice(origins) + "".join(random.choices(parts, k=random.randint(0, 4)))
        for _ in range(count)
    ]
    rules = [("Disallow", "/a"), ("Allow", "/ab*/é"), ("Disallow", "/?"), ("Disallow", "/é/long")]
    body = file_of(rules + floating)
    decisions = [*map(reference.parse(body).matcher("bot").explain, urls)]
    for engine in "dfa", "ranks":
        matcher, array = pinned(body, "bot", "standard", engine), np.array(urls)
        assert matcher.allowed_many(array).tolist() == [each.allowed for each in decisions]
        assert matcher.rule_lines(array).tolist() == [
            d.rule.line if d.rule else 0 for d in decisions
        ]


def joined(*fragments, most):
    encoded = [part if isinstance(part, bytes) else part.encode() for part in fragments]
    return st.lists(st.sampled_from(encoded), max_size=most).map(b"".join)


PATH_PARTS = (
    *"/ / a b ? * $ % %2 %2A %24 %2f %2F %61 %7e ~ é %C3%a9 %c3 | %7C = ! 6 1".split(),  # noqa: SIM905
    *(" ", "%20", "\t", "\x01", "\x02", "%01", "\0", b"\xff", b"\x81", "index.htm", "robots.txt"),
    "long-enough-to-fill-a-word",
)
URLS = st.builds(
    lambda *parts: b"".join(parts),
    joined("https://", "http://", "//", "HTTP://", "x+y://", " ", "example.com", ":8", most=3),
    joined(*PATH_PARTS, "#", "\n", most=8),
)
KEYS = ("Disallow", "Allow", "disallow", "DISALOW", "Allowed", "Noindex", "Sitemap", "x", "")
LINES = st.one_of(
    st.tuples(
        joined(" ", "\u00a0", "\t", most=1),
        st.sampled_from([key.encode() for key in KEYS]),
        st.sampled_from([b": ", b":", b": /", b": /", b":*", b" /", " ：/".encode()]),
        joined(*PATH_PARTS, "#", ":", "\u00a0", most=5),
    ),
    st.tuples(
        st.sampled_from([b"User-agent: ", b" useragent ", b"User agent:", "User-Agent：".encode()]),
        joined("*", "*", "bot", "Bot", "2", "/1", " ", "-", "\u00a0", most=3),
    ),
).map(b"".join)
BODIES = st.builds(
    lambda start, lines, ends: start + b"".join(map(bytes.__add__, lines, ends * len(lines))),
    joined(b"\xef", b"\xbb", b"\xbf", "User-agent: *\n", "User-agent: bot\r", most=3),
    st.lists(LINES, max_size=12),
    st.lists(st.sampled_from([b"\n", b"\r\n", b"\r", b"\n\n", b""]), min_size=1, max_size=3),
)


@pytest.mark.parametrize("dialect", DIALECTS)
@seeded
@given(BODIES, st.lists(URLS, min_size=8, max_size=16), st.sampled_from(["bot", "bot2", "other"]))
def test_generated_files(dialect, body, urls, agent):
    assert_agrees(body, urls, agent, dialect)
    ours, expected = (m.parse(body, dialect).matcher(agent) for m in (robotsfast, reference))
    assert [ours.noindex(url) for url in urls] == [expected.noindex(url) for url in urls]


@pytest.mark.parametrize("dialect", DIALECTS)
@seeded
@given(st.lists(joined(*PATH_PARTS, most=4), max_size=8), st.lists(URLS, min_size=8, max_size=16))
def test_generated_escapes(dialect, patterns, urls):
    keys = (b"Disallow: /", b"Allow: /*", b"Disallow: *")
    body = b"User-agent: *\n" + b"\n".join(keys[i % 3] + p for i, p in enumerate(patterns))
    assert_agrees(body, urls + [b"http://a.test/" + p for p in patterns], dialect=dialect)


@seeded
@given(st.binary(), st.text(st.characters()), st.text(st.characters()))
def test_arbitrary_bytes_and_text(junk, rule, path):
    assert_agrees(junk + b"\nUser-agent: *\nDisallow: /" + junk, [junk, b"/" + junk] * 2)
    assert_agrees(f"User-agent: *\nDisallow: /{rule}", [path, "/" + path, "/" + rule + path] * 2)


@needs_shared
@pytest.mark.parametrize("dialect", DIALECTS)
def test_real_files(dialect):
    for site, body, links in corpus():
        grown = urls_for(site, body, [path_of(link) for link in links], 40, seed=1)
        for agent in ("examplebot", "Googlebot-Image"):
            assert_agrees(body, links[:40] + grown, agent, dialect)


@pytest.mark.parametrize("root", [[], [("Disallow", "/")], [("Allow", "/$"), ("Disallow", "*")]])
def test_paths_that_the_first_bytes_settle(root):
    """Bytes that share a bucket or a bit, and escapes that become them."""
    starts = words(["a", "A", "!", "%61", "%21", "#", "*"], 3)
    urls = [f"https://example.com{mark}{start}" for start in starts for mark in "/?"]
    for pattern in ["/a", "/a$", "/a*!", "/aA", "/%61a", "/a%21", "/?a", "/a%2A", "/robots"]:
        assert_agrees(
            file_of([*root, ("Disallow", pattern)]), [*urls, "/robots.txt", "/robots%2Etxt"]
        )


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", range(30))
def test_paths_that_lack_the_rare_bytes_of_wildcard_rules(seed, dialect):
    random = Random(seed)
    parts = ["a", "e", "/", "?", "z", "Q", "=", "%7A", "%3F", "é", "%C3", "3", " ", "#", "$", "*"]

    def text(most):
        return "".join(random.choices(parts, [9, 9, 4] + [1] * 13, k=random.randint(0, most)))

    rules = [
        (random.choice(["Allow", "Disallow"]), random.choice(["/", "/*", "*"]) + text(4))
        for _ in range(random.randint(1, 6))
    ]
    origins = ["https://a.test", "https://a-host-with-a-name-longer-than-32-bytes.test", ""]
    urls = [f"{origin}/{text(20)}" for origin in origins for _ in range(100)]
    assert_agrees(file_of(rules), urls, dialect=dialect, engines=["any"])


@pytest.mark.parametrize("form", [list, iter])
def test_a_url_that_starts_like_the_one_before_but_has_a_host(form):
    matcher = robotsfast.parse(file_of([("Disallow", "/private")])).matcher("x")
    urls = ["example:/private", "example://host/private", "/public", "//host/private"]
    assert matcher.allowed_many(form(urls)).tolist() == [False, False, True, False]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\r"])
def test_line_numbers_wherever_a_group_starts(end):
    """Loading skips rules sixteen bytes at a time, and counts their lines as it goes."""
    for size, indent in product(range(40), ["", " "]):
        lines = ["User-agent: a", "Disallow: /a", "", "Allow: /" + "b" * size, "#", "x"]
        lines += [indent + "User-agent: b", "Disallow: /b", "User-agent: c", "Allow:/"]
        for agent in "abc":
            assert_agrees(end.join(lines), ["/a", "/b"], agent, engines=["any"])


@pytest.mark.parametrize(
    "odd", ["/a/é", "/a/" + "é" * 9000, b"/a/b", None, "/a" + "b" * 300_000], ids=range(5)
)
@pytest.mark.parametrize("count", [1, 33, 2048, 2049])
def test_short_lists_with_an_odd_url(count, odd):
    matcher = robotsfast.parse(file_of([("Disallow", "/a"), ("Allow", "/a/1")])).matcher("x")
    urls = [f"/{'ab'[i % 2]}/{i}" for i in range(count - 1)] + [odd]
    assert matcher.allowed_many(urls).tolist() == [matcher.allowed(url) for url in urls]
    assert matcher.rule_lines(urls).tolist() == matcher.rule_lines(iter(urls)).tolist()


def long_rules_and_urls(random, count, most_pieces):
    """Rules that extend one another, a few with stars, and URLs that stop near their ends."""
    pieces = ["a", "ab", "/", "b/a", "%61", "é", "abababab/", "?", "[", "%5B"]

    def path():
        return "/abab/aba" + "".join(random.choices(pieces, k=random.randint(0, most_pieces)))

    paths = [path() for _ in range(count)]
    patterns = [p + random.choice(["", "", "$", "*"]) for p in paths]
    patterns += [path().replace(random.choice("ab/"), "*", 1) for _ in range(random.randrange(4))]
    patterns += random.sample(["/", "/abab", "/*?", "/robots.txt", "/robots.txt$"], 2)
    rules = [(random.choice(["Allow", "Disallow"]), pattern) for pattern in patterns]
    urls = [random.choice(["", "https://example.com"]) + p for p in paths]
    urls += [p[:-1] for p in paths] + [p + random.choice(["a", "#a", "?"]) for p in paths]
    urls += [p.replace("a", "%61", 1) for p in paths]
    random.shuffle(urls)
    return file_of(rules), [*urls, None, "", "/robots.txt", "/%72obots.txt", "https://example.com"]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("seed", range(25))
def test_long_prefixes(seed, dialect):
    body, urls = long_rules_and_urls(Random(seed), 40, 3)
    assert_agrees(body, urls, dialect=dialect, engines=["prefixes"])


@pytest.mark.parametrize("count", [4000, 12_000])
@pytest.mark.parametrize("is_bulk", [True, False])
def test_prefixes_take_over_from_a_full_dfa(count, is_bulk):
    body, urls = long_rules_and_urls(Random(count), count, 24)
    expected = pinned(body, "x", "standard", "fallback").rule_lines(urls).tolist()
    verdicts = pinned(body, "x", "standard", "fallback").allowed_many(urls).tolist()
    matcher = robotsfast.parse(body).matcher("x")
    before = _core.cache_bytes()
    for _ in range(2):
        found = matcher.allowed_many(urls).tolist() if is_bulk else [*map(matcher.allowed, urls)]
        assert found == verdicts
        assert matcher.rule_lines(urls).tolist() == expected
    assert _core.cache_bytes() - before < 1 << 20  # The full DFA has gone.


@pytest.mark.parametrize("is_bulk", [True, False])
def test_ranks_take_over_when_each_rule_needs_a_copy_of_many_states(is_bulk):
    folders, word = [f"/{number}/" for number in range(150)], "abcdefghijklmnopqrstuvwxyz"
    body = file_of([*(("Disallow", folder) for folder in folders), ("Allow", f"/*{word}")])
    urls = [f"{folder}{word[:size]}" for folder in folders for size in (3, 25, 26)]
    expected = reference.parse(body).matcher("x")
    lines = [expected.explain(url).rule.line for url in urls]
    matcher = pinned(body, "x", "standard", "dfa")
    for _ in range(2):
        if is_bulk:
            assert matcher.rule_lines(urls).tolist() == lines
        else:
            assert [matcher.explain(url).rule.line for url in urls] == lines


@pytest.mark.parametrize("count", range(1, 18))
def test_any_number_of_lanes_with_an_escape_at_any_place(count):
    body = file_of([("Disallow", "/*ab$"), ("Allow", "/xxx*x~ab"), ("Disallow", "/x")])
    urls = [f"https://example.com/{'x' * size}%7Ea%62" for size in range(count)]
    assert_agrees(body, urls, engines=("dfa", "ranks"))


@pytest.mark.parametrize("dialect", ["standard", "google"])
@pytest.mark.parametrize("odd", ["*", "**", "$", "%61", "é", "#", " "])
def test_an_odd_byte_is_found_at_every_place_in_a_rule(odd, dialect):
    for length in range(52):
        for at in range(length + 1):
            head, tail = "/" + "a" * at, "a" * (length - at)
            body = f"User-agent:*\nAllow:{head}a{tail}\nDisallow:{head}{odd}{tail}"
            paths = [head + middle + tail for middle in ("", "a", "b", odd)]
            assert_agrees(body, paths, dialect=dialect, engines=["scan"])


def test_a_key_that_googles_limit_cuts_is_not_read():
    for spaces in range(16650, 16665):
        body = f"User-agent: *\n{' ' * spaces}Disallow: /\nSitemap: /map.xml\n"
        assert_agrees(body, ["/a"], dialect="google")

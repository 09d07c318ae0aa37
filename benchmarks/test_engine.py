"""One site beside every library: a million URLs for each of several files, and the broad crawl."""

from functools import partial
from itertools import chain
from random import Random

import numpy as np
import pyarrow as pa
import pytest

import robotsfast
from benchmarks import peers
from benchmarks.figures import LIBRARIES, ONE_SITE, comparison, duration, number
from benchmarks.heap import held_bytes
from benchmarks.one_file import agreement, agrees_enough, race_on_file
from benchmarks.peers import ARROW, BUFFER, LIST, OUR_LINES, SINGLE, VECTORSCAN_LINES
from benchmarks.timing import Side, mean, race
from examples.workloads.corpus import AGENT, rule_count, six_files, wildcard_count, workload

URLS = 1_000_000
# The rows for six files: our way of asking, in words, and the libraries beside it.
FORMS = {
    ARROW: ("an Arrow array", "Protego", "Vectorscan"),
    BUFFER: ("a buffer of lines", "Protego"),
    LIST: ("a `list[str]`", "Protego"),
    SINGLE: ("one call at a time", "Protego"),
    OUR_LINES: ("the deciding line of each", VECTORSCAN_LINES),
}
EVERY_LIBRARY = (LIST, *peers.PARSERS, *peers.REGEX_ENGINES)


def race_on_files(names, sites, corpus):
    """Each library's timings, one for each site."""
    races = [race_on_file(names, site.body, workload(site, corpus, URLS)) for site in sites]
    return {name: [timings[name] for timings in races] for name in races[0]}


def percent(share):
    return "100%" if share == 1 else f"{min(share, 0.99999):.3%}"


def kilobytes(size):
    return f"{number(size / 1000)} KB"


def spread(timings):
    times = [timing.seconds_each for timing in timings]
    return f"{duration(min(times))} to {duration(max(times))} a URL"


@pytest.fixture(scope="module")
def six(corpus, six_unseen):
    names = [*FORMS, "Protego", "Vectorscan", VECTORSCAN_LINES]
    return {
        "unseen": race_on_files(dict.fromkeys([*names, *EVERY_LIBRARY]), six_unseen, corpus),
        "tuning": race_on_files(names, six_files(corpus), corpus),
    }


@pytest.mark.parametrize("files", ["unseen", "tuning"])
def test_six_files(figures, six, files):
    timings = six[files]
    for name, (words, *others) in FORMS.items():
        ratios = [comparison(mean(timings[name]), mean(timings[o])) for o in others if o in timings]
        job = f"A million URLs for each of six {files} files: {words}"
        figures.state(ONE_SITE, job, spread(timings[name]), "; ".join(ratios))


def test_every_library(figures, six, six_unseen, corpus):
    largest = six_unseen[-1]
    for name in peers.installed(*EVERY_LIBRARY):
        timings = six["unseen"][name]
        cells = {
            "A URL, on six unseen files": duration(mean(timings).seconds_each),
            "Least agreement with us there": percent(min(timing.answer for timing in timings)),
        }
        asked = largest._replace(links=workload(largest, corpus, timings[-1].count))
        if held := held_bytes(name, [asked]):
            cells["Memory for the largest of them"] = kilobytes(held)
        figures.cells(LIBRARIES, name, cells)


@pytest.mark.parametrize(("words", "count"), [("wildcard ", wildcard_count), ("", rule_count)])
def test_largest_files(figures, six, corpus, unseen, words, count):
    sites = sorted([*corpus, *unseen], key=count)[-3:]
    timings = race_on_files([ARROW], sites, corpus)[ARROW]
    ordinary = mean(six["tuning"][ARROW])._replace(name="the six tuning files")
    sizes = f"{count(sites[0]):,} to {count(sites[-1]):,}"
    job = f"The three files with the most {words}rules, {sizes}: an Arrow array"
    slowest = max(timings, key=lambda timing: timing.seconds_each)
    figures.state(ONE_SITE, job, spread(timings), f"at worst {comparison(slowest, ordinary)}")


@pytest.mark.parametrize("files", ["unseen", "tuning"])
def test_broad_crawl(figures, corpus, unseen, files):
    sites = unseen[::10] if files == "unseen" else corpus
    expected = np.concatenate(
        [robotsfast.parse(site.body).matcher(AGENT).allowed_many(site.links) for site in sites]
    )

    def side(name):
        peer = peers.load(name)
        return Side(
            name,
            lambda: [peer.compile(site.body)(site.links) for site in sites],
            lambda answers: agrees_enough(name, [*chain(*answers)], expected),
        )

    ours, single, protego = race(side(LIST), side(SINGLE), side("Protego"), rounds=7)
    job = f"A broad crawl of {len(sites)} {files} files, about 90 links each"
    figures.add(ONE_SITE, f"{job}: a `list[str]`", ours, protego)
    figures.add(ONE_SITE, f"{job}: one call at a time", single, protego)
    if files == "tuning":
        return
    for timing in race(*map(side, peers.installed(LIST, *peers.PARSERS)), rounds=2):
        cells = {
            "The unseen broad crawl": duration(timing.seconds),
            "Agreement there": percent(agreement([*chain(*timing.answer)], expected)),
        }
        if held := held_bytes(timing.name, sites):
            cells["Memory for each of its sites"] = kilobytes(held / len(sites))
        figures.cells(LIBRARIES, timing.name, cells)


def test_mixed_hosts(figures, six_unseen, corpus):
    """A `Matcher` is quickest if each URL starts as the last did. Here few do."""
    site, random = six_unseen[0], Random(1)
    alike = workload(site, corpus, URLS)
    mixed = [url.replace(site.name, random.choice(corpus).name, 1) for url in alike]

    def judge(urls):
        return robotsfast.parse(site.body).matcher(AGENT).allowed_many(urls)

    is_right = partial(np.array_equal, judge(alike))
    many, one = race(
        Side("many hosts", partial(judge, mixed), is_right, URLS),
        Side("URLs of one host", partial(judge, alike), is_right, URLS),
    )
    job = "A million URLs of many hosts, against one small file: a `list[str]`"
    figures.add(ONE_SITE, job, many, one, each="URL")


def test_workers(figures, six_unseen, corpus):
    site = six_unseen[3]
    urls = pa.concat_arrays([pa.array(workload(site, corpus, URLS))] * 10)

    def judge(workers):
        return robotsfast.parse(site.body).matcher(AGENT).allowed_many(urls, workers)

    is_right = partial(np.array_equal, judge(1))
    two, one = race(
        Side("two workers", lambda: judge(2), is_right, len(urls)),
        Side("one worker", lambda: judge(1), is_right, len(urls)),
    )
    figures.add(ONE_SITE, "Ten million URLs, with two workers", two, one, each="URL")

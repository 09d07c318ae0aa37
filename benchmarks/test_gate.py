"""A crawler's check on a site that it knows, and on a stored site that it meets anew."""

import asyncio
import operator
import random
import time
from urllib.parse import urlsplit

import pytest
from protego import Protego

from benchmarks.figures import ADAPTERS
from benchmarks.timing import Side, cpu_seconds, race
from examples.workloads.corpus import AGENT
from robotsfast import Gate, parse, reference
from robotsfast.sites import Answer, Store


def test_a_check_on_a_known_site(figures, unseen, tmp_path):
    sites = {f"site{number}.example": site for number, site in enumerate(unseen[::10])}
    cases = []
    for host, site in sites.items():
        matcher = reference.parse(site.body).matcher(AGENT)
        urls = [urlsplit(link)._replace(scheme="https", netloc=host) for link in site.links]
        cases += [(url.geturl(), matcher.allowed(url.geturl())) for url in urls]
    random.Random(0).shuffle(cases)  # A broad crawl goes from site to site.
    urls, expected = zip(*cases, strict=True)

    # Every answer is fresh in the store, so nothing is fetched.
    with Store(tmp_path / "robots.db") as store:
        store.put(Answer(f"https://{host}", site.body) for host, site in sites.items())
        gate = Gate(AGENT, store)
        for host in sites:
            gate.check(f"https://{host}/")
    parsers = {
        host: Protego.parse(site.body.decode("utf-8-sig", "replace"))
        for host, site in sites.items()
    }

    ours, theirs = race(
        Side(
            "robotsfast",
            lambda: [gate.check(url).allowed for url in urls],
            lambda found: found == list(expected),
            len(urls),
        ),
        Side(
            "Protego kept in a dict",
            # The cheapest way to find the host. Unlike the gate, it books no slots.
            lambda: [parsers[url.split("/", 3)[2]].can_fetch(url, AGENT) for url in urls],
            lambda found: sum(map(operator.eq, found, expected)) >= 0.9 * len(urls),
            len(urls),
        ),
        clock=cpu_seconds,
    )
    figures.add(ADAPTERS, "`Gate.check` on a known site, CPU time", ours, theirs, each="URL")


def check_each(gate, urls):
    return [gate.check(url).allowed for url in urls]


def await_each(gate, urls):
    async def in_turn():
        return [(await gate.check_async(url)).allowed for url in urls]

    return asyncio.run(in_turn())


@pytest.mark.parametrize(("method", "run"), [("check", check_each), ("check_async", await_each)])
@pytest.mark.parametrize("kind", ["unseen files", "the largest unseen files"])
def test_the_first_check_on_a_stored_site(figures, unseen, tmp_path, kind, method, run):
    by_size = sorted(unseen, key=lambda site: len(site.body))
    sites = [
        site for site in (unseen[::5] if kind == "unseen files" else by_size[-60:]) if site.links
    ]
    urls = [site.links[-1] for site in sites]
    expected = [parse(site.body).allowed(site.links[-1], AGENT) for site in sites]
    store, gates = Store(tmp_path / "robots.db"), []
    store.put(Answer(f"https://{site.name}", site.body) for site in sites)
    assert not any(store.get(url).is_due(time.time() + 3600) for url in urls)  # Nothing is fetched.
    ours, least = race(
        Side(
            "robotsfast",
            lambda: run(gates[-1], urls),
            expected.__eq__,
            len(urls),
            before=lambda: gates.append(Gate(AGENT, store)),
        ),
        Side(
            "reading the file from the store, parsing it and judging the URL",
            lambda: [parse(store.get(url).good.body).allowed(url, AGENT) for url in urls],
            expected.__eq__,
            len(urls),
        ),
        rounds=5,
        clock=cpu_seconds,
    )
    job = f"`Gate.{method}` on a stored site's first URL, {kind}, CPU time"
    figures.add(ADAPTERS, job, ours, least, each="site")

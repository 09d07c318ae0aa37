"""The counts that belong to one robots.txt: its rules' hits, and the URLs that violated it."""

from collections import defaultdict
from typing import NamedTuple

from robotsfast._core import LogAggregator
from robotsfast._types import Rule
from robotsfast.logs.counting._history import RobotsHistory, RobotsVersion
from robotsfast.logs.report._figures import (
    PartSummary,
    RuleSummary,
    SiteSummary,
    UrlSummary,
    time_at,
)

# With more files than this, only this many of their rules are listed.
MAX_FILES = 1000
_LINE_BITS = 32  # A rule's tag has its file's content hash above its line.

# By a file's content hash and a line: bots' hits, bytes and violations, and browsers' hits.
_RuleSums = dict[int, dict[int, list[int]]]


class ByFile(NamedTuple):
    rules: list[RuleSummary]
    has_every_rule: bool
    sites: list[SiteSummary]
    urls: list[UrlSummary]
    prefixes: list[PartSummary]
    parameters: list[PartSummary]
    latest: RobotsVersion | None  # Of the one site.


def _site_rules(
    versions: dict[int, RobotsVersion], sums: _RuleSums, has_every_rule: bool
) -> list[RuleSummary]:
    """Oldest file first. A rule that stays on its line through several files has one row."""
    rows: dict[tuple[str | None, Rule, tuple[str, ...]], tuple[float | None, list[list[int]]]] = {}
    for content_hash, (site, since, robots) in reversed(versions.items()):
        by_line = sums.get(content_hash, {})
        for group in robots.groups:
            for rule in group.rules:
                if (counts := by_line.get(rule.line)) or has_every_rule:
                    row = rows.setdefault((site, rule, group.agents), (since, []))
                    if counts:
                        row[1].append(counts)
    rules = []
    for (site, rule, agents), (since, parts) in rows.items():
        hits, size, violations, by_browsers = map(sum, zip((0, 0, 0, 0), *parts, strict=True))
        start = time_at(-1 if since is None else 1000 * since)
        rules.append(
            RuleSummary(
                site, rule.line, str(rule), agents, hits, size, violations, by_browsers, start
            )
        )
    return rules


def by_file(aggregator: LogAggregator, history: RobotsHistory, top: int) -> ByFile:
    files, file_count = aggregator.ranking("file", MAX_FILES)
    has_every_rule = sum(file_count.values()) <= MAX_FILES
    hits = aggregator.ranking("rule", *([] if has_every_rule else [MAX_FILES]))[0]
    browser_hits = aggregator.ranking("browsers-rule")[0]
    urls, prefixes, parameters = (
        aggregator.ranking(n, top)[0] for n in ("url", "prefix", "parameter")
    )
    met = [*files, *hits, *urls, *prefixes, *parameters]
    if not history.has_many_sites:
        met += browser_hits
    versions = history.versions([row[0] for row in met] if history.has_many_sites else [""])
    latest = next(iter(versions.get("", {}).values()), None)

    def site(host: str, tag: int) -> str | None:
        version = versions[host].get(tag >> _LINE_BITS)
        return version.site if version else host or None

    sums: dict[str, _RuleSums] = defaultdict(lambda: defaultdict(dict))
    for host, tag, _, requests, size, violations in hits:
        sums[host][tag >> _LINE_BITS][tag % (1 << _LINE_BITS)] = [requests, size, violations, 0]
    for host, tag, _, requests, _, _ in browser_hits:
        by_line, line = sums[host][tag >> _LINE_BITS], tag % (1 << _LINE_BITS)
        if has_every_rule or line in by_line:
            by_line.setdefault(line, [0, 0, 0, 0])[3] = requests
    files_met = {(row[0], row[1] >> _LINE_BITS) for row in (met if has_every_rule else hits)}
    rules = []
    for host in sorted(versions):
        met_versions = {
            content_hash: version
            for content_hash, version in versions[host].items()
            if (host, content_hash) in files_met or (version is latest and not files_met)
        }
        rules += _site_rules(met_versions, sums[host], has_every_rule)
    by_host = defaultdict(list)
    for host, _, _, *counts in files:
        by_host[host].append(counts)
    sites = [
        SiteSummary(host, *map(sum, zip(*rows, strict=True)))
        for host, rows in by_host.items()
        if host
    ]
    return ByFile(
        rules,
        has_every_rule,
        sorted(sites, key=lambda each: (-each.violations, -each.requests, each.site)),
        [UrlSummary(site(*row[:2]), row[2], row[5]) for row in urls],
        [PartSummary(site(*row[:2]), row[2], row[5]) for row in prefixes],
        [PartSummary(site(*row[:2]), row[2], row[5]) for row in parameters],
        latest,
    )

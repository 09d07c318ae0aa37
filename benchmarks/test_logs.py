"""`robotsfast logs` as a whole process, beside polars, DuckDB, a loop, GoAccess and advertools."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import pytest
from zlib_ng import gzip_ng

from benchmarks import log_frames
from benchmarks.figures import LOGS, duration, megabytes
from benchmarks.timing import Side, cpu_seconds, peak_bytes, process, race, watching_memory
from examples.workloads import access_logs, command
from examples.workloads.corpus import workload
from robotsfast import parse
from robotsfast.logs import Scan

LINES = 2_000_000
DATED_FILES = 340
DISTINCT_URLS = 1_000_000
FEW_LINES = 100_000  # For slow peers.
LAYOUT_LINES = 20_000
DISTINCT_LINES = 5_000_000
MAX_MEMORY_BYTES = 200e6
MOST_WORKERS = 4
LAYOUTS = {
    "vhost": "virtual hosts",
    "custom": "a custom format",
    "iis": "IIS",
    "cloudfront": "CloudFront",
    "alb": "AWS load balancer",
    "caddy": "Caddy",
    "cloudflare": "Cloudflare",
    "traefik": "Traefik",
    "nginx_json": "nginx JSON",
    "docker": "Docker",
    "cri": "CRI",
    "compose": "Docker Compose",
    "haproxy": "HAProxy",
    "envoy": "Envoy",
    "s3": "Amazon S3",
    "kinsta": "Kinsta",
    "proxy_manager": "Nginx Proxy Manager",
    "bunny": "bunny.net",
    "ecs": "Elastic Common Schema",
    "json_array": "an indented JSON array",
    "ltsv": "LTSV",
    "csv": "CSV",
    "parquet": "Parquet (counted as its CSV)",
}
LOOP = Path(__file__).with_name("log_loop.py")
FRAMES = Path(__file__).with_name("log_frames.py")
ALL_COLUMNS = """
import sys, robotsfast
robots = robotsfast.parse(open(sys.argv[1], "rb").read())
print(sum(sum(batch["violation"]) for batch in robotsfast.logs.Scan(sys.argv[2], robots).batches()))
"""
ONLY_DECODING = """
import sys
sys.modules["numpy"] = None
import pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1], read_dictionary=["host", "agent", "method", "referer"])
print(sum(map(len, file.iter_batches(16_384, use_threads=False))))
"""
ADVERTOOLS = """
import sys, advertools, pandas
log, out = sys.argv[1:]
advertools.logs_to_df(log, out + ".parquet", out + ".errors.txt", "combined")
print(len(pandas.read_parquet(out + ".parquet", columns=["status"])))
"""


class LogWorkload:
    """A mid-sized robots.txt, and requests for its site: half by ten bots, half by browsers."""

    def __init__(self, site, corpus, folder):
        self.site, self.folder, self.robots = site, folder, folder / "robots.txt"
        self.robots.write_bytes(site.body)
        # W3C logs cannot show an empty query, and every layout must give the same answers.
        urls = [url.rstrip("?") for url in workload(site, corpus, DISTINCT_URLS)]
        self.requests = list(access_logs.requests(urls * (LINES // DISTINCT_URLS)))
        self.few = self.requests[:FEW_LINES]
        self.expected = self.totals(self.requests)
        self.combined = access_logs.write_log(folder / "combined.log", "combined", self.requests)

    def totals(self, requests, copies=1):
        robots, bots = parse(self.site.body), set(access_logs.BOT_HEADERS)
        of_bots = [r for r in requests if r.agent in bots]
        violations = sum(
            not robots.allowed(f"https://{r.host}{r.target}", r.agent)
            for r in of_bots
            if r.agent != access_logs.TOOL_HEADER
        )
        counts = {"bot_requests": len(of_bots), "violations": violations}
        return {"unparsed": 0} | {name: count * copies for name, count in counts.items()}

    def logs(self, path, *options):
        return command("logs", path, "--robots", self.robots, *options)

    def side(self, name, args, expected=None, lines=LINES):
        """Times `args`, and checks the totals that the same command gives as JSON."""

        def is_right(result):
            if args[-1] != "json":
                options = args[:-2] if args[-2] == "--format" else args
                result = process([*options, "--format", "json"])
            return json.loads(result.stdout).items() >= (expected or self.expected).items()

        stdout = subprocess.PIPE if args[-1] == "json" else subprocess.DEVNULL
        return Side(name, lambda: process(args, stdout=stdout), is_right, lines)


@pytest.fixture(scope="module")
def job(corpus, six_unseen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    yield LogWorkload(six_unseen[1], corpus, folder)
    shutil.rmtree(folder)


def listed(timings):
    return ", ".join(f"{timing.name} {duration(timing.seconds)}" for timing in timings)


def spread(timings):
    seconds = [timing.seconds for timing in timings]
    return f"{duration(min(seconds))} to {duration(max(seconds))}"


def test_beside_a_loop(figures, job):
    def loop_is_right(result):
        found = json.loads(result.stdout)
        # Protego reads a few rules and URLs differently.
        violations = pytest.approx(job.expected["violations"], rel=0.05)
        return found == {"bot_requests": job.expected["bot_requests"], "violations": violations}

    ours, one_thread, loop = race(
        job.side("robotsfast", job.logs(job.combined)),
        job.side("one thread", job.logs(job.combined, "--workers", 1)),
        Side(
            "a loop of one regex and Protego",
            lambda: process([sys.executable, LOOP, job.robots, job.combined]),
            loop_is_right,
            LINES,
        ),
        rounds=2,
    )
    figures.add(LOGS, "2 million combined lines, to a summary", ours, loop, each="line")
    figures.add(LOGS, "The same, on one thread", one_thread, loop, each="line")


@pytest.mark.parametrize("is_gzipped", [False, True])
def test_beside_dataframes(figures, job, is_gzipped):
    path = job.folder / "combined.log.gz" if is_gzipped else job.combined
    if is_gzipped:
        with open(job.combined, "rb") as plain, gzip_ng.open(path, "wb", compresslevel=6) as packed:
            shutil.copyfileobj(plain, packed)
    rivals = [
        Side(
            name,
            partial(process, [sys.executable, FRAMES, name, path]),
            lambda result: int(result.stdout) == LINES,
            LINES,
        )
        for name in log_frames.RIVALS
    ]
    ours = job.side("robotsfast", job.logs(path, "--format", "json"))
    alone = job.side("one thread", job.logs(path, "--workers", 1, "--format", "json"))
    ours, alone, *rivals = race(ours, alone, *rivals, clock=cpu_seconds)
    words = "The same, gzipped, CPU time" if is_gzipped else "The same, CPU time"
    figures.add(LOGS, words, ours, *rivals, each="line", note=listed([alone]))


def test_parquet(figures, job):
    """The same requests, with their hosts too. pyarrow's time is the least that reading takes."""
    path = access_logs.write_log(job.folder / "log.parquet", "parquet", job.requests)
    parquet, plain, decoding = race(
        job.side("robotsfast", job.logs(path, "--format", "json")),
        job.side("the plain log", job.logs(job.combined, "--format", "json")),
        Side(
            "pyarrow only decoding it",
            lambda: process([sys.executable, "-c", ONLY_DECODING, path]),
            lambda result: int(result.stdout) == LINES,
            LINES,
        ),
        clock=cpu_seconds,
    )
    note = f"{parquet.seconds / plain.seconds:.2f} times the time on the plain log"
    peak = peak_bytes(process(watching_memory(job.logs(path, "--workers", MOST_WORKERS))).stderr)
    note += f"; {listed([decoding])}; peak memory {megabytes(peak)}"
    figures.add(LOGS, "The same, as Parquet, CPU time", parquet, each="line", note=note)
    assert peak < MAX_MEMORY_BYTES


@pytest.mark.parametrize("period", ["a year", "a week"])
def test_dated_files(figures, job, period):
    """robots.txt changes each day, or each half hour. No request meets the changing rule."""
    start, path = job.requests[0].time, job.combined
    step = (job.requests[-1].time - start) // DATED_FILES
    if period == "a year":
        step = 86_400
        year = (
            request._replace(time=start + number * DATED_FILES * step // LINES)
            for number, request in enumerate(job.requests)
        )
        path = access_logs.write_log(job.folder / "year.log", "combined", year)
    options = []
    for number in range(DATED_FILES):
        robots = job.folder / f"robots-{number}.txt"
        robots.write_bytes(job.site.body + b"\nDisallow: /promotion-of-day-%d/\n" % number)
        since = datetime.fromtimestamp(start + number * step, UTC)
        options += ["--robots", f"{since:%Y-%m-%dT%H:%M}={robots}"]
    dated, plain = race(
        job.side("robotsfast", command("logs", path, *options, "--format", "json")),
        job.side("with one file", job.logs(path, "--format", "json")),
        clock=cpu_seconds,
    )
    words = f"The same over {period}, with {DATED_FILES} dated files, CPU time"
    note = f"{dated.seconds / plain.seconds:.2f} times the time with one file"
    figures.add(LOGS, words, dated, each="line", note=note)


def test_outputs(figures, job):
    timings = race(
        job.side("HTML", job.logs(job.combined, "--html", job.folder / "report.html")),
        job.side("JSON Lines", job.logs(job.combined, "--format", "jsonl")),
        job.side("CSV", job.logs(job.combined, "--format", "csv")),
        Side(
            "every column in Python",
            lambda: process([sys.executable, "-c", ALL_COLUMNS, job.robots, job.combined]),
            lambda result: int(result.stdout) == job.expected["violations"],
        ),
        rounds=2,
    )
    figures.state(LOGS, "The same, to other outputs", spread(timings), listed(timings))


def test_formats(figures, job):
    """In this process and by CPU time, so that short logs are enough."""
    # IIS cannot show a "+" in a path, nor a key for the query one that starts with "?".
    requests = [r for r in job.few[:LAYOUT_LINES] if "+" not in r.target and "??" not in r.target]
    robots, copies = parse(job.site.body), 5
    expected = job.totals(requests, copies)

    def side(layout):
        path = access_logs.write_log(job.folder / f"few-{layout}.log", layout, requests)
        log_format = access_logs.CUSTOM_FORMAT if layout == "custom" else None
        # Parquet is compressed, so it counts as the same rows in CSV.
        size = (job.folder / "few-csv.log" if layout == "parquet" else path).stat().st_size
        return Side(
            LAYOUTS.get(layout, layout),
            lambda: Scan([path] * copies, robots, log_format=log_format, workers=1).report(),
            lambda report: report.to_dict().items() >= expected.items(),
            size * copies,
        )

    timings = race(*map(side, access_logs.FORMATS), rounds=2, clock=cpu_seconds)
    speeds = {timing.name: round(1e-6 / timing.seconds_each) for timing in timings}
    figures.state(
        LOGS,
        f"Each of {len(speeds)} layouts and wrappers, on one thread",
        f"{min(speeds.values())} to {max(speeds.values())} MB/s",
        ", ".join(f"{name} {speed}" for name, speed in speeds.items()),
    )


def test_slow_peers(figures, job):
    """GoAccess and advertools only read the log: neither knows robots.txt."""
    path = access_logs.write_log(job.folder / "few.log", "combined", job.few)
    sides = [job.side("robotsfast", job.logs(path), job.totals(job.few), lines=1)]
    if shutil.which("goaccess"):
        goaccess = ["goaccess", path, "--log-format=COMBINED", "--no-progress", "-o", "json"]
        sides.append(
            Side(
                "GoAccess",
                lambda: process(goaccess).stdout,
                lambda report: json.loads(report)["general"]["total_requests"] == FEW_LINES,
            )
        )
    if find_spec("advertools"):
        table = job.folder / "advertools"
        sides.append(
            Side(
                "advertools",
                lambda: process([sys.executable, "-c", ADVERTOOLS, path, table]).stdout,
                lambda printed: int(printed.split()[-1]) == FEW_LINES,
                before=lambda: table.with_suffix(".parquet").unlink(missing_ok=True),
            )
        )
    figures.add(LOGS, "100,000 combined lines, to a summary", *race(*sides, rounds=2))


def test_every_table_is_full(figures, job):
    """Scanners, hosts, bots, long URLs and failed fetches of robots.txt, past every limit."""
    path, clients, first = job.folder / "full.log", 140_000, job.requests[0]

    def requests():
        for n in range(clients):
            ip = f"{11 + n % 100}.{n // 100 % 256}.{n // 25_600}.1"
            scanner = first._replace(ip=ip, time=first.time + 200 * n, status=404, referer="-")
            for probe in range(41 if n % 10 == 0 else 13):
                yield scanner._replace(target=f"/{probe}", agent=access_logs.BROWSER_HEADERS[0])
            bot, name = scanner._replace(agent=f"Number{n % 3000}Bot/1.0"), f"{n:x>200}"
            yield bot._replace(host=f"a{name}.example", target="/robots.txt")
            yield bot._replace(host=f"b{name}.example", target=f"/{name}/?{name}", status=200)

    access_logs.write_log(path, "vhost", requests())
    closed = job.folder / "closed.txt"
    closed.write_text("User-agent: *\nDisallow: /\nCrawl-delay: 5\n")
    args = command("logs", path, "--robots", closed, "--workers", MOST_WORKERS, "--format", "json")
    (timing,) = race(
        Side(
            "robotsfast",
            lambda: process(watching_memory(args)),
            lambda result: json.loads(result.stdout)["bot_requests"] == 2 * clients,
        ),
        rounds=1,
    )
    peak = peak_bytes(timing.answer.stderr)
    figures.state(LOGS, "Peak memory, with every bounded table full", megabytes(peak))
    assert peak < MAX_MEMORY_BYTES


def test_every_url_and_header_differs(figures, job):
    """Nothing can be remembered, and memory must not grow."""
    block = "".join(
        access_logs.combined(r._replace(target=f"{r.target}&n={n}@@@", agent=f"{r.agent} id{n}@@@"))
        + "\n"
        for n, r in enumerate(job.few)
    ).encode()
    copies, path = DISTINCT_LINES // FEW_LINES, job.folder / "distinct.log"
    with open(path, "wb") as log:
        log.writelines(block.replace(b"@@@", b"%03d" % number) for number in range(copies))
    bot_requests = job.totals(job.few, copies)["bot_requests"]
    (timing,) = race(
        Side(
            "robotsfast",
            lambda: process(watching_memory(job.logs(path, "--format", "json"))),
            lambda result: json.loads(result.stdout)["bot_requests"] == bot_requests,
            DISTINCT_LINES,
        ),
        rounds=1,
    )
    peak = peak_bytes(timing.answer.stderr)
    words = "5 million lines, no two alike in URL or User-Agent"
    figures.add(LOGS, words, timing, each="line", note=f"peak memory {megabytes(peak)}")
    assert peak < MAX_MEMORY_BYTES

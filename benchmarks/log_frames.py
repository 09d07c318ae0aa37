"""What an analyst would write in polars or DuckDB: a combined log, grouped by agent and status.

Each group gets its requests, bytes, first and last time, and one test of the path. Neither reads
robots.txt or knows a bot. Both read the log as CSV, which is quicker than a regex.

They do the least that the generated log needs. On real logs they fail at a size of "-", ignore the
time zone, and test the paths of GET alone; "careful polars" is the quickest way found to mend that.
"""

import sys
from functools import partial

COLUMNS = ["ip", "ident", "user", "time", "zone", "request", "status", "size", "referer", "agent"]
TIME, PATH = "[%d/%b/%Y:%H:%M:%S", "/search"


def with_polars(log, is_careful=False):
    import polars as pl

    missing = "-" if is_careful else None
    lines = pl.scan_csv(
        log, separator=" ", has_header=False, new_columns=COLUMNS, null_values=missing
    )
    time, request = pl.col("time").str.to_datetime(TIME), pl.col("request").str
    matches = request.starts_with(f"GET {PATH}")
    if is_careful:
        zone = pl.col("zone").str.head(5).cast(pl.Int32)  # Quicker than %z.
        time -= pl.duration(minutes=zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100))
        matches = request.contains(f" {PATH}", literal=True)
    groups = (
        lines.with_columns(time=time, matches=matches)
        .group_by("agent", "status")
        .agg(pl.len(), pl.sum("size", "matches"), first=pl.min("time"), last=pl.max("time"))
    )
    return groups.collect()["len"].sum()


def with_duckdb(log):
    import duckdb

    query = """
        SELECT count(*), sum(size), count_if(starts_with(request, $path)), min(moment), max(moment)
        FROM (
            SELECT *, strptime(time, $time) AS moment
            FROM read_csv($log, delim = ' ', quote = '"', header = false, names = $columns)
        ) GROUP BY agent, status"""
    values = {"log": log, "columns": COLUMNS, "time": TIME, "path": f"GET {PATH}"}
    return sum(group[0] for group in duckdb.execute(query, values).fetchall())


RIVALS = {
    "polars": with_polars,
    "careful polars": partial(with_polars, is_careful=True),
    "DuckDB": with_duckdb,
}

if __name__ == "__main__":
    print(RIVALS[sys.argv[1]](sys.argv[2]))

"""--use, --as-of, --weight and the evidence, in every format."""

import io
import json
from datetime import UTC, date, datetime
from math import isnan

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotsfast import InputError, Sites, filter_urls, parse
from robotsfast._time_columns import seconds_of_each
from robotsfast._times import names_a_column, seconds_until
from robotsfast._uses import agents_for
from tests.filter.support import ANSWERS, JUN, PAGES, json_lines
from tests.support import run

SITES = Sites(ANSWERS)
TRAINING = {"rules": SITES, "use": "ai-training"}
BOTS = "https://bots.example/a"


def parquet(**columns):
    pq.write_table(pa.table(columns), data := io.BytesIO())
    return data.getvalue()


def table(format, rows):
    if format == "parquet":
        return parquet(**{name: [row[name] for row in rows] for name in rows[0]})
    if format == "jsonl":
        return json_lines(rows).encode()
    # A cell of two lines takes the file off the quick path.
    note = '"a\nb"' if format == "quoted" else "a"
    lines = [[*rows[0], "note"], *([*row.values(), note] for row in rows)]
    cells = (("" if cell is None else str(cell) for cell in line) for line in lines)
    return "".join(",".join(line) + "\n" for line in cells).encode()


each_format = pytest.mark.parametrize("format", ["csv", "quoted", "jsonl", "parquet"])


def test_the_evidence_of_a_use(sift):
    output = sift(json_lines(PAGES), suffix="", annotate=True, **TRAINING)
    rows = [list(json.loads(line).values())[3:] for line in output.splitlines()]
    january, june = "2024-01-01T00:00:00Z", "2024-06-01T00:00:00Z"
    assert {"*", "GPTBot", "ClaudeBot"} < set(rows[1].pop(4))
    origins = [f"https://{name}.example" for name in ("open", "open", "bots", "signal", "down")]
    assert [row.pop() for row in rows] == [*origins, None, None]
    assert rows == [
        ["allowed", None, None, "no-rule", [], january],
        ["disallowed", 2, "Disallow: /cart", "rule", january],
        ["disallowed", 3, "Disallow: /", "rule", ["GPTBot", "CCBot"], june],
        ["disallowed", 2, "Content-Signal: ai-train=no", "preference", [], june],
        ["disallowed", None, None, "unreachable", [], june],
        ["unknown", None, None, "unknown-site", [], None],
        ["invalid", None, None, "invalid", [], None],
    ]


@pytest.mark.parametrize("annotate", [False, True])
def test_a_plain_run_tells_of_preferences_and_outages(sift, annotate):
    options = {"suffix": "", "keep": "allowed", "annotate": annotate}
    sift(json_lines(PAGES * 2), rules=SITES, agents="mybot", **options)
    assert sift.report.kept == 6
    assert sift.report.notes[0].startswith("kept 2 rows for which a site's stated preference")
    assert "--use" in sift.report.notes[0]
    assert sift.report.notes[1].startswith("dropped 2 URLs of unreachable sites")
    one = parse("User-agent: *\nDisallow: /no\nContent-Usage: /b train-ai=n")
    sift("/a\n/b\n/no\nbad\n", rules=one, agents="mybot", **options)
    assert sift.report.notes[0].startswith("kept 1 row for which")
    assert sift("/a\n/b\n/no\nbad\n", rules=one, use="ai-training", suffix="") == "/a\n"
    assert "preference" not in str(sift.report.notes)


@pytest.mark.parametrize(
    ("left_out", "said"),
    [
        ([], None),
        (["*"], "only unnamed bots (*) were"),
        (["CCBot"], "only CCBot were"),
        (["*", "GPTBot", "CCBot"], "only GPTBot or 1 other bot or unnamed bots (*) were"),
    ],
)
def test_a_note_says_which_of_a_uses_bots_were_replaced(tmp_path, left_out, said):
    (urls := tmp_path / "urls.txt").write_text(BOTS)
    agents = [name.lower() for name in agents_for(None, "ai-training") if name not in left_out]
    notes = filter_urls(urls, tmp_path / "out", SITES, agents, use="ai-training").notes
    assert [said in note for note in notes] == [True] * bool(said)


def test_a_file_with_only_a_refusal_is_not_said_to_allow_everything(tmp_path):
    (robots := tmp_path / "robots.txt").write_text("Content-Signal: ai-train=no")
    result = run("filter", "--robots", robots, "--use", "ai-training", stdin=BOTS.encode())
    assert result.stdout == b""
    assert b"dropped 1" in result.stderr
    assert b"allowed" not in result.stderr


def test_keep_unknown(sift):
    assert sift(json_lines(PAGES), suffix="", keep="unknown", **TRAINING) == json_lines(PAGES[5:6])


@pytest.mark.parametrize(
    ("as_of", "counts"),
    [("2024-03-01", (2, 1, 3)), (date(2024, 6, 1), (1, 4, 1)), ("1972-06-01", (0, 0, 6))],
)
def test_as_of_a_date(sift, as_of, counts):
    sift(json_lines(PAGES), suffix="", as_of=as_of, **TRAINING)
    assert (sift.report.allowed, sift.report.disallowed, sift.report.unknown) == counts


@each_format
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("2024-05-31T23:59:59Z", "2024-06-01T00:00:00Z"),
        ("2024-06-01 01:59:59.9+02:00", "2024-05-31T22:00-02"),
        ("2024-05-31 23:59:59.9 UTC", "2024-06-01 00:00:00 UTC"),
        ("2024-05-31", "2024-06-01"),
        (20240531235959, 20240601000000),
        (20240531235959900, 20240601000000001),
        (JUN - 1, JUN),
        (JUN * 1000 - 1, JUN * 1000),
    ],
)
def test_as_of_each_rows_time(sift, format, before, after):
    rows = [{"url": BOTS, "when": time, "n": n} for n, time in [(1, before), (2, after), (4, None)]]
    rows.append({"url": f"{BOTS} and more", "when": after, "n": 8})
    sift(table(format, rows), suffix="", as_of="when", weight="n", **TRAINING)
    assert sift.report.notes[0] == "1 row had no time, so no answer could apply"
    assert sift.report.notes[-1] == "by n: kept 1, dropped 10, could not judge 4"


def test_a_name_is_told_from_a_time():
    assert all(map(names_a_column, ["date", "meta.at", "1st_seen", "3"]))
    assert not any(map(names_a_column, ["2024-06-01", "20240601", "3/4/2024", JUN, None]))
    assert not any(map(names_a_column, ["Sat, 01 Jun 2024 10:00:00 GMT", "01/Jun/2024:10:00:00"]))


@each_format
def test_a_placeholder_is_a_missing_time(sift, format):
    rows = [{"url": BOTS, "when": time} for time in ("2024-05-31", "NA", "null", " ")]
    sift(table(format, rows), suffix="", as_of="when", **TRAINING)
    assert sift.report.notes[0] == "3 rows had no time, so no answer could apply"
    assert sift.report[2:5] == (1, 0, 3)


@pytest.mark.parametrize(
    "kind",
    [pa.timestamp("ms"), pa.timestamp("ns", "Asia/Tokyo"), pa.date32(), pa.string()],
    ids=str,
)
def test_as_of_typed_parquet_times(sift, kind):
    times = [datetime(2024, 5, 31, 12, tzinfo=UTC), datetime(2024, 6, 1, tzinfo=UTC), None]
    meta = pa.StructArray.from_arrays([pa.array(times).cast(kind)], ["at"])
    sift(parquet(url=[BOTS] * 3, meta=meta), suffix="", as_of="meta.at", **TRAINING)
    assert sift.report[2:5] == (1, 1, 1)


@pytest.mark.parametrize("kind", [pa.timestamp("ms"), pa.date32(), pa.string()], ids=str)
def test_the_first_and_last_days_as_placeholders(sift, kind):
    def row(day):
        return parquet(url=[BOTS], at=pa.array([day]).cast(kind))

    sift(row(date(1970, 1, 1)), suffix="", as_of="at", **TRAINING)
    assert sift.report.unknown == 1
    for day in date.min, date.max:
        with pytest.raises(InputError, match=f"in the column 'at', the time {day}"):
            sift(row(day), suffix="", as_of="at", **TRAINING)


@given(
    st.datetimes(datetime(1969, 12, 30), datetime(2100, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y%m%d%H%M%S", "%Y-02-30T%X"])
    | st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%Y-02-29"]),
    st.sampled_from(["", "Z", "+05:30", "-08:00", "+0100", "x", " ", "+24:00"]),
)
def test_the_quick_reader_of_times_agrees_with_the_plain_one(time, form, zone):
    text = time.strftime(form) + zone
    try:
        expected = seconds_until(text)
    except InputError:
        if time.year > 1970:
            with pytest.raises(InputError):
                seconds_of_each([text])
        return
    found = seconds_of_each([text, None])
    assert found[0] == expected
    assert isnan(found[1])


@each_format
@pytest.mark.parametrize(
    ("cell", "option", "message"),
    [
        ("03/04/2024", {"as_of": "x"}, "in the column 'x', '03/04/2024' is not a time"),
        (2024, {"as_of": "x"}, "in the column 'x', .*2024.* not a"),
        (19723, {"as_of": "x"}, "in the column 'x', .*19723.* not a"),
        ("many", {"weight": "x"}, "in the column 'x', 'many' is not a plain number"),
        (-1, {"weight": "x"}, "-1 cannot be a weight"),
        (1, {"weight": "y"}, "no column 'y'"),
        (1, {"as_of": "y"}, "no column 'y'"),
    ],
)
def test_bad_cells_and_columns(sift, tmp_path, format, cell, option, message):
    with pytest.raises(InputError, match=message):
        sift(table(format, [{"url": BOTS, "x": cell}]), suffix="", **option, **TRAINING)
    assert not (tmp_path / "out").exists()


@each_format
def test_missing_weights_count_as_none(sift, format):
    rows = [{"url": BOTS, "n": n} for n in (0.5, None, 2)]
    sift(table(format, rows), suffix="", weight="N", **TRAINING)
    assert sift.report.notes == [
        "1 row had no weight, and counted as 0",
        "by N: kept 0, dropped 2.5, could not judge 0",
    ]


def test_a_weight_that_may_be_grouped_is_refused(sift):
    with pytest.raises(InputError, match="fraction or thousands"):
        sift(f"url;n\n{BOTS};1.200\n", weight="n", **TRAINING)


def test_nested_json_keys_that_come_late(sift):
    rows = [{"m": {"url": BOTS}}] * 40_000 + [{"m": {"url": BOTS, "n": 3}}]
    sift(json_lines(rows), suffix="", weight="m.n", **TRAINING)
    assert sift.report.notes[-1] == "by m.n: kept 0, dropped 3, could not judge 0"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "--agent"),
        (("--use", "ai-training", "--as-of", "03/04/2024"), "not a time"),
        (("--use", "ai-training", "--weight", "n"), "no column 'n'"),
        (("--use", "ai-training", "--report", "r.pdf"), ".html or .json"),
        (("--use", "ai-training", "--output-dir", "clean"), "needs files"),
    ],
)
def test_bad_options(store, args, message):
    result = run("filter", "--sites", store, *args, stdin=BOTS.encode(), cwd=store.parent)
    assert (result.returncode, result.stdout) == (2, b"")
    assert message in result.stderr.decode()


def test_a_run_with_no_url_is_an_error(sift, tmp_path):
    with pytest.raises(InputError, match='no row holds a URL: the first of 2 is "one"'):
        sift("one\ntwo\n", suffix="")
    assert not (tmp_path / "out").exists()
    assert sift("", suffix="") == ""

"""Filtering Parquet: rows, types and footers come out as they went in, in bounded memory."""

import io
import json
import os
from datetime import datetime

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robotsfast import InputError
from robotsfast._tables.parquet_pages import most_repeats
from robotsfast.filter import filter_urls
from robotsfast.sites import Sites
from tests.filter.support import MATCHER, NO, PAGES, ROBOTS, YES
from tests.support import ROOT, run


def parquet(table, **options):
    pq.write_table(table, sink := io.BytesIO(), **options)
    return sink.getvalue()


@pytest.mark.parametrize(
    "kind",
    [
        pa.string(),
        pa.large_string(),
        pa.binary(),
        pa.string_view(),
        pa.dictionary(pa.int32(), pa.string()),
    ],
    ids=str,
)
def test_parquet_keeps_rows_schema_and_compression(sift, kind):
    columns = {
        "tags": pa.array([["a"], [], None, ["b"]], pa.list_(kind)),
        "link": pa.array([YES, NO, None, YES], kind),
    }
    table = pa.table(columns, metadata={"made by": "a test"})
    data = parquet(table, compression="zstd", row_group_size=3)
    result = pq.ParquetFile(io.BytesIO(sift(data, data, suffix="")))
    groups = map(result.read_row_group, range(result.num_row_groups))
    assert [row for group in groups for row in group.to_pylist()] == table.to_pylist()[::3] * 2
    assert result.schema_arrow.equals(pq.read_schema(io.BytesIO(data)), check_metadata=True)
    assert result.metadata.row_group(0).column(0).compression == "ZSTD"
    assert (sift.report.dropped, sift.report.invalid) == (2, 2)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("shares_values", [False, True])
def test_categories_still_fit_their_indexes(sift, is_nested, is_ordered, shares_values):
    """pandas gives a hundred categories 8-bit indexes, and each row group may have its own."""

    def group(number):
        values = [f"{0 if shares_values else number}-{n}" for n in range(100)]
        indexes = pa.array(range(100), pa.int8())
        column = pa.DictionaryArray.from_arrays(indexes, values, ordered=is_ordered)
        if is_nested:
            column = pa.ListArray.from_arrays(range(101), column)
        return pa.table({"url": [YES] * 99 + [NO], "category": column})

    groups = [group(number) for number in range(5)]
    data = parquet(pa.concat_tables(groups), row_group_size=100)
    result = pq.ParquetFile(io.BytesIO(sift(data, suffix="")))
    written = map(result.read_row_group, range(result.num_row_groups))
    assert [row for each in written for row in each.to_pylist()] == [
        row for each in groups for row in each.to_pylist()[:99]
    ]
    assert result.schema_arrow == pq.read_schema(io.BytesIO(data))
    assert result.num_row_groups == (1 if shares_values else 5)


def test_annotated_parquet_with_a_nested_column(sift):
    data = parquet(pa.table({"meta": [{"url": YES}, {"url": NO}, None]}))
    result = pq.read_table(io.BytesIO(sift(data, suffix="", annotate=True))).drop_columns("meta")
    assert result.to_pydict() == {
        "robots_verdict": ["allowed", "disallowed", "invalid"],
        "robots_rule_line": [None, 2, None],
        "robots_rule": [None, "Disallow: /no", None],
        "robots_reason": ["no-rule", "rule", "invalid"],
        "robots_agents": [[], ["*"], []],
        "robots_fetched_at": [None] * 3,
    }


def test_empty_and_bad_parquet(sift):
    empty = pa.table({"url": pa.array([], pa.string())})
    assert pq.read_table(io.BytesIO(sift(parquet(empty), suffix=""))) == empty
    with pytest.raises(InputError, match="holds int64"):
        sift(parquet(pa.table({"url": [1]})), suffix="")
    with pytest.raises(InputError, match="not a readable Parquet"):
        sift(parquet(empty)[:-9], suffix=".parquet")


@pytest.mark.parametrize("options", [[], ["--annotate", "--keep", "allowed"]])
def test_many_batches_of_parquet_through_pipes(tmp_path, options):
    (tmp_path / "robots.txt").write_bytes(ROBOTS.encode())
    text = pa.array(["x" * 100_000] * 1500)
    data = parquet(pa.table({"url": [YES, NO, NO] * 500, "text": text}))
    rules = ["--robots", tmp_path / "robots.txt", "--agent", "a", "--workers", "2"]
    result = pq.ParquetFile(io.BytesIO(run("filter", *rules, *options, stdin=data).stdout))
    assert result.read(["url"]).to_pydict() == {"url": [YES] * 500}
    assert result.num_row_groups > 2


@pytest.mark.parametrize(
    ("options", "imported"),
    [
        ({}, set()),
        ({"keep": "all", "as_of": "date", "weight": "tokens"}, {"numpy"}),
        ({"annotate": True, "report": "report.html"}, {"numpy"}),
    ],
)
def test_the_command_imports_numpy_only_if_an_option_needs_it(
    tmp_path, monkeypatch, store, options, imported
):
    monkeypatch.chdir(tmp_path)
    table = pa.Table.from_pylist(PAGES)
    table = table.set_column(1, "date", table["date"].cast(pa.timestamp("us", "UTC")))
    pq.write_table(table, "in.parquet")
    args = [f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in options.items()]
    result = run(
        *("filter", "in.parquet", "-o", "out.parquet", "--sites", store, "--agent", "a", *args),
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
    )
    names = {line.rpartition("| ")[2].strip() for line in result.stderr.decode().splitlines()}
    assert {name.partition(".")[0] for name in names if "." in name} & {
        "numpy",
        "pandas",
    } == imported
    filter_urls("in.parquet", "expected.parquet", Sites.open(store), "a", **options)
    assert pq.read_table("out.parquet") == pq.read_table("expected.parquet")


def with_urls(values, kind=None):
    """A table in which each of `values` is in a refused row and then in an allowed one."""
    doubled = [value for value in values for _ in "ab"]
    return pa.table({"url": [NO, YES] * len(values), "c": pa.array(doubled, kind)})


DUCKDB_VALUES = [f'"{name}"' for name in duckdb.connect().sql("FROM test_all_types()").columns]
REFUSED = ['"interval"', "1::VARIANT", "{'a': time, 'b': time_tz}"]


@pytest.mark.parametrize("value", [*DUCKDB_VALUES, *REFUSED[1:], "'[1]'::JSON", "[1, 2]::INT[2]"])
def test_each_duckdb_type_is_kept_or_refused_by_name(tmp_path, value):
    source, output, sql = tmp_path / "in", tmp_path / "out", duckdb.connect().sql
    rows = f"test_all_types(), (VALUES ('{NO}'), ('{YES}')) t(url)"
    try:
        sql(f"COPY (SELECT url, {value} AS c FROM {rows}) TO '{source}' (FORMAT parquet)")
    except duckdb.Error:
        pytest.skip("this DuckDB cannot write the type")
    try:
        filter_urls(source, output, MATCHER)
    except InputError as error:
        refusal = str(error)
    if not output.exists():
        # Whether pyarrow can read an array of fixed length depends on DuckDB's version.
        assert value in REFUSED or "fixed" in value or "INT[2]" in value
        assert " the column 'c" in refusal
        return
    query = "SELECT typeof(c), c::VARCHAR FROM read_parquet('{}')"
    expected = sql(query.format(source) + f" WHERE url = '{YES}'").fetchall()
    assert sql(query.format(output)).fetchall() == expected


def test_an_early_duckdbs_array_of_fixed_length_is_refused(tmp_path):
    with pytest.raises(InputError, match="its ARRAY as a list of structs"):
        filter_urls(ROOT / "tests/data/fixed_array_duckdb_1.1.parquet", tmp_path / "out", MATCHER)


@pytest.mark.parametrize(
    ("unit", "times"),
    [
        ("us", [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(1950, 1, 1, 1, 2, 3, 4), None]),
        ("ns", [1, None, 1_700_000_000_123_456_789]),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_int96_times(sift, unit, times, nested):
    kind = pa.timestamp(unit)
    table = with_urls([times], pa.list_(kind)) if nested else with_urls(times, kind)
    data = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    result = pq.ParquetFile(io.BytesIO(sift(data, suffix="")), coerce_int96_timestamp_unit=unit)
    assert result.read()["c"] == table["c"].take(list(range(1, len(table), 2)))
    assert result.schema.column(1).physical_type == "INT96"


def test_int96_times_that_no_unit_holds_are_refused(sift):
    table = with_urls([datetime(9999, 1, 1)]).append_column("d", pa.array([1, 1], "timestamp[ns]"))
    with pytest.raises(InputError, match=r"nanoseconds in the column 'd'.* in 'c'"):
        sift(parquet(table, use_deprecated_int96_timestamps=True, store_schema=False), suffix="")


def with_footer(keys, **options):
    table = with_urls([1])
    with pq.ParquetWriter(sink := io.BytesIO(), table.schema, **options) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata(keys)
    return sink.getvalue()


@pytest.mark.parametrize("store_schema", [False, True])
def test_footer_keys_are_kept(sift, store_schema):
    data = with_footer({"licence": "CC0", "empty": ""}, store_schema=store_schema)
    before, after = (pq.ParquetFile(io.BytesIO(d)) for d in (data, sift(data, suffix="")))
    assert after.metadata.metadata.keys() == before.metadata.metadata.keys()
    assert after.metadata.metadata[b"licence"] == b"CC0"


def test_spark_is_told_of_added_columns(sift):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    data = with_footer({key: json.dumps({"fields": [{"name": "url"}, {"name": "c"}]})})
    result = pq.ParquetFile(io.BytesIO(sift(data, suffix="", annotate=True)))
    fields = json.loads(result.metadata.metadata[key])["fields"]
    assert [field["name"] for field in fields] == result.schema_arrow.names


def test_files_with_different_calendars_are_not_joined(sift):
    with pytest.raises(InputError, match="one at a time"):
        sift(with_footer({"org.apache.spark.legacyINT96": ""}), with_footer({"a": ""}), suffix="")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.map_(pa.string_view(), pa.string_view()), [("key", "a value past twelve bytes")]),
        (pa.list_(pa.binary_view(), 1), [b"a"]),
        (pa.struct({"a": pa.list_(pa.string_view())}), {"a": ["b", None]}),
        (pa.list_(pa.dictionary(pa.int32(), pa.string())), ["a"]),
        (pa.duration("s"), 5),
        (pa.uuid(), b"0123456789abcdef"),
        (pa.null(), None),
    ],
    ids=str,
)
def test_arrow_types(sift, kind, value):
    data = parquet(with_urls([value] * 3, kind), row_group_size=3)
    before, after = (pq.ParquetFile(io.BytesIO(d)) for d in (data, sift(data, suffix="")))
    assert after.schema_arrow == before.schema_arrow
    assert after.read().to_pylist() == before.read_row_group(0).to_pylist()[1:2] * 3


LABEL = pa.dictionary(pa.int32(), pa.string())


@pytest.mark.parametrize(
    ("kind", "cell"),
    [
        (pa.string(), str),
        (LABEL, str),
        (pa.list_(LABEL), lambda n: [str(n)]),
        (pa.struct({"label": LABEL}), lambda n: {"label": str(n)}),
    ],
    ids=["text", "dictionary", "list", "struct"],
)
def test_tiny_and_empty_row_groups(sift, kind, cell):
    schema = pa.schema({"url": pa.string(), "cell": kind})
    rows = [{"url": YES if n % 3 else NO, "cell": cell(n)} for n in range(300)]
    with pq.ParquetWriter(data := io.BytesIO(), schema) as writer:
        for start in range(0, len(rows), 5):
            writer.write_table(schema.empty_table())
            writer.write_table(pa.Table.from_pylist(rows[start : start + 5], schema))
    result = pq.read_table(io.BytesIO(sift(data.getvalue(), suffix="")))
    assert result.to_pylist() == [row for row in rows if row["url"] == YES]


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.string_view(), pa.json_(), LABEL],
    ids=str,
)
def test_rows_that_are_read_in_many_short_batches(sift, kind):
    schema = pa.schema({"url": pa.string(), "cell": kind})
    rows = [
        {"url": f"{YES if n % 3 else NO}/{n // 4:0120}", "cell": str(n // 10)} for n in range(5000)
    ]
    with pq.ParquetWriter(data := io.BytesIO(), schema) as writer:
        for start in range(0, len(rows), 800):
            writer.write_table(pa.Table.from_pylist(rows[start : start + 800], schema))
    result = pq.ParquetFile(io.BytesIO(sift(data.getvalue(), suffix="")))
    assert result.schema_arrow == schema
    kept = [row["cell"] for row in rows if row["url"].startswith(YES)]
    assert result.read()["cell"].to_pylist() == kept


TEXTS = pa.array([str(n % 900) for n in range(1000)])


@pytest.mark.parametrize(
    ("texts", "options", "expected"),
    [
        (TEXTS, {}, 100),
        (TEXTS, {"write_page_checksum": True, "compression": "zstd"}, 100),
        (TEXTS, {"version": "1.0", "data_page_version": "1.0"}, 100),
        (TEXTS[:5], {}, 0),
        (TEXTS, {"use_dictionary": False}, 0),
        (TEXTS, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}, 1000),
        (TEXTS.dictionary_encode().take([0] * 50), {}, 50),
    ],
    ids=["usual", "checksum", "version 1", "distinct", "plain", "delta", "unused entries"],
)
def test_repeats_are_counted_from_the_dictionarys_header(texts, options, expected):
    stream = io.BytesIO(parquet(pa.table({"text": texts}), **options))
    assert most_repeats(stream, pq.read_metadata(stream).row_group(0).column(0)) == expected


def test_any_value_may_repeat_if_the_header_is_not_understood():
    chunk = pq.read_metadata(io.BytesIO(parquet(pa.table({"text": TEXTS})))).row_group(0).column(0)
    assert most_repeats(io.BytesIO(bytes(100)), chunk) == 1000


def test_only_numbers_that_repeat_get_a_dictionary(sift):
    table = pa.table({"url": [YES] * 5000, "id": range(5000), "status": [200] * 5000})
    group = pq.read_metadata(io.BytesIO(sift(parquet(table), suffix=""))).row_group(0)
    assert [group.column(i).has_dictionary_page for i in range(3)] == [True, False, True]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()], ids=str)
def test_long_repeated_cells_after_empty_ones_are_read_a_few_at_a_time(sift, nested, kind):
    indexes = pa.array([None] * 300 + [0] * 300, pa.int32())
    text = pa.DictionaryArray.from_arrays(indexes, ["x" * 500_000])
    text = pa.ListArray.from_arrays(range(601), text.cast(kind)) if nested else text.cast(kind)
    data = parquet(pa.table({"url": [YES] * 600, "text": text}))
    result = pq.ParquetFile(io.BytesIO(sift(data, suffix=""))).metadata
    sizes = [result.row_group(i).num_rows for i in range(result.num_row_groups)]
    assert sum(sizes) == 600
    assert max(sizes[1:]) < 150


@pytest.mark.parametrize("order", [1, -1])
def test_shards_may_differ_in_nullability_and_in_how_text_is_held(sift, order):
    def shard(text, nullable, value):
        inner = pa.struct([pa.field("a", pa.int8(), nullable)])
        schema = pa.schema([("url", text, nullable), ("n", pa.int8(), nullable), ("s", inner)])
        return parquet(pa.table({"url": [YES], "n": [value], "s": [{"a": value}]}, schema))

    shards = [shard(pa.string(), False, 1), shard(pa.large_string(), True, None)][::order]
    result = pq.read_table(io.BytesIO(sift(*shards, suffix="")))
    assert result["n"].to_pylist() == [1, None][::order]
    assert result["s"].to_pylist() == [{"a": 1}, {"a": None}][::order]


def test_shards_of_other_types_are_not_joined(sift):
    with pytest.raises(InputError, match="in their types"):
        sift(parquet(with_urls([1])), parquet(with_urls([1.5])), suffix="")

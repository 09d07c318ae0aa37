"""Filtering CSV, TSV and JSON Lines."""

import csv
import io
import json

import pytest

from robotsfast import InputError
from robotsfast._evidence import evidence_columns
from robotsfast.filter import filter_urls, read_urls
from tests.filter.support import MATCHER, NO, YES, json_lines


def less_refused(text):
    return "".join(line for line in text.splitlines(keepends=True) if NO not in line)


@pytest.mark.parametrize("suffix", [".csv", ".txt"])
@pytest.mark.parametrize(
    "text",
    [
        f"id,url\n1,{NO}\n2,{YES}\n",
        f"Seite;Rang\r\n{NO};1,5\r\n{YES};2,5\r\n",
        f'id\tTarget\tnote\r1\t{NO}\ta, b; c\r2\t{YES}\t5" disk\r',
        f'"Address","Type","Canonical"\n"{NO}","text/html","{YES}"\n"{YES}","text/html","{YES}"\n',
        f"Top pages,Clicks,CTR\n{YES},10,1.5%\n{NO},3,2%\n",
        f"sep=;\nid;url\n1;{NO}\n2;{YES}\n",
        f'id , URL\n1, "{NO}"\n2, "{YES}"\n',
        f"1,{NO}\n2,{YES}\n",
        f"{NO}\t1\n{YES}\t2\n",
        f'"{NO}"\n"{YES}"\n',
        f"url,a,b\n{NO},1\n{YES},1,2,,\n{YES},1,2\n",
        f'title,url\n"Big" sale,{NO}\n"a" ,{YES}\n',
        f"id|url\n1|{NO}\n2|{YES}\n",
    ],
)
def test_tables_as_people_save_them(sift, text, suffix):
    assert sift(text, suffix=suffix) == less_refused(text)
    assert (sift.report.dropped, sift.report.invalid) == (1, 0)


@pytest.mark.parametrize(
    "title",
    [
        "Internal - All\n",
        '"Report, May",,\n,,\n\n',
        "Site:,https://a.com/,\nDate:,today,\n",
        "Property,https://a.com/,\n",
        "https://a.com/ crawl\n",
        "Site report,,\nProperty,https://a.com/,\n",
        "Top pages\n",
    ],
)
def test_a_title_and_empty_rows_are_left_out(sift, title):
    text = f"{title}Address,Status,Size\n{NO},200,1\n,,\n\n{YES},200,1\n"
    assert sift(text) == f"Address,Status,Size\n{YES},200,1\n"
    assert sift.report.total == 2
    assert "above the header" in sift.report.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_table_keeps_its_byte_order_mark_and_encoding(sift, encoding):
    head, kept = "\ufeffurl\tn\r\n", "/thé\t2\r\n"
    text = f"{head}/café\t1\r\n{kept}".encode(encoding)
    assert sift(text, text) == (head + kept * 2).encode(encoding)


def test_a_legacy_encoding_must_be_named_only_if_a_url_needs_it(sift):
    assert sift(b"url,n\n/a,\xe9\n/no,1\n") == b"url,n\n/a,\xe9\n"
    with pytest.raises(InputError, match="--encoding"):
        sift(b"url,n\n/caf\xe9,1\n")
    assert sift(b"url,n\n/caf\xe9,1\n/th\xe9,2", encoding="cp1252") == b"url,n\n/th\xe9,2\n"


def test_one_column_may_hold_unquoted_commas(sift):
    assert sift('url\n/a,"x\n/a,b\n') == "url\n/a,b\n"
    assert sift("url\n/a,b\n", annotate=True).endswith('\n"/a,b",allowed,,,no-rule,,\n')


def test_a_row_of_data_is_not_taken_for_the_header(sift):
    assert (
        sift("a.com\nb.com\n", annotate=True)
        == "a.com,allowed,,,no-rule,,\nb.com,allowed,,,no-rule,,\n"
    )
    head = "id,target,kind\n"
    assert sift(f"{head}1,{YES},link\n2,,link\n3,{NO},link\n") == f"{head}1,{YES},link\n"


def test_urls_with_commas_are_whole_lines_unless_named_as_a_table(sift):
    text = "/café,1\n/a,2\n"
    assert sift(text, annotate=True).startswith("/café,1,disallowed")
    assert sift("/a,1\n/no,2\n", suffix="") == "/a,1\n"


def test_choosing_the_column(sift):
    text = f"source,target\n{YES},{NO}\n"
    with pytest.raises(InputError, match="'source', 'target'; choose one with --column"):
        sift(text)
    with pytest.raises(InputError, match="no column 'x'; the columns are 'source', 'target'"):
        sift(text, column="x")
    with pytest.raises(InputError, match="no column of URLs among 'a', 'b'"):
        sift("a,b\n1,2\n")
    assert sift(text, column="source") == text
    assert sift(text, column="Target") == sift(text, column="2") == "source,target\n"
    assert sift("id,url\n") == "id,url\n"


def test_a_nested_url_is_chosen_unless_a_usual_name_rivals_it(sift):
    assert sift(json_lines([{"id": YES, "metadata": {"url": NO}}]), suffix=".jsonl") == ""
    assert "judged the column 'metadata.url', not 'id'" in sift.report.notes[0]
    with pytest.raises(InputError, match="choose one with --column"):
        sift(json_lines([{"link": NO, "author": {"url": YES}}]), suffix=".jsonl")


def test_a_shards_statistics_are_no_input(tmp_path):
    (folder := tmp_path / "set").mkdir()
    (folder / "00000.json").write_text(json_lines([{"url": YES}]))
    (folder / "00000_stats.json").write_text(json.dumps({"count": 1}, indent=4))
    report = filter_urls(folder, None, MATCHER, output_dir=tmp_path / "out")
    assert (report.kept, report.failures) == (1, ())
    assert any("00000_stats.json" in note for note in report.notes)


def test_records_that_span_lines_and_blocks(sift):
    rows = [
        f'{i},"a\r\n""b"", {NO}\n{"c" * 300 * (i % 700)}",{NO if i % 2 else YES}\n'
        for i in range(200)
    ]
    assert sift("".join(["id,text,url\n", *rows])) == "".join(["id,text,url\n", *rows[::2]])


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (f'{YES},"open\n{NO},b\n', "line 100003: a quote is never closed"),
        (f'{YES},"open\n{NO},"b"\n', "line 100003: a quote is not closed"),
        (f"{YES},x,1\n", "line 100003: 3 cells under a header of 2"),
    ],
)
def test_a_broken_row_is_placed(sift, rows, fault):
    with pytest.raises(InputError, match=fault):
        sift("url,n\n\n" + f"{YES},1\n" * 100_000 + rows)


def test_a_first_cell_longer_than_the_sample_is_still_one_cell(sift):
    cell = '"' + "a line\n" * 100_000 + '"'
    assert sift(f"url,text\n{NO},{cell}\n{YES},b\n") == f"url,text\n{YES},b\n"
    assert sift.report.total == 2


def test_annotated_csv(sift):
    text = f'url,a,b\r\n{YES},1\r\n"/q,""x","l\nm",2,,\r\n,1,2\r\n'
    assert list(csv.reader(io.StringIO(sift(text, annotate=True), newline=""))) == [
        ["url", "a", "b", *evidence_columns(has_sites=False)],
        [YES, "1", "", "allowed", "", "", "no-rule", "", ""],
        ['/q,"x', "l\nm", "2", "disallowed", "3", 'Disallow: /*,"x$', "rule", "*", ""],
        ["", "1", "2", "invalid", "", "", "invalid", "", ""],
    ]
    assert sift(text, annotate=True, keep="allowed").count("\r\n") == 2
    assert sift("url;a\r/no;1\r", annotate=True).endswith(";2;Disallow: /no;rule;*;\r")
    with pytest.raises(InputError, match="already has"):
        sift(sift(text, annotate=True), annotate=True)


def test_inputs_must_be_alike(sift, tmp_path):
    with pytest.raises(InputError, match=r"columns differ .* in their order"):
        sift("url,a\n/a,1\n", "a,url\n1,/a\n")
    with pytest.raises(InputError, match="one at a time"):
        sift("/a\n", '{"url": "/a"}\n', suffix="")
    with pytest.raises(InputError, match="named as Parquet"):
        filter_urls(tmp_path / "in0", tmp_path / "out.parquet", MATCHER)


@pytest.mark.parametrize("odd", ["1", "NaN", '"\\ud800"', "9" * 5000])
def test_json_lines(sift, odd):
    kept = f'{{ "n": {odd}, "url" : "{YES}" }}\r\n'
    refused = '{"url": "\\/caf\\u00e9", "more": {"url": "/a"}}\r\n\r\n{"url": null}\r\n{}\r\n'
    assert sift(kept + refused, suffix="") == kept
    assert (sift.report.dropped, sift.report.invalid) == (1, 2)


@pytest.mark.parametrize("key", ["url", 'odd "key'])
def test_a_nested_json_key(sift, key):
    records = [{"id": 1, "meta": {key: url}} for url in (YES, NO, 7)] + [{"meta": None}, {}]
    text = "".join(json.dumps(record) + "\n" for record in records)
    annotated = [
        json.loads(line) for line in sift(text, suffix=".jsonl", annotate=True).splitlines()
    ]
    assert [row["robots_verdict"] for row in annotated] == [
        "allowed",
        "disallowed",
        *["invalid"] * 3,
    ]
    added = {"robots_verdict": "disallowed", "robots_rule_line": 2, "robots_rule": "Disallow: /no"}
    added |= {"robots_reason": "rule", "robots_agents": ["*"], "robots_fetched_at": None}
    assert annotated[1] == records[1] | added


@pytest.mark.parametrize("row", ["{}", " { \t} ", '{"a": "{"}', '{"a": {}}\t', '{"a": "}" }'])
def test_evidence_goes_last_in_a_json_object(sift, row):
    text = f'{{"url": "{YES}"}}\r\n{row}\r\n'
    annotated = sift(text, suffix=".jsonl", annotate=True).splitlines(keepends=True)[1]
    members, _, end = row.rpartition("}")
    assert annotated.startswith(members)
    assert annotated.endswith(f'"robots_fetched_at":null}}{end}\r\n')
    assert list(json.loads(annotated)) == [*json.loads(row), *evidence_columns(has_sites=False)]


@pytest.mark.parametrize("line", ['{"url": "/a"', '{"url": "/a"} {"url": "/no"}', "[1]"])
def test_a_broken_json_line_is_placed(sift, line):
    with pytest.raises(InputError, match="line 100001: "):
        sift('{"url": "/a/b/c"}\n' * 100_000 + line, suffix=".jsonl")


@pytest.mark.parametrize("cells", ["", ",1"])
def test_a_first_row_with_a_bare_host_is_no_header(sift, cells):
    sift(f"a.com{cells}\n{YES}{cells}\n{NO}{cells}\n")
    assert (sift.report.allowed, sift.report.disallowed) == (2, 1)


@pytest.mark.parametrize("header", [",target\n", ",page.url\n", ""])
def test_a_first_row_with_no_url_is_no_header(sift, header):
    assert sift(f"{header}0,N/A\n1,{NO}\n2,{YES}\n") == f"{header}2,{YES}\n"
    assert sift.report.invalid == 1


def test_an_empty_last_column_is_no_part_of_the_url(tmp_path):
    (path := tmp_path / "in.csv").write_text(f"{YES},\n{NO},\n")
    assert list(read_urls(path)) == [[YES.encode(), NO.encode()]]


@pytest.mark.parametrize("hosts", [1, 20])
@pytest.mark.parametrize("url", ["https://a.com\\no", "https:///a.com/no", "https://a.com,/yes"])
def test_a_broken_host_is_withheld_as_sites_would(sift, url, hosts):
    sound = "".join(f"https://h{i}.com/\n" for i in range(hosts))
    assert sift(f"{sound}{url}\n", format="text") == sound
    assert sift.report.invalid == 1


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\n/a\n", b"urls.txt" + bytes(92) + b"\n/a\n"]
)
def test_binary_data_is_refused(sift, data):
    with pytest.raises(InputError, match="binary data"):
        sift(data, suffix="")


def test_large_cells_are_read_with_no_change_to_the_csv_module(sift):
    text = f'url,text\n{YES},"{"a" * 200_000}\nb"\n'
    assert sift(text) == text
    assert csv.field_size_limit() == 128 << 10


def test_an_unknown_format_is_refused(sift, tmp_path):
    with pytest.raises(ValueError, match="format must be one of"):
        sift(YES, format="nonsense")
    with pytest.raises(ValueError, match="format must be one of"):
        next(read_urls(tmp_path / "in0.csv", format="nonsense"))


@pytest.mark.parametrize("count", [1, 300, 150_000])
@pytest.mark.parametrize(
    ("head", "lacking", "row", "column"),
    [
        ("", '{"id": 1}\n', '{"id": 1, "link": "%s"}\n', "link"),
        ("", '{"m": null}\n', '{"m": {"link": "%s"}}\n', "M.Link"),
        (",,target\n", "1,2,none\n", "1,2,%s\n", "target"),
        ("id,note,target\n", "1,,\n", "1,2,%s\n", "3"),
        ("", "1,2\n", "1,2,%s\n", "3"),
        ("", "alice,x,\n", "bob,y,%s\n", "3"),
    ],
)
def test_a_column_that_the_first_rows_lack(sift, count, head, lacking, row, column):
    text = head + lacking * count + row % NO + row % YES
    assert sift(text, suffix="", column=column) == head + row % YES
    assert (sift.report.dropped, sift.report.invalid) == (1, count)


@pytest.mark.parametrize(("text", "column"), [('{"url": "/a"}\n', "ulr"), ("1,/a\n2,/b\n", "3")])
def test_a_column_that_no_row_has(sift, text, column):
    with pytest.raises(InputError, match=f"column '?{column}"):
        sift(text, suffix="", column=column)


@pytest.mark.parametrize(
    "name", ["o.xlsx", "o.XLS", "o.zip", "o.tar.gz", "o.csv.lz4", "o.xml", "o.json", "o.tsv"]
)
def test_an_output_name_that_promises_another_format(tmp_path, name):
    (tmp_path / "in.csv").write_text(f"url,n\n{YES},1\n")
    with pytest.raises(InputError, match=name):
        filter_urls(tmp_path / "in.csv", tmp_path / name, MATCHER)
    assert not (tmp_path / name).exists()

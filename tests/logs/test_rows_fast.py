"""The fast path for rows of Parquet must give the same records as the general reader."""

import json
import subprocess
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import robotsfast
from examples.workloads import access_logs, command
from robotsfast import InputError
from robotsfast._tables.parquet import ParquetTable
from robotsfast.logs import Scan
from robotsfast.logs.parsing import _parquet
from tests.logs.support import FIREFOX, GOOGLEBOT, GPTBOT, ROBOTS, rows

NOON = 1_773_144_000
ODD_TEXTS = [None, "", "-", " ", "#1", "a\nb\x1f", '{"path":"/in-json"}', '["x"]', " 7 ", "\\x41"]
# For each field: names of its columns, then for each type its usual values and its odd ones.
FIELDS = [
    (
        ["client_ip", "ip", "remote_addr", "upload_client_ip"],
        (["203.0.113.9", "10.0.0.1", "2001:db8::1"], ["192.0.2.7:81", "1.2.3", "a.example"]),
    ),
    (
        ["time", "timestamp", "date", "start"],
        ([NOON, NOON * 10**3 + 1, NOON * 10**6, NOON * 10**9], [0, -5, 999_999_999, NOON * 10]),
        (["2026-03-10T12:00:00Z", "2026-03-10 12:00:01.5"], ["2026-03-10", "12:00:00", "soon"]),
    ),
    (
        ["url", "request_uri", "path", "cs-uri-stem", "request", "reqPath"],
        (
            ["/private/a", "/a?b=1", "/robots.txt"],
            ["http://a.example?b", "GET /a HTTP/1.1", "%2Fa"],
        ),
    ),
    (
        ["user_agent", "ua", "old_user_agent"],
        (
            [GPTBOT, GOOGLEBOT, FIREFOX],
            [f'"{GPTBOT}"', GPTBOT.replace(" ", "%20"), "curl/8", "A+(b)"],
        ),
    ),
    (["query", "args", "zz"], (["a=1", ""], ["?a=1", '{"a":"1"}'])),
    (["host", "http_host", "domain"], (["a.example", "b.example:81"], ["192.0.2.1", "web1"])),
    (["method", "verb"], (["GET", "POST"], ["G3T", "OPTIONS"])),
    (["status", "code"], ([200, 404], [-1, 0, 1000]), (["200", "401"], ["200 OK", "0200"])),
    (["bytes", "size"], ([0, 512], [-1, 10**13]), (["12"], ["1,234", "5.0", "1" * 14])),
    (["x_forwarded_for", "x_real_ip"], (["", "198.51.100.4"], ["198.51.100.4, 10.0.0.2"])),
    (["referer", "referrer"], (["-", "https://a.example/"], ["https://www.google.com/"])),
    (["user", "userid"], (["-", "frank"], ["guest"]), ([0, 17], [-1])),
    (["server_port"], (["443"], ["443.0", "https"]), ([80], [-80, 10**6])),
    (["scheme"], (["https"], ["HTTP/1.1"])),
]


def varied_table(random, count):
    columns = {}
    for number, (names, *kinds) in enumerate(FIELDS):
        for name in random.sample(names, min(random.choice([number < 4, 1, 1, 2]), len(names))):
            usual, odd = random.choice(kinds)
            odd = odd * 3 + (ODD_TEXTS if isinstance(odd[0], str) else [None])
            odd, rate = random.sample(odd, random.choice([1, len(odd)])), random.choice([0, 0.15])
            values = [random.choice(odd if random.random() < rate else usual) for _ in range(count)]
            columns[name] = pa.array(values)
    return pa.table(dict(random.sample(list(columns.items()), len(columns))))


def outcome(path, table, **options):
    pq.write_table(table, path, **options)
    try:
        with Scan(path, robotsfast.parse(ROBOTS)) as scan:
            return scan.columns(), scan.report().to_dict()
    except InputError as error:
        return str(error).partition("; ")[0]


def test_a_row_is_read_the_same_beside_an_empty_message(tmp_path):
    """No row of a table with messages takes the fast path."""
    random, judged = Random(1), 0
    for _ in range(160):
        table = varied_table(random, 300)
        found = outcome(tmp_path / "log", table, use_dictionary=random.random() < 0.7)
        with_message = table.append_column("message", pa.repeat("", len(table)))
        assert found == outcome(tmp_path / "log", with_message), table.schema.names
        judged += not isinstance(found, str)
    assert judged > 80


@pytest.mark.parametrize("kind", [pa.string(), pa.large_binary(), pa.string_view()])
def test_long_cells_that_rows_share_are_decoded_for_each(tmp_path, kind):
    agent, count = f"{GPTBOT} {'%41 ' * 2000}".strip(), 1000
    columns = {
        "time": [NOON, None] * (count // 2),
        "user_agent": pa.array([agent.replace("%", "%25").replace(" ", "%20")] * count).cast(kind),
        "path": ["/a"] * count,
    }
    pq.write_table(pa.table(columns), tmp_path / "log")
    assert Scan(tmp_path / "log").columns()["user_agent"] == [agent] * count


def test_a_dictionary_lasts_for_some_batches_and_then_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(_parquet, "_PIECE_BYTES", 1)
    count = 20_000
    agents = [GPTBOT, None, FIREFOX] * count + [FIREFOX, GOOGLEBOT, None] * count
    clients = ["192.0.2.1", "192.0.2.2", "192.0.2.3"] * count
    clients += clients[::-1]
    table = pa.table({"ip": clients, "user_agent": agents, "time": [NOON] * len(agents)})
    table = table.append_column("url", pa.repeat("/a", len(table)))
    pq.write_table(table, tmp_path / "log", row_group_size=3 * count)
    found = Scan(tmp_path / "log").columns(["ip", "user_agent", "bot"])
    assert found["ip"] == clients
    assert found["user_agent"] == agents
    assert found["bot"] == ["GPTBot", None, None] * count + [None, "Googlebot", None] * count


def test_a_row_is_no_comment(tmp_path):
    columns = {"referer": ["#top"], "path": ["/a"], "user_agent": [GPTBOT]}
    pq.write_table(pa.table(columns), tmp_path / "log")
    assert [row["target"] for row in rows(Scan(tmp_path / "log"))] == ["/a"]


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_delta_encoded_text_that_is_as_small_as_indexes(tmp_path, encoding):
    table = pa.table({"path": ["/a"] * 1000, "query": [""] * 1000, "user_agent": [GPTBOT] * 1000})
    pq.write_table(table, tmp_path / "log", use_dictionary=False, column_encoding=encoding)
    assert Scan(tmp_path / "log").columns()["target"] == ["/a"] * 1000


def test_nanoseconds_in_a_list_need_no_pandas(tmp_path):
    header = pa.struct({"name": pa.string(), "value": pa.string(), "at": pa.timestamp("ns")})
    columns = {
        "path": ["/a"],
        "headers": pa.array([[("User-Agent", GPTBOT, 1)]], pa.list_(header)),
        "timings": pa.array([{"dns": 1}], pa.map_(pa.string(), pa.duration("ns"))),
    }
    pq.write_table(pa.table(columns), tmp_path / "log")
    output = subprocess.check_output(command("logs", tmp_path / "log", "--format", "json"))
    assert [bot["name"] for bot in json.loads(output)["bots"]] == ["GPTBot"]


def test_the_command_reports_the_same_as_on_text(tmp_path):
    """In a process of its own, where pyarrow has to do without NumPy."""
    urls = [f"https://example.com/private/{number}" for number in range(10_000)]
    requests = list(access_logs.requests(urls))
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites" / "example.com").write_text(ROBOTS)
    subprocess.run(command("sites", "add", tmp_path / "db", tmp_path / "sites"), check=True)

    def report(layout):
        log = access_logs.write_log(tmp_path / layout, layout, requests)
        args = command("logs", log, "--sites", tmp_path / "db", "--format", "json")
        return json.loads(subprocess.run(args, check=True, stdout=subprocess.PIPE).stdout)

    found = report("parquet")
    assert found["violations"] > 1000
    assert found == report("vhost")


def test_only_small_dictionaries_are_kept(tmp_path):
    """Both columns take about three bytes a row, but the sparse one's values all differ."""
    count = 64_000
    columns = {
        "ip": [f"11.0.{number % 5000 // 250}.{number % 250}" for number in range(count)],
        "referer": [None if number % 16 else f"{number:>44}" for number in range(count)],
    }
    pq.write_table(pa.table(columns), tmp_path / "log")
    with open(tmp_path / "log", "rb") as file:
        types = ParquetTable("log", file, keeps_dictionaries=True).types
    assert list(map(pa.types.is_dictionary, types)) == [True, False]

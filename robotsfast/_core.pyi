"""The compiled core. Its sources are in src_c/."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, IntEnum
from typing import Any, Final, Literal, Protocol, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer, disjoint_base

from robotsfast._types import (
    Decision,
    Dialect,
    Group,
    Preference,
    Record,
    RequestRate,
    Rule,
    VisitTime,
)

class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> tuple[object, object]: ...

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...

_Urls: TypeAlias = (
    Iterable[str | bytes | float | None]
    | NDArray[Any]
    | _ArrowArray
    | _ArrowStream
    | Buffer
    | Spans
)
_Kind: TypeAlias = Literal[
    "user-agent",
    "allow",
    "disallow",
    "noindex",
    "crawl-delay",
    "request-rate",
    "visit-time",
    "content-signal",
    "content-usage",
    "allowaitraining",
    "disallowaitraining",
    "clean-param",
    "sitemap",
    "host",
]

MAX_BODY_BYTES: Final[int]
UNREACHABLE_FILE: Final[bytes]

class Verdict(IntEnum):
    """Whether a URL may be fetched."""

    DISALLOWED = 0
    ALLOWED = 1
    UNKNOWN = 2
    INVALID = 3

class Reason(IntEnum):
    """Why a URL has its verdict."""

    RULE = 0
    NO_RULE = 1
    NO_FILE = 2
    PREFERENCE = 3
    UNREACHABLE = 4
    UNKNOWN_SITE = 5
    INVALID = 6
    INCONCLUSIVE = 7
    EXCLUDED = 8

def parse(body: bytes | bytearray | memoryview | str, dialect: Dialect = "standard") -> Robots: ...
def parse_for_drop_in(
    body: bytes | bytearray | memoryview | str, dialect: Dialect = "standard"
) -> Robots: ...
def group_matcher(robots: Robots, names: tuple[bytes, ...]) -> Matcher: ...
def set_cache_budget(max_cache_bytes: int) -> int: ...
def normalize_pattern(pattern: bytes, dialect: Dialect) -> bytes:
    """A rule's value as the engine compares it. A literal * or $ is \\x01 or \\x02."""

def normalize_path(url: str | bytes, dialect: Dialect) -> bytes:
    """A URL's path and query as the engine compares them, in the same alphabet."""

def body_bytes(body: bytes, google: bool, name: str = "robots.txt") -> bytes: ...
def records(robots: Robots, *kinds: _Kind) -> Iterator[tuple[int, _Kind, bytes, int]]:
    """Each line that the parser understood: (line, kind, value, group index or -1)."""

def preferences(robots: Robots) -> list[tuple[_Kind, Record]]:
    """Each preference line that has a value. Those of one run share a tuple of its agents."""

def has_groups(robots: Robots) -> bool: ...
def worker_count(workers: int) -> int:
    """`workers` checked, with -1 made the number of cores."""

def robots_of(matcher: Matcher) -> tuple[Robots, bytes]: ...
def source(robots: Robots) -> bytes:
    """The text that the parser read: the body, cut or decoded from UTF-16 as the dialect asks."""

def agent_names(value: bytes, dialect: Dialect) -> list[str]:
    """The lower-case names that a User-agent value gives its group."""

def pattern_total(matcher: Matcher) -> int: ...
def patterns(matcher: Matcher) -> list[tuple[bytes, int, bool, int]]:
    """The top-ranked pattern for each text, best first: (text, ranking length, allow, line).

    Patterns are normalised, less repeated and trailing stars. Line 0 is the allowance for
    /robots.txt, which is left out if no rule can match that path.
    """

def force_engine(
    matcher: Matcher, engine: Literal["any", "scan", "dfa", "ranks", "fallback", "prefixes"]
) -> None: ...
def cache_bytes() -> int: ...
def allowed_bytes(matcher: Matcher, urls: _Urls, workers: int = 1) -> bytearray:
    """`allowed_many` without NumPy: a byte for each URL, 1 if it is allowed."""

def is_url(url: str | bytes) -> bool:
    """Whether text is absolute, starts with a host, or is a path."""

def screen(urls: _Urls, codes: Buffer) -> list[bytes]:
    """Set the code of each non-URL to 3, and return a few distinct "scheme://host" prefixes."""

def pick(urls: _Urls, codes: Buffer, wanted: int, most: int) -> list[bytes]:
    """The first `most` URLs whose code is `wanted`. A missing one is b""."""

@final
class Robots:
    @property
    def dialect(self) -> Dialect: ...
    @property
    def sitemaps(self) -> list[str]: ...
    @property
    def host(self) -> str | None: ...
    @property
    def groups(self) -> list[Group]: ...
    @property
    def clean_params(self) -> list[Record]: ...
    @property
    def content_signals(self) -> list[Record]: ...
    @property
    def content_usage(self) -> list[Record]: ...
    def allowed(self, url: str | bytes | None, agent: str) -> bool: ...
    def matcher(self, agent: str, fallback: Sequence[str] | None = None) -> Matcher: ...

@final
class Matcher:
    @property
    def group_name(self) -> str | None: ...
    @property
    def rules(self) -> list[Rule]: ...
    @property
    def crawl_delay(self) -> float | None: ...
    @property
    def request_rate(self) -> RequestRate | None: ...
    @property
    def visit_time(self) -> VisitTime | None: ...
    def allowed(self, url: str | bytes | None) -> bool: ...
    def explain(self, url: str | bytes | None) -> Decision: ...
    def noindex(self, url: str | bytes | None) -> bool: ...
    def allowed_many(self, urls: _Urls, workers: int = 1) -> NDArray[np.bool_]: ...
    def rule_lines(self, urls: _Urls, workers: int = 1) -> NDArray[np.int32]: ...

@disjoint_base
class Spans:
    """Texts that lie in other objects' memory, where bulk calls read them."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> bytes: ...
    def __iter__(self) -> Iterator[bytes]: ...

@final
class UrlCandidates(Spans):
    """A URL for each row: its first candidate, unless `choose` has put another in its place."""

    @property
    def rivals(self) -> Spans:
        """All the candidates of the rows that have several."""

    @property
    def rival_rows(self) -> list[int]: ...
    def choose(self, verdicts: Buffer) -> dict[int, bytes]:
        """Give each row its strictest candidate. Returns {row: its first} for those changed."""

def are_rows(text: bytes) -> bool:
    """Whether the lines of a record of TSV are rows that stray quotes have joined."""

def urls_inside(records: CsvRecords, own: Spans, column: int) -> dict[int, list[bytes] | None]:
    """The other URLs in records whose lines could be rows. None if all of three or more could."""

def read_plain_entries(data: bytes, start: int, urls: list[str], most: int) -> int:
    """Add the URLs of a sitemap's plain entries from `start` on. Returns where they end."""

def count_meta_starts(page: bytes) -> int:
    """How often "<meta" or "< meta" occurs, in any letter case."""

def plain_meta_tags(page: bytes, most: int) -> list[tuple[bytes, bool, int]] | None:
    """Each tag's other attributes, whether it has content, and its end, if all are plain."""

def beyond_ascii(data: Buffer) -> bytes:
    """The bytes over 127, with a space for each gap. They are UTF-8 only if all of `data` is."""

def read_time(text: bytes) -> float | None:
    """Unix seconds, or None for a text of any other form."""

def read_times(texts: _Urls, limit: float) -> tuple[bytearray, dict[int, bytes]]:
    """Doubles of Unix seconds, NaN where missing; and, by index, the texts of any other form."""

def read_time_objects(
    values: list[Any], least_number: float, limit: float
) -> tuple[bytearray, dict[int, Any]]: ...

@final
class SiteSums:
    """Rows and weight by kind and origin."""

    @property
    def size_bytes(self) -> int: ...
    def __len__(self) -> int: ...
    def add(self, urls: _Urls, kinds: Buffer, weights: Buffer | None) -> None: ...
    def merge(self, packed: bytes) -> None: ...
    def packed(self, parts: int) -> list[bytearray]: ...
    def heaviest(self, kind: int, most: int) -> tuple[int, list[tuple[float, int, str]]]: ...

def url_candidates(urls: _Urls, separator: int = 0) -> UrlCandidates | Lines:
    """The UrlCandidates of some rows, or `urls` itself if it is Lines that are each one URL."""

@disjoint_base
class Rows(Spans):
    """Lines or records in a buffer, without their line ends, which can be copied out."""

    @property
    def line_count(self) -> int: ...
    def with_ends(self) -> list[bytes]: ...
    def select(self, codes: Buffer, wanted: int) -> bytes:
        """The lines whose byte in `codes` is `wanted`, unchanged and with their line ends."""

    def extend(self, kept: Buffer, indexes: Buffer, additions: list[bytes], is_json: bool) -> bytes:
        """The lines whose byte in `kept` is not 0, each with some `additions` before its end.

        Line i gets those at `indexes[:, i]`. With `is_json`, each line ends in an object, and each
        addition is a comma and more members.
        """

@final
class Lines(Rows):
    """The lines of a buffer that are not blank."""

    def __new__(cls, buffer: Buffer) -> Lines: ...

@final
class CsvRecords(Rows):
    """The records of a block of lines, less those whose cells are all empty."""

    def __new__(
        cls,
        block: Buffer,
        separator: int,
        width: int = 0,
        is_last: bool = True,
        are_rows: Callable[[bytes], bool] | None = None,
        by_line: bool = False,
    ) -> CsvRecords: ...
    @property
    def rest(self) -> int:
        """The offset of the record that the block leaves open, or else the block's length."""

    @property
    def joined(self) -> list[int]:
        """The indexes of the records of several lines."""

    @property
    def is_even(self) -> bool:
        """Whether `column` has found every record to have `width` cells."""

    def start(self, index: int) -> int: ...
    def cells(self, index: int) -> list[bytes] | None:
        """All the cells of a record, or None if a quote in it stays open."""

    def column(self, column: int) -> tuple[Spans, list[int]]:
        """One cell of each record, and the indexes of the records that have not `width` cells."""

@disjoint_base
class PermitMemo:
    due_at: float
    was_used: bool
    def remember(self, matcher: Matcher, url: str | bytes, permit: object) -> None: ...
    def forget(self) -> None: ...

def remembered_permit(
    memos: dict[str, Any], origin: str | None, url: str | bytes, now: float
) -> Any: ...
def robots_origin(url: str) -> str | None: ...
def split_key(origin: str) -> tuple[str, str]: ...
def origin_key(url: str | bytes | None) -> str | None:
    """A URL's canonical origin, such as "https://example.com"; None if it has no host.

    Without a scheme the key is the bare host, "example.com".
    """

def distinct_origins(urls: _Urls) -> list[str]: ...
def text_bytes(text: str) -> bytes: ...

FAILED: Final[int]
INCONCLUSIVE: Final[int]
DEFINITIVE: Final[int]
UNREACHABLE: Final[int]
OPTED_OUT: Final[int]
EXCLUDED: Final[int]
INCONCLUSIVE_SITE: Final[int]
INDEX_MAGIC: Final[bytes]
SCHEME_BITS: Final[dict[str, int]]

def authority_of(status: int, body: bytes = b"") -> int: ...
def content_hash(robots: Robots) -> int: ...

@final
class IndexChunk:
    def __new__(
        cls,
        dialect: Dialect,
        rows: list[tuple[Any, ...]],
        known: dict[Any, int],
        read_bodies: Callable[[list[Any]], Iterable[bytes]],
        covered: dict[str, int],
        order: Callable[[list[tuple[Any, ...]]], Iterable[tuple[int, tuple[Any, ...]]]],
        max_bytes: int,
    ) -> IndexChunk: ...
    @property
    def numbers(self) -> dict[Any, int]: ...
    @property
    def site_count(self) -> int: ...
    @property
    def row_count(self) -> int: ...
    @property
    def text_bytes(self) -> int: ...

@final
class HostIndex:
    @property
    def is_complete(self) -> bool: ...
    def verify(self) -> bool: ...
    def verify_whole(self) -> bool: ...
    def add(self, chunk: IndexChunk) -> None: ...
    def hold_one_site(self, files: dict[float, Robots]) -> None: ...
    def take(self) -> bytes: ...
    def finish(self, write: Callable[[bytes], object]) -> bytes: ...

def new_index(
    dialect: Dialect,
    read_preference: tuple[Callable[[str, str], tuple[str | None, bool | None]], ...],
    read_delay: Callable[[str], float | None],
) -> HostIndex: ...
def mapped_index(
    dialect: Dialect,
    mapped: Buffer,
    layout: bytes,
    has_changed: Callable[[], bool],
    read_ahead: Callable[[], object],
) -> HostIndex: ...

@final
class IndexQuery:
    def __new__(
        cls,
        orders: tuple[tuple[bytes, ...], ...],
        uses: range,
        usage_groups: tuple[bytes, ...],
        only_advises: bool,
        has_extended_codes: bool,
    ) -> IndexQuery: ...

class Completion(Enum):
    DONE = 0
    HOSTS_MISSING = 1
    INDEX_DAMAGED = 2

@final
class IndexSearcher:
    def __new__(cls, index: HostIndex, max_bytes: int) -> IndexSearcher: ...
    @property
    def index(self) -> HostIndex: ...
    @property
    def size_bytes(self) -> int: ...
    def mark_changed(self, hosts: bytes) -> None: ...
    def missing_hosts(self) -> list[str]: ...

@final
class EvalBatch:
    @property
    def codes(self) -> bytearray: ...
    @property
    def reasons(self) -> bytearray: ...
    @property
    def times(self) -> bytearray: ...
    @property
    def rules(self) -> bytearray: ...
    @property
    def agents(self) -> bytearray: ...
    def origin_lines(self) -> bytes: ...

def eval_batches(
    urls: _Urls,
    query: IndexQuery,
    as_of: float | Buffer | None,
    other_scheme: bool,
    rule_numbers: dict[Rule | Preference | None, int] | None = None,
    mask_numbers: dict[bytes, int] | None = None,
) -> Iterator[EvalBatch]: ...
def evaluate(batch: EvalBatch, searcher: IndexSearcher) -> Completion: ...

@final
class FileWatch:
    def __new__(cls, file: str | int, start_bytes: int = 0) -> FileWatch: ...
    def is_unchanged(self) -> bool: ...
    def end(self) -> None: ...

@final
class SingleQuery:
    def __new__(
        cls,
        options: tuple[object, object, object],
        query: IndexQuery,
        other_scheme: bool,
        answers: Sequence[bool | None],
    ) -> SingleQuery: ...

@final
class ReadySearchers:
    def __new__(
        cls,
        idle: dict[IndexSearcher, Any],
        watches: tuple[FileWatch, ...],
        ask: Callable[..., SingleQuery],
        read_time: Callable[[object], object],
    ) -> ReadySearchers: ...
    def add(
        self, searcher: IndexSearcher, entry: object, size_bytes: int, index_watch: FileWatch | None
    ) -> None: ...
    def allowed(
        self,
        url: str | bytes,
        agents: object,
        unknown: str,
        use: str | None,
        as_of: object,
        exclusions: Iterable[object],
    ) -> bool | None: ...

@final
class ExclusionCompiler:
    def __new__(cls, seed: bytes) -> ExclusionCompiler: ...
    @property
    def line_count(self) -> int: ...
    def add(self, block: bytes) -> bytes | None: ...
    def finish(self) -> bytearray: ...

@final
class ExclusionSet:
    def __new__(cls, data: Buffer) -> ExclusionSet: ...
    @property
    def domain_count(self) -> int: ...
    @property
    def prefix_count(self) -> int: ...
    def apply(self, batch: EvalBatch) -> None: ...

# Access logs

ROBOTS_PATH: Final[str]
LOG_COLUMNS: Final[tuple[str, ...]]
LOG_VERDICTS: Final[tuple[str, ...]]
RANK_UNFAMILIAR: Final[int]
RANK_DOUBTED: Final[int]
BATCH_SLACK_BYTES: Final[int]
MAX_AGENT_BYTES: Final[int]
OWNER_UNKNOWN: Final[int]

def may_be_masked(address: bytes) -> bool: ...
def split_log(block: Buffer, format: LogFormat) -> tuple[bytes, bytes]:
    """Each record of a block, unjudged, as JSON Lines and as CSV. For tests and fuzzing."""

def find_log_directive(block: Buffer, start: int) -> tuple[int, int] | None:
    """Where the next "#Fields:" line from `start` on begins and ends."""

def has_cri_part(block: Buffer) -> bool:
    """Whether a block may have a line that CRI cut."""

_LogLayouts: TypeAlias = Iterable[tuple[Iterable[tuple[str, bytes, str, int, bytes]], str, bool]]

@final
class LogFormat:
    def __new__(
        cls,
        declared: _LogLayouts,
        known: _LogLayouts,
        wrappers: _LogLayouts,
        meaning: Callable[[tuple[str, ...]], tuple[str, int, Iterable[str]]],
        proxies: bytes,
        table: tuple[int, bytes, Iterable[bytes]] | None = None,
    ) -> LogFormat: ...

@final
class LogDocument:
    def __new__(cls, level: int) -> LogDocument: ...
    @property
    def depth(self) -> int: ...
    def lines(self, text: Buffer) -> bytes: ...

@final
class LogRows:
    @staticmethod
    def of(arrays: list[Any], earlier: LogRows | None = None) -> LogRows: ...
    def __len__(self) -> int: ...
    def lines(self) -> Iterator[bytes]: ...
    def parts(self, most_rows: int) -> Iterator[LogRows]: ...

@final
class LogBatch:
    @property
    def lines(self) -> int:
        """Of the block, split so far. The other counts are of the latest split's records."""
    @property
    def readable(self) -> int: ...
    @property
    def without_agent(self) -> int: ...
    @property
    def unreadable(self) -> int: ...
    @property
    def dated(self) -> int: ...
    @property
    def with_host(self) -> int: ...
    @property
    def with_path(self) -> int: ...
    @property
    def lost_paths(self) -> int:
        """Requests that were served, yet have no path."""
    @property
    def lost_time(self) -> bytes:
        """A time that has two meanings, or none that is known."""
    @property
    def doubted_fields(self) -> list[str]:
        """Those that some record of the block has only under a doubted key."""
    @property
    def found_fields(self) -> list[str]:
        """Those under a known key, in the block's records since a doubted key was first met."""
    @property
    def has_query(self) -> bool: ...
    @property
    def has_whole_address(self) -> bool: ...
    @property
    def stray_query(self) -> bytes:
        """A value that looks like a query, under a key that means nothing."""
    def load(self, block: Buffer, format: LogFormat, may_borrow: bool = False) -> None:
        """With `may_borrow`, a block of `line_blocks` is decoded where it lies, with no copy."""
    def load_rows(self, rows: LogRows, format: LogFormat) -> None: ...
    def split(self) -> bool: ...
    def unparsed_lines(self, limit: int) -> list[int]: ...
    def agents(self, limit: int) -> list[bytes]: ...

@final
class LogAgents:
    def __new__(
        cls,
        needles: Iterable[tuple[bytes, int, bool]],
        unanchored: Iterable[int],
        confirm: Callable[[int, bytes], bool],
        vocabulary: Mapping[str, Iterable[bytes]],
        harmless: Iterable[bytes],
        browser_words: Iterable[bytes],
        claims: Iterable[tuple[bytes, int]],
    ) -> LogAgents: ...
    def add_names(self, names: Iterable[bytes]) -> None: ...
    def signature(self, header: bytes) -> tuple[int, int]:
        """A header's signature, or 0, and its first pattern, or -1."""
    def first_match(self, text: bytes, whole_words: bool = False) -> int: ...
    def claims(self, text: bytes) -> int: ...
    def read(self, header: bytes, is_limited: bool) -> tuple[bytes, bool, bool, bytes | None, bool]:
        """The fields of `robotsfast.logs.clients._identifier.HeaderTraits`."""

class _LogResolver(Protocol):
    def add_name(self, name: bytes, /) -> None: ...
    def order(self, header: bytes, /) -> list[bytes]: ...
    def bot(self, header: bytes, pattern: int, group: bytes, /) -> int: ...

@final
class LogFetches:
    def is_settled(self, bot: int = ...) -> bool: ...
    def complete(self) -> None: ...
    def failures(self) -> list[tuple[str, int, int, int, int, int, int, bool]]: ...

@final
class LogClients:
    @property
    def has_forgotten(self) -> bool: ...
    @property
    def without_address(self) -> int: ...
    def find(self, address: bytes, is_network: bool) -> dict[str, Any]: ...
    @property
    def referred(self) -> int: ...
    def busy(self, least_targets: int) -> Iterator[tuple[dict[str, Any], int]]: ...
    def requests_from(self, ranges: bytes) -> int: ...

@final
class LogIdentities:
    def __new__(
        cls, proxies: bytes, look_up: Callable[[list[bytes]], list[int] | None]
    ) -> LogIdentities: ...

@final
class LogAggregator:
    def __new__(
        cls,
        agents: LogAgents,
        has_many_sites: bool,
        identities: LogIdentities,
        fetches: LogFetches,
        since: int,
        until: int,
    ) -> LogAggregator: ...
    @property
    def clients(self) -> LogClients: ...
    @property
    def headers(self) -> list[bytes]: ...
    def add_bot(
        self,
        name: bytes,
        obeys: bool,
        is_protected: bool,
        is_tool: bool,
        ranges: bytes,
        is_complete: bool,
        dns_owner: int,
    ) -> int: ...
    def only_survey(self) -> None: ...
    def start(self, batch: LogBatch) -> None: ...
    def evaluate(self, resolver: _LogResolver, searcher: IndexSearcher) -> Completion: ...
    def count(self) -> None: ...
    def totals(self) -> dict[str, Any]: ...
    def ranking(
        self, name: str, limit: int = ...
    ) -> tuple[list[tuple[str, int, Any, int, int, int]], dict[int, int]]:
        """The best (host, tag, text, requests, bytes, violations), and how many items there are.

        Offenders are limited and counted by tag, and their text is an address of 16 bytes.
        """

@final
class LogOutput:
    def __new__(cls, aggregator: LogAggregator) -> LogOutput: ...
    def rows(self, batch: LogBatch, file: bytes, lines_before: int, is_json: bool) -> bytes: ...
    def column(self, batch: LogBatch, file: bytes, lines_before: int, name: str) -> list[Any]: ...

@final
class UrlBatch:
    def __new__(cls, source: object) -> UrlBatch: ...
    def __getitem__(self, index: int, /) -> str: ...
    def allowed_by(self, matcher: Matcher) -> NDArray[np.bool_]: ...

def url_batches(urls: _Urls) -> Iterable[UrlBatch]: ...

@final
class PathSearch:
    """The exact search under diff, audit and lint, over one matcher or two."""

    def __new__(
        cls, first: Matcher, second: Matcher | None, fillers: bytes, banned: Iterable[bytes]
    ) -> PathSearch: ...
    @property
    def work(self) -> int: ...
    def shortest(
        self,
        first: tuple[bytes, int, bool, int],
        second: tuple[bytes, int, bool, int],
        max_work: int,
    ) -> bytes | None:
        """A shortest path that two items of `patterns` decide: b"" if none, None at a limit."""

def usable_validator(header: str | None) -> str | None: ...

@final
class WarcRecord:
    """A response, resource or revisit record. A header that it lacks is ""."""

    number: Final[int]  # In the file, from 1.
    url: Final[str]
    date: Final[str]
    digest: Final[str]
    fault: Final[str]  # Why its body is incomplete, if it is.
    method: Final[str]  # Of its request, if the record beside it shows that; else "GET".
    is_revisit: Final[bool]
    is_plain: Final[bool]
    profile: Final[str]
    earlier_url: Final[str]
    earlier_date: Final[str]
    status: int  # 0 if it has none.
    location: Final[str]
    etag: Final[str | None]  # None too if it could not be sent back, as is `last_modified`.
    last_modified: Final[str | None]
    content_range: Final[str]
    content_length: Final[str]
    content_encoding: Final[str]
    transfer_encoding: Final[str]
    undone_encoding: Final[str]  # What Common Crawl renames Content-Encoding to.
    head: Final[bytes]  # The status line and every header.
    body: Final[bytes]  # As archived. It is empty from status 300 up.
    # From a URL or a date of the usual form. For any other, its reader replaces the "" or 0.
    origin: str
    target: str
    time: float

@final
class WarcSplitter:
    """Gives the records in a WARC file's content, and (where, why) for any damage."""

    def __new__(cls) -> WarcSplitter: ...
    def feed(self, piece: bytes) -> list[WarcRecord | tuple[str, str]]: ...
    def end(self, reason: str) -> list[WarcRecord | tuple[str, str]]:
        """Say that the content ends, or has a gap for a `reason`."""

CHECKSUM_MASK: Final[int]

def short_hash(data: bytes) -> int: ...
def answer_checksum(
    host: str,
    page: int,
    time: float,
    scheme: str,
    status: int,
    digest: bytes | int | None,
    location: str | None,
) -> int: ...

@disjoint_base
class RecordBatch:
    records: Final[list[tuple[Any, ...]]]
    bodies: Final[dict[bytes, bytes]]
    def add(
        self,
        host: str,
        page: int,
        time: float,
        scheme: str,
        status: int,
        body: bytes | None,
        location: str | None,
        details: tuple[Any, ...],
    ) -> None: ...

def sql_parameters(
    rows: Sequence[Sequence[object]], replacements: dict[bytes, int] | None
) -> list[object]: ...

BY_OWN_NAME: Final[int]

def access_codes(
    robots: Robots,
    agents: tuple[tuple[tuple[bytes, ...], int], ...],
    search: Callable[[Matcher], int],
) -> bytes:
    """A byte for each agent, given as its `lookup_order` and how many of those names are its own.

    It is 0 if allowed, 1 if partly blocked and 2 if blocked, or what `search` says where quick
    tests cannot tell; plus BY_OWN_NAME if the agent obeys a group with its own name.
    """

"""The columns that say why a row has its verdict, for `--annotate` and for every adapter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from robotsfast._core import Reason
from robotsfast._query import VERDICT_NAMES

if TYPE_CHECKING:
    from robotsfast._query import Decisions

EVIDENCE_COLUMNS = (
    "robots_verdict",
    "robots_rule_line",
    "robots_rule",
    "robots_reason",
    "robots_agents",
    "robots_fetched_at",
    "robots_origin",
)
REASON_NAMES = [reason.name.lower().replace("_", "-") for reason in Reason]

# Formats one cell, given its column's name and a value that needs no escaping.
SpellPlain = Callable[[str, str | None], bytes]


class DictionaryColumn(NamedTuple):
    """A column whose row i holds `values[indexes[i]]`. The indexes are a NumPy array."""

    values: list[Any]
    indexes: Any


def evidence_columns(has_sites: bool) -> tuple[str, ...]:
    """One robots.txt belongs to no origin, so it lacks the last column."""
    return EVIDENCE_COLUMNS if has_sites else EVIDENCE_COLUMNS[:-1]


def coded_evidence(found: Decisions) -> list[DictionaryColumn]:
    """The columns before the time."""
    import numpy as np

    rules = np.frombuffer(found.rule_indexes, np.int32)
    return [
        DictionaryColumn(VERDICT_NAMES, np.frombuffer(found.verdicts, np.uint8)),
        DictionaryColumn([rule and rule.line for rule in found.rules], rules),
        DictionaryColumn([rule and str(rule) for rule in found.rules], rules),
        DictionaryColumn(REASON_NAMES, np.frombuffer(found.reasons, np.uint8)),
        DictionaryColumn(
            list(map(list, found.agents)), np.frombuffer(found.agent_indexes, np.int32)
        ),
    ]


def _coded_times(found: Decisions) -> DictionaryColumn:
    """The answers' times as ISO 8601 text, in whole seconds. A missing one is empty."""
    import numpy as np

    seconds = _whole_seconds(found)
    rows, indexes = _distinct(seconds + 1)
    texts = np.datetime_as_string(seconds[rows].astype("datetime64[s]"), timezone="UTC")
    texts[seconds[rows] < 0] = ""
    return DictionaryColumn(texts.tolist(), indexes)


def _whole_seconds(found: Decisions) -> Any:
    """Each answer's time in whole seconds, or -1 if it has none."""
    import numpy as np

    return np.nan_to_num(np.frombuffer(found.fetched_at), nan=-1).astype(np.int64)


def evidence_values(found: Decisions) -> dict[str, list[Any]]:
    """Each column as a list, with times as text. Rows with the same agents share one list."""
    times, indexes = _coded_times(found)
    columns = [*coded_evidence(found), ([time or None for time in times], indexes)]
    lists = [list(map(values.__getitem__, indexes.tolist())) for values, indexes in columns]
    if found.origin_lines is not None:
        lists.append(found.origins)
    return dict(zip(EVIDENCE_COLUMNS, lists, strict=False))


def spelled_evidence(
    found: Decisions, spell: Callable[[Any], bytes], spell_plain: SpellPlain
) -> tuple[Any, list[bytes]]:
    """`indexes` and `texts`, such that row i gains the texts at `indexes[:, i]`.

    `spell` formats the columns before the time.
    """
    import numpy as np

    verdicts, _, rules, reasons, agents = columns = coded_evidence(found)
    keys = np.zeros(len(found.verdicts), np.int64)
    for values, indexes in (rules, agents, reasons, verdicts):
        keys = keys * len(values) + indexes
    rows, labels = _distinct(keys)
    cells = (map(values.__getitem__, indexes[rows].tolist()) for values, indexes in columns)
    texts = list(map(spell, zip(*cells, strict=True)))
    time_column, origin_column = EVIDENCE_COLUMNS[-2:]
    times, indexes = _coded_times(found)
    parts = [labels, len(texts) + indexes]
    texts += _spelled_lines("\n".join([*times, ""]).encode(), time_column, spell_plain)
    if found.origin_lines is not None:  # Few rows share an origin, so each gets its own text.
        parts.append(len(texts) + np.arange(len(keys)))
        texts += _spelled_lines(bytes(found.origin_lines), origin_column, spell_plain)
    return np.array(parts, np.int32), texts


def _spelled_lines(lines: bytes, column: str, spell_plain: SpellPlain) -> list[bytes]:
    """`spell_plain` of each line, with None for an empty one, and with no loop in Python."""
    before, after = spell_plain(column, "\n").split(b"\n")
    lines = before + lines.replace(b"\n", after + b"\n" + before)
    lines = lines.replace(before + after + b"\n", spell_plain(column, None) + b"\n")
    return lines.split(b"\n")[:-1]


def _distinct(keys: Any) -> tuple[Any, Any]:
    """One row number for each distinct key, and each row's index among the distinct keys."""
    import numpy as np

    if keys.max(initial=0) > 16 * len(keys):
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
    is_used = np.bincount(keys) > 0  # Ten times as fast as sorting.
    numbers = (np.cumsum(is_used) - 1)[keys]
    rows = np.empty(is_used.sum(), np.intp)
    rows[numbers] = np.arange(len(keys))
    return rows, numbers


def evidence_schema(columns: Sequence[str] = EVIDENCE_COLUMNS) -> Any:
    import pyarrow as pa

    text = pa.string()
    types = (text, pa.int32(), text, text, pa.list_(text), pa.timestamp("us", "UTC"), text)
    return pa.schema(zip(columns, types, strict=False))


def evidence_arrays(found: Decisions) -> Any:
    """The columns as an Arrow record batch."""
    import numpy as np
    import pyarrow as pa

    def made(kind: Any, count: int, valid: Any, *buffers: Any) -> Any:
        bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
        return pa.Array.from_buffers(kind, count, [bits, *map(pa.py_buffer, buffers)])

    count, lines, seconds = len(found.verdicts), found.origin_lines, _whole_seconds(found)
    schema = evidence_schema(evidence_columns(has_sites=lines is not None))
    arrays = [
        pa.array(values, kind).take(made(pa.type_for_alias(codes.dtype.name), count, None, codes))
        for (values, codes), kind in zip(coded_evidence(found), schema.types, strict=False)
    ]
    arrays.append(made(schema.types[len(arrays)], count, seconds >= 0, seconds * 1_000_000))
    if lines is not None:
        line_ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
        offsets = np.concatenate([[0], line_ends - np.arange(count)], dtype=np.int64)
        text = lines.replace(b"\n", b"")
        origins = made(pa.large_string(), count, np.diff(offsets) > 0, offsets, text)
        arrays.append(origins.cast(pa.string()))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)

"""JSON Lines as rows with URLs. Lines are copied, never rewritten."""

import json

from robotsfast._evidence import EVIDENCE_COLUMNS
from robotsfast.filter.formats._source import Format, Label
from robotsfast.filter.formats._table import TableSource


class JsonLinesSource(TableSource):
    format: Format = "jsonl"
    _is_json = True

    def _spell(self, label: Label) -> bytes:
        members = dict(zip(EVIDENCE_COLUMNS, label, strict=False))
        return b"," + json.dumps(members, separators=(",", ":"))[1:-1].encode()

    def _spell_plain(self, column: str, value: str | None) -> bytes:
        return (f',"{column}":"{value}"' if value else f',"{column}":null').encode()

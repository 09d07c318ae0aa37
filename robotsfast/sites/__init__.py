"""Many sites at once: their answers, the store that keeps them, and verdicts across them."""

from robotsfast._core import Reason, Verdict
from robotsfast._http.status import NETWORK_FAILURE
from robotsfast.sites._answers import Answer, Held, Skipped
from robotsfast.sites._engine import Decisions
from robotsfast.sites._export import export_answers
from robotsfast.sites._origins import origin_key
from robotsfast.sites._sites import Sites, UnknownSiteError
from robotsfast.sites._store import Store
from robotsfast.sites.importers._import import Imported, import_answers

__all__ = [
    "NETWORK_FAILURE",
    "Answer",
    "Decisions",
    "Held",
    "Imported",
    "Reason",
    "Sites",
    "Skipped",
    "Store",
    "UnknownSiteError",
    "Verdict",
    "export_answers",
    "import_answers",
    "origin_key",
]

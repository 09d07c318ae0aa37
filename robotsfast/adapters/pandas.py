"""Verdicts for a pandas column, on its own index. Arrow-backed strings are read in place.

In each function, `as_of` is one time, or a column with one for each URL.
"""

from typing import Any

from robotsfast._agents import Agents
from robotsfast._errors import needs_extra
from robotsfast._evidence import evidence_arrays
from robotsfast._query import VERDICT_NAMES, IfUnknown, Query, Rules, if_unknown
from robotsfast._time_columns import AsOf
from robotsfast._uses import Use
from robotsfast.adapters._frames import column_query, require_sites, with_nulls
from robotsfast.sites import Sites

with needs_extra("pandas", "The pandas adapter"):
    import numpy as np
    import pandas as pd

__all__ = ["allowed", "evidence", "verdict"]


def allowed(
    urls: pd.Series | pd.Index,
    rules: Rules,
    agents: Agents | None = None,
    *,
    use: Use | None = None,
    as_of: AsOf = None,
    unknown: IfUnknown = "error",
    workers: int = 1,
) -> pd.Series:
    """Whether each URL is allowed, and NA for a missing one. A Matcher takes no `agents`."""
    urls, query = _series(urls), _query(rules, agents, use, as_of, unknown, workers)
    answers = query.allowed(_cells(urls), _aligned(as_of, urls))
    return _beside(urls, pd.arrays.BooleanArray(answers, _missing(urls, answers == 0)))


def verdict(
    urls: pd.Series | pd.Index,
    sites: Sites,
    agents: Agents | None = None,
    *,
    use: Use | None = None,
    as_of: AsOf = None,
    other_scheme: bool = False,
    workers: int = 1,
) -> pd.Series:
    """Categories "disallowed", "allowed", "unknown" and "invalid", and NaN for a missing URL."""
    require_sites(sites)
    urls, query = (
        _series(urls),
        _query(sites, agents, use, as_of, if_unknown(other_scheme), workers),
    )
    codes = np.frombuffer(query.verdicts(_cells(urls), _aligned(as_of, urls)), np.int8)
    codes = np.where(_missing(urls, codes == VERDICT_NAMES.index("invalid")), np.int8(-1), codes)
    return _beside(urls, pd.Categorical.from_codes(codes, VERDICT_NAMES))


def evidence(
    urls: pd.Series | pd.Index,
    rules: Rules,
    agents: Agents | None = None,
    *,
    use: Use | None = None,
    as_of: AsOf = None,
    other_scheme: bool = False,
    workers: int = 1,
) -> pd.DataFrame:
    """The verdict and why: the columns of `filter --annotate`, backed by Arrow."""
    urls, query = (
        _series(urls),
        _query(rules, agents, use, as_of, if_unknown(other_scheme), workers),
    )
    found = query.decide(_cells(urls), _aligned(as_of, urls))
    batch = with_nulls(evidence_arrays(found), urls.isna().to_numpy())
    return batch.to_pandas(types_mapper=pd.ArrowDtype).set_axis(urls.index)


def _query(
    rules: Rules,
    agents: Agents | None,
    use: Use | None,
    as_of: AsOf,
    unknown: IfUnknown,
    workers: int,
) -> Query:
    has_times = as_of is not None
    return column_query(
        rules, agents, use, None, has_time_column=has_times, workers=workers, unknown=unknown
    )


def _aligned(as_of: AsOf, urls: pd.Series) -> AsOf:
    """Align a Series of times with the URLs by label, as pandas does everywhere."""
    if not isinstance(as_of, pd.Series) or as_of.index.equals(urls.index):
        return as_of
    return as_of.loc[urls.index]


def _series(urls: pd.Series | pd.Index) -> pd.Series:
    if not isinstance(urls, pd.Series | pd.Index):
        raise TypeError(f"urls must be a Series, such as frame['url'], not {type(urls).__name__}")
    return urls.to_series() if isinstance(urls, pd.Index) else urls


def _cells(urls: pd.Series) -> Any:
    return urls.to_numpy() if urls.dtype == object else urls


def _missing(urls: pd.Series, refused: Any) -> Any:
    if urls.dtype != object:
        return urls.isna().to_numpy(copy=True)
    # `isna` on an object costs as much as its verdict, and only a refused URL can be missing.
    refused[refused] = pd.isna(urls.to_numpy()[refused])
    return refused


def _beside(urls: pd.Series, values: Any) -> pd.Series:
    return pd.Series(values, index=urls.index, name=urls.name, copy=False)

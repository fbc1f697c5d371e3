"""Prior knowledge as databases of interactions give it: undirected pairs, with scores."""

import math
from collections.abc import Collection, Hashable, Iterable
from numbers import Real
from typing import Any

import narwhals as nw

from skbn._learning.graph.request import NamedEdge

_SCORES = ("combined_score", "score", "weight")
_FORMS = (
    "edge_prior must be a dict {(parent, child): odds}, or undirected links: a table with two "
    "columns of names and a score, a networkx Graph, or a list of (name, name, score)."
)


def odds_of_links(links: Any, names: Collection[Hashable]) -> dict[NamedEdge, float]:
    """The links share as much prior weight again as all pairs have, in proportion to their scores.

    So the scores may be on any scale, and listing every pair favours none.
    """
    listed = _read(links, names)
    scores: dict[frozenset[Hashable], float] = {}
    for one, two, score in listed:
        if not isinstance(score, Real) or not 0 <= float(score) < math.inf:
            raise ValueError(
                f"edge_prior gives {one!r} and {two!r} the score {score!r}. "
                "It must be a finite number from 0 up."
            )
        if one in names and two in names and len(pair := frozenset((one, two))) == 2:
            scores[pair] = max(scores.get(pair, 0), float(score))
    if listed and not scores:
        raise ValueError(
            f"No link of edge_prior joins two columns of X. It has names such as {listed[0][0]!r}, "
            f"and X such as {next(iter(names))!r}."
        )
    unit = math.comb(len(names), 2) / (math.fsum(scores.values()) or 1)
    odds = {(one, two): 1 + unit * score for (one, two), score in scores.items()}
    return odds | {(two, one): value for (one, two), value in odds.items()}


def _read(links: Any, names: Collection[Hashable]) -> list[tuple[Any, ...]]:
    if nw.dependencies.is_into_dataframe(links):
        links = _rows(nw.from_native(links, eager_only=True), names)
    elif hasattr(links, "is_directed"):  # networkx
        links = [
            (one, two, next((data[key] for key in _SCORES if key in data), 1))
            for one, two, data in links.edges(data=True)
        ]
    if isinstance(links, str) or not isinstance(links, Iterable) or iter(links) is links:
        raise ValueError(_FORMS)
    listed = [tuple(link) if _is_sequence(link) else () for link in links]
    if not all(len(link) in (2, 3) and isinstance(link[0], Hashable) for link in listed):
        raise ValueError(_FORMS)
    return [(*link, 1)[:3] for link in listed]


def _is_sequence(link: Any) -> bool:
    return isinstance(link, Iterable) and not isinstance(link, str)


def _rows(table: Any, names: Collection[Hashable]) -> list[tuple[Any, ...]]:
    """STRING's exports have several kinds of name, and a score for each kind of evidence."""
    columns = {column: table.get_column(column).to_list() for column in table.columns}
    scores = [column for column in _SCORES if column in columns][:1]
    matches = {c: sum(cell in names for cell in columns[c]) for c in columns if c not in scores}
    ends = sorted(matches, key=matches.__getitem__, reverse=True)[:2]
    scores = scores or [c for c in matches if c not in ends and table.schema[c].is_numeric()]
    if len(ends) < 2:
        raise ValueError(
            f"edge_prior has only the columns {table.columns}. It needs two of names; "
            "read the file with its own separator."
        )
    if len(scores) > 1:
        raise ValueError(f'Which of {scores} is the score of edge_prior? Name that one "score".')
    return list(zip(*(columns[column] for column in ends + scores), strict=True))

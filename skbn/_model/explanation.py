"""What each observed cell did to a call, and what each missing one could still do.

Results have one column for each of the rows' columns: the categorical, then the continuous.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from skbn._arrays import MISSING, Floats, Ints, Normals, Rows, log, normalize_logs
from skbn._inference.options import Options
from skbn._model.ensemble import Ensemble, log_posterior
from skbn._model.mixture import Mixture
from skbn._parallel import chunks
from skbn._states import by_column

_BATCH_CELLS = 2**21
_N_VALUES = 512  # tried for a continuous gap, over all classes
_FEWEST_VALUES = 8


def feature_effects(
    model: Ensemble, rows: Rows, called: Ints, rival: Ints, options: Options
) -> Floats:
    """How far the log-odds of ``called`` against ``rival`` fall when a cell is summed out.

    Both hold one class for each row. The prior cancels. Gaps are NaN.
    """

    def log_odds(part: Rows, origins: Ints) -> Floats:
        scores, each = model.class_scores(part, options), np.arange(len(part))
        return scores[each, called[origins]] - scores[each, rival[origins]]

    effects = np.full((len(rows), rows.n_columns), np.nan)
    with np.errstate(invalid="ignore"):
        for span in chunks(len(rows), rows.n_columns):
            origins = np.arange(*span.indices(len(rows)))
            whole = log_odds(rows[span], origins)
            observed = np.argwhere(~rows[span].gaps())
            for cells in chunks(len(observed), rows.n_columns) if len(observed) else []:
                row, column = observed[cells].T
                change = whole[row] - log_odds(_without(rows[origins[row]], column), origins[row])
                # Odds that are infinite with the cell and without it have not moved.
                effects[origins[row], column] = np.where(np.isnan(change), 0, change)
    return effects


def _without(copies: Rows, columns: Ints) -> Rows:
    """Blank one column in each row, in place."""
    n_categorical = copies.codes.shape[1]
    categorical = columns < n_categorical
    copies.codes[categorical, columns[categorical]] = MISSING
    copies.values[~categorical, columns[~categorical] - n_categorical] = np.nan
    return copies


def value_of_information(
    model: Ensemble, rows: Rows, cardinalities: tuple[int, ...], log_prior: Floats, options: Options
) -> Floats:
    """The bits that measuring each gap is expected to tell about the class. Observed cells are NaN.

    This is the expected divergence of the class probabilities after the measurement from those
    before it, which under Bayes' rule is the mutual information of cell and class.
    """
    n_values = len(log_prior) * _values_per_class(len(log_prior))
    n_outcomes = sum(cardinalities) + rows.values.shape[1] * n_values
    n_components = sum(len(member.groups) for member in model.members)
    step = max(_BATCH_CELLS // max(n_outcomes * n_components, 1), 1)
    bits = np.full((len(rows), rows.n_columns), np.nan)
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        before = model.class_log_probabilities(part, log_prior, options)
        forecasts = [_Forecast(member, model.warp.apply(part), options) for member in model.members]
        categorical, continuous = np.split(bits[start : start + step], [len(cardinalities)], axis=1)
        if (gaps := part.codes == MISSING).any():
            categorical[gaps] = _categorical_bits(model, forecasts, before, cardinalities)[gaps]
        if (gaps := np.isnan(part.values)).any():
            continuous[gaps] = _continuous_bits(model, forecasts, before, np.argwhere(gaps))
    return bits


class _Forecast:
    """What one mixture expects of the gaps in some rows, under each class in turn."""

    def __init__(self, mixture: Mixture, rows: Rows, options: Options) -> None:
        self._mixture = mixture
        self._beliefs = mixture.condition(rows, options)
        logs = np.hstack([belief.log_likelihood for belief in self._beliefs])
        self._logs = logs + mixture.log_weights

    def states(self) -> Floats:
        """P(state | observed cells, class), of shape (n_rows, n_states, n_classes)."""
        by_class = [
            sum(self._beliefs[block].state_probabilities(weights) for block, weights in parts)
            for parts in self._by_class()
        ]
        return np.stack(by_class, axis=-1)

    def normals(self) -> list[Normals]:
        """The posteriors of the continuous gaps, for each class."""
        by_class = [
            [self._beliefs[block].normals(weights) for block, weights in parts]
            for parts in self._by_class()
        ]
        return list(map(_joined, by_class))

    def _by_class(self) -> Iterator[list[tuple[int, Floats]]]:
        """For each class, the blocks that hold its components and their weights within it."""
        for group in range(len(self._mixture.log_prior)):
            inside = self._mixture.groups == group
            weights = normalize_logs(np.where(inside, self._logs, -np.inf))[0]
            spans = enumerate(self._mixture.spans)
            yield [(block, weights[:, span]) for block, span in spans if inside[span].any()]


def _bits_moved(model: Ensemble, likelihoods: Floats, before: Floats) -> Floats:
    """How far each outcome would move the class probabilities.

    ``likelihoods`` is P(outcome | class) by member, case, outcome and class; ``before`` holds each
    case's log class probabilities.
    """
    before = before[:, None, :]
    after = log_posterior(model.pool(log(likelihoods)), before)
    change = np.subtract(after, before, out=np.zeros_like(after), where=np.isfinite(after))
    return np.asarray(np.maximum((np.exp(after) * change).sum(axis=-1), 0) / np.log(2))


def _categorical_bits(
    model: Ensemble, forecasts: list[_Forecast], before: Floats, cardinalities: tuple[int, ...]
) -> Floats:
    likelihoods = np.stack([forecast.states() for forecast in forecasts])
    chances = np.einsum("m,mrsc,rc->rs", model.shares, likelihoods, np.exp(before))
    bits = _bits_moved(model, likelihoods, before)
    return by_column(chances * bits, cardinalities)


def _continuous_bits(
    model: Ensemble, forecasts: list[_Forecast], before: Floats, gaps: Ints
) -> Floats:
    """Average over values spread through each class's forecast. A warp changes no information."""
    position = np.zeros(gaps.max(axis=0) + 1, np.int64)
    position[tuple(gaps.T)] = np.arange(len(gaps))
    terms = [forecast.normals() for forecast in forecasts]
    n_classes, count = before.shape[1], _values_per_class(before.shape[1])
    averaged = [
        _joined(
            [
                t._replace(weight=share * t.weight)
                for share, t in zip(model.shares, each, strict=True)
            ]
        )
        for each in zip(*terms, strict=True)
    ]
    values = np.hstack([_spread(normals, position, len(gaps), count) for normals in averaged])
    densities = [
        np.stack([_density(normals, position, values) for normals in member], axis=-1)
        for member in terms
    ]
    before = before[gaps[:, 0]]
    bits = _bits_moved(model, np.stack(densities), before).reshape(len(gaps), n_classes, count)
    return np.asarray(np.vecdot(np.exp(before), bits.mean(axis=-1)))


def _values_per_class(n_classes: int) -> int:
    return max(_N_VALUES // n_classes, _FEWEST_VALUES)


def _joined(parts: list[Normals]) -> Normals:
    terms = Normals.concatenate(parts)
    return terms.select(terms.weight > 0)


def _spread(terms: Normals, position: Ints, n_gaps: int, count: int) -> Floats:
    """Equally likely values for each gap: even steps through its terms, laid end to end."""
    values = np.zeros((n_gaps, count))  # stays zero where the class is impossible
    gap = position[terms.row, terms.column]
    order = np.lexsort((terms.mean, gap))
    ends = np.cumsum(terms.weight[order])
    possible = np.unique(gap)
    steps = np.arange(len(possible))[:, None] + (np.arange(count) + 0.5) / count
    found = np.searchsorted(ends, steps)
    term = order[found]
    level = np.clip(1 - (ends[found] - steps) / terms.weight[term], 1e-9, 1 - 1e-9)
    values[possible] = terms.mean[term] + np.sqrt(terms.variance[term]) * ndtri(level)
    return values


def _density(terms: Normals, position: Ints, values: Floats) -> Floats:
    gap = position[terms.row, terms.column]
    squares = (values[gap] - terms.mean[:, None]) ** 2 / terms.variance[:, None]
    heights = terms.weight / np.sqrt(2 * np.pi * terms.variance)
    density = np.zeros_like(values)
    np.add.at(density, gap, heights[:, None] * np.exp(-squares / 2))
    return density

"""The M-step of one graph, for all of its nodes at once.

The prior is a set of imagined rows, kept as statistics like the E-step's. Adding the two gives the
most probable parameters, and the imagined rows' log likelihood is the log prior. It is fixed before
EM starts, so that the objective cannot fall.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from skbn._arrays import Bools, Floats, runs
from skbn._inference.layout import Layout
from skbn._learning.graph.pooled import Pooled
from skbn._model.block import Statistics
from skbn._model.graph_block import GraphBlock
from skbn._states import by_column, by_state, normalized

_LEAST_PRIOR_SHARE = 1e-9  # of the rows; it keeps the variance of a twin column above zero
_TINY = np.finfo(np.float64).tiny


class Fallback(NamedTuple):
    """More imagined rows for each node, in which it follows its group's column, not its parents."""

    group: Pooled
    strengths: Floats


class Families:
    """Turns expected statistics into a network with this layout."""

    def __init__(
        self, layout: Layout, pooled: Pooled, alpha: float | None, fallback: Fallback | None = None
    ) -> None:
        self.layout = layout
        self.origin = _padded(pooled.origin, layout.n_continuous, 0)
        self.tables = _Tables(layout, pooled, alpha)
        by_width = defaultdict(list)
        for node in layout.continuous_nodes:
            by_width[layout.width(node)].append(node)
        self.regressions = [
            _Regressions(layout, nodes, pooled, alpha) for nodes in by_width.values()
        ]
        self.prior, self.log_prior_offset = self._imagined(), 0.0
        if fallback:
            usual = self.prior
            self.tables.fall_back(layout, fallback)
            for part in self.regressions:
                part.fall_back(fallback)
            self.prior = self._imagined()
            # So that fits with more imagined rows or fewer can be compared.
            added = tuple(map(np.subtract, self.prior, usual, strict=True))
            self.log_prior_offset = self.log_likelihood(self.independent(), added)

    def _imagined(self) -> Statistics:
        moments = np.zeros(self.layout.moment_starts[-1])
        for part in self.regressions:
            moments[part.moment_cells] = part.prior * part.units
        return self.tables.prior, moments

    def estimate(self, statistics: Statistics) -> GraphBlock:
        counts, moments = statistics
        regressions = np.empty(self.layout.regression_starts[-1])
        for part in self.regressions:
            regressions[part.cells] = part.estimate(moments)
        return GraphBlock(self.layout, self.tables.estimate(counts), regressions, self.origin)

    def independent(self) -> GraphBlock:
        """The network in which every node follows its pooled distribution."""
        return self.estimate(tuple(np.zeros_like(part) for part in self.prior))

    def scattered(self, hidden: tuple[int, ...], rng: np.random.Generator) -> GraphBlock:
        """The same, with random parameters around the hidden nodes, so that their states differ."""
        block, is_hidden = self.independent(), set(hidden).intersection
        touched = np.array([bool(is_hidden(parents)) for parents in self.layout.parents])
        for part in self.regressions:
            block.regressions[part.cells] = part.scattered(touched, rng)
        probabilities = self.tables.scattered(touched, rng)
        return GraphBlock(self.layout, probabilities, block.regressions, self.origin)

    def drawn(
        self, block: GraphBlock, statistics: Statistics, shares: Floats, rng: np.random.Generator
    ) -> GraphBlock:
        """A draw about the block, as sure as these shares of each node's statistics make it."""
        counts, moments = statistics
        regressions = block.regressions.copy()
        for part in self.regressions:
            regressions[part.cells] = part.drawn(regressions[part.cells], moments, shares, rng)
        probabilities = self.tables.drawn(block.probabilities, counts, shares, rng)
        return GraphBlock(self.layout, probabilities, regressions, block.origin)

    def log_likelihood(self, block: GraphBlock, statistics: Statistics) -> float:
        """The log likelihood of complete rows that have these statistics."""
        counts, moments = statistics
        total = float(counts @ np.log(np.maximum(block.probabilities, _TINY)))
        return total + sum(part.log_likelihood(block, moments) for part in self.regressions)

    def log_prior(self, block: GraphBlock) -> float:
        return self.log_likelihood(block, self.prior) - self.log_prior_offset


def _padded(values: Floats | Bools, size: int, hidden_value: float) -> Floats:
    """Extend what is known of the columns to the hidden nodes."""
    return np.concatenate([values, np.full(size - len(values), float(hidden_value))])


class _Tables:
    """Every categorical node."""

    def __init__(self, layout: Layout, pooled: Pooled, alpha: float | None) -> None:
        cardinalities = np.array(layout.cardinalities, np.int64)
        self.nodes, self.sizes = layout.line_nodes, layout.line_sizes

        counts = _padded(pooled.counts, layout.state_starts[-1], 0) + 0.5
        marginals = normalized(counts, cardinalities)
        self.marginals = layout.tiled(marginals)
        if alpha is None:
            # In proportion to the marginal, with a geometric mean of a half in every line. A rare
            # state so gets a stronger prior, which its few rows need.
            typical = np.exp(by_column(np.log(marginals), cardinalities) / cardinalities)
            self.prior = layout.tiled(0.5 * marginals / by_state(typical, cardinalities))
        else:
            self.prior = np.full(len(self.marginals), float(alpha))

    def fall_back(self, layout: Layout, fallback: Fallback) -> None:
        alone = normalized(layout.tiled(fallback.group.counts) + self.prior, self.sizes)
        per_line = fallback.strengths[self.nodes] / np.bincount(self.nodes)[self.nodes]
        self.prior = self.prior + by_state(per_line, self.sizes) * alone

    def estimate(self, counts: Floats) -> Floats:
        counts = counts + self.prior
        totals = by_state(by_column(counts, self.sizes), self.sizes)
        return np.asarray(np.divide(counts, totals, out=self.marginals.copy(), where=totals > 0))

    def drawn(
        self, probabilities: Floats, counts: Floats, shares: Floats, rng: np.random.Generator
    ) -> Floats:
        totals = by_column(counts, self.sizes) * shares[self.nodes] + by_column(
            self.prior, self.sizes
        )
        draws = rng.gamma(probabilities * by_state(totals, self.sizes))
        return normalized(draws + 1e-12 * probabilities, self.sizes)

    def scattered(self, touched: Bools, rng: np.random.Generator) -> Floats:
        noise = rng.normal(size=len(self.marginals)) * np.repeat(touched[self.nodes], self.sizes)
        return normalized(self.marginals * np.exp(noise), self.sizes)


class _Regressions:
    """The continuous nodes of one width, with one least-squares problem per configuration.

    The imagined rows have independent columns with the pooled means and variances. Solving is done
    in units of the pooled deviations, so a column's units change nothing.
    """

    def __init__(
        self, layout: Layout, nodes: list[int], pooled: Pooled, alpha: float | None
    ) -> None:
        width, size = layout.width(nodes[0]), layout.n_continuous
        families = np.array([[*layout.continuous_parents(node), node] for node in nodes])
        families -= layout.n_categorical
        positions = families[:, -1]
        n_cells = np.diff(layout.regression_starts)[positions]
        self.cells = runs(layout.regression_starts[positions], n_cells).reshape(-1, width)
        moment_cells = runs(layout.moment_starts[positions], n_cells * width)
        self.moment_cells = moment_cells.reshape(-1, width, width)

        members = np.repeat(families, n_cells // width, axis=0)
        self.members, self.nodes = members, members[:, -1] + layout.n_categorical
        self.origin = _padded(pooled.origin, size, 0)[members]
        self.scale = _after_one(_padded(pooled.scale, size, 1)[members])
        self.units = _outer(self.scale)
        self.means = _after_one(_padded(pooled.offset, size, 0)[members]) / self.scale
        least = _LEAST_PRIOR_SHARE * pooled.total_weight
        self.strength = max(1.0 if alpha is None else alpha, least)
        self.prior = self.strength * (_outer(self.means) + np.diag(np.arange(width) > 0))
        # A constant column keeps its prior, or it would favour the class with the most rows.
        self.varies = 1 - _padded(pooled.constant, size, 0)[members[:, -1], None, None]

    def fall_back(self, fallback: Fallback) -> None:
        # Each column's first two moments, as a node without parents would estimate them.
        counts, sums, squares = fallback.group.sums[:, self.members]
        scale, centre, total = self.scale[:, 1:], self.means[:, 1:], counts + self.strength
        means = (sums / scale + self.strength * centre) / total
        variances = (squares / scale**2 + self.strength * (centre**2 + 1)) / total - means**2
        alone = _outer(_after_one(means))
        alone[:, 1:, 1:] += variances[:, None] * np.eye(means.shape[1])
        per_line = fallback.strengths[self.nodes] / np.bincount(self.nodes)[self.nodes]
        self.prior = self.prior + self.varies * per_line[:, None, None] * alone

    def estimate(self, moments: Floats) -> Floats:
        products = self.varies * moments[self.moment_cells] / self.units + self.prior
        cross = products[:, :-1, -1:]
        coefficients = np.linalg.solve(products[:, :-1, :-1], cross)
        residual = products[:, -1, -1] - (coefficients * cross).sum(axis=(1, 2))
        variance = np.maximum(residual, self.strength) / products[:, 0, 0]
        return self._in_user_units(coefficients[:, :, 0], variance)

    def drawn(
        self, lines: Floats, moments: Floats, shares: Floats, rng: np.random.Generator
    ) -> Floats:
        products = (
            shares[self.nodes, None, None] * moments[self.moment_cells] / self.units + self.prior
        )
        count, n_coefficients = products[:, 0, 0], lines.shape[1] - 1
        variance = (
            lines[:, -1] * (count + 2) / rng.chisquare(np.maximum(count - n_coefficients, 1) + 2)
        )
        roots = np.linalg.cholesky(products[:, :-1, :-1]).mT
        errors = np.linalg.solve(roots, rng.standard_normal((len(lines), n_coefficients, 1)))[
            :, :, 0
        ]
        errors *= (np.sqrt(variance) / self.scale[:, -1])[:, None]
        moves = self._in_user_units(errors, count) - self._in_user_units(0 * errors, count)
        return np.column_stack([(lines + moves)[:, :-1], variance])

    def scattered(self, touched: Bools, rng: np.random.Generator) -> Floats:
        n_lines, width = self.cells.shape
        moves = touched[self.nodes, None] * self.varies[:, 0]
        coefficients = moves * rng.normal(size=(n_lines, width - 1)) / np.sqrt(2 * width)
        coefficients[:, 0] += self.means[:, -1] - (coefficients * self.means[:, :-1])[:, 1:].sum(1)
        return self._in_user_units(coefficients, np.ones(n_lines))

    def log_likelihood(self, block: GraphBlock, moments: Floats) -> float:
        products, residual = moments[self.moment_cells], -block.regressions[self.cells]
        variance = -residual[:, -1]
        residual[:, -1] = 1  # now the weights of (1, *parents, node) in the node's residual
        residual[:, 0] += (residual[:, 1:] * self.origin).sum(axis=1)
        squares = np.einsum("ci,cij,cj->c", residual, products, residual)
        return float(
            -(products[:, 0, 0] @ np.log(2 * np.pi * variance) + squares @ variance**-1) / 2
        )

    def _in_user_units(self, coefficients: Floats, variance: Floats) -> Floats:
        scale = self.scale[:, -1]
        coefficients = coefficients * scale[:, None] / self.scale[:, :-1]
        shift = (coefficients[:, 1:] * self.origin[:, :-1]).sum(axis=1)
        coefficients[:, 0] += self.origin[:, -1] - shift
        return np.column_stack([coefficients, variance * scale**2])


def _after_one(values: Floats) -> Floats:
    return np.column_stack([np.ones(len(values)), values])


def _outer(values: Floats) -> Floats:
    return values[:, :, None] * values[:, None, :]

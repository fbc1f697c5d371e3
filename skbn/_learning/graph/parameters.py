"""Fitting the parameters of one known graph per group."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from skbn._arrays import MISSING, Floats, log
from skbn._inference.layout import Layout
from skbn._learning.em import Fit, e_step, run_em
from skbn._learning.graph.families import Fallback, Families
from skbn._learning.graph.pooled import Pooled
from skbn._learning.training import Settings, Training
from skbn._model.ensemble import Ensemble
from skbn._model.factor_block import FactorBlock
from skbn._model.graph_block import GraphBlock
from skbn._model.mixture import Expectation, Mixture

_SPARE_MASS = 1e-3  # lets a group that no row starts in win some later


@dataclass(frozen=True, kw_only=True)
class GraphFit(Fit):
    """A fit, with all that a later batch must know of the rows behind it."""

    pooled: Pooled
    expectation: Expectation
    penalty: float = 0.0  # per row, for the size of learned graphs

    @property
    def score(self) -> float:
        return self.objective[-1] - self.penalty


class MStep:
    """The update that ``run_em`` needs, for a mixture of one ``GraphBlock`` per group.

    ``past`` holds the statistics of earlier batches, which then act as part of the prior.
    """

    def __init__(
        self,
        layouts: Sequence[Layout],
        pooled: Pooled,
        alpha: float | None,
        past: Expectation | None = None,
        fallbacks: Sequence[Fallback | None] = (),
    ) -> None:
        pairs = list(zip_longest(layouts, fallbacks))
        distinct = {(id(layout), id(fallback)): (layout, fallback) for layout, fallback in pairs}
        families = {key: Families(own, pooled, alpha, to) for key, (own, to) in distinct.items()}
        self.families = [families[id(layout), id(fallback)] for layout, fallback in pairs]
        self.pooled, self.past = pooled, past

    def __call__(self, _: Mixture | None, expectation: Expectation) -> tuple[Mixture, float]:
        total = self._with_past(expectation)
        blocks = list(map(Families.estimate, self.families, total.statistics, strict=True))
        mixture = mixture_of(blocks, total.mass)
        log_prior = sum(map(Families.log_prior, self.families, blocks, strict=True))
        return mixture, log_prior + (self._log_likelihood(mixture, self.past) if self.past else 0)

    def independent(self) -> Mixture:
        return mixture_of([families.independent() for families in self.families])

    def once(self, training: Training, settings: Settings, start: Mixture | None = None) -> Mixture:
        """Estimates from one pass. By default, gaps follow their columns' pooled distributions."""
        expectation = e_step(training, settings)(start or self.independent())
        return mixture_of(graphs_of(self(None, expectation)[0]), expectation.mass + _SPARE_MASS)

    def fit(self, start: Mixture, training: Training, settings: Settings) -> GraphFit:
        """EM, or a single counting pass where the statistics do not depend on the start."""
        latest: list[Expectation] = []

        def update(mixture: Mixture, expectation: Expectation) -> tuple[Mixture, float]:
            latest[:] = [self._with_past(expectation)]
            return self(mixture, expectation)

        if self._counting_suffices(training):
            counted = e_step(training, settings)(start)
            mixture, log_prior = update(start, counted)
            total = self._log_likelihood(mixture, counted) + log_prior
            fit = Fit(Ensemble.of(mixture), (float(total / training.weights.sum()),), True)
        else:
            fit = run_em(start, update, training, settings)
        return GraphFit(**vars(fit), pooled=self.pooled, expectation=latest[0])

    def _with_past(self, expectation: Expectation) -> Expectation:
        return expectation + self.past if self.past else expectation

    def _log_likelihood(self, mixture: Mixture, counted: Expectation) -> float:
        """The log likelihood of complete, labelled rows that have these statistics."""
        parts = map(
            Families.log_likelihood,
            self.families,
            graphs_of(mixture),
            counted.statistics,
            strict=True,
        )
        used = counted.mass > 0
        return float(sum(parts) + counted.mass[used] @ mixture.log_prior[used])

    def _counting_suffices(self, training: Training) -> bool:
        """Whether every row has a group and every gap is in a node without children."""
        if training.n_groups > 1 and (training.labels == MISSING).any():
            return False
        layouts = [families.layout for families in dict.fromkeys(self.families)]
        if len(layouts[0].parents) > training.rows.n_columns:
            return False
        parents = sorted({parent for each in layouts for ones in each.parents for parent in ones})
        return not parents or not np.take(training.rows.gaps().any(axis=0), parents).any()


def mixture_of(blocks: Sequence[GraphBlock], mass: Floats | None = None) -> Mixture:
    """One group per network, with shares in proportion to ``mass``."""
    mass = np.ones(len(blocks)) if mass is None else mass
    size = len(blocks)
    return Mixture(tuple(blocks), np.arange(size), np.zeros(size), log(mass / mass.sum()))


def graphs_of(mixture: Mixture) -> list[GraphBlock]:
    return [block.network(0) for block in mixture.blocks]


def count_free(graph: GraphBlock) -> int:
    """A network's free parameters."""
    return len(graph.probabilities) - len(graph.layout.line_nodes) + len(graph.regressions)


def count_parameters(mixture: Mixture) -> int:
    """The free parameters of one network per group, and of the groups' shares."""
    block, n_groups = mixture.blocks[0], len(mixture.log_prior)
    if not isinstance(block, FactorBlock):
        return sum(map(count_free, graphs_of(mixture))) + n_groups - 1
    # Each further stratum adds effects that all groups share, as they do the covariance.
    n_strata, n_continuous = block.n_components // n_groups, block.means.shape[1]
    in_tables = (sum(block.cardinalities) - len(block.cardinalities)) * (n_groups + n_strata - 1)
    in_loadings = block.rank * n_continuous - block.rank * (block.rank - 1) // 2
    return int(in_tables + (n_groups + 1) * n_continuous + in_loadings + n_groups + n_strata - 2)

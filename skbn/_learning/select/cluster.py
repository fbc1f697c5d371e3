"""The mixture's task: explain unlabelled rows by so many clusters, with few parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from skbn._arrays import Floats, Ints, normalize_logs
from skbn._learning.em import Fit, Update, best_fit, take_steps
from skbn._learning.families.factors import few_factors
from skbn._learning.families.family import Budget, Family, Ladder, Recipe, Trained, Workspace
from skbn._learning.families.latent import Prior, as_clusters, copies, expect_given
from skbn._learning.families.strata import StrataStep, stratify
from skbn._learning.graph.completion import label_rows, share_out
from skbn._learning.graph.constraints import edges_of
from skbn._learning.graph.parameters import count_parameters
from skbn._learning.graph.partitions import Standard, sample_of
from skbn._learning.graph.structural import learn_clusters
from skbn._learning.select.cluster_starts import best_separated, guesses, leading_components
from skbn._learning.select.search import Candidate, PoolLoss
from skbn._learning.subsample import subsample
from skbn._learning.training import Settings, Training
from skbn._model.ensemble import Ensemble
from skbn._model.graph_block import GraphBlock
from skbn._model.mixture import Mixture
from skbn._states import by_state

_LEARNING_CELLS, _START_CELLS, _START_ROWS = 2**24, 2**23, 4000  # a larger table is sampled
_RIDGE, _SLIGHT_RIDGE = 0.3, 0.01  # the latter finds long thin clusters
_ROUNDS = 5  # of guesses, where they are cheap to compare
_TRIAL_STEPS, _STEPS = 5, 30
_FEW_STEPS = 2  # with more, clusters would drift to explain what dependence the columns have
_RANKS = (1, 2, 4, 8, 16, 32)
_GRAPH_ROWS = 2  # in each cluster, for each column and further state: fewer show no dependence
_MOST_GRAPH_WIDTH = 128

type _Learn = Callable[[], tuple[Mixture, bool]]  # and whether max_iter cut it short


@dataclass(frozen=True)
class Clusters(Candidate):
    mixture: Mixture
    labels: Ints


@dataclass(frozen=True)
class Clustering:
    """A ``Task`` that keeps the one recipe with the least BIC, in the user's units."""

    training: Training
    standard: Standard
    space: Workspace

    @classmethod
    def of(cls, training: Training, settings: Settings) -> Clustering:
        rng = np.random.default_rng(settings.options.seed)
        training = subsample(training, np.clip(_LEARNING_CELLS / training.width, 2000, 1e5), rng)
        training = replace(training, positions=np.arange(len(training)))
        standard = Standard(training)
        table = replace(training, rows=standard.rows)
        budget = Budget(0, table.rows, (), (), _RANKS[-1], 1)
        log_prior = np.full(training.n_groups, -np.log(training.n_groups))
        return cls(training, standard, Workspace(table, log_prior, settings, budget))

    def entrants(self) -> list[Family]:
        table = self.space.table
        if table.nuisances:
            return [partial(_offer, {"strata": self._in_strata})]
        n_continuous = table.rows.values.shape[1]
        offers: list[dict[str, _Learn]] = [{"independent": self._independent}]
        if ranks := [rank for rank in _RANKS if rank < n_continuous]:
            offers.append({f"{rank} factors": partial(self._factors, rank) for rank in ranks})
        width = sum(table.cardinalities) - len(table.cardinalities) + n_continuous
        most = min(table.weights.sum() / table.n_groups / _GRAPH_ROWS, _MOST_GRAPH_WIDTH)
        if table.rows.n_columns > 1 and width <= most:
            offers.append({"graphs": self._graphs})
        return [partial(_offer, each) for each in offers]

    @cached_property
    def _sample(self) -> Training:
        table = self.space.table
        return sample_of(table, self.space.rng(), min(_START_ROWS, _START_CELLS // table.width))

    @cached_property
    def _starts(self) -> tuple[Floats, list[Floats]]:
        """The sample's leading components, and the clusters that k-means finds among them."""
        sample, n_init = self._sample, self.space.settings.n_init
        components = leading_components(*self.standard.points_and_gaps(sample.rows), sample)
        return components, guesses(components, sample, _ROUNDS * n_init, self.space.rng())

    @cached_property
    def _guess(self) -> Floats:
        return best_separated(*self._starts, self._sample.weights, _RIDGE)

    @cached_property
    def _prior(self) -> Prior:
        """All clusters share each column's variance, or some would shrink onto repeated values."""
        prior, size = self.standard.prior, self.training.n_groups
        return replace(prior, tied=True, centre=prior.centre.take(np.zeros(size, np.int64)))

    def _independent(self) -> tuple[Mixture, bool]:
        blank = copies(self._prior.centre, 1, self.space.log_prior)
        return self._by_em(self._prior, self._start(self._prior, blank, self._guess))

    def _in_strata(self) -> tuple[Mixture, bool]:
        sample, rng = self._sample, self.space.rng()
        is_covariate = np.isin(np.arange(sample.rows.n_columns), list(sample.nuisances))
        widths = [*sample.cardinalities, *[1] * sample.rows.values.shape[1]]
        is_free = ~by_state(is_covariate, tuple(widths))
        points, gaps = self.standard.points_and_gaps(sample.rows)
        strata, members = stratify(sample, points[:, ~is_free], self.standard.prior, rng)

        points, gaps, weights = points[:, is_free], gaps[:, is_free], members.T * sample.weights
        residuals = np.where(gaps, 0, points - members @ (weights @ points / (weights @ ~gaps + 1)))
        components = leading_components(residuals, gaps, sample)
        starts = guesses(components, sample, self.space.settings.n_init, rng)
        starts.insert(0, best_separated(components, starts, sample.weights, _RIDGE))
        step, settings = StrataStep(self._prior, strata, is_covariate), self.space.settings
        # Rows that say little would all join the largest cluster, and starve the others early on.
        blank, evened = step.blank(self.space.log_prior), partial(as_clusters, step, 1.0)
        both = ((each[:, :, None] * members[:, None]).reshape(len(sample), -1) for each in starts)
        mixtures = (self._start(step, blank, shares) for shares in both)
        best = best_fit([take_steps(evened, _TRIAL_STEPS, sample, settings, m) for m in mixtures])
        fit = take_steps(evened, _STEPS, self.space.table, settings, best.mixture)
        return self._by_em(step, fit.mixture)[0], not fit.converged

    def _start(self, step: Update, blank: Mixture, shares: Floats) -> Mixture:
        """From the sample's shares of the components."""
        weights = shares * self._sample.weights[:, None]
        return as_clusters(step, 0, blank, expect_given(blank, self._sample.rows, weights))[0]

    def _by_em(self, step: Update, start: Mixture) -> tuple[Mixture, bool]:
        update, space = partial(as_clusters, step, 0), self.space
        fit = take_steps(update, _FEW_STEPS, space.table, space.settings, start)
        return self.standard.in_units(fit.mixture), not fit.converged

    @cached_property
    def _labelled(self) -> Training:
        """The whole table, divided as the guess divides the sample."""
        rows = share_out(self._sample, self._guess)
        if len(self._sample) == len(self.space.table):
            return rows
        mixture = self._with_factors(rows, self.training.n_groups + 2)
        return label_rows(mixture, self.space.table, self.space.settings)

    def _with_factors(self, rows: Training, rank: int) -> Mixture:
        mass, block = rows.group_weights + 1, few_factors(self.space, rows, rank)
        return replace(copies(block, 1, np.log(mass / mass.sum())), blocks=(block,))

    def _factors(self, rank: int) -> tuple[Mixture, bool]:
        return self.standard.in_units(self._with_factors(self._labelled, rank)), False

    def _graphs(self) -> tuple[Mixture, bool]:
        sample = self._sample
        assert sample.positions is not None
        rows = replace(sample, rows=self.training.rows[sample.positions])
        thin = best_separated(*self._starts, sample.weights, _SLIGHT_RIDGE)
        starts = [share_out(rows, shares) for shares in (self._guess, thin)]
        fit = learn_clusters(starts, self.training, self.space.settings)
        return fit.mixture, not fit.converged

    def rough_loss(self, recipe: Recipe) -> float:
        return self.evaluate(recipe).loss

    def evaluate(self, recipe: Recipe) -> Clusters:
        trained, training = recipe.learn(self.space.table), self.training
        mixture, total = trained.mixture, float(training.weights.sum())
        logs = mixture.group_log_likelihood(training.rows, self.space.settings.options)
        shares, totals = normalize_logs(logs + mixture.log_prior)
        penalty = count_parameters(mixture) * np.log(max(total, 1)) / 2
        loss = (penalty - training.weights @ totals) / total
        labels = shares.argmax(axis=1)
        # A rich network can explain all rows as one cluster, but the user asked for several.
        if self.space.losses and len(np.unique(labels)) < training.n_groups:
            loss = np.inf
        return Clusters(recipe.name, float(loss), trained.was_cut_short, mixture, labels)

    def pool_loss(self, candidates: Sequence[Clusters]) -> PoolLoss:
        """No pool gains, since each fit numbers its clusters in its own way."""
        return lambda weights: (1.0, 0 * weights)

    def model(
        self, candidates: Sequence[Clusters], weights: Floats, tried: Sequence[Clusters]
    ) -> Fit:
        best = candidates[0]
        graphs = [block for block in best.mixture.blocks if isinstance(block, GraphBlock)]
        n_edges = tuple(len(edges_of(graph.layout)) for graph in graphs)
        choices: dict[str, Any] = {
            "structure": best.name,
            "n_edges": n_edges or (0,) * self.training.n_groups,
        }
        if lone := replace(self.training, labels=best.labels).lone_groups():
            choices["n_lone_clusters"] = len(lone)
        return Fit(Ensemble.of(best.mixture), (), True, choices)


def _offer(ways: dict[str, _Learn], _: Workspace) -> Ladder:
    yield [Recipe(name, partial(_trained, learn)) for name, learn in ways.items()]


def _trained(learn: _Learn, _: Training) -> Trained:
    mixture, was_cut_short = learn()
    return Trained(mixture, partial(_trained, learn), was_cut_short)

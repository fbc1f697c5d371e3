"""The classifier's task: tell the classes of rows that a fit has not seen, at any rate of gaps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from skbn._arrays import Floats, Rows
from skbn._inference.options import Options
from skbn._learning.em import Fit
from skbn._learning.families import binned, factors, gaussian, latent, leaves
from skbn._learning.families.family import Budget, Family, Recipe, Workspace
from skbn._learning.refine import Objective, average, refinements
from skbn._learning.scales import bent_warp, straight_warp
from skbn._learning.select.folds import Folds
from skbn._learning.select.held_out import HeldOut, Scores
from skbn._learning.select.ordinary import learn_reference
from skbn._learning.select.panels import are_apart, evened, lacking_columns
from skbn._learning.select.search import Candidate, PoolLoss
from skbn._learning.subsample import as_panels, subsample
from skbn._learning.training import Settings, Training
from skbn._model.ensemble import Ensemble
from skbn._model.mixture import Mixture
from skbn._model.warp import Warp

_LEARNING_CELLS, _SCORING_CELLS = 2**24, 2**20  # a larger table is sampled
_ROUGH_ROWS, _PANEL_ROWS = 250, 200  # enough to choose a ridge, and a saturation
_WORTH_BENDING = 0.98  # times the loss on the straight scale
# In rough nanoseconds. It is rows, not columns, that make a richer model worth its cost.
_BASE_WORK, _ROW_WORK = 2e7, 5e4
_REFINING_ROW_WORK, _MOST_REFINING_WORK = 5e5, 3e9
_LATENT_SIZES, _COVARIANCE_SIZES, _MOST_FACTORS = (12,), (1, 3), 40
_FEWEST_STEPS, _MOST_STEPS = 8, 1024  # of refinement
_LEAST_GAIN = 0.002  # of the loss, for twice the steps
_LUCKY_GAIN = 1.0  # the nats by which the best of several candidates beats the prior by chance
_USUAL_NETWORKS = 200
_HOPELESS = 1.05  # times the best loss
_N_SATURATIONS, _LARGEST_SATURATION = 24, 0.7  # of the columns, about what the held-out rows have


@dataclass(frozen=True)
class Member(Candidate):
    by_fold: Sequence[Mixture]
    scores: Scores
    whole: Callable[[], Mixture]
    steps: int = 0  # of refinement

    @property
    def burden(self) -> float:
        return max(len(self.by_fold[0].groups) / _USUAL_NETWORKS, 1)


def _same[Item](item: Item) -> Item:
    return item


@dataclass(frozen=True)
class Classification:
    """A ``Task`` that scores each recipe on folds of the rows."""

    folds: Folds
    held_out: HeldOut
    warp: Warp
    space: Workspace
    is_plain: bool  # the classes' panels differ so much that only the simplest model is safe
    families: ClassVar[tuple[Family, ...]] = (
        latent.single_networks,
        factors.hidden_factors,
        gaussian.local_covariances,
        latent.latent_classes,
        binned.histograms,
        binned.trees,
        leaves.tree_leaves,
    )

    @classmethod
    def of(cls, training: Training, settings: Settings) -> Classification:
        """The task on the scale, straight or with skewed columns unbent, that serves it best."""
        rng, totals = np.random.default_rng(settings.options.seed), training.group_weights
        log_prior = np.log(np.maximum(totals / totals.sum(), np.finfo(float).tiny))
        training = subsample(training, np.clip(_LEARNING_CELLS / training.width, 2000, 1e5), rng)
        is_plain = are_apart(training, lacks := lacking_columns(training))
        training = training if is_plain else evened(training, lacks, rng)
        training = replace(training, positions=np.arange(len(training)))
        folds = Folds.deal(training, log_prior, rng)
        unseen = folds.unseen(int(np.clip(_SCORING_CELLS / training.width, 200, 12_000)), rng)
        # Estimates for many columns from few rows add up to much noise.
        log_power = -0.5 * float(np.log1p(training.rows.n_columns / folds.n_rows))
        work = _BASE_WORK + _ROW_WORK * len(training)
        budget = Budget(work, unseen[0].rows, _LATENT_SIZES, _COVARIANCE_SIZES, _MOST_FACTORS, 1)

        def on(warp: Warp) -> Classification:
            table, *parts = (
                replace(part, rows=warp.apply(part.rows)) for part in (training, *unseen)
            )
            space = Workspace(table, log_prior, settings, budget)
            held_out = HeldOut(parts, log_prior, log_power)
            return cls(replace(folds, training=table), held_out, warp, space, is_plain)

        values, weights = training.rows.values, training.weights
        if not values.size:
            return on(Warp())
        tasks = on(straight_warp(values, weights)), on(bent_warp(values, weights, 1.0))
        straight, bent = (task._independent_loss() for task in tasks)
        return tasks[bent < _WORTH_BENDING * straight]

    def entrants(self) -> Sequence[Family]:
        return self.families[:1] if self.is_plain else self.families

    def _independent_loss(self) -> float:
        by_fold = [self.space.once(latent.independent, part).mixture for part in self.folds.seen]
        return self.held_out.score(by_fold).loss

    @cached_property
    def _rough(self) -> HeldOut:
        return self.held_out.thinned(min(self.folds.n_rows // 2, _ROUGH_ROWS) + 30)

    def rough_loss(self, recipe: Recipe) -> float:
        return self._rough.score([recipe.learn(part).mixture for part in self.folds.seen]).loss

    def evaluate(self, recipe: Recipe) -> Member:
        fits = [recipe.learn(part) for part in self.folds.seen]
        by_fold = [fit.mixture for fit in fits]
        scores, was_cut_short = self.held_out.score(by_fold), any(fit.was_cut_short for fit in fits)
        whole = partial(recipe.learn, self.space.table)
        member = Member(
            recipe.name, scores.loss, was_cut_short, by_fold, scores, lambda: whole().mixture
        )
        starts = [fit for fit in fits if isinstance(fit, latent.LatentClasses)]
        return self._refined(member, starts) if starts and not self.is_plain else member

    def _refined(self, member: Member, starts: Sequence[latent.LatentClasses]) -> Member:
        """Refine while the held-out rows gain, and the member has a hope of being useful."""
        best, seen = [start.networks for start in starts], starts[0].view
        view, wrap = (seen.change, seen.wrapped) if seen else (_same, _same)
        totals = np.array([part.weights.sum() for part in self.folds.seen])
        objective = Objective(starts, totals, member.scores.power, np.float32)
        n_rows, size = self.folds.n_rows, self.folds.batch_size
        work = min(_REFINING_ROW_WORK * n_rows, _MOST_REFINING_WORK)
        most = min(work / objective.step_cost(size), _MOST_STEPS, n_rows)
        if most < _FEWEST_STEPS:
            return member
        batches = self.folds.batches(view, self.space.rng())
        held_out = replace(
            self.held_out, parts=[replace(p, rows=view(p.rows)) for p in self.held_out.parts]
        )
        to_beat = _HOPELESS * min(self.space.losses.values(), default=np.inf)
        for steps, networks in refinements(objective, batches, most):
            scores = held_out.score(networks)
            if (gain := member.loss - scores.loss) > 0:
                best = networks
                member = replace(member, loss=scores.loss, scores=scores, steps=steps)
            if gain < _LEAST_GAIN * (member.loss + 0.1) or member.loss - 3 * gain > to_beat:
                break
        return replace(member, by_fold=list(map(wrap, best)), whole=lambda: wrap(average(best)))

    def pool_loss(self, candidates: Sequence[Member]) -> PoolLoss:
        logs = np.stack([each.scores.power * each.scores.logs for each in candidates], axis=-1)

        def loss(weights: Floats) -> tuple[float, Floats]:
            total, slopes = self.held_out.loss(logs @ weights)
            return total, np.tensordot(slopes, logs, 2)

        return loss

    def model(self, candidates: Sequence[Member], weights: Floats, tried: Sequence[Member]) -> Fit:
        loss = self.pool_loss(candidates)
        gain = max(loss(0 * weights)[0] - loss(weights)[0], 0)
        trust = gain / (gain + _LUCKY_GAIN)
        powers = trust * weights.sum() * np.array([each.scores.power for each in candidates])
        members = tuple(each.whole() for each in candidates)
        model = Ensemble(members, weights / weights.sum(), powers, self.warp)
        by_fold = zip(*(each.by_fold for each in candidates), strict=True)
        trials = [replace(model, members=own, warp=Warp()) for own in by_fold]
        saturation = self._saturation(trials)
        trials = [replace(each, saturation=saturation) for each in trials]
        model = replace(model, reference=learn_reference(self.space, self.folds, trials))
        details = {
            each.name: {
                "share": float(share),
                "power": float(power),
                "log_loss": each.loss,
                "steps": each.steps,
            }
            for each, share, power in zip(candidates, model.shares, powers, strict=True)
        }
        choices = {"members": details, "saturation": saturation, "rows": len(self.space.table)}
        return Fit(replace(model, saturation=saturation), (), True, choices)

    def _saturation(self, by_fold: Sequence[Ensemble]) -> float:
        """The ``Ensemble.saturation`` that serves best, on held-out rows cut down to panels."""
        held_out, rng = self.held_out.thinned(_PANEL_ROWS), self.space.rng()
        panels = [as_panels(part.rows, rng) for part in held_out.parts]
        pairs = zip(by_fold, panels, strict=True)
        logs = np.vstack([model.class_scores(rows, Options()) for model, rows in pairs])
        n_cells = Rows.concatenate(panels).n_observed[:, None]
        largest = max(panels[0].n_columns * _LARGEST_SATURATION, 1)
        options = np.geomspace(1, largest, _N_SATURATIONS).tolist()
        factors = (replace(by_fold[0], saturation=each).panel_factor(n_cells) for each in options)
        losses = np.array([held_out.loss(logs * factor)[0] for factor in factors])
        return float(options[np.argmax(losses <= losses.min() + 0.01)])

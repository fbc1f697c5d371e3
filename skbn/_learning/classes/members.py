"""The kinds of member. Each is fitted on every fold and judged on the rows that the fold held."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skbn._arrays import Rows
from skbn._learning.classes.correlated import Discriminant, Filling
from skbn._learning.classes.folds import Folds
from skbn._learning.classes.generative import Start, fit_latent, fit_naive
from skbn._learning.classes.judging import Judge, Verdict
from skbn._learning.classes.networks import Networks
from skbn._learning.classes.refining import refinements
from skbn._learning.classes.sampling import thinned
from skbn._learning.training import Settings, Training
from skbn._model.binned_block import BinnedBlock, Bins
from skbn._model.factor_block import FactorBlock
from skbn._model.warp import Warp
from skbn._model.mixture import Mixture

_RIDGES = (16.0, 4.0, 1.0, 0.25, 0.05, 0.0)
A = dict(folds=5, K=8, gain=0.002, work=1e8, lag=0.05, per=4, cap=128)


@dataclass(frozen=True)
class Member:
    """The folds' networks made one mixture, how they did, and what was chosen for them."""

    mixture: Mixture
    verdict: Verdict
    choices: dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One view of a table, plain or binned, on which members are tried."""

    folds: Folds
    judge: Judge
    settings: Settings
    bins: Bins | None = None

    def warped(self, warp: Warp) -> Trial:
        return self._viewed(warp.apply, ())

    def binned(self, bins: Bins) -> Trial:
        return replace(self._viewed(bins.apply, bins.sizes), bins=bins)

    def _viewed(self, change: Callable[[Rows], Rows], more_cardinalities: tuple[int, ...]) -> Trial:
        def view(part: Training) -> Training:
            cardinalities = part.cardinalities + more_cardinalities
            return replace(part, rows=change(part.rows), cardinalities=cardinalities)

        folds = replace(self.folds, training=view(self.folds.training))
        judge = replace(self.judge, unseen=list(map(view, self.judge.unseen)))
        return Trial(folds, judge, self.settings)

    def naive_loss(self) -> float:
        return self._judged([start.networks for start in self.naive]).loss

    @cached_property
    def naive(self) -> list[Start]:
        folds = self.folds
        return [fit_naive(folds.seen(f), folds.log_prior, self.settings) for f in range(len(folds))]

    def independent(self, to_beat: float) -> Member:
        """One network for each class, without edges."""
        return self._refined(self.naive, to_beat)

    def latent(self, size: int, to_beat: float) -> Member:
        """Several networks for each class: a hidden subtype that is every column's parent."""
        rngs = np.random.default_rng(self.settings.options.seed).spawn(len(self.folds))
        starts = [
            fit_latent(
                thinned(self.folds.seen(fold), 8000, rng),
                naive.networks,
                size,
                self.folds.log_prior,
                self.settings,
                rng,
            )
            for fold, (naive, rng) in enumerate(zip(self.naive, rngs, strict=True))
        ]
        return self._refined(starts, to_beat)

    def correlated(self, filling: Filling) -> Member:
        """One network for each class, with hidden factors behind the continuous columns."""
        training = self.folds.training
        filled = replace(training, rows=replace(training.rows, values=filling.values))
        folds = replace(self.folds, training=filled)
        n_columns, n_classes = filling.values.shape[1], training.n_groups
        affords_own = len(training) >= n_classes * n_columns and n_classes * n_columns <= 1000
        verdicts = {}
        for shared in (True, False) if affords_own else (True,):
            fits = [
                Discriminant.fit(folds.seen(f), filling.lost, shared) for f in range(len(folds))
            ]
            verdicts |= {(shared, ridge): verdict for ridge, verdict in self._ridge_path(fits)}
        shared, ridge = min(verdicts, key=lambda choice: round(verdicts[choice].loss, 6))
        tables = Networks.average([start.networks for start in self.naive]).mixture(folds.log_prior)
        mixture = Discriminant.fit(filled, filling.lost, shared).mixture(tables, ridge)
        choices = {"covariance": "shared" if shared else "by class", "ridge": ridge}
        return Member(mixture, verdicts[shared, ridge], choices)

    def _ridge_path(self, fits: Sequence[Discriminant]) -> Iterator[tuple[float, Verdict]]:
        """Ever smaller ridges, until the loss has clearly turned."""
        least = np.inf
        for ridge in _RIDGES:
            pairs = zip(fits, self.naive, strict=True)
            verdict = self.judge.verdict(
                [fit.mixture(naive.fit.mixture, ridge) for fit, naive in pairs]
            )
            if verdict.loss > 1.03 * least:
                return
            least = min(least, verdict.loss)
            yield ridge, verdict

    def _refined(self, starts: Sequence[Start], to_beat: float) -> Member:
        """Refine while the held-out rows gain, and the member has a hope of being useful."""
        best, best_steps = [start.networks for start in starts], 0
        verdict = self._judged(best)
        n_parameters = len(best) * sum(array.size for array in best[0].arrays)
        most = min(A["work"] / n_parameters, 1024, len(self.folds.training))
        rng = np.random.default_rng(self.settings.options.seed)
        for steps, fits in refinements(starts, self.folds, verdict.sharpness, rng):
            latest = self._judged(fits)
            gain = verdict.loss - latest.loss
            if gain > 0:
                best, best_steps, verdict = fits, steps, latest
            hopeless = verdict.loss - 3 * gain > to_beat * (1 + A["lag"])
            if gain < A["gain"] * (verdict.loss + 0.1) or hopeless or 2 * steps > most:
                break
        choices = {"components": best[0].n_components, "steps": best_steps}
        mixture = Networks.average(best).mixture(self.folds.log_prior)
        if self.bins:
            (tables,) = mixture.blocks
            assert isinstance(tables, FactorBlock)
            mixture = replace(mixture, blocks=(BinnedBlock(tables, self.bins),))
        return Member(mixture, verdict, choices)

    def _judged(self, fits: Sequence[Networks]) -> Verdict:
        return self.judge.verdict([fit.mixture(self.folds.log_prior) for fit in fits])

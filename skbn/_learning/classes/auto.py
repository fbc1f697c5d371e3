"""Fit three kinds of network on folds of the rows, and pool them as held-out rows advise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skbn._arrays import MISSING, Floats, Rows
from skbn._learning.classes.correlated import Discriminant, completed
from skbn._learning.classes.folds import Folds, deal
from skbn._learning.classes.generative import Start, fit_latent, fit_naive
from skbn._learning.classes.judging import Judge, Verdict
from skbn._learning.classes.networks import Networks
from skbn._learning.classes.refining import refinements
from skbn._learning.classes.replicates import find_subjects
from skbn._learning.classes.sampling import class_weights, thinned
from skbn._learning.em import Fit
from skbn._learning.graph.pooled import Pooled
from skbn._learning.training import Settings, Training
from skbn._model.ensemble import Ensemble
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Mixture

_RIDGES = (0.0, 0.05, 0.25, 1.0, 4.0, 16.0)
A = dict(folds=5, K=4, gain=0.002, work=1e8)


@dataclass(frozen=True)
class _Member:
    mixture: Mixture
    verdict: Verdict
    choices: dict[str, Any]


def learn_classes(training: Training, settings: Settings) -> Fit:
    """Learn an ensemble whose groups are the classes."""
    rng = np.random.default_rng(settings.options.seed)
    totals = class_weights(training)
    log_prior = np.log(np.maximum(totals / totals.sum(), 1e-300))
    width = sum(training.cardinalities) + 2 * training.rows.values.shape[1]
    training = thinned(training, int(np.clip(2**24 // width, 2000, 100_000)), rng)
    pooled = Pooled.of(training)
    values = np.where(pooled.constant, np.nan, pooled.standardize(training.rows.values))
    training = replace(training, rows=Rows(training.rows.codes, values))
    filled, lost = completed(training)
    subjects = find_subjects(filled, training.labels)
    n_labelled = np.count_nonzero(training.labels != MISSING)
    n_folds = A["folds"] if n_labelled < 4000 else 3
    folds = Folds(training, deal(training, subjects, n_folds, rng), log_prior)
    judge = Judge(folds.unseen(int(np.clip(2**21 // width, 200, 12000)), rng), log_prior)
    naive = [fit_naive(folds.seen(fold), log_prior, settings) for fold in range(n_folds)]
    members = {"independent": _refined(naive, folds, judge, rng)}
    if values.shape[1] > 1:
        whole = replace(training, rows=Rows(training.rows.codes, filled))
        members["correlated"] = _correlated(naive, replace(folds, training=whole), lost, judge)
    per_class = n_labelled / training.n_groups
    if per_class >= 10 and n_labelled >= 2 * training.rows.n_columns:
        size = int(np.clip(per_class / (8 * training.rows.n_columns), A["K"], 16))
        latent = [
            fit_latent(
                thinned(folds.seen(fold), 8000, rng),
                start.networks,
                size,
                log_prior,
                replace(settings, options=replace(settings.options, seed=int(rng.integers(2**31)))),
            )
            for fold, start in enumerate(naive)
        ]
        members["latent"] = _refined(latent, folds, judge, rng)
    powers, loss = judge.pool([member.verdict for member in members.values()])
    shares = powers / [member.verdict.sharpness for member in members.values()]
    shares /= shares.sum()
    kept = shares > 0
    mixtures = tuple(
        _in_units(member.mixture, pooled)
        for member, keep in zip(members.values(), kept, strict=True)
        if keep
    )
    choices = {
        name: {
            "share": float(share),
            "sharpness": m.verdict.sharpness,
            "log_loss": m.verdict.loss,
            **m.choices,
        }
        for (name, m), share in zip(members.items(), shares, strict=True)
    }
    model = Ensemble(mixtures, shares[kept], powers[kept] / shares[kept])
    return Fit(model, naive[0].fit.objective, True, {"members": choices, "log_loss": loss})


def _refined(starts: list[Start], folds: Folds, judge: Judge, rng: np.random.Generator) -> _Member:
    def judged(fits: list[Networks]) -> Verdict:
        return judge.verdict([fit.mixture(folds.log_prior) for fit in fits])

    best, best_steps = [start.networks for start in starts], 0
    verdict = judged(best)
    most = min(
        A["work"] / (len(best) * sum(array.size for array in best[0].arrays)),
        1024,
        len(folds.training),
    )
    for steps, fits in refinements(starts, folds, verdict.sharpness, rng):
        trial = judged(fits)
        gain = (verdict.loss - trial.loss) / (verdict.loss + 0.1)
        if gain > 0:
            best, best_steps, verdict = fits, steps, trial
        if gain < A["gain"] or 2 * steps > most:
            break
    choices = {"components": best[0].n_components, "steps": best_steps}
    return _Member(Networks.average(best).mixture(folds.log_prior), verdict, choices)


def _correlated(naive: list[Start], filled: Folds, lost: Floats, judge: Judge) -> _Member:
    fits = [Discriminant.fit(filled.seen(fold), lost) for fold in range(len(filled))]
    verdicts = {
        ridge: judge.verdict(
            [fit.mixture(start.fit.mixture, ridge) for fit, start in zip(fits, naive, strict=True)]
        )
        for ridge in _RIDGES
    }
    ridge = min(verdicts, key=lambda ridge: verdicts[ridge].loss)
    tables = Networks.average([start.networks for start in naive]).mixture(filled.log_prior)
    mixture = Discriminant.fit(filled.training, lost).mixture(tables, ridge)
    return _Member(mixture, verdicts[ridge], {"ridge": ridge})


def _in_units(mixture: Mixture, pooled: Pooled) -> Mixture:
    (block,) = mixture.blocks
    assert isinstance(block, FactorBlock)
    block = replace(
        block,
        means=block.means * pooled.scale + pooled.offset + pooled.origin,
        loadings=block.loadings * pooled.scale[:, None],
        noise=block.noise * pooled.scale**2,
    )
    return replace(mixture, blocks=(block,))

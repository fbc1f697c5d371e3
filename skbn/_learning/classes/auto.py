"""Fit a few kinds of network on folds of the rows, and pool them as the held-out rows advise."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from skbn._arrays import MISSING, Floats
from skbn._learning.classes.binning import choose_bins
from skbn._learning.classes.correlated import completed
from skbn._learning.classes.folds import Folds, deal
from skbn._learning.classes.generative import EM_STEPS
from skbn._learning.classes.judging import Judge
from skbn._learning.classes.members import A, Member, Trial
from skbn._learning.classes.replicates import find_subjects
from skbn._learning.classes.sampling import class_weights, thinned
from skbn._learning.density.warping import bent_warp, straight_warp
from skbn._learning.em import Fit
from skbn._learning.training import Settings, Training
from skbn._model.ensemble import Ensemble
from skbn._model.warp import Warp

_LEARNING_CELLS = 2**24
_JUDGING_CELLS = 2**21
_LONG_TABLE = 4000  # rows; from here on three folds are as good as five
_WORTH_BENDING = 0.98
_SILENCING = 1e12


def learn_classes(training: Training, settings: Settings) -> Fit:
    """Learn an ensemble whose groups are the classes."""
    rng = np.random.default_rng(settings.options.seed)
    totals = class_weights(training)
    log_prior = np.log(np.maximum(totals / totals.sum(), np.finfo(float).tiny))
    width = sum(training.cardinalities) + 2 * training.rows.values.shape[1]
    training = thinned(training, int(np.clip(_LEARNING_CELLS // width, 2000, 100_000)), rng)
    training, warps = _scales(training)

    standard = replace(training, rows=warps[0].apply(training.rows))
    filling = completed(standard)
    subjects = find_subjects(filling.values, training.labels)
    n_folds = A["folds"] if len(training) < _LONG_TABLE else 3
    folds = Folds(training, deal(training, subjects, n_folds, rng), log_prior)
    unseen = folds.unseen(int(np.clip(_JUDGING_CELLS // width, 200, 12_000)), rng)
    raw = Trial(folds, Judge(unseen, log_prior), settings)

    trials = [raw.warped(warp) for warp in warps]
    bent = len(trials) > 1 and trials[1].naive_loss() < _WORTH_BENDING * trials[0].naive_loss()
    trial = trials[bent]
    members = {}
    if training.rows.values.shape[1] > 1:
        members["correlated"] = trial.correlated(
            completed(trial.folds.training) if bent else filling
        )
    _add_edgeless_members(members, trial)

    model, choices = _pooled(members, raw.judge, warps[bent])
    choices |= {
        "rows": len(training),
        "folds": n_folds,
        "replicates": len(np.unique(subjects)) < len(subjects),
        "warped": bent,
    }
    return Fit(model, trial.naive[0].fit.objective, settings.max_iter >= EM_STEPS, choices)


def _scales(training: Training) -> tuple[Training, list[Warp]]:
    """Blank the constant columns; and a warp that standardizes, then one that also unskews."""
    values, weights = training.rows.values, training.weights
    if not values.shape[1]:
        return training, [Warp()]
    constant = ~(np.fmax.reduce(values) > np.fmin.reduce(values))
    warps = [straight_warp(values, weights), bent_warp(values, weights, 1.0)]
    # Whatever such a column holds later, it must not drown the others in rounding error.
    warps = [replace(warp, scale=warp.scale * np.where(constant, _SILENCING, 1)) for warp in warps]
    rows = replace(training.rows, values=np.where(constant, np.nan, values))
    return replace(training, rows=rows), warps


def _add_edgeless_members(members: dict[str, Member], plain: Trial) -> None:
    """Add the kinds for which there are rows enough."""
    training = plain.folds.training
    n_rows = np.count_nonzero(training.labels != MISSING)
    n_columns, values = training.rows.n_columns, training.rows.values
    trials = {"": plain}
    if values.shape[1] and n_rows >= max(10 * values.shape[1], 100):
        trials = {"binned ": plain.binned(choose_bins(values)), **trials}

    def best_loss() -> float:
        return min((member.verdict.loss for member in members.values()), default=np.inf)

    per_class = n_rows / training.n_groups
    for prefix, trial in trials.items():
        members[prefix + "independent"] = trial.independent(best_loss())
        if per_class >= 10 and n_rows >= 2 * n_columns:
            size = int(np.clip(min(per_class / A["per"], A["cap"] / training.n_groups), 2, A["K"]))
            members[prefix + "latent"] = trial.latent(size, best_loss())


def _pooled(
    members: dict[str, Member], judge: Judge, warp: Warp
) -> tuple[Ensemble, dict[str, Any]]:
    verdicts = [member.verdict for member in members.values()]
    weights, loss = judge.pool(verdicts)
    shares = weights / weights.sum()
    sharpness: Floats = weights.sum() * np.array([verdict.sharpness for verdict in verdicts])
    tried = {
        name: {"share": float(share), "sharpness": float(power), "log_loss": member.verdict.loss}
        | member.choices
        for (name, member), share, power in zip(members.items(), shares, sharpness, strict=True)
    }
    kept = shares > 0
    mixtures = tuple(m.mixture for m, keep in zip(members.values(), kept, strict=True) if keep)
    model = Ensemble(mixtures, shares[kept], sharpness[kept], warp)
    return model, {"members": tried, "log_loss": loss}

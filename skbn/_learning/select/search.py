"""The one search behind the defaults: try each family, grow those that gain, pool the useful."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress, pairwise
from typing import Protocol

import numpy as np
from scipy.optimize import minimize

from skbn._arrays import Floats
from skbn._learning.em import Fit
from skbn._learning.families.family import Family, Recipe, Workspace
from skbn._learning.monitor import Monitor

_LEAST_GAIN = 1e-3  # of the loss, for which a still larger size is tried
_LEAST_HELP = 2e-3  # of a pool's loss at equal weights, for which a candidate joins it
_LEAST_SHARE = 0.05  # a candidate with less is not worth its cost in every prediction
_AS_GOOD = 1.02  # times the loss with such candidates
_PULL_TO_EQUAL_SHARES = 4.0  # in nats, so it decides only where the held-out rows say little

#: A pool's total loss at some weights, and its gradient.
type PoolLoss = Callable[[Floats], tuple[float, Floats]]


@dataclass(frozen=True)
class Candidate:
    """A recipe that has been tried. A task adds what it needs to pool it with others."""

    name: str
    loss: float
    was_cut_short: bool

    @property
    def burden(self) -> float:
        """What it costs in every prediction, beside a usual one. It must help so much more."""
        return 1.0


class Task[Tried: Candidate](Protocol):
    """What is held out, and how a fit is scored on it."""

    @property
    def space(self) -> Workspace: ...

    def rough_loss(self, recipe: Recipe) -> float:
        """Enough to compare the recipes of one size."""

    def evaluate(self, recipe: Recipe) -> Tried: ...

    def pool_loss(self, candidates: Sequence[Tried]) -> PoolLoss: ...

    def model(self, candidates: Sequence[Tried], weights: Floats, tried: Sequence[Tried]) -> Fit:
        """The pool, learned from all cells. Its objective is left to the search."""


@dataclass(frozen=True)
class _Progress[Tried: Candidate]:
    tried: tuple[Tried, ...] = ()
    best_losses: tuple[float, ...] = ()  # after each family
    still_gaining: tuple[str, ...] = ()  # the candidates that the budget kept from growing


def search[Tried: Candidate](
    task: Task[Tried], families: Sequence[Family], monitor: Monitor
) -> Fit:
    """The families come cheapest first. The objective is minus the best held-out loss."""
    conclude = partial(_conclude, task)
    steps = monitor.through(conclude).watch("families", len(families), _climb(task, families))
    *_, last = task.space.settings.workers.progress(steps, "Families", len(families))
    return conclude(last)


def least_losses[Tried: Candidate](task: Task[Tried], families: Sequence[Family]) -> list[float]:
    """Each family's, or infinity where it offers nothing."""
    stages = pairwise([_Progress[Tried](), *_climb(task, families)])
    added = (after.tried[len(before.tried) :] for before, after in stages)
    return [min((each.loss for each in own), default=np.inf) for own in added]


def _climb[Tried: Candidate](
    task: Task[Tried], families: Sequence[Family]
) -> Iterator[_Progress[Tried]]:
    tried: list[Tried] = []
    progress, losses = _Progress[Tried](), task.space.losses
    for family in families:
        previous, still_gaining = np.inf, progress.still_gaining
        for recipes in family(task.space):
            if not recipes:
                still_gaining += (tried[-1].name,) if previous < np.inf else ()
                break
            tried.append(task.evaluate(_descend(task.rough_loss, recipes)))
            loss = losses[tried[-1].name] = tried[-1].loss
            if loss >= previous * (1 - _LEAST_GAIN) - 1e-9:
                break
            previous = loss
        progress = _Progress(
            tuple(tried), (*progress.best_losses, min(losses.values())), still_gaining
        )
        yield progress


def _descend(loss: Callable[[Recipe], float], recipes: Sequence[Recipe]) -> Recipe:
    """Walk downhill from the middle."""
    at, best = cache(lambda place: loss(recipes[place])), len(recipes) // 2
    for step in (-1, 1):
        while 0 <= best + step < len(recipes) and at(best + step) < at(best) - 1e-6:
            best += step
    return recipes[best]


def _conclude[Tried: Candidate](task: Task[Tried], progress: _Progress[Tried]) -> Fit:
    kept, weights = stack(task, progress.tried)
    fit = task.model(kept, weights, progress.tried)
    shares = {each.name: float(w / weights.sum()) for each, w in zip(kept, weights, strict=True)}
    if any(each.was_cut_short for each in progress.tried):
        reason = "max_iter"
    else:
        reason = "budget" if shares.keys() & set(progress.still_gaining) else "no gain"
    choices = {
        "shares": shares,
        "losses": {each.name: each.loss for each in progress.tried},
    } | fit.choices
    objective = tuple(-loss for loss in progress.best_losses)
    return replace(
        fit,
        objective=objective,
        converged=reason == "no gain",
        choices=choices | {"stopped_by": reason},
    )


def stack[Tried: Candidate](
    task: Task[Tried], tried: Sequence[Tried]
) -> tuple[list[Tried], Floats]:
    """The candidates worth keeping, and the weights with which their pool errs least."""

    def equal_loss(pool: list[Tried]) -> float:
        return task.pool_loss(pool)(np.full(len(pool), 1 / len(pool)))[0]

    best, *others = sorted(tried, key=lambda candidate: round(candidate.loss, 9))
    kept = [best]
    for candidate in others:
        if equal_loss([*kept, candidate]) < (1 - _LEAST_HELP * candidate.burden) * equal_loss(kept):
            kept.append(candidate)
    weights = _best_weights(task.pool_loss(kept), len(kept))
    useful = weights >= min(_LEAST_SHARE * weights.sum(), weights.max())
    if useful.all():
        return kept, weights
    fewer = list(compress(kept, useful))
    refitted = _best_weights(task.pool_loss(fewer), len(fewer))
    is_as_good = task.pool_loss(fewer)(refitted)[0] <= _AS_GOOD * task.pool_loss(kept)(weights)[0]
    return (fewer, refitted) if is_as_good else (kept, weights)


def _best_weights(loss: PoolLoss, size: int) -> Floats:
    equal = np.full(size, 1 / size)
    if size == 1:
        return equal
    scale = loss(equal)[0] + 1

    def objective(weights: Floats) -> tuple[float, Floats]:
        total, slope = loss(weights)
        pull = _PULL_TO_EQUAL_SHARES * (weights - equal)
        return (total + pull @ (weights - equal)) / scale, (slope + 2 * pull) / scale

    return np.asarray(minimize(objective, equal, jac=True, bounds=[(1e-4, None)] * size).x)

"""What a family is given, and what it offers to the search."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from skbn._arrays import Floats, Rows
from skbn._learning.em import Fit, Update, restarts, take_steps
from skbn._learning.subsample import subsample
from skbn._learning.training import Settings, Training
from skbn._model.block import Block
from skbn._model.composing import mixed
from skbn._model.mixture import Mixture

#: No component rests on fewer patients, so that none can be read as one patient's row.
FEWEST_SUBJECTS = 5
# What a leading family gets on top. On a long table more would gain little, and slow every fill.
_LEADERS_SHARE, _MOST_LEADERS_WORK = 3, 1.5e9


@dataclass(frozen=True)
class Budget:
    """What one size of one family may spend. It is counted, never timed, so fits repeat.

    Attributes
    ----------
    work : float
        For each fit, in rough nanoseconds.
    asked : Rows
        Rows like those that the fit will be asked about, and as many.
    latent_sizes, covariance_sizes : tuple of int
        The numbers of components in a group that may be tried, in turn.
    most_factors, most_starts : int
    """

    work: float
    asked: Rows
    latent_sizes: tuple[int, ...]
    covariance_sizes: tuple[int, ...]
    most_factors: int
    most_starts: int


@dataclass(frozen=True)
class Workspace:
    """The standardized table that the fits of one search learn from, in whole or in part.

    ``losses`` holds the held-out loss of each recipe that has been tried, by name.
    """

    table: Training
    log_prior: Floats
    settings: Settings
    budget: Budget
    losses: dict[str, float] = field(default_factory=dict)
    _results: dict[Any, Any] = field(default_factory=dict, init=False)

    def once[Result](
        self, derive: Callable[[Workspace, Training], Result], training: Training
    ) -> Result:
        """A result that several recipes need for the same rows."""
        if (derive, training) not in self._results:
            self._results[derive, training] = derive(self, training)
        result: Result = self._results[derive, training]
        return result

    def work(self, is_growing: bool) -> float:
        """What the next size may spend: more, if a family grows that has just taken the lead."""
        losses = list(self.losses.values())
        is_leading = is_growing and losses[-1] < min(losses[:-1], default=np.inf)
        extra = min(_LEADERS_SHARE * self.budget.work, _MOST_LEADERS_WORK)
        return self.budget.work + is_leading * extra

    def rng(self) -> np.random.Generator:
        """A new generator, so that what a family draws never depends on what ran before it."""
        return np.random.default_rng(self.settings.options.seed)

    def least_mass(self, training: Training) -> float:
        """The weight of the fewest patients that a component may rest on."""
        return FEWEST_SUBJECTS * float(training.weights.sum()) / training.n_subjects


@dataclass(frozen=True)
class Trained:
    """A fitted mixture, and how to bring it up to date when its rows show more cells."""

    mixture: Mixture
    resume: Callable[[Training], Trained]
    was_cut_short: bool = False  # by max_iter
    view: View | None = None  # through which the family saw the rows


class Recipe(NamedTuple):
    """A family at one size."""

    name: str
    learn: Callable[[Training], Trained]


#: A family's sizes, smallest first. Each lists its recipes from the most shrunk to the least.
#: An empty list says that the budget allows no more.
type Ladder = Iterator[list[Recipe]]
type Family = Callable[[Workspace], Ladder]
type Start = Callable[[Training, np.random.Generator], Mixture]


class View:
    """Lets a family learn from rows that are changed in some way, as by binning."""

    def __init__(
        self,
        space: Workspace,
        name: str,
        change: Callable[[Rows], Rows],
        cardinalities: tuple[int, ...],
        wrap: Callable[[Block], Block],
    ) -> None:
        """``wrap`` makes a block for the rows as they are, from one for the changed rows."""
        self.name, self.change, self._wrap = name, change, wrap
        self._seen = cache(
            lambda rows: replace(rows, rows=change(rows.rows), cardinalities=cardinalities)
        )
        self._space = replace(space, table=self._seen(space.table))

    def of(self, family: Family) -> Ladder:
        for recipes in family(self._space):
            yield [
                Recipe(f"{self.name} {name}", partial(self._learn, learn))
                for name, learn in recipes
            ]

    def wrapped(self, mixture: Mixture) -> Mixture:
        return replace(mixture, blocks=tuple(map(self._wrap, mixture.blocks)))

    def _learn(self, learn: Callable[[Training], Trained], training: Training) -> Trained:
        trained = learn(self._seen(training))
        resume = partial(self._learn, trained.resume)
        return replace(trained, mixture=self.wrapped(trained.mixture), resume=resume, view=self)


def train(
    start: Start, update: Update, steps: int, n_starts: int, training: Training, settings: Settings
) -> Trained:
    """A few steps of EM from each of several starts, all mixed into one model."""
    learn = partial(_from_start, start, update, steps)
    return _mixed(update, settings, restarts(learn, training, settings, n_starts))


#: A start settles on a sample of so many rows. Only the fits that are kept see them all.
START_ROWS = 8000


def _from_start(
    start: Start, update: Update, steps: int, training: Training, settings: Settings
) -> Fit:
    rng = np.random.default_rng([settings.options.seed, len(training)])
    training = subsample(training, START_ROWS, rng)
    return take_steps(update, steps, training, settings, start(training, rng))


def _mixed(update: Update, settings: Settings, fits: list[Fit]) -> Trained:
    def resume(training: Training) -> Trained:
        steps = [take_steps(update, 1, training, settings, fit.mixture) for fit in fits]
        return replace(_mixed(update, settings, steps), was_cut_short=was_cut_short)

    was_cut_short = not all(fit.converged for fit in fits)
    return Trained(mixed([fit.mixture for fit in fits]), resume, was_cut_short)

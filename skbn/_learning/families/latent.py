"""Latent classes: in each group, one or more networks without edges."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from skbn._arrays import MISSING, Floats, Rows
from skbn._inference.options import Options
from skbn._learning import priors
from skbn._learning.em import Update, e_step, take_steps
from skbn._learning.families.family import (
    FEWEST_SUBJECTS,
    START_ROWS,
    Ladder,
    Recipe,
    Trained,
    Workspace,
    train,
)
from skbn._learning.subsample import seed_rows
from skbn._learning.training import Training
from skbn._model.factor_block import FactorBlock
from skbn._model.mixture import Expectation, Mixture
from skbn._states import by_state, normalized

LEAST_VARIANCE = 0.01  # of a standardized column
_STEPS = 3  # more would fit the training rows better, but not new ones
_LEAST_ALPHA = 1e-6  # a probability of zero could be neither pooled nor refined
_SHRINKAGE = 0.03  # imagined rows for each of a component's own
_STRENGTHS = (0.3, 40)
_SPIKE_VARIANCE = 0.3
_IN_REACH, _NEAR = 1.5, 2.0  # times the best loss: at the last size, were gains to go on; and now
_MOST_PARAMETERS = 2**20  # of one size, which keeps a saved model to a few megabytes


@dataclass(frozen=True)
class Prior:
    """Imagined rows for each component, drawn from its group's network in ``centre``.

    Attributes
    ----------
    centre : FactorBlock
    table_strength, mean_strength : arrays
        How many rows. They broadcast against the centre's probabilities and means.
    tied : bool
        Whether all components share each column's variance.
    least_mass : float
        A component with less weight learns nothing from its rows.
    floors : array of shape (n_continuous,) or float
        The least variances.
    """

    centre: FactorBlock
    table_strength: Floats
    mean_strength: Floats
    tied: bool = False
    least_mass: float = 0.0
    floors: Floats | float = LEAST_VARIANCE

    def __call__(self, mixture: Mixture, found: Expectation) -> tuple[Mixture, float]:
        """The M-step."""
        old, centre = FactorBlock.of(mixture), self.centre.take(mixture.groups)
        heard = (found.mass >= self.least_mass)[:, None]
        counts, mass, sums, squares = (array * heard for array in found.statistics[0])
        tables, log_density = self.tables(mixture, counts)
        strength = self.mean_strength[mixture.groups % len(self.mean_strength)]
        offset = centre.means - old.means
        shift = (sums + strength * offset) / (mass + strength)
        scatter = squares - 2 * shift * sums + mass * shift**2
        imagined_scatter = centre.noise + (offset - shift) ** 2
        if self.tied:
            variances = np.broadcast_to((scatter.sum(0) + 1) / (mass.sum(0) + 1), shift.shape)
        else:
            variances = (scatter + strength * imagined_scatter) / (mass + strength)
        variances = np.maximum(variances, self.floors)
        log_density -= (strength * (imagined_scatter / variances + np.log(variances))).sum() / 2
        block = FactorBlock.independent(old.cardinalities, tables, old.means + shift, variances)
        mixture = reweighted(mixture, block, found.mass)
        return mixture, float(log_density + mixture.log_weights.sum())

    def tables(self, mixture: Mixture, counts: Floats) -> tuple[Floats, float]:
        """The components' probabilities, and their log prior density."""
        strength = self.table_strength[mixture.groups % len(self.table_strength)]
        expected = self.centre.probabilities[mixture.groups]
        if self.least_mass:
            strength = np.maximum(
                strength, priors.chance_strengths(counts, expected, self.centre.sizes)
            )
        imagined = strength * expected
        probabilities = normalized(counts + imagined, self.centre.cardinalities)
        return probabilities, float((imagined * np.log(probabilities)).sum())


def reweighted(mixture: Mixture, block: FactorBlock, mass: Floats) -> Mixture:
    """The mixture with new networks, each weighted by its rows and one imagined row."""
    totals = np.bincount(mixture.groups, mass + 1)[mixture.groups]
    return replace(mixture, blocks=(block,), log_weights=np.log((mass + 1) / totals))


def as_clusters(
    update: Update, evening: float, mixture: Mixture, found: Expectation
) -> tuple[Mixture, float]:
    """An M-step that also learns the groups' shares.

    Each group has one imagined row, and ``evening`` times an equal share of the real ones.
    """
    mixture, log_density = update(mixture, found)
    mass = np.bincount(mixture.groups, found.mass)
    imagined = 1 + evening * float(mass.mean())
    log_prior = np.log((mass + imagined) / (mass + imagined).sum())
    return replace(mixture, log_prior=log_prior), log_density + imagined * float(log_prior.sum())


def copies(networks: FactorBlock, size: int, log_prior: Floats) -> Mixture:
    """So many copies of each group's network, in equal shares."""
    groups = np.repeat(np.arange(len(log_prior)), size)
    return Mixture((networks.take(groups),), groups, np.full(len(groups), -np.log(size)), log_prior)


def expect_given(mixture: Mixture, rows: Rows, shares: Floats) -> Expectation:
    """The E-step for known weights of each row in each component."""
    (belief,) = mixture.condition(rows, Options())
    return Expectation(0.0, shares.sum(axis=0), (belief.statistics(shares),))


def standard_networks(training: Training) -> FactorBlock:
    """For each group, uniform states and standard normal values."""
    sizes, n_continuous = training.cardinalities, training.rows.values.shape[1]
    uniform = normalized(np.ones((training.n_groups, sum(sizes))), sizes)
    means = np.zeros((training.n_groups, n_continuous))
    return FactorBlock.independent(sizes, uniform, means, np.ones_like(means))


@dataclass(frozen=True, kw_only=True)
class LatentClasses(Trained):
    """What refinement needs to know of a fit: its prior, and its networks apart from any view."""

    prior: Prior
    networks: Mixture


def independent(space: Workspace, training: Training) -> LatentClasses:
    """One network for each group, shrunk towards the pooled columns as far as each deserves."""
    settings, sizes = space.settings, training.cardinalities
    labelled = training.labels != MISSING
    centre = standard_networks(training)
    blank = copies(centre, 1, space.log_prior)
    found = e_step(training if labelled.all() else training[labelled], settings)(blank)
    counts, *moments = found.statistics[0]
    if settings.alpha is None:
        pooled = normalized(counts.sum(axis=0) + 0.5, sizes)
        centre = replace(centre, probabilities=np.broadcast_to(pooled, counts.shape))
        strengths = priors.table_strengths(counts, pooled, sizes)
    else:
        strengths = max(settings.alpha, _LEAST_ALPHA) * np.array(sizes, np.float64)
    table_strength, mean_strength = by_state(strengths, sizes), priors.mean_strengths(*moments)
    prior = Prior(centre, table_strength[None], mean_strength[None], tied=True)
    mixture, was_cut_short = prior(blank, found)[0], False
    if not labelled.all():
        fit = take_steps(prior, _STEPS, training, settings, mixture)
        mixture, was_cut_short = fit.mixture, not fit.converged
    resume = partial(independent, space)
    return LatentClasses(mixture, resume, was_cut_short, prior=prior, networks=mixture)


def prior_for(space: Workspace, training: Training, size: int) -> Prior:
    """For so many components in each group, about the group's one network."""
    centre = FactorBlock.of(space.once(independent, training).mixture)
    strength = np.clip(_SHRINKAGE * training.group_weights[:, None] / size, *_STRENGTHS)
    least_mass = space.least_mass(training) if size > 1 else 0
    floors = space.once(_variance_floors, space.table)
    return Prior(centre, strength, strength, False, least_mass, floors)


def _variance_floors(_: Workspace, table: Training) -> Floats:
    """Higher for a column that mostly holds one value, or classes would only sort out that."""
    values = table.rows.values[:: len(table) // START_ROWS + 1]
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    medians = np.take_along_axis(np.sort(values, axis=0), counts[None] // 2, axis=0)
    shares = np.count_nonzero(values == medians, axis=0) / np.maximum(counts, 1)
    return np.asarray(LEAST_VARIANCE + _SPIKE_VARIANCE * shares**3)


def single_networks(space: Workspace) -> Ladder:
    yield [Recipe("independent", partial(space.once, independent))]


def latent_classes(space: Workspace) -> Ladder:
    """More and more classes, from as many starts as the budget allows."""
    table, budget = space.table, space.budget
    visits = _STEPS * min(len(table), START_ROWS) + 2 * len(budget.asked)
    n_parameters = table.n_groups * table.width
    cost = visits * (15 * table.n_groups + n_parameters / 10)
    supported = table.n_subjects / (table.n_groups * FEWEST_SUBJECTS)
    previous, losses = 1, [max(space.losses.values(), default=0)]
    for step, wanted in enumerate(budget.latent_sizes):
        affordable = min(space.work(step > 0) / cost, _MOST_PARAMETERS / n_parameters)
        size = int(min(wanted, max(affordable, 2), supported))
        if size < 1.5 * previous:
            yield from [[]] if affordable < min(wanted, supported) else []
            return
        best, last = min(space.losses.values(), default=np.inf), losses[-1]
        n_left = sum(each < 4 * supported for each in budget.latent_sizes[step:])
        if step and last ** (1 + n_left) > _IN_REACH * best * losses[-2] ** n_left:
            return
        # Many starts gain less than the next size does, so they wait until they could matter.
        most = budget.most_starts if last < (_NEAR if step else 2 * _NEAR) * best else 1
        n_starts = int(np.clip(affordable / size, 1, most)) * space.settings.n_init
        yield [Recipe(f"{size} latent classes", partial(_learn, space, size, n_starts))]
        previous = size
        losses.append([*space.losses.values()][-1])


def _learn(space: Workspace, size: int, n_starts: int, training: Training) -> LatentClasses:
    prior = prior_for(space, training, size)
    start = partial(_seeded, prior, size, space.log_prior)
    trained = train(start, prior, _STEPS, n_starts, training, space.settings)
    return LatentClasses(**vars(trained), prior=prior, networks=trained.mixture)


def _seeded(
    prior: Prior, size: int, log_prior: Floats, training: Training, rng: np.random.Generator
) -> Mixture:
    """Each class starts halfway between one row and its group's network."""
    seeds = training.rows[seed_rows(training, size, rng).ravel()]
    one = np.ones((1, 1))
    halfway = replace(prior, table_strength=one, mean_strength=one, least_mass=0.0)
    start = copies(prior.centre, size, log_prior)
    return halfway(start, expect_given(start, seeds, np.eye(len(seeds))))[0]

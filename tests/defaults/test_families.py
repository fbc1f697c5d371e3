"""Each family has a table on which the default is clearly worse without it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.metrics import log_loss

from skbn import BNClassifier, BNImputer, load, save
from skbn._arrays import Rows
from skbn._inference.options import Options
from skbn._learning.families import binned, factors, gaussian, graph, latent, leaves
from skbn._learning.families.family import Budget, Workspace
from skbn._learning.refine import Objective
from skbn._learning.select.classify import Classification
from skbn._learning.select.impute import Imputation
from skbn._learning.training import Settings, Training


def without(monkeypatch, task, *families):
    monkeypatch.setattr(task, "families", tuple(f for f in task.families if f not in families))


def letters(codes):
    return pd.DataFrame(np.array(list("abcdefgh"))[codes])


def shared_noise(rng, y):
    return 3 * rng.normal(size=(len(y), 4)) @ np.random.default_rng(1).normal(size=(4, 120)) + (
        rng.normal(size=(len(y), 120)) + 0.25 * y[:, None]
    )


def opposite_tilts(rng, y):
    turns = np.linalg.qr(np.random.default_rng(1).normal(size=(2, 12, 12)))[0]
    return (
        np.vecmat(rng.normal(size=(len(y), 12)) * np.geomspace(1, 2.5, 12), turns[y].mT) @ turns[0]
    )


def parity(rng, y):
    bits = rng.integers(2, size=(len(y), 5))
    bits[:, 0] = bits[:, 1] ^ bits[:, 2] ^ y
    return bits


def stripes(rng, y):
    agrees = rng.random((len(y), 12)) < 0.7
    return (
        2 * rng.integers(4, size=agrees.shape)
        + (agrees == y[:, None])
        + rng.random(agrees.shape) / 9
    )


def chains(rng, y):
    steps = np.where(
        rng.random((len(y), 25)) < 0.35, y[:, None], rng.integers(3, size=(len(y), 25))
    )
    steps[:, 0] = rng.integers(3, size=len(y))
    return letters(np.cumsum(steps, axis=1) % 3)


def cutoffs(rng, y):
    """The class is whether three flat columns all lie beyond their limits."""
    cells = rng.random((10 * len(y), 6))
    is_beyond = (cells[:, :3] > [0.17, 0.31, 0.23]).all(axis=1)
    return np.where(y[:, None], cells[is_beyond][: len(y)], cells[~is_beyond][: len(y)])


def classifier_loss(table, n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows + 1000)
    X = table(rng, y)
    classifier = BNClassifier(random_state=0).fit(X[:n_rows], y[:n_rows])
    return log_loss(y[n_rows:], classifier.predict_proba(X[n_rows:]))


@pytest.mark.parametrize(
    ("table", "n_rows", "families"),
    [
        (shared_noise, 150, [factors.hidden_factors]),
        (opposite_tilts, 600, [gaussian.local_covariances]),
        (parity, 400, [latent.latent_classes, leaves.tree_leaves]),
        (stripes, 2000, [binned.histograms, binned.trees, leaves.tree_leaves]),
        (chains, 1500, [binned.trees]),
        (cutoffs, 800, [leaves.tree_leaves]),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_classifier_needs(monkeypatch, table, n_rows, families):
    loss = classifier_loss(table, n_rows)
    without(monkeypatch, Classification, *families)
    assert loss < 0.9 * classifier_loss(table, n_rows)


def test_leaves_are_networks_like_any_other(monkeypatch, tmp_path):
    without(monkeypatch, Classification, gaussian.local_covariances, latent.latent_classes)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    cells = cutoffs(rng, y)
    X = pd.DataFrame({"dose": cells[:, 0], "level": cells[:, 1], "flag": cells[:, 2] > 0.23})
    X = X.astype({"flag": "boolean"}).mask(rng.random(X.shape) < 0.05)
    classifier = BNClassifier(random_state=0).fit(X, y)
    member = list(classifier.choices_["members"]).index("leaves")
    mixture = classifier._state.fit.model.members[member]
    assert_allclose(np.bincount(mixture.groups, np.exp(mixture.log_weights)), 1)

    def likelihood(flag):
        rows = Rows(np.array([[flag]], np.int16), np.array([[0.1, np.nan]]))
        return np.exp(mixture.group_log_likelihood(rows, Options()))

    assert_allclose(likelihood(-1), likelihood(0) + likelihood(1))
    expected = classifier.predict_proba(X)
    save(classifier, tmp_path / "model.skbn")
    assert_allclose(load(tmp_path / "model.skbn").predict_proba(X), expected)
    rescaled = X.assign(dose=7 * X["dose"] + 3)
    refit = BNClassifier(random_state=0).fit(rescaled[::-1], y[::-1])
    assert_allclose(refit.predict_proba(rescaled), expected, atol=1e-5)


def test_no_leaves_are_grown_where_straight_lines_serve():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1000)
    classifier = BNClassifier(random_state=0).fit(rng.normal(size=(1000, 5)) + y[:, None] / 2, y)
    assert "leaves" not in classifier.choices_["losses"]


def test_no_leaf_is_a_patient_with_many_rows():
    rng = np.random.default_rng(0)
    subjects = np.append(np.arange(200), np.zeros(40, int))
    X, y = rng.random((240, 3)) + 5 * (subjects == 0)[:, None], (subjects % 200 == 0).astype(int)
    y[1:60] = 1
    X[1:60, 0] -= 1
    training = Training(Rows(np.empty((240, 0), np.int16), X), y, np.ones(240), (), 2, subjects)
    bins = binned.choose_bins(X, 16)
    tables = leaves._Grower(training, bins, rng).grow()[0].tables
    is_theirs = bins.lows > 3
    assert len(tables) >= 2
    assert (tables[:, is_theirs].sum(axis=1) < 0.5).all()


def test_a_classifier_needs_refinement(monkeypatch):
    def echoes(rng, y):
        """One weak clue is repeated ten times, and would outvote the others."""
        clues = (rng.random((len(y), 4)) < [0.65, 0.85, 0.85, 0.85]) == y[:, None]
        return np.c_[clues[:, [0] * 10 + [1, 2, 3]], rng.normal(size=len(y))]

    monkeypatch.setattr(Classification, "families", (latent.single_networks,))
    loss = classifier_loss(echoes, 1000)
    monkeypatch.setattr(Classification, "_refined", lambda _, member, __: member)
    assert loss < 0.8 * classifier_loss(echoes, 1000)


def few_factors(rng):
    return rng.normal(size=(60, 4)) @ rng.normal(size=(4, 300)) + rng.normal(size=(60, 300)) / 2


def many_ties(rng):
    turn = np.linalg.qr(rng.normal(size=(90, 90)))[0]
    return rng.normal(size=(2000, 90)) * np.geomspace(1, 100, 90) @ turn


def crossing_planes(rng):
    planes = rng.normal(size=(3, 3, 10))[rng.integers(3, size=900)]
    return np.vecmat(rng.normal(size=(900, 3)), planes) + rng.normal(size=(900, 10)) / 20


def prototypes(rng):
    cells = rng.integers(8, size=(40, 10))[rng.integers(40, size=800)]
    return letters(
        np.where(rng.random(cells.shape) < 0.1, rng.integers(8, size=cells.shape), cells)
    )


def markers(rng):
    return letters(np.cumsum(rng.random((200, 300)) < 0.1, axis=1) % 2)


def category_beside_genes(rng):
    genes = rng.normal(size=(600, 30))
    return pd.DataFrame(genes).assign(sign=np.where(genes.sum(axis=1) > 0, "up", "down"))


def imputer_error(table):
    """Of the text cells if there are any, and otherwise of the numbers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(table(rng))
    hidden = pd.DataFrame(rng.random(X.shape) < 0.05, columns=X.columns)
    filled, text = BNImputer(random_state=0).fit_transform(X.mask(hidden)), X.dtypes == "str"
    errors = (filled != X).loc[:, text] if text.any() else ((filled - X) / X.std()) ** 2
    return errors.to_numpy()[hidden[errors.columns]].mean()


@pytest.mark.parametrize(
    ("table", "families"),
    [
        (few_factors, [factors.hidden_factors]),
        (many_ties, [gaussian.shared_covariance, gaussian.local_covariances]),
        (crossing_planes, [gaussian.local_covariances]),
        (prototypes, [latent.latent_classes]),
        (markers, [graph.sparse_graphs]),
        (category_beside_genes, Imputation.families[-2:]),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_an_imputer_needs(monkeypatch, table, families):
    error = imputer_error(table)
    without(monkeypatch, Imputation, *families)
    assert error < 0.8 * imputer_error(table)


def test_fills_gain_from_columns_that_behave_alike(monkeypatch):
    def modules(rng):
        """Too many for a few factors, but each has columns enough to fill its own gaps."""
        return rng.normal(size=(45, 25)).repeat(40, axis=1) + rng.normal(size=(45, 1000)) / 3

    monkeypatch.setattr(Imputation, "families", (factors.hidden_factors,))
    error = imputer_error(modules)
    monkeypatch.setattr(factors, "_MOST_CLUSTERINGS", 0)
    assert error < 0.95 * imputer_error(modules)


@pytest.mark.parametrize("size", [1, 3], ids=["tied", "latent"])
def test_the_gradient_of_refinement_matches_finite_differences(size):
    rng, log_prior, power = np.random.default_rng(0), np.log([0.4, 0.6]), 0.7
    rows = Rows(rng.integers(3, size=(80, 2), dtype=np.int16), rng.normal(size=(80, 2)))
    rows, labels = rows.without(rng.random((80, 4)) < 0.2), np.arange(80) % 2
    training, weights = Training(rows, labels, np.ones(80), (3, 3), 2), rng.random(80) / 40
    space = Workspace(training, log_prior, Settings(), Budget(1e9, rows, (size,), (), 1, 1))
    family = latent.latent_classes if size > 1 else latent.single_networks
    start = next(family(space))[0].learn(training)
    objective = Objective([start], np.array([80.0]), power, np.float64)

    def value(point):
        """The labels' likelihood, and that of imagined rows from the start."""
        (mixture,), old = objective.networks(point), start.networks.blocks[0]
        logits = power * mixture.group_log_likelihood(rows, Options()) + log_prior
        total = weights @ (logits[np.arange(80), labels] - logsumexp(logits, axis=1))
        new, prior, groups = mixture.blocks[0], start.prior, mixture.groups
        shares = 0.01 * np.exp(start.networks.log_shares)
        tables, means = (
            shares[:, None] + strength[groups % len(strength)] / 80
            for strength in (prior.table_strength, prior.mean_strength)
        )
        scatter = (old.noise + (old.means - new.means) ** 2) / new.noise + np.log(new.noise)
        total += shares @ mixture.log_weights - (means * scatter).sum() / 2
        return total + (tables * old.probabilities * np.log(new.probabilities)).sum()

    point = objective.origin() + rng.normal(0, 0.2, objective.origin().shape)
    steps = 1e-5 * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(value(point + step) - value(point - step)) / 2e-5 for step in steps]
    assert_allclose(
        objective.gradient(point, rows, labels, weights[None]).ravel(), slopes, atol=1e-7
    )

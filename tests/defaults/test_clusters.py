"""The default mixture: what it finds, and what it tells of its clusters."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from skbn import BNMixture, save


def gapped(cells, rng, share=0.2):
    return pd.DataFrame(cells).add_prefix("x").mask(rng.random(np.shape(cells)) < share)


@pytest.mark.parametrize(("n_columns", "shift"), [(8, 3.0), (400, 0.7)])
def test_clusters_are_found_beneath_a_factor_that_misleads_k_means(n_columns, shift):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 3
    centres = shift * np.linalg.qr(rng.normal(size=(n_columns, 3)))[0].T * np.sqrt(n_columns / 3)
    depth = np.outer(rng.normal(size=240), rng.normal(6, 0.5, n_columns))
    X = gapped(centres[y] + depth + rng.normal(size=depth.shape), rng, 0.1)
    assert adjusted_rand_score(y, KMeans(3, random_state=0).fit_predict(X.fillna(0))) < 0.2
    assert adjusted_rand_score(y, BNMixture(3, random_state=0).fit_predict(X)) > 0.9


def test_clusters_that_differ_only_in_their_dependence_get_graphs():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    changes = rng.random((400, 8)) < np.where(y, 0.9, 0.1)[:, None]
    changes[:, 0] = rng.random(400) < 0.5
    mixture = BNMixture(random_state=0)
    assert (
        adjusted_rand_score(y, mixture.fit_predict(gapped(changes.cumsum(1) % 2, rng, 0.1))) > 0.8
    )
    assert min(mixture.choices_["n_edges"]) >= 7


@pytest.fixture(scope="module")
def blobs():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [100, 30, 20])
    cells = rng.normal(size=(150, 40)) + 4 * (np.arange(40) // 3 == y[:, None])
    X = gapped(100 + 7 * cells, rng).assign(
        site=np.where(y == 2, "lung", rng.choice(["a", "b"], 150))
    )
    return X, y, BNMixture(3, random_state=0).fit(X)


def test_networks_are_in_the_users_units_and_bic_finds_the_number_of_clusters(blobs):
    X, _, mixture = blobs
    likelihoods = np.exp([network.log_probability(X) for network in mixture.networks_]).T
    assert_allclose(mixture.score_samples(X), np.log(likelihoods @ mixture.weights_))
    assert_allclose(np.sort(mixture.weights_), np.array([20, 30, 100]) / 150, atol=0.02)
    assert mixture.bic(X) < min(BNMixture(size, random_state=0).fit(X).bic(X) for size in (1, 2, 4))


def test_markers_are_the_shifted_columns_with_their_observed_means(blobs):
    X, y, mixture = blobs
    markers = mixture.markers(X, 4)
    own = markers[markers["cluster"] == mixture.predict(X)[-1]].set_index("column")
    assert set(own.index) == {"x6", "x7", "x8", "site"}
    assert own.at["site", "state"] == "lung"
    expected = X["x6"][y == 2].mean(), X["x6"][y != 2].mean()
    assert_allclose(own.loc["x6", ["inside", "outside"]].tolist(), expected, rtol=1e-3)
    assert own.at["x6", "effect"] == pytest.approx(np.subtract(*expected) / X["x6"].std(), rel=0.01)


def test_real_clusters_are_stable_and_those_of_noise_are_not(blobs):
    X, _, mixture = blobs
    real = mixture.stability(X, n_resamples=4)
    assert sorted(real["size"]) == [20, 30, 100]
    assert real["stability"].min() > 0.9
    noise = X.iloc[:, 10:40]
    assert (
        BNMixture(3, random_state=0).fit(noise).stability(noise, n_resamples=4)["stability"].max()
        < 0.6
    )


def test_with_burden_as_a_covariate_the_groups_that_remain_are_found():
    rng = np.random.default_rng(0)
    y, burden = np.arange(800) % 2, rng.normal(0, 1.5, 800)
    drivers = 3.0 * (np.arange(60) // 4 == y[:, None])
    X = gapped(rng.random((800, 60)) < expit(burden[:, None] + drivers - 2), rng, 0.1).astype(float)
    assert adjusted_rand_score(y, BNMixture(structure="naive", random_state=0).fit_predict(X)) < 0.1
    X = X.assign(burden=burden, flat=1.0)
    mixture = BNMixture(covariates=["burden"], absent_columns="marginalize", random_state=0).fit(X)
    assert adjusted_rand_score(y, mixture.predict(X)) > 0.6
    assert adjusted_rand_score(y, mixture.predict(X.drop(columns="burden"))) > 0.6
    assert_allclose(mixture.predict_proba(X[["burden"]]), np.tile(mixture.weights_, (800, 1)))
    assert "burden" not in set(mixture.markers(X, None)["column"])
    drawn = mixture.sample(2000)[0]
    assert drawn["burden"].corr(drawn.iloc[:, :60].astype(float).sum(axis=1)) > 0.8


def test_constraints_are_obeyed_beside_a_constant_column(blobs):
    X = blobs[0].iloc[:, :5].assign(flat="same")
    mixture = BNMixture(required_edges=[("x4", "x0")], random_state=0).fit(X)
    assert all(("x4", "x0") in network.graph.edges for network in mixture.networks_)


def test_constraints_with_covariates_are_refused_for_what_they_are(blobs):
    mixture = BNMixture(required_edges=[("x4", "x0")], covariates=["x1"])
    with pytest.raises(ValueError, match="both covariates and constraints"):
        mixture.fit(blobs[0])


def test_no_saved_cluster_or_stratum_is_one_patient(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((200, 8)) < 0.3).assign(age=[*rng.normal(50, 3, 199), 70])
    mixture = BNMixture(covariates=["age"], random_state=0).fit(X)
    assert mixture.components()["weight"].min() > 4 / 200
    mixture = BNMixture(3, random_state=0).fit([[0.1, 0.2], [5.5, 1.5], [2.5, 9.5]])
    with pytest.raises(ValueError, match="a cluster has no other"):
        save(mixture, tmp_path / "mixture.skbn")

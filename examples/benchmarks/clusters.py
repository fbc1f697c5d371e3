"""BNMixture on the pan-cancer table, and on clusters that differ only in their dependences."""

from itertools import product

import numpy as np
import pandas as pd
from _common import run_parts, scorecard, timed
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split

from skbn import BayesianNetwork, BNMixture

N_CLUSTERS = 22


def fair_tree(n_nodes, rng):
    """A random tree of fair coins, each of which mostly copies or mostly negates its parent."""
    order = [f"x{node}" for node in rng.permutation(n_nodes)]
    parents, tables = {order[0]: ()}, {order[0]: np.array([[0.5, 0.5]])}
    for place, node in enumerate(order[1:], 1):
        same = rng.choice([0.15, 0.85])
        parents[node] = (order[rng.integers(place)],)
        tables[node] = np.array([[same, 1 - same], [1 - same, same]])
    return BayesianNetwork.from_arrays(dict.fromkeys(sorted(order), (0, 1)), parents, tables)


def compare_on_dependences(n_nodes, seed, n_rows=1000):
    rng = np.random.default_rng(seed)
    networks = [fair_tree(n_nodes, rng) for _ in range(3)]
    X = pd.concat([each.sample(n_rows, random_state=rng.integers(2**31)) for each in networks])
    X = X.mask(rng.random(X.shape) < 0.2)
    truth = np.repeat(np.arange(3), n_rows)
    best = adjusted_rand_score(truth, np.argmax([each.log_probability(X) for each in networks], 0))
    seconds, clusters = timed(lambda: BNMixture(3, random_state=seed).fit_predict(X))
    ours = adjusted_rand_score(truth, clusters)
    print(
        f"same marginals, {n_nodes} columns, sample {seed}  adjusted Rand {ours:.3f}, "
        f"true model {best:.3f} ({ours - best:+.3f})   {seconds:.1f} s"
    )


def dependences():
    """three known networks with the same marginals, and 20% gaps"""
    for n_nodes in (10, 30):
        for seed in range(3):
            compare_on_dependences(n_nodes, seed)


def pancancer():
    """22 clusters, with and without edges"""
    tasks, peers = scorecard("tasks"), scorecard("peers")
    X, _ = tasks.load("pancancer")
    train, test = train_test_split(X, test_size=1 / 3, random_state=0)
    for seed, structure in product(range(3), ("auto", "naive")):
        mixture = BNMixture(N_CLUSTERS, structure=structure, random_state=seed).fit(train)
        print(f"seed {seed}, {structure:5}  held-out log likelihood {mixture.score(test):.3f}")
    seconds, _ = timed(lambda: BNMixture(N_CLUSTERS, random_state=0).fit(X))

    def boost():
        for X_train, y_train, X_test, _ in tasks.folds("pancancer", "as-is"):
            peers.classifiers(X_train)["boosting"].fit(X_train, y_train).predict_proba(X_test)

    peer, _ = timed(boost)
    print(f"one start {seconds:.1f} s, boosting's three folds {peer:.1f} s (x{seconds / peer:.2f})")


if __name__ == "__main__":
    run_parts(__doc__, dependences, pancancer)

"""BNMixture on clusters that differ only in their dependences."""

import numpy as np
import pandas as pd
from _common import run_parts, timed
from sklearn.metrics import adjusted_rand_score

from skbn import BayesianNetwork, BNMixture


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


if __name__ == "__main__":
    run_parts(__doc__, dependences)

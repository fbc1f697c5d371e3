"""Small random networks, and their answers by enumeration and dense algebra."""

import itertools

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

from skbn import BayesianNetwork


def random_network(rng, n_categorical, n_continuous=0, density=0.45, zeros=0.0):
    """Nodes are declared in another order than that of the edges, and may have a single state."""
    names = [f"c{i}" for i in range(n_categorical)] + [f"g{i}" for i in range(n_continuous)]
    sizes = rng.choice([1, 2, 3, 4], n_categorical, p=[0.05, 0.5, 0.3, 0.15])
    states = dict.fromkeys(names) | {
        name: [f"s{state}" for state in range(size)]
        for name, size in zip(names, sizes, strict=False)
    }
    parents, tables = {}, {}
    for position, name in enumerate(names):
        chosen = [other for other in names[:position] if rng.random() < density]
        parents[name] = rng.permutation(chosen).tolist()[:4]
        n_rows = int(np.prod([len(states[parent] or "x") for parent in parents[name]]))
        if states[name]:
            table = rng.uniform(0.05, 1, (n_rows, len(states[name])))
            table *= (rng.random(table.shape) >= zeros) | (
                table == table.max(axis=1, keepdims=True)
            )
            tables[name] = table / table.sum(axis=1, keepdims=True)
        else:
            n_slopes = sum(states[parent] is None for parent in parents[name])
            weights = rng.normal(0, 0.8, (n_rows, 1 + n_slopes))
            tables[name] = np.column_stack([weights, rng.uniform(0.3, 2, n_rows)])
    declared = {name: states[name] for name in rng.permutation(names).tolist()}
    return BayesianNetwork.from_arrays(declared, parents, tables)


def with_gaps(network, rng, n_rows):
    X = network.sample(n_rows, random_state=int(rng.integers(1000)))
    return X.mask(rng.random(X.shape) < rng.random((n_rows, 1)))


class Enumeration:
    """Every joint state of the categorical nodes, with the normal distribution of the others."""

    def __init__(self, network):
        self.network, states, parents = network, network.states, network.parents
        self.categorical = [node for node in network.nodes if states[node]]
        self.continuous = [node for node in network.nodes if not states[node]]
        combinations = list(itertools.product(*(range(len(states[n])) for n in self.categorical)))
        self.codes = dict(zip(self.categorical, np.array(combinations, int).T, strict=True))
        count, size = len(combinations), len(self.continuous)
        self.rows, self.prior = {}, np.ones(count)
        slopes, intercepts, noise = np.zeros((count, size, size)), *np.zeros((2, count, size))
        for node in network.nodes:
            self.rows[node] = np.zeros(count, int)
            for parent in filter(states.get, parents[node]):
                self.rows[node] = self.rows[node] * len(states[parent]) + self.codes[parent]
            table = network.table(node).iloc[self.rows[node]]
            if states[node]:
                self.prior *= table.to_numpy()[np.arange(count), self.codes[node]]
                continue
            place = self.continuous.index(node)
            intercepts[:, place], noise[:, place] = table["intercept"], table["variance"]
            for parent in table.columns[1:-1]:
                slopes[:, place, self.continuous.index(parent)] = table[parent]
        spread = np.linalg.inv(np.eye(size) - slopes)
        self.means = np.einsum("kij,kj->ki", spread, intercepts)
        self.covariances = np.einsum("kij,kj,klj->kil", spread, noise, spread)

    def given(self, evidence):
        """P(evidence), and each joint state's posterior, conditional mean and covariance."""
        weights, means, covariances = self.prior.copy(), self.means.copy(), self.covariances.copy()
        for node in set(evidence) & set(self.categorical):
            weights *= self.codes[node] == self.network.states[node].index(evidence[node])
        seen = [place for place, node in enumerate(self.continuous) if node in evidence]
        values = np.array([evidence[self.continuous[place]] for place in seen])
        for k in np.flatnonzero(weights) if seen else []:
            inner = covariances[k][np.ix_(seen, seen)]
            weights[k] *= multivariate_normal(means[k, seen], inner).pdf(values)
            gain = np.linalg.solve(inner, covariances[k, seen]).T
            means[k] += gain @ (values - means[k, seen])
            covariances[k] -= gain @ covariances[k, seen]
        return weights.sum(), weights / (weights.sum() or 1), means, covariances

    def joint(self, nodes, evidence):
        table = np.zeros([len(self.network.states[node]) for node in nodes])
        np.add.at(table, tuple(self.codes[node] for node in nodes), self.given(evidence)[1])
        return table

    def moments(self, evidence):
        _, weights, means, covariances = self.given(evidence)
        mean = weights @ means
        spread = covariances + np.einsum("ki,kj->kij", means - mean, means - mean)
        covariance = np.einsum("k,kij->ij", weights, spread)
        return pd.Series(mean, self.continuous), pd.DataFrame(
            covariance, self.continuous, self.continuous
        )


def evidence_of(X):
    return [row.dropna().to_dict() for _, row in X.iterrows()]

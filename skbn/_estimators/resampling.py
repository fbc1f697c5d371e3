"""Refit an estimator on bootstrap samples, to see which of its edges and clusters recur."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from skbn._arrays import Floats, Ints
from skbn._estimators import checks
from skbn._estimators.base import NetworkEstimator
from skbn._estimators.labels import read_subjects
from skbn._table import as_table


def bootstrap[Found](
    fitted: NetworkEstimator,
    X: Any,
    y: Any,
    groups: Any,
    strata: Ints,
    n_resamples: int,
    read: Callable[[Any], Found],
) -> list[Found]:
    """What ``read`` finds in each refit. Patients are drawn whole, and within their ``strata``."""
    subjects = np.arange(len(strata)) if groups is None else read_subjects(groups, as_table(X))
    _, firsts, subjects = np.unique(subjects, return_index=True, return_inverse=True)
    rng, jobs = np.random.default_rng(fitted._state.seed), []
    members = pd.Series(strata[firsts]).groupby(strata[firsts]).indices.values()
    for _ in range(checks.check_count("n_resamples", n_resamples)):
        drawn = np.concatenate([rng.choice(own, len(own)) for own in members])
        jobs.append((np.bincount(drawn, minlength=len(firsts))[subjects], int(rng.integers(2**31))))

    # A sample may lack a rare state, or make a column look like one of another type.
    types = {
        variable.name: "continuous" if variable.states is None else list(variable.states)
        for variable in fitted._state.codec.variables
    }
    blank = clone(fitted).set_params(categorical_features=types, n_jobs=1, verbose=False)
    with warnings.catch_warnings(action="ignore"):  # the fit on all rows has given them once
        return list(fitted._workers().map(partial(_refit, blank, X, y, read), jobs, "Resamples"))


def _refit[Found](
    blank: Any, X: Any, y: Any, read: Callable[[Any], Found], job: tuple[Floats, int]
) -> Found:
    weights, seed = job
    return read(clone(blank).set_params(random_state=seed).fit(X, y, weights))


def overlaps(clusters: Ints, others: Ints, size: int) -> Floats:
    """Jaccard's index of each cluster with each of the others."""
    both = np.bincount(clusters * size + others, minlength=size**2).reshape(size, size)
    return np.asarray(both / np.maximum(both.sum(axis=1)[:, None] + both.sum(axis=0) - both, 1))

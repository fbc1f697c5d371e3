"""The default imputer beside its peers: time, skewed data, intervals, and very wide tables."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from _common import in_new_process, run_parts, scorecard, timed, with_gaps

from skbn import BNImputer

tasks, peers = scorecard("tasks"), scorecard("peers")
EXPRESSION = ("tcga_breast_mrna", "lymphoma_alizadeh", "metabric_ic10")


def impute(X):
    return BNImputer(random_state=0).fit_transform(X)


def error(complete, X, filled):
    """The root mean squared error over the hidden cells, in deviations of their columns."""
    scaled = (pd.DataFrame(filled, X.index, X.columns) - complete) / complete.std().replace(0, 1)
    return np.sqrt(np.nanmean(scaled.to_numpy()[X.isna()] ** 2))


def times():
    """the scorecard's tasks, and how many times as long the slow peers take"""
    for name in tasks.IMPUTE:
        runs, line = peers.imputers(tasks.load(name)[0]), ""
        ours = timed(tasks.score_imputer, name, impute, repeats=2)[0]
        for peer in runs.keys() & {"miss-forest", "iterative" if name in EXPRESSION else None}:
            line += f"   {peer} x{timed(tasks.score_imputer, name, runs[peer])[0] / ours:.1f}"
        print(f"{name:18} {ours:4.1f} s{line}")


def copies(name):
    """A table of base-2 logarithms, also as raw intensities and as counts drawn from them."""
    logs = tasks.load(name)[0]
    rates, rng = (2 ** (logs - logs.median())).fillna(0), np.random.default_rng(0)
    counts = {f"counts near {size}": logs * 0 + rng.poisson(size * rates) for size in (20, 1)}
    return {"as it is": logs, "intensities": 2**logs, **counts}


def skewed():
    """errors on a fifth of the cells, and the share of them within their 90% intervals"""
    for name in EXPRESSION:
        for kind, complete in copies(name).items():
            X = with_gaps(complete, 0.2)
            imputer, runs = BNImputer(random_state=0).fit(X), peers.imputers(X)
            fills = {"skbn": imputer.transform(X)}
            if kind != "as it is":
                fills |= {peer: runs[peer](X) for peer in ("knn", "soft-impute")}
            posterior, truth = imputer.posterior(X), pd.Series(complete.to_numpy()[X.isna()])
            inside = truth.between(posterior["lower"], posterior["upper"])[truth.notna()]
            errors = "  ".join(f"{by} {error(complete, X, fill):.3f}" for by, fill in fills.items())
            print(f"{name:18} {kind:14} covered {inside.mean():.1%}   {errors}")


def _impute_simulated(run, n_genes):
    rng = np.random.default_rng(0)
    strengths = 1 / np.sqrt(np.arange(1, 41))
    signal = rng.normal(size=(500, 40)) * strengths @ rng.normal(size=(40, n_genes))
    complete = pd.DataFrame(signal + rng.normal(size=signal.shape) * rng.uniform(1, 2, n_genes))
    X = with_gaps(complete, 0.1)
    run(X.iloc[:30, :100])  # load the kernels
    seconds, filled = timed(run, X)
    return seconds, error(complete, X, filled)


def wide():
    """500 simulated samples with 40 factors and 10% gaps"""
    soft_impute = partial(peers.through_one_hot, peers.soft_impute)
    jobs = [("skbn", impute, size) for size in (2000, 5000, 10_000, 20_000)]
    for name, run, n_genes in [*jobs, ("soft-impute", soft_impute, 20_000)]:
        (seconds, nrmse), peak = in_new_process(_impute_simulated, run, n_genes)
        print(f"{name:12} {n_genes:6,} genes {seconds:6.1f} s {peak:6.0f} MiB   error {nrmse:.4f}")


warnings.simplefilter("ignore")
if __name__ == "__main__":
    run_parts(__doc__, times, skewed, wide)

"""The experiment of arXiv:2112.09217: the error of P(evidence) against time, for each method.

The paper's grid varies one thing at a time. The denser graphs after it are where the subgroup
method has to sample, which a small budget forces sooner.
"""

import argparse
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from _common import timed, with_gaps

from skbn import SamplingWarning
from skbn.datasets import make_network

BASE = {"n_nodes": 50, "graph": "erdos_renyi", "n_neighbours": 2, "observed": 0.5, "n_states": 2}
PAPER = {
    "50 nodes (base)": {},
    **{f"{size} nodes": {"n_nodes": size} for size in (100, 200)},
    **{
        f"{graph}, 100 nodes": {"graph": graph, "n_nodes": 100}
        for graph in ("island", "barabasi_albert", "watts_strogatz")
    },
    **{f"{count} neighbours": {"n_neighbours": count} for count in (1.4, 2.76)},
    **{f"{share:.0%} observed": {"observed": share} for share in (0.2, 0.8)},
    **{f"{count} states": {"n_states": count} for count in (4, 8)},
}
DENSE = {
    f"200 nodes, {count} neighbours": {"n_nodes": 200, "n_neighbours": count}
    for count in (3, 3.5, 4, 4.5)
}
DENSE_BUDGET, REFERENCE_BUDGET = 2**8, 2**24
N_NETWORKS, N_ROWS, N_REPEATS = 10, 100, 10
SAMPLE_SIZES = (100, 1000, 10_000)
METHODS = ("subgroup", "lbp", "gibbs")


def cases(changes):
    """Random networks, each with rows of evidence."""
    settings = BASE | changes
    missing = 1 - settings.pop("observed")
    for seed in range(N_NETWORKS):
        network = make_network(**settings, random_state=seed)
        yield network, with_gaps(network.sample(N_ROWS, random_state=seed), missing, seed)


def exact_share(changes):
    errors = [network.estimate(X, n_samples=10)["standard_error"] for network, X in cases(changes)]
    return (pd.concat(errors) == 0).mean()


def curves(changes, **budget):
    """For each method and sample size, the median over networks of one row's seconds and NRMSE."""
    results = []
    for network, X in cases(changes):
        row = X[:1]
        reference = network.estimate(row, max_table_size=REFERENCE_BUDGET).iloc[0]
        if reference["standard_error"]:
            continue
        for method, n_samples in pd.MultiIndex.from_product([METHODS, SAMPLE_SIZES]):
            options = {"method": method, "n_samples": n_samples, **budget}
            runs = [
                timed(network.log_probability, row, random_state=seed, **options)
                for seed in range(N_REPEATS)
            ]
            seconds, logs = zip(*runs, strict=True)
            errors = np.expm1(np.ravel(logs) - reference["log_probability"])
            results.append((method, n_samples, np.median(seconds), np.sqrt(np.mean(errors**2))))
    table = pd.DataFrame(results, columns=["method", "n_samples", "seconds", "nrmse"])
    return table.groupby(["method", "n_samples"]).median()


def draw(ax, title, table):
    for method in METHODS:
        curve = table.loc[method]
        is_exact = (curve["nrmse"] < 1e-12).all()
        ax.plot(1000 * curve["seconds"], curve["nrmse"] * (not is_exact), "o-", label=method)
    ax.set_yscale("symlog", linthresh=1e-4, linscale=0.5)
    ax.set(title=title, xscale="log", ylim=(-4e-5, 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path("figures"), metavar="FOLDER")
    folder = parser.parse_args().figures
    warnings.simplefilter("ignore", SamplingWarning)
    figure, axes = plt.subplots(4, 4, figsize=(13, 10), sharex=True, sharey=True)
    print("Rows exact by default; then NRMSE and milliseconds for one row, at 1,000 draws")
    for ax, (name, changes) in zip(axes.flat, (PAPER | DENSE).items(), strict=True):
        table = curves(changes, **({"max_table_size": DENSE_BUDGET} if name in DENSE else {}))
        draw(ax, f"{name}\nbudget of {DENSE_BUDGET}" if name in DENSE else name, table)
        cells = [
            f"{method} {line.nrmse:.4f} in {1000 * line.seconds:5.1f}"
            for method, line in table.xs(1000, level="n_samples").iloc[::-1].iterrows()
        ]
        print(f"{name:28} {exact_share(changes):6.1%}   {'   '.join(cells)}", flush=True)
    axes[0, 0].legend(frameon=False)
    figure.supxlabel("Milliseconds for one row, at 100, 1,000 and 10,000 draws")
    figure.supylabel("NRMSE of P(evidence)")
    figure.tight_layout()
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "sampling_grid.png", dpi=80)


if __name__ == "__main__":
    main()

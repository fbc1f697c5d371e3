"""Impute a gene-expression table, compare with nearest neighbours, and draw the result.

Without arguments the table is simulated. Or pass a CSV file with samples in rows, their names in
the first column, and genes in the others. Needs skbn[plot].
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer

from skbn import BNImputer
from skbn.plot import plot_imputation

HIDDEN_SHARE = 0.15


def simulate(rng, n_samples=120, n_genes=600, n_pathways=8):
    """Raw intensities: positive and skewed, with each gene driven by a few pathways."""
    shape = n_pathways, n_genes
    responses = rng.normal(0, 0.4, shape) * (rng.random(shape) < 0.3)
    logs = rng.normal(size=(n_samples, n_pathways)) @ responses + rng.normal(6, 1, n_genes)
    intensities = np.exp(logs + rng.normal(0, 0.25, logs.shape))
    return pd.DataFrame(intensities).add_prefix("gene").add_prefix("sample", axis=0)


def nearest_neighbours(X):
    mean, deviation = X.mean(), X.std().replace(0, 1)
    imputer = KNNImputer(n_neighbors=10, weights="distance").set_output(transform="pandas")
    return imputer.fit_transform((X - mean) / deviation) * deviation + mean


def draw(complete, hidden, fills, posterior):
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
    mean, deviation = complete.mean(), complete.std()
    for name, filled in reversed(fills.items()):
        x, y = (((table - mean) / deviation).to_numpy()[hidden] for table in (complete, filled))
        left.scatter(x, y, s=4, alpha=0.4, linewidths=0, label=name)
    left.axline((0, 0), slope=1, color="grey", linewidth=1)
    left.set(xlabel="True value", ylabel="Fill", title="Hidden cells, in deviations of their gene")
    left.legend(markerscale=4, frameon=False)
    plot_imputation(posterior, posterior["column"].mode()[0], truth=complete, ax=right)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", type=Path)
    parser.add_argument("--figures", type=Path, default=Path("figures"), metavar="FOLDER")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    complete = pd.read_csv(arguments.table, index_col=0) if arguments.table else simulate(rng)
    hidden = (rng.random(complete.shape) < HIDDEN_SHARE) & complete.notna().to_numpy()
    X = complete.mask(hidden)
    source = arguments.table or "Simulated intensities"
    print(f"{source}: {len(X)} samples, {X.shape[1]} genes; {hidden.sum():,} cells hidden.")

    imputer = BNImputer(random_state=0).fit(X)
    fills = {"BNImputer": imputer.transform(X), "KNNImputer": nearest_neighbours(X)}
    print("Root mean squared error, in standard deviations of each gene")
    for name, filled in (fills | {"Gene means": X.fillna(X.mean())}).items():
        errors = ((filled - complete) / complete.std().replace(0, 1)).to_numpy()[hidden]
        print(f"  {name:11}{np.sqrt(np.mean(errors**2)):.3f}")

    posterior = imputer.posterior(X, level=0.9)
    truth = pd.Series(complete.to_numpy()[X.isna()])  # row by row, like the posterior
    inside = truth.between(posterior["lower"], posterior["upper"])[truth.notna()]
    print(f"The 90% intervals hold {inside.mean():.1%} of the hidden values.")

    arguments.figures.mkdir(parents=True, exist_ok=True)
    path = arguments.figures / "imputation.png"
    draw(complete, hidden, fills, posterior).savefig(path, dpi=150)
    print(f"Saved {path}")


if __name__ == "__main__":
    main()

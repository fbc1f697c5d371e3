"""Cluster 8,198 tumours by their mutations in 201 genes, without their cancer types.

The data and the published clusters are those of Kuipers, Thurnherr et al. (bioRxiv 187260), from
TCGA. Needs skbn[datasets,plot]. The first run downloads the data.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from skbn import BNMixture
from skbn.datasets import fetch_pancancer
from skbn.plot import plot_clusters


def share_explained(values, groups):
    """The share of the values' variance that lies between the groups."""
    return values.groupby(np.asarray(groups)).transform("mean").var() / values.var()


def describe(X, cancer_types, clusters, markers):
    """One line for each cluster."""
    mutated = markers[markers["state"] == 1].groupby("cluster")["column"].agg(" ".join)
    lines = {
        cluster: {
            "tumours": len(rows),
            "median mutations": rows.sum(axis=1).median(),
            "commonest type": cancer_types[rows.index].mode()[0],
            "its share": cancer_types[rows.index].value_counts(normalize=True).max(),
            "often mutated": mutated.get(cluster, ""),
        }
        for cluster, rows in X.groupby(clusters)
    }
    return pd.DataFrame.from_dict(lines, orient="index")


def main(quick, folder):
    study = fetch_pancancer()
    every = slice(None, None, 8 if quick else 1)
    genes, cancer_types, published = study.data[every], study.target[every], study.clusters[every]
    n_clusters = 4 if quick else published.nunique()

    # A tumour with many mutations has more of nearly every one, so clusters can follow that alone.
    burden = np.log1p(genes.sum(axis=1))
    X = genes.assign(burden=burden)
    mixture = BNMixture(
        n_clusters, covariates=["burden"], absent_columns="marginalize", random_state=0
    )
    clusters = mixture.fit_predict(X)
    table = describe(genes, cancer_types, clusters, mixture.markers(X, 3))
    table = table.join(mixture.stability(X, n_resamples=2 if quick else 10)["stability"])
    print(table.sort_values("stability", ascending=False).round(2).to_string())

    groupings = {
        "these clusters": clusters,
        "without the covariate": BNMixture(n_clusters, random_state=0).fit_predict(genes),
        "published clusters": published,
        "number of mutations alone": pd.qcut(burden, n_clusters, labels=False, duplicates="drop"),
    }
    agreement = {
        name: {
            "AMI with published": adjusted_mutual_info_score(published, groups),
            "AMI with cancer type": adjusted_mutual_info_score(cancer_types, groups),
            "variance of log mutations explained": share_explained(burden, groups),
        }
        for name, groups in groupings.items()
    }
    print("\nAMI is adjusted mutual information: 0 by chance, 1 for the same grouping.")
    print(pd.DataFrame(agreement).T.round(2).to_string())

    panel = genes[genes.mean().nlargest(50).index]
    kept = np.mean(mixture.predict(panel) == clusters)
    print(f"\nFrom the 50 most often mutated genes alone, {kept:.0%} keep their cluster.")

    folder.mkdir(parents=True, exist_ok=True)
    plot_clusters(mixture, X).figure.savefig(folder / "clusters.png", dpi=300)
    print(f"Saved the heat map in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="4 clusters of every eighth tumour")
    parser.add_argument("--figures", type=Path, default=Path("pancancer_figures"), metavar="FOLDER")
    arguments = parser.parse_args()
    main(arguments.quick, arguments.figures)

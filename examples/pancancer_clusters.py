"""Cluster 8,198 tumours by their mutations in 201 genes, without their cancer types.

The data and the published clusters are those of Kuipers, Thurnherr et al. (bioRxiv 187260), from
TCGA. The first run downloads them.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score

from skbn import BNMixture
from skbn.datasets import fetch_pancancer


def share_explained(values, groups):
    """The share of the values' variance that lies between the groups."""
    return values.groupby(np.asarray(groups)).transform("mean").var() / values.var()


def describe(X, cancer_types, clusters):
    """One line for each cluster."""
    lines = {
        cluster: {
            "tumours": len(rows),
            "median mutations": rows.sum(axis=1).median(),
            "commonest type": cancer_types[rows.index].mode()[0],
            "its share": cancer_types[rows.index].value_counts(normalize=True).max(),
            "most enriched genes": " ".join((rows.mean() - X.mean()).nlargest(3).index),
        }
        for cluster, rows in X.groupby(clusters)
    }
    return pd.DataFrame.from_dict(lines, orient="index").sort_values("median mutations")


def main(quick):
    study = fetch_pancancer()
    every = slice(None, None, 8 if quick else 1)
    X, cancer_types, published = study.data[every], study.target[every], study.clusters[every]
    n_clusters = 4 if quick else published.nunique()

    mixture = BNMixture(n_clusters, absent_columns="marginalize", random_state=0)
    clusters = mixture.fit_predict(X)
    print(describe(X, cancer_types, clusters).round(2).to_string())

    # A tumour with many mutations has more of nearly every one, so clusters can follow that alone.
    burden = np.log1p(X.sum(axis=1))
    groupings = {
        "these clusters": clusters,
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

    panel = X[X.mean().nlargest(50).index]
    kept = np.mean(mixture.predict(panel) == clusters)
    print(f"\nFrom the 50 most often mutated genes alone, {kept:.0%} keep their cluster.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="4 clusters of every eighth tumour")
    main(parser.parse_args().quick)

"""Classify kidney tumours from a gene panel that the model was not trained on.

This repeats the study of Bayer, Moffa, Beerenwinkel and Kuipers (arXiv:2112.09217). A classifier
learns clear cell (ccRCC) against papillary (pRCC) carcinoma from 70 genes in TCGA, and then calls
25 Korean patients whose panel holds 26 of those genes. The other 44 are summed out.

Needs skbn[datasets,plot], and downloads six small files once.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from skbn import BNClassifier, edge_confidence
from skbn.datasets import fetch_kidney_cancer
from skbn.plot import plot_explanation, plot_networks

CLASSES = np.array(["ccRCC", "pRCC"])
N_FOLDS = 5

# The paper's accuracies, with the AUC and log loss of its saved predictions.
PAPER_ON_KOREA = {
    ("paper", "summed out"): {"accuracy": 19 / 25, "AUC": 0.835, "log loss": 0.616},
    ("paper", "refit on the panel"): {"accuracy": 17 / 25, "AUC": 0.805, "log loss": 0.629},
}
PAPER_ON_TCGA = {("paper", "all genes, as reported"): {"accuracy": 0.83}}


def make_classifiers(interactions, class_prior):
    """The models, which were chosen without a look at the Korean patients."""
    shared = {"class_prior": class_prior, "absent_columns": "marginalize", "random_state": 0}
    return {
        "search, STRING prior": BNClassifier("search", edge_prior=interactions, **shared),
        "auto": BNClassifier(**shared),
    }


def predict_from_panel(train, y, test, panel, interactions, class_prior):
    """P(pRCC) for each model, and each way to cope with the genes that the panel lacks."""
    predictions = {}
    refits = make_classifiers(interactions, class_prior)
    for name, classifier in make_classifiers(interactions, class_prior).items():
        classifier.fit(train, y)
        zeros = test[panel].reindex(columns=train.columns, fill_value=0)
        ways = {
            "summed out": classifier.predict_proba(test[panel]),
            "refit on the panel": refits[name].fit(train[panel], y).predict_proba(test[panel]),
            "filled with zeros": classifier.predict_proba(zeros),
        }
        if set(train.columns) <= set(test.columns):
            ways["all genes"] = classifier.predict_proba(test)
        predictions |= {(name, way): probabilities[:, 1] for way, probabilities in ways.items()}
    predictions["majority", "always ccRCC"] = (y == "pRCC").mean()
    return pd.DataFrame(predictions, test.index)


def cross_validate(kidney, panel):
    """Held-out predictions for TCGA. A patient's rows never straddle two folds."""
    X, y = kidney.data, kidney.target
    folds = StratifiedGroupKFold(N_FOLDS, shuffle=True, random_state=0).split(X, y, kidney.groups)
    parts = [
        predict_from_panel(
            X.iloc[train], y.iloc[train], X.iloc[test], panel, kidney.interactions, None
        )
        for train, test in folds
    ]
    return pd.concat(parts).loc[X.index]


def report(title, predictions, y, published):
    scores = {
        name: {
            "accuracy": accuracy_score(y, CLASSES[(p > 0.5).astype(int)]),
            "AUC": roc_auc_score(y, p),
            "log loss": log_loss(y, p),
        }
        for name, p in predictions.items()
    }
    table = pd.DataFrame.from_dict(scores | published, orient="index")
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")


def explain_first_patient(kidney, panel, folder):
    classifiers = make_classifiers(kidney.interactions, "uniform")
    classifier = classifiers["search, STRING prior"].fit(kidney.data, kidney.target)
    patient = kidney.korea_data[panel].head(1)
    explanation = classifier.explain(patient)
    call = explanation.calls.iloc[0]
    print(
        f"\nPatient {call.name}, diagnosed {kidney.korea_target.iloc[0]}, is called "
        f"{call['called']} with log-odds {call['log_odds']:.2f}. The strongest findings:"
    )
    print(explanation.row(0).head(5).round(2).to_string())
    print("\nThe unmeasured genes that would tell most about the subtype, in bits:")
    print(classifier.value_of_information(patient).iloc[0].nlargest(3).round(3).to_string())

    folder.mkdir(parents=True, exist_ok=True)
    plot_explanation(explanation).figure.savefig(folder / "explanation.png", dpi=150)
    edges = edge_confidence(classifier, kidney.data, kidney.target, groups=kidney.groups)
    print("\nThe edges that at least half of the bootstrap refits hold:")
    print(edges[edges["confidence"] >= 0.5].round(2).to_string(index=False))
    axes = plot_networks(edges[edges["confidence"] >= 0.25])
    axes[0].figure.savefig(folder / "networks.png", dpi=300)
    axes = plot_networks(classifier.networks_, evidence=patient.iloc[0])
    axes[0].figure.savefig(folder / "subgroups.png", dpi=300)
    print(f"\nSaved the figures in {folder}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figures", type=Path, default=Path("kidney_figures"), metavar="FOLDER")
    folder = parser.parse_args().figures

    kidney = fetch_kidney_cancer()
    # The paper matches genes by spelling, and so misses that the panel's KMT2D is TCGA's MLL2.
    panel = [gene for gene in kidney.data if gene in kidney.korea_data]
    print(f"TCGA has {kidney.data.shape[1]} genes, and the Korean panel {len(panel)} of them.")

    korea = kidney.korea_data[panel]
    predictions = predict_from_panel(
        kidney.data, kidney.target, korea, panel, kidney.interactions, "uniform"
    )
    title = f"{len(korea)} Korean patients (too few to rank methods), with equal class priors"
    report(title, predictions, kidney.korea_target, PAPER_ON_KOREA)
    title = f"{len(kidney.data)} TCGA tumours in {N_FOLDS} folds by patient, with fitted priors"
    report(title, cross_validate(kidney, panel), kidney.target, PAPER_ON_TCGA)
    explain_first_patient(kidney, panel, folder)


if __name__ == "__main__":
    main()

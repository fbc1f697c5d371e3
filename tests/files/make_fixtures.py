"""Write the files of the current format, which every later release must open.

    python -m tests.files.make_fixtures

Once a format is released, its files stay as they are. A new format gets a new folder.
"""

import datetime as dt
import json
import warnings
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import networkx as nx
import numpy as np
import pandas as pd

import skbn
from skbn import BayesianNetwork, BNClassifier, BNImputer, BNMixture
from skbn._files.archive import FORMAT_VERSION
from skbn.datasets import make_network
from tests.files.tables import TABLES, simulate_table

FOLDER = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
FILES = sorted(Path(__file__).parent.glob("format_*/*.skbn"))
EDGES = [("gene", "stage"), ("stage", "level"), ("level", "dose")]
LABELS = (
    *["HLA-A", "a, b", "é\n", "\ud800", b"\xff", 2**70, -3, 0.1, float("inf"), True],
    *[("a", (1, None)), frozenset({1, 2}), Decimal("2.50"), np.int8(7), np.str_("s")],
    *[np.float32(0.3), np.datetime64("2019-01-02"), dt.date(2020, 1, 2), dt.time(3, 4)],
    *[dt.datetime(2020, 1, 2, 3, tzinfo=ZoneInfo("Asia/Seoul")), dt.timedelta(1, 2, 3)],
    *[pd.Timestamp("2021-01-02", tz="Asia/Seoul"), pd.Timestamp("2022-01-02 03:04:05.000000006")],
    *[pd.Timedelta("90s"), pd.Period("2020Q1"), pd.Interval(0.5, 2.0, "left")],
)
DEFAULTS = [
    (BNClassifier, "panel", 80),
    (BNClassifier, "steps", 1500),
    (BNClassifier, "markers", 600),
    (BNClassifier, "tilted", 200),
    (BNImputer, "wide", 14),
    (BNImputer, "tilted", 150),
    (BNImputer, "twins", 40),
    (BNImputer, "markers", 200),
    (BNImputer, "ratings", 200),
]
CHANGED = [
    "classifier_batches",
    "classifier_codes",
    "classifier_panel",
    "classifier_steps",
    "imputer_assays",
    "imputer_auto",
    "imputer_given",
    "imputer_links",
    "imputer_ratings",
    "imputer_scores",
    "mixture_strata",
]


def simulate(n_rows, seed):
    """A mixed table with gaps, a skewed column and one with spikes; and its labels."""
    rng = np.random.RandomState(seed)  # its stream never changes
    y = rng.randint(2, size=n_rows)
    gene = (rng.uniform(size=n_rows) < 0.2 + 0.6 * y).astype(int)
    stage = np.where(rng.uniform(size=n_rows) < 0.6, gene, rng.randint(3, size=n_rows))
    level = stage + rng.normal(size=n_rows)
    X = pd.DataFrame(
        {
            "gene": gene,
            "stage": np.array(["I", "II", "très avancé"])[stage],
            "level": level,
            "dose": np.exp(level + rng.normal(0, 0.3, n_rows)),
            "spikes": 2 * rng.randint(3, size=n_rows) + y + rng.normal(0, 0.01, n_rows),
        }
    )
    return X.mask(rng.uniform(size=X.shape) < 0.15), np.array(["no", "yes"])[y]


def counts(n_rows, seed):
    """An array of counts, with -1 for gaps and a blank column."""
    rng = np.random.RandomState(seed)
    cells = rng.poisson(rng.gamma(5, 5, (n_rows, 1)), (n_rows, 4))
    return np.where(rng.uniform(size=cells.shape) < [0.2, 0.2, 0.2, 1], -1, cells)


def make_models():
    X, y = simulate(400, seed=0)
    seeded = {"random_state": 0, "max_iter": 500}
    hidden = {"hidden": {"h": 2, "z": "continuous"}, "tol": 1e-2, **seeded}
    with_hidden = [*EDGES, ("h", "gene"), ("h", "spikes"), ("z", "level"), ("z", "dose")]
    estimators = {
        "classifier_given": BNClassifier(EDGES, class_prior={"no": 1, "yes": 3}, **seeded),
        "classifier_target": BNClassifier([*EDGES, ("y", "gene")], target="y", **seeded),
        "classifier_auto": BNClassifier(**seeded),
        "classifier_parameters": BNClassifier(
            nx.DiGraph(EDGES),
            class_prior=pd.Series({"no": 1, "yes": 3}),
            missing_values=[pd.NA, pd.NaT],
            random_state=np.random.RandomState(0),
        ),
        "imputer_parameters": BNImputer(
            "tree", forbidden_edges={EDGES[0]}, random_state=np.random.default_rng(0)
        ),
        "imputer_given": BNImputer(with_hidden, **hidden),
        "imputer_auto": BNImputer(**seeded),
        "mixture_given": BNMixture(2, structure=EDGES, **seeded),
        "mixture_auto": BNMixture(2, **seeded),
        "mixture_strata": BNMixture(2, covariates=["spikes"], **seeded),
        "imputer_links": BNImputer("tree", edge_prior=nx.Graph(EDGES), **seeded),
        "imputer_scores": BNImputer(
            "tree", edge_prior=pd.DataFrame(EDGES).assign(score=0.9), **seeded
        ),
    }
    models = {name: estimator.fit(X, y) for name, estimator in estimators.items()}
    models["imputer_auto"].fit(X[:60])  # it grows with the rows, and the files should be small
    for kind, table, n_rows in DEFAULTS:
        name = f"{kind.__name__[2:].lower()}_{table}"
        models[name] = kind(random_state=0).fit(*simulate_table(table, n_rows, seed=0))
    for kind, table in [(BNImputer, "assays"), (BNClassifier, "batches")]:
        estimator = kind(covariates=[f"{table}_0"], random_state=0)
        name = f"{kind.__name__[2:].lower()}_{table}"
        models[name] = estimator.fit(*simulate_table(table, 400, seed=0))
    models["classifier_codes"] = BNClassifier(**seeded).fit(X.assign(gene=1), (y == "no") * 1)
    with warnings.catch_warnings(action="ignore"):  # of the blank column
        imputer = BNImputer("tree", missing_values=-1, add_indicator=True, random_state=0)
        models["imputer_array"] = imputer.fit(counts(60, seed=0))
    models["network_categorical"] = make_network(6, n_states=3, random_state=0)
    models["network_mixed"] = models["imputer_given"].network_
    uniform = np.full(len(LABELS), 1 / len(LABELS))
    models["network_labels"] = BayesianNetwork.from_arrays({"n": LABELS}, {}, {"n": uniform})
    return models


def answers(model):
    """What a model says of a few new rows, as lists of numbers."""
    X, _ = simulate(12, seed=1)
    if isinstance(model, BayesianNetwork):
        if "n" in model.nodes:
            X = pd.DataFrame({"n": LABELS})
        elif "gene" not in model.nodes:
            X = pd.DataFrame({"x1": [0, 1, 2], "x4": [2, None, 0]})
        return {"log_probability": model.log_probability(X).tolist()}
    if not hasattr(model, "feature_names_in_"):
        return {"transform": model.transform(counts(12, seed=1)).tolist()}
    if (table := model.feature_names_in_[0].partition("_")[0]) in TABLES:
        return default_answers(model, simulate_table(table, 4, seed=1)[0])
    found = {"score_samples": model.score_samples(X)}
    if isinstance(model, BNImputer):
        found["transform"] = model.transform(X).drop(columns="stage").to_numpy(float)
    else:
        found["predict_proba"] = model.predict_proba(X)
    return {name: values.tolist() for name, values in found.items()}


def default_answers(model, X):
    X.iloc[0, 3:] = np.nan  # a small panel
    found = {"score_samples": model.score_samples(X)}
    if isinstance(model, BNImputer):
        found["transform"] = model.transform(X).to_numpy()
        found["posterior"] = (
            model.posterior(X).drop(columns="row").select_dtypes("number").fillna(0).to_numpy()
        )
    else:
        found["predict_proba"] = model.predict_proba(X)
        found["explain"] = model.explain(X).effects.fillna(0).to_numpy()
        found["value_of_information"] = model.value_of_information(X).fillna(0).to_numpy()
    return {name: values.tolist() for name, values in found.items()}


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, model in make_models().items():
        # The older files serve for the models whose records no later format has changed.
        if name in CHANGED and not (FOLDER / f"{name}.skbn").exists():
            skbn.save(model, FOLDER / f"{name}.skbn")
            (FOLDER / f"{name}.json").write_text(json.dumps(answers(model)) + "\n")


if __name__ == "__main__":
    main()

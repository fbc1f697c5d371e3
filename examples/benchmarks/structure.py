"""Structure search beside pyAgrum's hill climbing, search with gaps, and the kidney panel."""

import tempfile
from pathlib import Path

import numpy as np
import pyagrum as gum
from _common import for_peer, published, run_parts, scorecard, timed, with_gaps
from sklearn.metrics import log_loss

from skbn import BNClassifier, BNImputer

N_ROWS = 5000
SEEDS = range(3)


def bic(X, edges):
    """Computed here, so that neither library scores its own graph."""
    total = 0.0
    for child in X:
        family = [parent for parent, other in edges if other == child] + [child]
        shape = [len(X[name].cat.categories) for name in family]
        cells = np.ravel_multi_index([X[name].cat.codes for name in family], shape)
        counts = np.bincount(cells, minlength=np.prod(shape)).reshape(-1, shape[-1])
        shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        total += (counts * np.log(shares)).sum()
        total -= np.log(len(X)) / 2 * len(counts) * (shape[-1] - 1)
    return total


def peer_search(network, X):
    """Seconds for pyAgrum to learn a network from rows that it has already read, and the edges."""
    with tempfile.TemporaryDirectory() as folder:
        csv = Path(folder, "rows.csv")
        X.to_csv(csv, index=False)
        template, runs = for_peer(network, gum.loadBN), []
        for _ in range(3):
            learner = gum.BNLearner(str(csv), template)
            learner.setNumberOfThreads(1)
            learner.useGreedyHillClimbing()
            learner.useScoreBIC()
            learner.useNoPrior()
            runs.append(timed(learner.learnDAG))
    name = learner.nameFromId
    return min(run[0] for run in runs), [(name(a), name(b)) for a, b in runs[0][1].arcs()]


def search(X):
    return BNImputer(structure="search", random_state=0).fit(X)


def compare_search(name, seed):
    network = published(name)
    rows = network.sample(3 * N_ROWS, random_state=seed)
    X, held_out = rows[:N_ROWS], rows[N_ROWS:]
    seconds, complete = timed(search, X, repeats=3)
    peer_seconds, peer_edges = peer_search(network, X)
    ours, theirs = bic(X, complete.network_.graph.edges), bic(X, peer_edges)
    print(
        f"{name:7} sample {seed}  BIC {ours:9.0f}, pyAgrum {theirs:9.0f} ({ours - theirs:+.0f})"
        f"   {seconds:.3f} s, pyAgrum {peer_seconds:.3f} s (x{seconds / peer_seconds:.2f})"
    )
    seconds, incomplete = timed(search, with_gaps(X, 0.2, seed))
    ours, best = incomplete.score(held_out), complete.score(held_out)
    print(
        f"{'':7} 20% gaps  held-out log likelihood {ours:.3f}, complete {best:.3f} "
        f"({ours / best - 1:+.2%} worse)   {seconds:.2f} s"
    )


def compare_on_panel(structure):
    """Patient-grouped folds of TCGA, tested on only the genes that the Korean panel has."""
    tasks = scorecard("tasks")
    korean = tasks.load("kidney_korea")[0].columns
    truth, answers = [], {"marginalized": [], "refitted": [], "zeros": []}
    for X_train, y_train, X_test, y_test in tasks.folds("kidney_tcga", "as-is"):
        panel = X_test[X_test.columns.intersection(korean)]
        model = BNClassifier(structure=structure, absent_columns="marginalize", random_state=0)
        model.fit(X_train, y_train)
        answers["marginalized"].append(model.predict_proba(panel))
        zeros = panel.reindex(columns=X_test.columns, fill_value=0)
        answers["zeros"].append(model.predict_proba(zeros))
        answers["refitted"].append(model.fit(X_train[panel.columns], y_train).predict_proba(panel))
        truth += list(y_test)
    losses = [f"{how} {log_loss(truth, np.vstack(parts)):.4f}" for how, parts in answers.items()]
    print(f"kidney, {panel.shape[1]} genes, {structure:6}  log loss: {', '.join(losses)}")


def graphs():
    """three samples of 5,000 rows from each network"""
    for name in ("alarm", "hepar2"):
        for seed in SEEDS:
            compare_search(name, seed)


def panel():
    """three ways to cope with the genes that a panel lacks"""
    for structure in ("auto", "search", "tree", "naive"):
        compare_on_panel(structure)


if __name__ == "__main__":
    run_parts(__doc__, graphs, panel)

"""Structure search beside pyAgrum's hill climbing, search with gaps, and the kidney panel."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import pyagrum as gum
from _common import DATA, scorecard, timed
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from skbn import BNClassifier, BNImputer, read_network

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


def peer_search(path, X):
    """Seconds for pyAgrum to learn a network from rows that it has already read, and the edges."""
    with tempfile.TemporaryDirectory() as folder:
        bif, csv = Path(folder, "network.bif"), Path(folder, "rows.csv")
        bif.write_bytes(gzip.decompress(path.read_bytes()))
        X.to_csv(csv, index=False)
        template, runs = gum.loadBN(str(bif)), []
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
    path = DATA / "networks" / f"{name}.bif.gz"
    rows = read_network(path).sample(3 * N_ROWS, random_state=seed)
    X, held_out = rows[:N_ROWS], rows[N_ROWS:]
    seconds, complete = timed(lambda: search(X), repeats=3)
    peer_seconds, peer_edges = peer_search(path, X)
    ours, theirs = bic(X, complete.network_.graph.edges), bic(X, peer_edges)
    print(
        f"{name:7} sample {seed}  BIC {ours:9.0f}, pyAgrum {theirs:9.0f} ({ours - theirs:+.0f})"
        f"   {seconds:.3f} s, pyAgrum {peer_seconds:.3f} s (x{seconds / peer_seconds:.2f})"
    )
    gapped = X.mask(np.random.default_rng(seed).random(X.shape) < 0.2)
    seconds, incomplete = timed(lambda: search(gapped))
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


if __name__ == "__main__":
    with threadpool_limits(1):
        for network in ("alarm", "hepar2"):
            for sample in SEEDS:
                compare_search(network, sample)
        for kind in ("auto", "search", "tree", "naive"):
            compare_on_panel(kind)

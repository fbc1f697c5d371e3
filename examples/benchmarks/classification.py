"""The default classifier beside the forest peer: the time for the scorecard's 30 tasks."""

import warnings
from functools import partial

from _common import run_parts, scorecard, timed

from skbn import BNClassifier

tasks, peers = scorecard("tasks"), scorecard("peers")


def classify(X_train, y_train, X_test):
    model = BNClassifier(random_state=0).fit(X_train, y_train)
    return model.classes_, model.predict_proba(X_test)


def seconds(name, run):
    return sum(timed(tasks.score_classifier, name, each, run)[0] for each in tasks.SCENARIOS)


def times():
    """seconds to fit and predict all folds of a table's three tasks"""
    totals = [0.0, 0.0]
    for name in tasks.CLASSIFY:
        ours, peer = (
            seconds(name, classify),
            seconds(name, partial(peers.classify, "forest", False)),
        )
        totals = [totals[0] + ours, totals[1] + peer]
        print(f"{name:18} {ours:5.1f}, forest {peer:5.1f} (x{ours / peer:.2f})")
    print(f"{'all':18} {totals[0]:5.1f}, forest {totals[1]:5.1f} (x{totals[0] / totals[1]:.2f})")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, times)

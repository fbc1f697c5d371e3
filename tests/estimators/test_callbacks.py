"""scikit-learn's callbacks."""

import numpy as np
import pytest
from sklearn import clone, config_context
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.model_selection import GridSearchCV

from skbn import BNClassifier, BNImputer

EDGES = [("site", "TP53"), ("TP53", "level")]


def own_score(estimator, X, y):
    return estimator.score(X, y)


class StopAtOnce(FitCallback):
    def on_fit_task_end(self, estimator, context):
        return True


@pytest.mark.parametrize("structure", ["auto", "search", EDGES])
@pytest.mark.parametrize("n_init", [1, 2])
def test_the_last_score_is_the_fitted_model_s(plain, patients, structure, n_init, capsys):
    plain.set_params(structure=structure, n_init=n_init, n_jobs=2, tol=0.01)
    expected = clone(plain).fit(*patients).score(*patients)
    monitor = ScoringMonitor(scoring_train=own_score)
    plain.set_callbacks(monitor, ProgressBar()).fit(*patients)
    scores = monitor.get_logs().train_scores_as_pandas
    assert scores["score"][0] == plain.score(*patients) == expected
    assert np.isfinite(scores["score"]).all()
    assert f"{type(plain).__name__} - fit" in capsys.readouterr().out


def test_each_iteration_is_scored_on_validation_rows(patients):
    X = patients[0]
    monitor = ScoringMonitor(scoring_val=own_score)
    with config_context(enable_metadata_routing=True):
        imputer = BNImputer(EDGES, tol=1e-6).set_callbacks(monitor).fit(X[:100], X_val=X[100:])
    scores = monitor.get_logs().val_scores_as_pandas.query("task_name == 'EM step'")["score"]
    assert len(scores) == imputer.n_iter_ > 2
    with pytest.warns(match="did not converge"):
        assert scores.iloc[1] == BNImputer(EDGES, max_iter=2).fit(X[:100]).score(X[100:])


def test_a_classifier_with_a_target_node_is_scored_too(patients):
    monitor = ScoringMonitor(scoring_train="accuracy")
    classifier = BNClassifier([*EDGES, ("y", "TP53")], target="y").set_callbacks(monitor)
    accuracy = classifier.fit(*patients).score(*patients)
    scores = monitor.get_logs().train_scores_as_pandas["accuracy"]
    assert (len(scores), scores.iloc[-1]) == (classifier.n_iter_ + 1, accuracy)


@pytest.mark.filterwarnings("error")
def test_a_callback_can_stop_em(plain, patients):
    plain.set_params(structure=EDGES, tol=0).set_callbacks(StopAtOnce()).fit(*patients)
    assert (plain.n_iter_, plain.converged_) == (1, False)


@pytest.mark.filterwarnings("error")
def test_a_search_passes_its_progress_bar_on(patients, capsys):
    search = GridSearchCV(BNClassifier(EDGES), {"alpha": [1]}, cv=2)
    search.set_callbacks(ProgressBar()).fit(*patients)
    assert "BNClassifier - EM" in capsys.readouterr().out


def test_a_misspelt_argument_is_refused(plain, patients):
    with pytest.raises(TypeError, match="'sample_weights'"):
        plain.fit(*patients, sample_weights=1)

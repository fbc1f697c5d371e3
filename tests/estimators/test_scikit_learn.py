"""The estimators inside scikit-learn's own checks and tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks, estimator_html_repr

from skbn import BNClassifier, BNImputer, BNMixture

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@estimator_checks.parametrize_with_checks(
    [
        estimator(structure=structure)
        for estimator in (BNClassifier, BNImputer, BNMixture)
        for structure in ("auto", "naive")
    ]
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_global_set_output_transform_polars,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
    ],
)
def test_output_checks(check):
    check("BNImputer", BNImputer())


@pytest.mark.filterwarnings("ignore:Values that are not among")
@pytest.mark.parametrize(("name", "least"), [("kidney_tcga", 0.7), ("soybean_large", 0.85)])
def test_model_selection_on_real_tables(load_table, name, least):
    X, y = load_table(name)
    assert cross_val_score(BNClassifier("tree"), X, y, cv=FOLDS).mean() > least

    pipeline = make_pipeline(BNImputer("tree"), BNClassifier("naive"))
    grid = {"bnclassifier__alpha": [None, 1]}
    search = GridSearchCV(pipeline, grid, cv=FOLDS, n_jobs=2, error_score="raise").fit(X, y)
    assert search.best_score_ > least
    copy = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(copy.predict_proba(X), search.predict_proba(X))


def test_mixtures_are_compared_by_held_out_likelihood(patients):
    mixture = BNMixture(structure="naive", random_state=0)
    search = GridSearchCV(mixture, {"n_components": [1, 2]}, cv=3).fit(patients[0])
    assert search.best_params_ == {"n_components": 2}


def test_column_transformer(patients):
    X, y = patients
    text = make_pipeline(BNImputer("tree"), OneHotEncoder(sparse_output=False))
    numbers = make_pipeline(BNImputer("tree", add_indicator=True), StandardScaler())
    columns = make_column_transformer((text, ["site", "TP53"]), (numbers, ["level", "age"]))
    pipeline = make_pipeline(columns, LogisticRegression()).set_output(transform="pandas")
    assert pipeline.fit(X, y).score(X, y) > 0.8
    assert "pipeline-2__missingindicator_age" in columns.get_feature_names_out()


def test_calibration_and_permutation_importance(patients):
    X, y = patients
    assert CalibratedClassifierCV(BNClassifier("tree"), cv=3).fit(X, y).score(X, y) > 0.8
    classifier = BNClassifier("tree").fit(X, y)
    importance = permutation_importance(classifier, X, y, random_state=0).importances_mean
    assert X.columns[importance.argmax()] == "level"


def test_named_nodes_on_an_array_point_to_set_output(patients):
    X, y = patients[0][["level", "age"]], patients[1]
    pipeline = make_pipeline(StandardScaler(), BNClassifier([("age", "level")]))
    with pytest.raises(ValueError, match="set_output"):
        pipeline.fit(X, y)
    by_name = clone(pipeline).set_output(transform="pandas").fit(X, y)
    by_position = pipeline.set_params(bnclassifier__structure=[(1, 0)]).fit(X, y)
    np.testing.assert_allclose(by_name.predict_proba(X), by_position.predict_proba(X))


def test_set_output_keeps_the_dtypes_of_a_mixed_frame(patients):
    X = patients[0].convert_dtypes()
    filled = BNImputer("tree").set_output(transform="pandas").fit_transform(X)
    pd.testing.assert_series_equal(filled.dtypes, X.dtypes)


def test_a_fitted_estimator_shows_in_a_notebook(estimator, patients):
    assert type(estimator).__name__ in estimator_html_repr(estimator.fit(*patients))

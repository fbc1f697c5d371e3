"""Classify and impute a table with gaps. It needs no download.

The measurements are real: the Wisconsin diagnostic breast cancer table (Wolberg, Street and
Mangasarian), as scikit-learn ships it. The gaps are simulated.
"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from skbn import BNClassifier, BNImputer

cancer = load_breast_cancer(as_frame=True)
complete, diagnosis = cancer.data, cancer.target_names[cancer.target]
gaps = np.random.default_rng(0).random(complete.shape) < 0.3
X = complete.mask(gaps)
print(f"{len(X)} real tumours, {X.shape[1]} features; {gaps.mean():.0%} simulated gaps.")
print("The first run compiles the engine, which takes up to half a minute.\n", flush=True)

X_train, X_test, y_train, y_test = train_test_split(
    X, diagnosis, stratify=diagnosis, random_state=0
)
classifier = BNClassifier(absent_columns="marginalize", random_state=0).fit(X_train, y_train)
panel = X_test[["mean radius", "mean texture", "mean smoothness", "mean concavity"]]
print(f"Accuracy on {len(X_test)} held-out tumours")
print(f"  with their gaps summed out:       {classifier.score(X_test, y_test):.1%}")
print(f"  from four columns, with no refit: {classifier.score(panel, y_test):.1%}")
print(f"  always answering benign:          {np.mean(y_test == 'benign'):.1%}")

doubtful = panel.iloc[[classifier.predict_proba(panel).max(axis=1).argmin()]]
bits = classifier.value_of_information(doubtful).iloc[0]
print(f"For the most doubtful of them, measure {bits.idxmax()!r} next ({bits.max():.2f} bits).\n")


def error(filled):
    """The root mean squared error of the fills, in standard deviations of their columns."""
    return np.sqrt(np.mean(((filled - complete) / complete.std()).to_numpy()[gaps] ** 2))


imputer = BNImputer(random_state=0).fit(X)
print("Error of the fills, in standard deviations")
print(f"  BNImputer:    {error(imputer.transform(X)):.2f}")
print(f"  column means: {error(X.fillna(X.mean())):.2f}\n")

posterior = imputer.posterior(X).head()
posterior["truth"] = complete.to_numpy()[gaps][: len(posterior)]
print("The first gaps, with 90% intervals")
print(posterior.to_string(index=False, float_format="{:.4g}".format))

import numpy as np
import pandas as pd
import pytest

from skbn import BNClassifier, BNImputer, BNMixture


@pytest.fixture
def patients():
    """A mixed table with gaps, and its labels."""
    rng = np.random.default_rng(0)
    n_rows = 150
    ill = rng.random(n_rows) < 0.4
    X = pd.DataFrame(
        {
            "level": rng.normal(4 * ill, 1),
            "TP53": (rng.random(n_rows) < 0.1 + 0.7 * ill).astype(int),
            "site": np.where(rng.random(n_rows) < 0.3 + 0.4 * ill, "lung", "colon"),
            "age": rng.integers(30, 70, n_rows) + 10 * ill,
            "HLA-A": rng.choice(["Aa", "aa", "yes"], n_rows),
        },
        index=[f"patient {number}" for number in range(n_rows)],
    )
    return X.mask(rng.random(X.shape) < 0.15), np.where(ill, "ill", "well")


@pytest.fixture(
    params=[(kind, s) for kind in (BNClassifier, BNImputer, BNMixture) for s in ("auto", "tree")],
    ids=lambda param: f"{param[0].__name__}-{param[1]}",
)
def estimator(request):
    kind, structure = request.param
    return kind(structure=structure, random_state=0)


@pytest.fixture(params=[BNClassifier, BNImputer, BNMixture])
def plain(request):
    """Each estimator, with the quickest structure."""
    return request.param(structure="naive", random_state=0)

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mixed_table():
    """Rows of a -> b, a -> x, x -> y, y -> z <- w, with a share of the cells blanked."""

    def draw(n_rows=2000, gaps=0.0, seed=0):
        rng = np.random.default_rng(seed)
        a = rng.integers(3, size=n_rows)
        b = np.where(rng.random(n_rows) < 0.8, a, rng.integers(3, size=n_rows))
        x = 2 * a + rng.normal(size=n_rows)
        y = 5 - x + rng.normal(size=n_rows)
        w = rng.normal(size=n_rows)
        z = y + 2 * w + rng.normal(size=n_rows)
        names = np.array(["low", "mid", "high"])
        X = pd.DataFrame({"a": names[a], "b": names[b], "x": x, "y": y, "w": w, "z": z})
        return X.mask(rng.random(X.shape) < gaps)

    return draw

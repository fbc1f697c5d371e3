"""Cluster rows that have gaps."""

from dataclasses import KW_ONLY, dataclass, replace
from operator import methodcaller
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin
from sklearn.utils.metaestimators import available_if

from skbn._arrays import MISSING, Array, Floats, Ints, Rows
from skbn._estimators import checks
from skbn._estimators.base import NetworkEstimator
from skbn._estimators.callbacks import Call
from skbn._estimators.markers import find_markers
from skbn._estimators.predictor import GroupPredictor
from skbn._estimators.resampling import bootstrap, overlaps
from skbn._inference.options import draw_seed
from skbn._learning.graph import Request, count_parameters
from skbn._learning.select import Learner, learn_mixture
from skbn._model.gap_posterior import GapPosterior
from skbn._model.network import BayesianNetwork
from skbn._parallel import chunks
from skbn._table import Codec, as_table
from skbn._table.limits import check_shape
from skbn._warnings import each_warning_once


@dataclass(eq=False, repr=False)
class BNMixture(DensityMixin, GroupPredictor):  # type: ignore[misc]
    """Clusters of rows, each with its own Bayesian network. Missing features are summed out.

    Parameters
    ----------
    n_components : int, default=2
        The number of clusters. Compare several by ``bic`` or by a held-out ``score``.
    structure : str or graph, default="auto"
        ``"auto"`` chooses among independent columns, shared hidden factors and graphs.
        ``"naive"`` has no edges, ``"tree"`` learns trees, and ``"search"`` any graphs. A given
        graph is a networkx DiGraph, a list of edges, or a ``BayesianNetwork``.

    Notes
    -----
    ``NetworkEstimator`` describes the other parameters and attributes, such as ``n_init``,
    ``absent_columns``, ``categorical_features`` and ``feature_types_``.

    Examples
    --------
    >>> X = [[0, 0, 0], [0, None, 0], [1, 1, 1], [1, 1, None]] * 5
    >>> clusters = BNMixture(2, structure="naive", random_state=0).fit_predict(X)
    >>> bool(clusters[0] == clusters[1] != clusters[2] == clusters[3])
    True
    """

    n_components: int = 2
    _: KW_ONLY
    structure: Any = "auto"

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **metadata: Any,
    ) -> Self:
        """Learn from X, of shape (n_rows, n_features), with gaps anywhere. ``y`` is ignored.

        ``groups`` names each row's patient or animal, as for the other estimators.
        """
        return self._fit(Call("fit", X, y, sample_weight, metadata, groups), as_table(X))

    @available_if(NetworkEstimator._learns_online)  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, **metadata: Any
    ) -> Self:
        """Learn from one more batch of rows, by online EM. The first call fixes the states."""
        return self._fit(Call("partial_fit", X, y, sample_weight, metadata), as_table(X))

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, **metadata: Any
    ) -> Array:
        """Fit, and return each row's cluster, of shape (n_rows,)."""
        with each_warning_once():
            return self.fit(X, y, sample_weight, **metadata).predict(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of ``score_samples``, weighted by ``sample_weight``."""
        return self._mean_score(X, sample_weight)

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on X. Lower is better."""
        logs = self.score_samples(X)
        n_parameters = count_parameters(self._state.fit.mixture)
        return float(n_parameters * np.log(len(logs)) - 2 * logs.sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[pd.DataFrame, Ints]:
        """Draw new rows. Without a ``random_state``, the fit's seed is used.

        Returns
        -------
        X : DataFrame of shape (n_samples, n_features)
        clusters : array of shape (n_samples,)
        """
        fitted = self._state
        codec, mixture = fitted.codec, fitted.fit.mixture
        check_shape(checks.check_count("n_samples", n_samples), len(codec.variables))
        seed = fitted.seed if random_state is None else draw_seed(random_state)
        rng, options = np.random.default_rng(seed), self._options(seed)
        components = rng.choice(len(mixture.groups), n_samples, p=np.exp(mixture.log_shares))
        blank = Rows.blank(n_samples, len(codec.categorical), len(codec.continuous))
        draws = [
            GapPosterior(fitted.fit.model, blank[span], options).complete(components[span], rng)
            for span in chunks(n_samples, blank.n_columns)
        ]
        rows, adjustment = Rows.concatenate(draws), fitted.fit.model.adjustment
        rows = adjustment.undo(rows) if adjustment else rows
        return codec.decode(codec.possible.fills(rows, blank)), mixture.groups[components]

    def markers(self, X: Any, n: int | None = 10) -> pd.DataFrame:
        """The ``n`` columns that most clearly set each cluster apart from the other rows of X.

        Returns
        -------
        DataFrame
            ``cluster``, ``column``, and for a categorical column its most enriched ``state``; the
            mean, or the share of that state, ``inside`` and ``outside`` the cluster; and the
            ``effect``: their difference in the column's standard deviations.
        """
        fitted = self._state
        if fitted.n_groups < 2:
            raise ValueError("markers compares clusters, but the model has only one.")
        with each_warning_once():
            shares, rows = self.predict_proba(X), self._rows(X)
        variables = (*fitted.codec.categorical, *fitted.codec.continuous)
        covariates = fitted.fit.choices.get("covariates", ())
        is_used = np.array([variable.name not in covariates for variable in variables])
        found = find_markers(fitted.codec, rows, shares, is_used)
        found = found if n is None else found.groupby("cluster").head(checks.check_count("n", n))
        return found.reset_index(drop=True)

    def stability(self, X: Any, *, groups: Any = None, n_resamples: int = 20) -> pd.DataFrame:
        """How well each cluster recurs when the model is refitted on bootstrap samples of X.

        ``groups`` names each row's patient. A patient's rows are drawn together.

        Returns
        -------
        DataFrame
            For each cluster, its ``size`` in X, and its ``stability``: the mean Jaccard index with
            the most similar cluster of a refit. Above 0.85 is firm, and below 0.6 is not.
        """
        clusters, size = self.predict(X), self._state.n_groups
        refits = bootstrap(
            self, X, None, groups, 0 * clusters, n_resamples, methodcaller("predict", X)
        )
        best = [overlaps(clusters, others, size).max(axis=1) for others in refits]
        found = {"size": np.bincount(clusters, minlength=size), "stability": np.mean(best, axis=0)}
        return pd.DataFrame(found).rename_axis("cluster")

    def _rows(self, X: Any) -> Rows:
        with self._read(self._state, X) as reading:
            return reading.chunk().rows

    @property
    def weights_(self) -> Floats:
        """Each cluster's share of the rows."""
        return np.exp(self._state.fit.mixture.log_prior)

    @property
    def networks_(self) -> list[BayesianNetwork]:
        """Each cluster's network."""
        return list(self._networks())

    def _auto_learner(self, request: Request, codec: Codec) -> Learner:
        request.check_auto()
        return learn_mixture

    def _request(self) -> Request:
        """Of the default's families, only searched graphs can obey constraints."""
        request = super()._request()
        if not (request.is_learned and request.structure == "auto" and request.constraints):
            return request
        if self.covariates is not None:
            raise ValueError(
                "A mixture cannot have both covariates and constraints on its graphs: only "
                'structure="auto" adjusts for covariates, and it then learns no graph. Leave out '
                "one or the other."
            )
        return replace(request, structure="search")

    def _groups(
        self, y: pd.Series | None, n_rows: int, classes: Array | None
    ) -> tuple[Ints, int, None]:
        return np.full(n_rows, MISSING), checks.check_count("n_components", self.n_components), None

"""What the three estimators share: parameters, fitting, and prediction in chunks."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from skbn._arrays import Array, Bools, Floats, Ints, Rows
from skbn._estimators import checks
from skbn._estimators.callbacks import Call, CallbackMonitor, Hooks
from skbn._estimators.declared import limited_columns, read_declared
from skbn._estimators.fitted import Fitted
from skbn._estimators.labels import read_subjects
from skbn._estimators.preparation import Purpose, distinct_rows, prepare
from skbn._inference.options import MAX_TABLE_SIZE, N_SAMPLES, Options, draw_seed
from skbn._learning.doubt import count_cells
from skbn._learning.em import Fit
from skbn._learning.graph import Request, learn_graphs, learns_online, specify
from skbn._learning.select import Learner, learn_auto
from skbn._learning.stand_ins import with_stand_ins
from skbn._learning.training import Settings, Training
from skbn._model.filling import ImpossibleRowError
from skbn._model.network import BayesianNetwork
from skbn._parallel import Workers
from skbn._table import Chunk, Codec, Reading, Table, as_table, learn_codec
from skbn._table.matching import ABSENT_COLUMNS
from skbn._table.overrides import read_overrides
from skbn._version import __version__
from skbn._warnings import warn

type Edges = Sequence[tuple[Hashable, Hashable]]


class Labelling(NamedTuple):
    """What a classifier is told of its rows' classes."""

    labels: pd.Series | None = None
    classes: Array | None = None  # if they are known beforehand
    recoded: bool = False  # whether scikit-learn may have numbered the labels


@dataclass(eq=False, repr=False, kw_only=True)
class NetworkEstimator(CallbackSupportMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters and attributes that ``BNClassifier``, ``BNImputer`` and ``BNMixture`` share.

    Parameters
    ----------
    hidden : dict, optional
        Nodes of a given graph that have no column: ``{name: number of states}`` or
        ``{name: "continuous"}``.
    alpha : float, optional
        A pseudo-count for each cell of each table; 0 gives plain maximum likelihood. The default
        shrinks towards pooled estimates.
    max_parents : int, optional
        The most parents that a learned graph gives a node.
    required_edges, forbidden_edges : list of (parent, child), optional
        Edges that a learned graph must have, and must not have.
    edge_prior : table, graph, list or dict, optional
        Prior knowledge for a learned graph. Either undirected links with scores, as a table that
        STRING exports, a networkx Graph or a list of ``(name, name, score)``; or
        ``{(parent, child): prior odds}``, where other edges have odds of 1.
    criterion : {"bic", "bdeu"}, default="bic"
        The score that ``structure="search"`` maximizes, less a cost for each edge that keeps
        chance edges out.
    categorical_features : "all", list, mask or dict, optional
        Overrides the inferred column types. A list of names or positions, or a mask, makes these
        columns categorical and the other numeric ones continuous. A dict changes only the columns
        it names, to ``"categorical"``, ``"continuous"`` or a list of states.
    missing_values : str, number or list of those, optional
        Cells that stand for gaps, besides None, NaN and ``pd.NA``.
    covariates : list, optional
        Columns of X, such as the group, batch or age, that the default model conditions on. The
        imputer keeps their effects whole. The classifier and the mixture take their effects out,
        and never use them as evidence. A gap in one, or a new level, is summed out.
    missingness : {"at_random", "auto", "below_limit"}
        Why continuous cells are missing: by chance, because they lie below a detection limit, or
        whichever the table shows for each column. Only the imputer's default is ``"auto"``.
    detection_limits : dict or float, optional
        ``{column: limit}``, or one limit for every continuous column. The gaps of these columns are
        low, whatever ``missingness`` says.
    bounds : dict or (low, high), optional
        ``{column: (low, high)}``, or one pair for every continuous column. None leaves an end to be
        learned. Fills stay within the bounds. A cell is wild if, and only if, it lies outside.
    absent_columns : {"raise", "marginalize"}, default="raise"
        What to do with a frame whose columns differ from training. ``"marginalize"`` sums absent
        columns out and ignores extra ones.
    method : {"subgroup", "variable_elimination", "junction_tree", "lbp", "gibbs"}
        ``"subgroup"``, the default, is exact wherever ``max_table_size`` allows and samples
        elsewhere. The next two are exact or raise. The last two always sample.
    max_table_size : int, default=2**20
        The most entries in any table of exact inference.
    n_samples : int, default=1000
        Draws for each sampled subgroup.
    max_iter : int, default=100
        The most iterations of EM.
    tol : float, default=1e-4
        EM stops when its objective per row changes by less.
    n_init : int, default=1
        How many starts to try. The best is kept. A default classifier or imputer takes so many
        times its usual number, and averages them.
    n_jobs : int, optional
        Threads, or workers of the active joblib backend. Results do not depend on it.
    verbose : bool, default=False
        Show progress bars. Needs tqdm.
    random_state : int, RandomState or Generator, optional
        The seed of starts, draws and sampled inference. It is fixed when fitting.
    """

    hidden: Mapping[Hashable, int | str] | None = None
    alpha: float | None = None
    max_parents: int | None = None
    required_edges: Edges | None = None
    forbidden_edges: Edges | None = None
    edge_prior: Any = None
    criterion: str = "bic"
    categorical_features: Any = None
    missing_values: Any = None
    covariates: Any = None
    missingness: str = "at_random"
    detection_limits: Any = None
    bounds: Any = None
    absent_columns: str = "raise"
    method: str = "subgroup"
    max_table_size: int = MAX_TABLE_SIZE
    n_samples: int = N_SAMPLES
    max_iter: int = 100
    tol: float = 1e-4
    n_init: int = 1
    n_jobs: int | None = None
    verbose: bool = False
    random_state: Any = None

    # As for scikit-learn's group splitters, groups that are given are meant to be used.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _fills_gaps: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    @property
    def _state(self) -> Fitted:
        if not hasattr(self, "_fitted"):
            check_is_fitted(self)
        return self._fitted

    @property
    def n_features_in_(self) -> int:
        """The number of training columns."""
        return len(self._state.codec.variables)

    @property
    def feature_names_in_(self) -> Array:
        """The names of the training columns, where all are text."""
        if not self._state.has_names:
            raise AttributeError("feature_names_in_ needs training columns that are named by text.")
        return np.array(self._state.codec.names, object)

    @property
    def feature_types_(self) -> pd.Series:
        """Each column's type: ``"categorical"`` or ``"continuous"``."""
        codec = self._state.codec
        return pd.Series(np.where(codec.is_categorical, "categorical", "continuous"), codec.labels)

    @property
    def states_(self) -> dict[Hashable, tuple[Any, ...] | None]:
        """The states of each categorical column."""
        return {variable.name: variable.states for variable in self._state.codec.categorical}

    @property
    def choices_(self) -> dict[str, Any]:
        """What was chosen from the data, such as the model behind ``structure="auto"``."""
        return dict(self._state.fit.choices)

    @property
    def objective_(self) -> Floats:
        """The log likelihood plus the log prior, per row, after each iteration of EM.

        Under ``structure="auto"``, minus the best loss after each family.
        """
        return np.array(self._state.fit.objective)

    @property
    def n_iter_(self) -> int:
        """The length of ``objective_``: the iterations of EM, or the families that were tried."""
        return len(self._state.fit.objective)

    @property
    def converged_(self) -> bool:
        """Whether EM met ``tol`` within ``max_iter`` iterations.

        Under ``structure="auto"``, whether the search ended because larger models gained
        nothing. Otherwise ``choices_["stopped_by"]`` is ``"budget"`` or ``"max_iter"``.
        """
        return bool(self._state.fit.converged)

    def components(self) -> pd.DataFrame:
        """Every network in the model, however many ``structure="auto"`` made.

        Returns
        -------
        DataFrame
            A row for each network: the ``member`` (averaged fit) and the ``group`` (class or
            cluster) that it belongs to, its ``weight`` within that group, and the ``network``.
            Where ``"auto"`` rescaled or binned continuous columns, so do these networks.
        """
        return self._state.components()

    def _networks(self) -> list[BayesianNetwork]:
        networks = self._state.networks
        if networks is None:
            raise AttributeError(
                'structure="auto" chose several networks, or transformed the columns: see choices_ '
                'and components(). For one plain network, use "tree", "search" or your own graph.'
            )
        return networks

    def _options(self, seed: int) -> Options:
        return Options(self.method, self.max_table_size, self.n_samples, seed)

    def _workers(self) -> Workers:
        return Workers(self.n_jobs, bool(self.verbose))

    def _settings(self, seed: int) -> Settings:
        checks.check_choice("absent_columns", self.absent_columns, ABSENT_COLUMNS)
        return Settings(
            None if self.alpha is None else checks.check_amount("alpha", self.alpha),
            checks.check_count("max_iter", self.max_iter),
            checks.check_amount("tol", self.tol),
            checks.check_count("n_init", self.n_init),
            self._options(seed),
            self._workers(),
        )

    def _request(self) -> Request:
        names = [field.name for field in fields(Request)]
        return Request(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def _learns_online(self) -> bool:
        if not learns_online(self.structure):
            raise AttributeError('partial_fit needs a given graph, or structure="naive".')
        return True

    def _auto_learner(self, request: Request, codec: Codec) -> Learner:
        """The learner behind ``structure="auto"``."""
        raise NotImplementedError

    def _groups(
        self, y: pd.Series | None, n_rows: int, classes: Array | None
    ) -> tuple[Ints, int, Array | None]:
        """Each row's group, the number of groups, and the classes that they stand for."""
        raise NotImplementedError

    def _fit(self, call: Call, table: Table, labelling: Labelling | None = None) -> Self:
        self._fit_with_callbacks(call, table, labelling or Labelling())
        return self

    @with_callbacks  # type: ignore[untyped-decorator]
    def _fit_with_callbacks(self, call: Call, table: Table, labelling: Labelling) -> None:
        hooks = Hooks(self, call)
        self._fitted: Fitted = self._learn(hooks, table, labelling)
        hooks.end(hooks.root, lambda: self._fitted)

    def _learn(self, hooks: Hooks, table: Table, labelling: Labelling) -> Fitted:
        sample_weight, online = hooks.call.sample_weight, hooks.call.method == "partial_fit"
        y, classes, recoded = labelling
        previous: Fitted | None = getattr(self, "_fitted", None) if online else None
        seed = previous.seed if previous else draw_seed(self.random_state)
        settings, request = self._settings(seed), self._request()
        weights = checks.read_weights(sample_weight, table.n_rows)
        groups, is_auto = hooks.call.groups, request.is_learned and request.structure == "auto"
        subjects = None if groups is None else read_subjects(groups, table)
        kept = None if sample_weight is None or weights.all() else weights > 0
        if kept is not None:
            weights, y = weights[kept], None if y is None else y[kept]
            subjects = None if subjects is None else subjects[kept]
        codec, rows = self._encode_training(table, kept, request, previous)
        labels, n_groups, classes = self._groups(y, len(rows), classes)
        if classes is not None:
            request = self._match_classes(request, classes, recoded)
        if previous and n_groups != previous.n_groups:
            raise ValueError(
                f"partial_fit continues a fit with {previous.n_groups} clusters, not {n_groups}. "
                "To start again, call fit, or clone the estimator."
            )
        gapped = tuple(np.flatnonzero(rows.gaps().any(axis=0).take(codec.order)).tolist())
        training = Training(
            rows, labels, weights, codec.cardinalities, n_groups, subjects if is_auto else None
        )
        notes: dict[str, Any]
        if previous:
            training, notes = distinct_rows(training, classes is not None), {}
        else:
            declared = read_declared(
                codec, self.missingness, self.bounds, self.detection_limits, self.covariates
            )
            is_free = ~codec.flags(tuple(read_overrides(self.categorical_features, codec.names)))
            purpose = Purpose(is_auto, classes is not None, is_free if self._fills_gaps else None)
            codec, training, order, notes = prepare(table, kept, codec, training, declared, purpose)
        del rows  # as large as the table

        doubt = None
        if is_auto:
            if classes is not None and (lone := training.lone_groups()):
                notes["lone_classes"] = classes[np.sort(order[lone])].tolist()
            learn, nodes = self._auto_learner(request, codec), codec.categorical + codec.continuous
            learn = partial(learn_auto, learn, order)
        else:
            spec = specify(request, codec, None if classes is None else tuple(classes.tolist()))
            learn = partial(learn_graphs, spec=spec, previous=previous.fit if previous else None)
            if self._fills_gaps:
                doubt = count_cells(training, previous.fit.doubt if previous else None)
            nodes, training = spec.variables, with_stand_ins(training, seed)

        flagged = previous.gapped if previous else gapped

        def fitted(fit: Fit) -> Fitted:
            fit = replace(fit, choices=fit.choices | notes, doubt=fit.doubt or doubt)
            return Fitted(codec, fit, seed, nodes, classes, flagged, recoded, __version__)

        fit = learn(training, replace(settings, monitor=CallbackMonitor((fitted,), hooks=hooks)))
        is_planned = online or hooks.was_stopped or fit.choices.get("stopped_by") == "budget"
        if not (fit.converged or is_planned):
            message = f"EM did not converge in {self.max_iter} iterations. Raise max_iter or tol."
            warn(message, ConvergenceWarning)
        return fitted(fit)

    def _match_classes(self, request: Request, classes: Array, recoded: bool) -> Request:
        """Check the parameters that name classes, and key the request's graphs by these."""
        return request

    def _encode_training(
        self, table: Table, kept: Bools | None, request: Request, previous: Fitted | None
    ) -> tuple[Codec, Rows]:
        if previous is None:
            known = limited_columns(self.detection_limits) | request.declared_states()
            return learn_codec(table, self.categorical_features, self.missing_values, known, kept)
        with self._read(previous, table) as reading:
            rows = reading.chunk().rows
        rows = rows if kept is None else rows[kept]
        return previous.codec.covering(rows), rows

    def _read(self, fitted: Fitted, X: Any) -> Reading:
        table, codec, name = as_table(X), fitted.codec, type(self).__name__
        if not (table.named and codec.named):
            if table.n_columns != len(codec.variables):
                raise ValueError(
                    f"X has {table.n_columns} features, but {name} is expecting "
                    f"{len(codec.variables)} features as input."
                )
            if fitted.has_names:
                warn(f"X does not have valid feature names, but {name} was fitted with them.")
            elif table.named and all(isinstance(column, str) for column in table.names):
                warn(f"X has feature names, but {name} was fitted without feature names.")
        if table.n_rows == 0:
            raise ValueError("X has 0 sample(s), while a minimum of 1 is required.")
        return codec.read(
            table, checks.check_choice("absent_columns", self.absent_columns, ABSENT_COLUMNS)
        )

    def _map[Result](
        self, fitted: Fitted, reading: Reading, work: Callable[[Chunk], Result]
    ) -> Iterator[tuple[slice, Result]]:
        """Each chunk's span and answer. ``work`` must be picklable, since it may travel."""
        chunks = reading.chunks(fitted.row_size)
        try:
            yield from self._workers().map(partial(_answer, work), chunks, "Rows")
        except ImpossibleRowError as error:
            label = reading.table.index[error.row : error.row + 1].tolist()[0]
            raise ValueError(
                f"Row {label!r} has probability zero under the model, so it has no posterior. "
                "Check its cells, or fit with alpha above 0."
            ) from None

    def _mean_score(self, X: Any, sample_weight: Any) -> float:
        logs = self.score_samples(X)
        weights = checks.read_weights(sample_weight, len(logs))
        used = weights > 0  # zero times -inf would be NaN
        return float(np.average(logs[used], weights=weights[used]))

    def _collect(
        self, fitted: Fitted, X: Any, work: Callable[[Rows], Array], is_density: bool = False
    ) -> Array:
        """An array with one entry, or one row of entries, for each row of X."""
        with self._read(fitted, X) as reading:
            for span, answer in self._map(fitted, reading, partial(_on_rows, work, is_density)):
                if span.start == 0:
                    answers = np.empty((len(reading), *answer.shape[1:]), answer.dtype)
                answers[span] = answer
        return answers


def _answer[Result](work: Callable[[Chunk], Result], chunk: Chunk) -> tuple[slice, Result]:
    try:
        return chunk.span, work(chunk)
    except ImpossibleRowError as error:
        raise ImpossibleRowError(chunk.span.start + error.row) from None


def _on_rows(work: Callable[[Rows], Array], is_density: bool, chunk: Chunk) -> Array:
    answer = work(chunk.rows)
    return (answer.T + chunk.wild.log_density).T if is_density and chunk.wild else answer

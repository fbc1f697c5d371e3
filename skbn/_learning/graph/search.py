"""Hill climbing over graphs, with a tabu list and restarts, on complete rows."""

import numpy as np

from skbn._arrays import Bools, Floats, Ints, starts_of
from skbn._inference.jit import compact
from skbn._inference.layout import Layout
from skbn._inference.scores.counts import Columns, score_categorical
from skbn._inference.scores.moves import Board, best_move
from skbn._inference.scores.regressions import score_continuous
from skbn._learning.graph.constraints import Candidates, Constraints, edges_of
from skbn._learning.graph.pairs import strongest_pairs
from skbn._learning.graph.pooled import Pooled
from skbn._learning.training import Training
from skbn._parallel import stop_if_abandoned

_MAX_PAIRS = 2**14  # all pairs of up to 128 columns; the strongest of a wider table
_LEAST_PARTNERS = 16
_MAX_RESTARTS = 30
_FRESH_START_PAIRS = 512  # over all fresh starts, which pay only in small graphs
_WINDOW = 256  # a wider graph is climbed this many children at a time, without restarts
_NONE = slice(0)
_TABU_TURNS = 15
_PATIENCE = 10  # moves without a new best graph that end a climb


def count_partners(n_nodes: int) -> int:
    """How many possible parents a search considers for each node."""
    return max(_MAX_PAIRS // n_nodes, _LEAST_PARTNERS)


def search_graph(
    training: Training,
    constraints: Constraints,
    start: Layout | None,
    rng: np.random.Generator | None,
) -> Layout:
    """The best graph found from ``start``, which must obey the constraints, or from no edges.

    Without a random generator there are no restarts.
    """
    known = [*constraints.required, *(edges_of(start) if start else [])]
    n_nodes = training.rows.n_columns
    n_partners = count_partners(n_nodes)
    if n_partners >= n_nodes:
        pairs = np.column_stack(np.triu_indices(n_nodes, 1))
    else:
        pairs = np.vstack([strongest_pairs(training, n_partners)[0], *known])
    edges = Candidates(pairs, training.cardinalities, n_nodes, constraints)
    climber = _Climber(_Scorer(training, edges, constraints), edges)
    climber.climb(edges.mark(known), range(min(n_nodes, _WINDOW)))
    for first in range(_WINDOW, n_nodes, _WINDOW):
        climber.climb(climber.best, range(first, min(n_nodes, first + _WINDOW)))
    if rng is not None and n_nodes <= _WINDOW:
        for _ in range(min(n_nodes // 6 + 6, _MAX_RESTARTS)):
            climber.free_a_node(rng)
        for _ in range(min(_FRESH_START_PAIRS // n_nodes**2, _MAX_RESTARTS)):
            climber.reorder(rng)
    return edges.layout(climber.best)


class _Scorer:
    """Scores families, and remembers the answers."""

    def __init__(self, training: Training, edges: Candidates, constraints: Constraints) -> None:
        self.edges, self.bdeu = edges, constraints.criterion == "bdeu"
        self.max_parents = np.inf if constraints.max_parents is None else constraints.max_parents
        self.free = np.isfinite(edges.log_priors) & ~edges.required
        self.log_priors = np.where(self.free, edges.log_priors, 0)
        pooled = Pooled.of(training)
        self.total_weight = pooled.total_weight
        self.penalty = np.log(max(self.total_weight, 1.0)) / 2
        self.columns = _index(training, pooled)
        ones = np.ones((len(training), 1))
        values: Floats = np.hstack([ones, pooled.standardize(training.rows.values)])
        values *= np.sqrt(training.weights)[:, None]
        if not training.cardinalities and len(values) > values.shape[1]:
            values = np.asarray(np.linalg.qr(values, mode="r"))  # fewer rows, the same products
        self.values = np.ascontiguousarray(values)
        self.known: dict[tuple[int, bytes], tuple[float, Floats]] = {}

    def __call__(self, child: int, span: slice, present: Bools) -> tuple[float, Floats]:
        """A family's score, and what toggling each candidate parent would add to it."""
        key = child, present.tobytes()
        if key not in self.known:
            self.known[key] = self._score(child, span, present)
        return self.known[key]

    def _score(self, child: int, span: slice, present: Bools) -> tuple[float, Floats]:
        columns, parents, wanted = self.columns, self.edges.parents[span], self.free[span]
        if np.count_nonzero(present) >= self.max_parents:
            wanted = wanted & present
        toggled = np.full(len(parents), -np.inf)
        family = child, parents, present, wanted
        if child < len(columns.cardinalities):
            score = score_categorical(columns, *family, self.penalty, self.bdeu, toggled)
        else:
            score = score_continuous(columns, self.values, *family, self.total_weight, toggled)
        log_priors = self.log_priors[span]
        toggled += np.where(present, -log_priors, log_priors) - score
        return score + log_priors @ present, toggled


def _index(training: Training, pooled: Pooled) -> Columns:
    codes = np.array(training.rows.codes.T, compact(np.int16), order="C")
    starts = starts_of(training.cardinalities)
    spans = map(slice, starts[:-1], starts[1:], strict=True)
    commonest = np.array([pooled.counts[span].argmax() for span in spans], np.int64)
    rare = codes != commonest[:, None]
    rare_rows = (np.flatnonzero(rare) % max(len(training), 1)).astype(np.uint32)
    weights = np.array(training.weights, np.float64)
    return Columns(codes, weights, np.diff(starts), commonest, starts_of(rare.sum(1)), rare_rows)


class _Climber:
    """Moves through graphs one edge at a time, and keeps the best that it meets."""

    def __init__(self, scorer: _Scorer, edges: Candidates) -> None:
        self.scorer, self.edges = scorer, edges
        n_edges, n_nodes = len(edges.parents), edges.n_nodes
        self.spans = list(
            map(slice, edges.starts[:-1].tolist(), edges.starts[1:].tolist(), strict=True)
        )
        self.board = Board(
            edges.starts,
            edges.parents,
            edges.mirrors,
            present=edges.required.copy(),
            chosen=np.zeros(n_edges, np.int64),
            n_chosen=np.zeros(n_nodes, np.int64),
            gains=np.zeros(n_edges),
            tabu=np.zeros(n_edges, np.int64),
            cyclic=np.zeros(n_edges, bool),
            stack=np.zeros(n_nodes + 1, np.int64),
            seen=np.zeros(n_nodes, bool),
        )
        self.tolerance = 1e-9 * scorer.total_weight
        self.scores = np.full(n_nodes, np.nan)
        self.best, self.best_score = self.board.present.copy(), -np.inf

    def climb(
        self, start: Bools, children: range, banned: slice | Ints = _NONE, ban: int = 0
    ) -> None:
        """Take the best move into these children, downhill too, until patience runs out.

        The ``banned`` edges are tabu for the first ``ban`` turns.
        """
        board = self.board
        stale = np.isnan(self.scores)
        stale[self.edges.children[start != board.present]] = True
        board.present[:], board.tabu[:], board.cyclic[:] = start, 0, False
        board.tabu[banned] = ban
        for child in np.flatnonzero(stale).tolist():
            self._rescore(child)

        first, last = board.starts[[children.start, children.stop]].tolist()
        peak, peak_score, peak_turn, turn = start, self.scores.sum(), 0, 0
        while turn - peak_turn < _PATIENCE:
            edge = best_move(board, first, last, turn, self.tolerance)
            if edge < 0 and turn >= ban:
                break
            if edge < 0:
                turn = peak_turn = ban
                continue
            turn += 1
            if board.present[edge] or board.present[board.mirrors[edge]]:
                board.cyclic[first:last] = False
            self._toggle(edge, turn)
            if (score := self.scores.sum()) > peak_score + self.tolerance:
                peak, peak_score, peak_turn = board.present.copy(), score, turn
        if peak_score > self.best_score + self.tolerance:
            self.best, self.best_score = peak, peak_score

    def free_a_node(self, rng: np.random.Generator) -> None:
        """Cut a random node loose. At first it may gain only children, or only parents."""
        edges = self.edges
        movable = np.flatnonzero(self.best & ~edges.required)
        if len(movable):
            as_sink = rng.random() < 0.5
            node = (edges.parents if as_sink else edges.children)[rng.choice(movable)]
            cut = movable[(edges.parents[movable] == node) | (edges.children[movable] == node)]
            start = self.best.copy()
            start[cut] = False
            incoming = self.spans[node]
            banned = edges.mirrors[incoming] if as_sink else incoming
            self.climb(start, range(edges.n_nodes), banned, len(cut))

    def reorder(self, rng: np.random.Generator) -> None:
        """Start afresh. At first, edges must follow a random order of the nodes."""
        edges = self.edges
        rank = rng.permutation(edges.n_nodes)
        backward = np.flatnonzero(rank[edges.parents] > rank[edges.children])
        self.climb(edges.required, range(edges.n_nodes), backward, int(self.best.sum()))

    def _toggle(self, edge: int, turn: int) -> None:
        board = self.board
        mirror = board.mirrors[edge]
        for changed in (edge, mirror) if board.present[mirror] else (edge,):
            board.present[changed] ^= True
            self._rescore(int(self.edges.children[changed]))
        board.tabu[edge] = board.tabu[mirror] = turn + _TABU_TURNS

    def _rescore(self, child: int) -> None:
        stop_if_abandoned()
        board, span = self.board, self.spans[child]
        present = board.present[span]
        self.scores[child], board.gains[span] = self.scorer(child, span, present)
        chosen = present.nonzero()[0] + span.start
        board.chosen[span][: len(chosen)], board.n_chosen[child] = chosen, len(chosen)

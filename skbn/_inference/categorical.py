"""Answer a question on the categorical nodes: exactly where the budget allows, else by sampling."""

import math
from functools import cached_property

import numpy as np

from skbn._arrays import Array, Floats, Normals, Rows, log
from skbn._inference.circuit.solver import solve_by_circuit
from skbn._inference.discrete import engine
from skbn._inference.discrete.drawing import draw_forward
from skbn._inference.discrete.records import AXIS, DRAW, MAXIMIZE, Graph, Potentials, Task
from skbn._inference.discrete.sampler import Sampler
from skbn._inference.importance import Precision
from skbn._inference.layout import Layout
from skbn._inference.options import EXACT_METHODS, Options
from skbn._inference.questions import Answer, Question, over_budget

_NOTHING = np.empty(0)


class CategoricalSolver:
    """A network's categorical nodes, ready for the kernels."""

    def __init__(self, layout: Layout, probabilities: Floats) -> None:
        self.layout = layout
        self.graph: Graph = layout.derive(engine.flatten)
        self.tables = np.require(probabilities, np.float64, ["C", "W"])

    @cached_property
    def log_tables(self) -> Floats:
        return log(self.tables)

    def pose(
        self,
        codes: Array,
        options: Options,
        question: Question,
        potentials: Potentials = engine.NO_POTENTIALS,
        logs: Floats = _NOTHING,
    ) -> tuple[Graph, Potentials, Task]:
        """The kernels' arguments. `logs` holds the potentials' tables, none of them above 0."""
        graph, tables, log_tables = self.graph, self.tables, self.log_tables
        weights = question.weights
        if question.joint:
            potentials, logs = self._with_joint(potentials, logs, question.joint)
        if len(logs):
            potentials = potentials._replace(table_starts=potentials.table_starts + len(tables))
            tables = np.concatenate([tables, np.exp(logs)])
            log_tables = np.concatenate([log_tables, logs])
        if question.joint and weights is None:
            weights = np.ones(1)
        wanted = None if question.wanted is None else question.wanted[: len(graph.order)]
        if question.goal == MAXIMIZE and wanted is not None:  # sums come before maxima
            graph = graph._replace(
                order=graph.order[np.argsort(wanted[graph.order], kind="stable")]
            )
        task = engine.pose(
            graph, tables, log_tables, codes, options,
            goal=question.goal, weights=weights, wanted=wanted,
            with_barren=question.with_marginals, with_marginals=question.with_marginals,
        )  # fmt: skip
        if len(logs):
            task.repeats[:] = False
        return graph, potentials, task

    def solve(
        self,
        codes: Array,
        options: Options,
        question: Question,
        potentials: Potentials = engine.NO_POTENTIALS,
        logs: Floats = _NOTHING,
    ) -> Answer:
        """The answer, whose counts go on with the weighted posteriors of the potentials."""
        graph, potentials, task = self.pose(codes, options, question, potentials, logs)
        if len(task.tables) > len(self.tables) or not solve_by_circuit(self.layout, task):
            engine.solve_exactly(graph, potentials, task)
        precision = Precision.exact(len(codes))
        if task.oversize.any():
            if options.method in EXACT_METHODS or question.goal == MAXIMIZE:
                raise over_budget(
                    float(task.oversize.max()), options.method, options.max_table_size
                )
            sampler = Sampler(graph, potentials, task, options)
            evidence = engine.node_codes(graph, codes)
            unfinished = (task.oversize > 0) & (task.log_likelihood > -np.inf)
            period = question.period or len(codes)
            for row in np.flatnonzero(unfinished[:period]).tolist():
                sampler.complete(np.arange(row, len(codes), period), evidence[:, row], precision)
        if question.goal == DRAW:
            draw_forward(graph, self.tables, task.codes, task.seed)
        rows = Rows(task.codes.T, np.empty((len(codes), 0)))
        marginals = task.marginals.T
        joint = task.counts[potentials.table_starts[-2] :] if question.joint else _NOTHING
        return Answer(
            task.log_likelihood, precision, task.counts, _NOTHING, marginals, joint,
            Normals.empty(0), rows,
        )  # fmt: skip

    def _with_joint(
        self, potentials: Potentials, logs: Floats, nodes: tuple[int, ...]
    ) -> tuple[Potentials, Floats]:
        """Add a table of ones. It changes nothing, and its posterior is the nodes' joint one."""
        size = math.prod(self.layout.cardinalities[node] for node in nodes)
        axes = np.array([*potentials.axes.tolist(), *self.layout.axes(nodes)], AXIS)
        extended = Potentials(
            np.array([0, len(potentials.table_starts)]),
            np.array([*potentials.table_starts, len(logs) + size]),
            np.array([*potentials.axis_starts, len(axes)]),
            axes,
        )
        return extended, np.concatenate([logs, np.zeros(size)])

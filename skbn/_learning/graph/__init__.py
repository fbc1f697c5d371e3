"""Learning networks with explicit graphs: given, naive, trees, or found by search."""

from skbn._learning.graph.learn import learn_graphs
from skbn._learning.graph.parameters import GraphFit, count_parameters
from skbn._learning.graph.request import Request, learns_online
from skbn._learning.graph.spec import Spec, specify

__all__ = [
    "GraphFit",
    "Request",
    "Spec",
    "count_parameters",
    "learn_graphs",
    "learns_online",
    "specify",
]

"""Pictures of networks, clusters, explanations, gaps and fills. Needs the ``plot`` extra."""

from importlib.util import find_spec

if not (find_spec("matplotlib") and find_spec("pygraphviz")):
    raise ImportError("skbn.plot needs matplotlib and pygraphviz: pip install 'skbn[plot]'")

from skbn.plot._charts import plot_convergence, plot_explanation, plot_imputation, plot_panel
from skbn.plot._clusters import plot_clusters
from skbn.plot._gaps import plot_coverage, plot_detection, plot_fills, plot_gaps
from skbn.plot._network import plot_network, plot_networks

__all__ = [
    "plot_clusters",
    "plot_convergence",
    "plot_coverage",
    "plot_detection",
    "plot_explanation",
    "plot_fills",
    "plot_gaps",
    "plot_imputation",
    "plot_network",
    "plot_networks",
    "plot_panel",
]

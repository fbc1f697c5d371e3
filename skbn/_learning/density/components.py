from skbn._learning.components import Shrinkage, standard_network  # noqa: F401

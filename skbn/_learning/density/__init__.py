"""The imputer's ``"auto"``: a model of the whole table, chosen on cells held out from it."""

from skbn._learning.density.auto import learn_density

__all__ = ["learn_density"]

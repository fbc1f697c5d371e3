"""The subgroup method on linear-Gaussian nodes: a subgroup is one sparse Cholesky solve."""

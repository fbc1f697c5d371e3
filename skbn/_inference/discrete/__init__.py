"""The subgroup method on categorical nodes: prune, separate, plan, eliminate, sample."""

"""Networks and mixtures of networks."""

"""Learning rules, and the return estimators that they share."""

from a3c.algos.a3c import A3C

ALGORITHMS = {"a3c": A3C}

"""Boosting the logarithm of a skewed target, with predictions in the target's own units."""

"""Boosting several targets or quantiles at once: one tree a round, with a vector in each leaf.

The tree grows on one mixture of the outputs' gradients, which changes from round to round, as in
SketchBoost (Iosipoi and Vakhrushev, 2022). Every output then takes its own step in each leaf.
"""

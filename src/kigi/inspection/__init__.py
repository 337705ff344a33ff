"""What needs both an estimator and data: its trace, its report and its held-out score.

This package refits and measures. `kigi.explain`, which knows no learner, then writes that up.
"""

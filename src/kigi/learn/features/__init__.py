"""Chooses and fits the features that a learner gets beside the user's columns. See `derive.py`."""

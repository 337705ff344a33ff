"""Gradient-boosted trees. Pickles of the first release look for these two classes here."""

from kigi.estimators.boosting.classifier import GradientBoostingClassifier
from kigi.estimators.boosting.regressor import GradientBoostingRegressor

__all__ = ["GradientBoostingClassifier", "GradientBoostingRegressor"]

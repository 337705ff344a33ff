"""Decision trees and boosted trees that are fast, readable and easy to embed."""

# joblib and Polars need these two, which cannot be imported once the main thread has ended.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kigi.table.forks import watch_forks

if TYPE_CHECKING:
    from kigi.errors import OutlierWarning as OutlierWarning
    from kigi.estimators.boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from kigi.estimators.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from kigi.estimators.boosting.ranker import GradientBoostingRanker as GradientBoostingRanker
    from kigi.estimators.c45 import C45Classifier as C45Classifier
    from kigi.estimators.converted import ConvertedClassifier as ConvertedClassifier
    from kigi.estimators.converted import ConvertedIsolationForest as ConvertedIsolationForest
    from kigi.estimators.converted import ConvertedRegressor as ConvertedRegressor
    from kigi.estimators.converted import convert as convert
    from kigi.estimators.detector import AnomalyDetector as AnomalyDetector
    from kigi.estimators.forecaster import Forecaster as Forecaster
    from kigi.estimators.forest import RandomForestClassifier as RandomForestClassifier
    from kigi.estimators.forest import RandomForestRegressor as RandomForestRegressor
    from kigi.estimators.isolation import IsolationForest as IsolationForest
    from kigi.estimators.saving import load as load
    from kigi.estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
    from kigi.estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
    from kigi.estimators.warmup import warmup as warmup
    from kigi.io import read_table as read_table
    from kigi.learn.impurity import entropy as entropy
    from kigi.learn.impurity import gain as gain
    from kigi.learn.impurity import gini as gini

__version__ = "0.1.0"

watch_forks()

# Names are imported on first use, so that `kigi --help` loads neither Numba nor scikit-learn.
_HOMES = {
    "AnomalyDetector": "estimators.detector",
    "C45Classifier": "estimators.c45",
    "ConvertedClassifier": "estimators.converted",
    "ConvertedIsolationForest": "estimators.converted",
    "ConvertedRegressor": "estimators.converted",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "Forecaster": "estimators.forecaster",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRanker": "estimators.boosting.ranker",
    "GradientBoostingRegressor": "estimators.boosting",
    "IsolationForest": "estimators.isolation",
    "OutlierWarning": "errors",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "convert": "estimators.converted",
    "entropy": "learn.impurity",
    "gain": "learn.impurity",
    "gini": "learn.impurity",
    "load": "estimators.saving",
    "read_table": "io",
    "warmup": "estimators.warmup",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kigi' has no attribute {name!r}")
    return getattr(import_module(f"kigi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

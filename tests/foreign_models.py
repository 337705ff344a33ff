"""Other libraries' models, fitted on one table with categories and blanks."""

from functools import cache
from importlib.metadata import distributions

import numpy as np
import pandas as pd
from export_runners import package
from sklearn import ensemble, tree

# Python 3.11 has no later XGBoost, and an older one needs help with Japanese labels.
OLDER_XGBOOST = any(
    found.version.startswith(("3.2.", "3.3."))
    for name in ("xgboost", "xgboost-cpu")
    for found in distributions(name=name)
)
WEATHER = ["sunny", "cloudy", "rainy"] if OLDER_XGBOOST else ["晴れ", "曇り", "雨"]
LABELS = [*WEATHER, "it's", "a=b", "\nTree=1", *(f"s{i}" for i in range(40))]


@cache
def table(n_rows=1500, seed=0):
    """Columns of every sort that the libraries take, and a quantity that depends on them all."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(LABELS), size=n_rows)
    X = pd.DataFrame({
        "wide": rng.normal(size=n_rows) * 1e6,
        "天気": pd.Categorical.from_codes(codes, LABELS),
        "tenths": rng.integers(-5, 6, n_rows) / 10,
        "shop": pd.Categorical(rng.choice([70, 5, 9, -2], n_rows)),
        "gappy": rng.normal(size=n_rows),
        "flag": rng.random(n_rows) < 0.5,
    })  # fmt: skip
    y = X.wide / 1e6 + np.sin(codes) + 2 * X.tenths + (X.shop == 9) + X.gappy.abs() + X.flag
    for name in ("天気", "shop", "gappy"):
        blank = rng.random(n_rows) < 0.1
        X.loc[blank, name], y[blank] = np.nan, y[blank] + 1
    return X, y.to_numpy()


def targets(task):
    y = table()[1]
    if task in ("quantity", "positive"):
        return np.exp(y / 3) if task == "positive" else y
    codes = np.digitize(y, np.quantile(y, [0.4] if task == "binary" else [0.3, 0.7]))
    return np.array(["低", "中", "高"])[codes] if task == "words" else codes


def lgb(kind, **settings):
    return getattr(package("lightgbm"), f"LGBM{kind}")(
        **{"n_estimators": 8, "verbose": -1, "n_jobs": 1, "min_data_per_group": 5, **settings}
    )


def xgb(kind, **settings):
    return getattr(package("xgboost"), f"XGB{kind}")(
        **{"n_estimators": 8, "max_depth": 4, "n_jobs": 1, "enable_categorical": True, **settings}
    )


def sk(name, **settings):
    """With categories, if this version of scikit-learn has them for this estimator."""
    model = getattr(tree if hasattr(tree, name) else ensemble, name)(random_state=0, **settings)
    small = {"n_estimators": 5, "max_iter": 8, "categorical_features": "from_dtype"}
    return model.set_params(**{k: v for k, v in small.items() if k in model.get_params()})


SOURCES = {
    "lightgbm regression": (lambda: lgb("Regressor"), "quantity"),
    "lightgbm poisson": (lambda: lgb("Regressor", objective="poisson"), "positive"),
    "lightgbm binary": (lambda: lgb("Classifier", sigmoid=0.7), "binary"),
    "lightgbm classes": (lambda: lgb("Classifier"), "words"),
    "lightgbm dart": (lambda: lgb("Regressor", boosting_type="dart", drop_rate=0.5), "quantity"),
    "lightgbm forest": (
        lambda: lgb("Classifier", boosting_type="rf", subsample=0.5, subsample_freq=1),
        "classes",
    ),
    "lightgbm no blanks": (lambda: lgb("Regressor", use_missing=False), "quantity"),
    "lightgbm zeros": (lambda: lgb("Regressor", zero_as_missing=True), "quantity"),
    "lightgbm one leaf": (lambda: lgb("Classifier", min_child_samples=5000), "binary"),
    "xgboost regression": (lambda: xgb("Regressor"), "quantity"),
    "xgboost gamma": (lambda: xgb("Regressor", objective="reg:gamma"), "positive"),
    "xgboost quantile": (
        lambda: xgb("Regressor", objective="reg:quantileerror", quantile_alpha=0.8),
        "quantity",
    ),
    "xgboost binary": (lambda: xgb("Classifier", max_cat_to_onehot=100), "binary"),
    "xgboost classes": (lambda: xgb("Classifier"), "classes"),
    "xgboost vectors": (lambda: xgb("Classifier", multi_strategy="multi_output_tree"), "classes"),
    "xgboost dart": (lambda: xgb("Regressor", rate_drop=0.5), "quantity"),
    "xgboost forest": (lambda: xgb("Classifier", num_parallel_tree=3, subsample=0.5), "classes"),
    "sklearn tree": (lambda: sk("DecisionTreeClassifier"), "binary"),
    "sklearn regression tree": (lambda: sk("DecisionTreeRegressor", max_depth=9), "quantity"),
    "sklearn forest": (lambda: sk("RandomForestRegressor", max_depth=6), "quantity"),
    "sklearn extra trees": (lambda: sk("ExtraTreesClassifier", max_depth=6), "words"),
    "sklearn histogram": (lambda: sk("HistGradientBoostingClassifier"), "words"),
    "sklearn histogram binary": (lambda: sk("HistGradientBoostingClassifier"), "binary"),
    "sklearn poisson": (lambda: sk("HistGradientBoostingRegressor", loss="poisson"), "positive"),
    "sklearn booster": (lambda: sk("GradientBoostingClassifier"), "words"),
    "sklearn exponential": (lambda: sk("GradientBoostingClassifier", loss="exponential"), "binary"),
    "sklearn isolation": (lambda: sk("IsolationForest", max_features=3), "quantity"),
}


@cache
def fitted(name):
    """The source model and its training table."""
    make, task = SOURCES[name]
    source, X = make(), table()[0]
    if name.startswith("sklearn") and "categorical_features" not in source.get_params():
        X = X.select_dtypes(exclude="category").fillna(0)
    if name == "xgboost vectors" and OLDER_XGBOOST:
        X = X.select_dtypes(exclude="category")
    return source.fit(X, targets(task)), X

"""scikit-learn's trees, forests and boosters."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from kigi.arrays import Array, starts_of
from kigi.errors import InputError, InputTypeError
from kigi.importers.foreign import assemble, classes_of, in_batches, target_names, unsupported
from kigi.importers.nodes import NO_SETS, ForeignTrees, Sets, counting, sets_of
from kigi.model.model import Model

LIBRARY = "scikit-learn"
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
_CRITERIA = {
    "gini": "gini",
    "entropy": "entropy",
    "log_loss": "entropy",
    "squared_error": "squared_error",
    "friedman_mse": "squared_error",
    "absolute_error": "absolute_error",
}
# Each of scikit-learn's links as kigi's, and what the raw score is multiplied by on the way.
_LINKS = {
    "IdentityLink": ("identity", 1),
    "LogLink": ("exp", 1),
    "LogitLink": ("logistic", 1),
    "HalfLogitLink": ("logistic", 2),
    "MultinomialLogit": ("softmax", 1),
}
_BITSET_SPLIT, _HASHED_SPLIT = 1, 2
_Reading: TypeAlias = tuple[list[ForeignTrees], dict[str, Any]]  # The rest is for `assemble`.


def from_object(source: Any, X: Any) -> Model:
    kind = type(source).__name__
    match source:
        case _ if isinstance(source, (BaseDecisionTree, *_FORESTS)):
            read = _averaged
        case ensemble.HistGradientBoostingClassifier() | ensemble.HistGradientBoostingRegressor():
            read = _histogram_booster
        case ensemble.GradientBoostingClassifier() | ensemble.GradientBoostingRegressor():
            read = _exact_booster
        case ensemble.IsolationForest():
            read = _isolation_forest
        case _:
            raise InputTypeError("convert.unknown_object", kind=kind)
    if not hasattr(source, "n_features_in_"):
        raise InputError("convert.not_fitted", kind=kind)
    if (n_targets := int(getattr(source, "n_outputs_", 1))) > 1 and is_classifier(source):
        raise unsupported(LIBRARY, f"{kind}, n_outputs_={source.n_outputs_}")
    labels = _labels(source)
    trees, fields = read(source, labels)
    if read in (_exact_booster, _histogram_booster):
        loss = source.loss if isinstance(source.loss, str) else "custom"
        level = "alpha" if read is _exact_booster else "quantile"
        fields["objective"] = loss, float(getattr(source, level)) if loss == "quantile" else None
    named = hasattr(source, "feature_names_in_")
    names = source.feature_names_in_.tolist() if named else int(source.n_features_in_)
    classes = classes_of(source.classes_) if is_classifier(source) else None
    return assemble(
        names, labels, trees, classes=classes, targets=target_names(n_targets), **fields
    )


def _labels(source: Any) -> dict[int, list]:
    if getattr(source, "is_categorical_", None) is None:
        return {}
    encoder = source._preprocessor.transformers_[0][1]
    columns = np.flatnonzero(source.is_categorical_).tolist()
    return dict(zip(columns, map(_listed, encoder.categories_), strict=True))


def _listed(labels: Array) -> list:
    if labels.dtype.kind not in "mM":
        return list(labels.tolist())
    # Nanoseconds would come out as integers. NaT comes out as None, but is missing, as NaN is.
    times = labels.astype(f"{labels.dtype.kind}8[us]").tolist()
    return [np.nan if time is None else time for time in times]


def _averaged(source: Any, labels: dict[int, list]) -> _Reading:
    members = getattr(source, "estimators_", [source])
    trees = in_batches(
        lambda part: _trees(members[part], labels, 1 / len(members)), _sizes(members)
    )
    base = np.zeros(trees[0].value.shape[1])
    return trees, {"base": base, "criterion": _CRITERIA.get(source.criterion, "loss")}


def _exact_booster(source: Any, labels: dict) -> _Reading:
    is_constant = isinstance(source.init_, DummyRegressor | str) or (
        isinstance(source.init_, DummyClassifier) and source.init_.strategy == "prior"
    )
    if not is_constant:
        raise unsupported(LIBRARY, f"init={source.init_!r}")
    link, factor = _LINKS[type(source._loss.link).__name__]
    base = source._raw_predict_init(np.zeros((1, source.n_features_in_), np.float32))
    members, scale = source.estimators_.ravel(), source.learning_rate * factor
    outputs = np.arange(len(members)) % source.estimators_.shape[1]
    trees = in_batches(
        lambda part: _trees(members[part], labels, scale, outputs[part]), _sizes(members)
    )
    return trees, {"base": base * factor, "link": link, "criterion": "loss"}


def _isolation_forest(source: Any, labels: dict) -> _Reading:
    usual = float(_mean_path(np.array(source.max_samples_)))
    if not usual:
        raise unsupported(LIBRARY, "max_samples=1")
    members = source.estimators_

    def read(part: slice) -> ForeignTrees:
        trees = _trees(members[part], labels, 1 / (usual * len(members)))
        depths = np.concatenate([member.tree_.compute_node_depths() for member in members[part]])
        columns, feature = np.array(source.estimators_features_[part]), trees.feature
        if columns.shape[1] < source.n_features_in_:
            feature = columns[np.arange(len(columns)).repeat(trees.sizes), feature.clip(0)]
        length = depths - 1 + _mean_path(trees.rows)
        return replace(trees, feature=feature, value=length[:, np.newaxis], impurity=None)

    trees = in_batches(read, _sizes(members))
    return trees, {"base": [0], "link": "isolation", "cutoff": float(-np.log2(-source.offset_))}


def _mean_path(rows: Array) -> Array:
    """How many more random cuts it would take to isolate one of so many rows."""
    many = np.maximum(rows, 3)
    return np.where(rows > 2, 2 * (np.log(many - 1) + np.euler_gamma - (many - 1) / many), rows - 1)


def _sizes(members: Sequence[Any]) -> list[int]:
    return [member.tree_.node_count for member in members]


def _trees(
    members: Sequence[Any], labels: dict[int, list], scale: float, output: Any = 0
) -> ForeignTrees:
    def field(name: str) -> Array:
        arrays = [getattr(member.tree_, name) for member in members]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    feature, sets = field("feature"), NO_SETS
    if labels:
        sets = _sets(feature, field("split_kind"), field("_left_cat_bitset"), labels)
    return ForeignTrees(
        sizes=np.array(_sizes(members)),
        left=field("children_left"),
        right=field("children_right"),
        feature=feature,
        threshold=field("threshold"),
        in_float32=True,
        blank_left=field("missing_go_to_left"),
        value=field("value").reshape(len(feature), -1),
        rows=field("n_node_samples"),
        weight=field("weighted_n_node_samples"),
        sets=sets,
        impurity=field("impurity"),
        scale=scale,
        output=output,
    )


def _sets(feature: Array, kinds: Array, words: Array, labels: dict[int, list]) -> Sets:
    """An extra tree sends a code left when its lowbias32 hash with the node's seed is odd."""
    nodes, hashed = np.flatnonzero(kinds == _BITSET_SPLIT), np.flatnonzero(kinds == _HASHED_SPLIT)
    listed = sets_of(nodes, words[nodes])
    counts = np.array([len(labels[index]) for index in feature[hashed].tolist()], np.int64)
    owners, codes = hashed.repeat(counts), counting(counts)
    mixed = codes.astype(np.uint32) ^ words[owners, 0]
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ (mixed >> shift)) * np.uint32(factor)
    is_left = mixed & 1 > 0
    owners, codes = (
        np.append(listed.owners, owners[is_left]),
        np.append(listed.codes, codes[is_left]),
    )
    return Sets(np.append(nodes, hashed), owners, codes)


def _histogram_booster(source: Any, labels: dict) -> _Reading:
    link, factor = _LINKS[type(source._loss.link).__name__]
    # Its trees see the columns of categories first.
    columns = np.array([*labels, *(i for i in range(source.n_features_in_) if i not in labels)])
    members = [predictor for predictors in source._predictors for predictor in predictors]
    outputs = np.arange(len(members)) % source.n_trees_per_iteration_
    trees = in_batches(
        lambda part: _histogram_trees(members[part], columns, factor, outputs[part]),
        [len(member.nodes) for member in members],
    )
    return trees, {"base": source._baseline_prediction * factor, "link": link, "criterion": "loss"}


def _histogram_trees(members: list[Any], columns: Array, scale: int, output: Array) -> ForeignTrees:
    sizes = np.array([len(member.nodes) for member in members])
    nodes = np.concatenate([member.nodes for member in members])
    words = [member.raw_left_cat_bitsets for member in members]
    is_split = nodes["is_leaf"] == 0
    by_set = np.flatnonzero(is_split & (nodes["is_categorical"] > 0))
    rows = (starts_of(list(map(len, words))).repeat(sizes) + nodes["bitset_idx"])[by_set]
    # A cut between infinities may be NaN, which no number passes. Reversed, every number does.
    flip = is_split & (nodes["is_categorical"] == 0) & np.isnan(nodes["num_threshold"])
    nodes["left"][flip], nodes["right"][flip] = nodes["right"][flip], nodes["left"][flip]
    return ForeignTrees(
        sizes=sizes,
        left=np.where(is_split, nodes["left"].astype(np.int64), -1),
        right=nodes["right"],
        feature=columns[nodes["feature_idx"]],
        threshold=np.where(flip, np.inf, nodes["num_threshold"]),
        blank_left=nodes["missing_go_to_left"].astype(bool) ^ flip,
        value=nodes["value"][:, np.newaxis],
        rows=nodes["count"],
        weight=nodes["count"],
        sets=sets_of(by_set, np.concatenate(words)[rows]),
        gain=nodes["gain"],
        scale=scale,
        output=output,
    )

"""All that must hold of a model from outside. Kernels check no bounds, so this stands guard."""

import math
import operator
from collections.abc import Iterable
from typing import Any, get_args

import numpy as np

from kigi.kernels.predict.route import BOTH, LEAF
from kigi.model.forest import Forest
from kigi.model.model import Criterion, Curve, ErrorQuantiles, LinearTerm, Link, Model
from kigi.model.sparse_forest import SparseForest
from kigi.table.limits import MAX_CLASSES, MAX_COLUMNS, MAX_TARGETS
from kigi.table.schema import Kind, Schema


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def check_model(model: Model) -> None:
    _check_schema(model.schema.inputs)  # Features are checked as they are read.
    require(model.link in get_args(Link), "unknown link")
    require(model.criterion in get_args(Criterion), "unknown criterion")
    require(model.target is None or isinstance(model.target, str), "the target's name is not text")
    require(model.base.ndim == 1 and np.isfinite(model.base).all(), "bad base score")
    require(isinstance(model.fingerprint, str | None), "bad fingerprint")
    require(isinstance(model.weighted, bool | None), "bad mark of weights")
    require(isinstance(model.grown_leaves, int | None), "bad count of leaves")
    _check_outputs(model)
    n_classes = 0 if model.classes is None else len(model.classes)
    if (threshold := model.threshold) is not None:
        require(n_classes == 2 and _is_finite(threshold) and 0 < threshold <= 1, "bad threshold")
    if (places := model.ndcg_at) is not None:
        is_score = (model.task, model.link, model.n_outputs) == ("regression", "identity", 1)
        require(is_score and type(places) is int and places > 0, "bad ranker")
    if model.summary is not None:
        require(model.summary.is_sound(model.schema.inputs, n_classes), "bad summary")
    if model.additive is not None:
        is_sound = model.additive.is_sound(model.schema, model.n_outputs)
        require(is_sound and model.task != "anomaly", "bad terms")
    if model.curve is not None:
        _check_curve(model.curve)
    if model.error_quantiles is not None:
        is_one = model.task == "regression" and not model.output_names
        require(is_one, "intervals without a quantity")
        _check_error_quantiles(model.error_quantiles)
    if model.spread_model is not None:
        _check_trees(model.spread_model.trees, model.spread_model)
    check_sums(model)


def check_sums(model: Model) -> None:
    """The linear term and the trees, under a schema and a base that are known to be sound."""
    if model.linear is not None:
        _check_linear(model.linear, model)
    _check_trees(model.trees, model)


def _check_schema(schema: Schema) -> None:
    require(0 < len(schema) <= MAX_COLUMNS, "wrong number of columns")
    require(_all_text(schema.names), "a column's name is not text")
    require(len(set(schema.names)) == len(schema), "two columns share a name")
    require(all(i in range(len(schema)) for i in schema.often_blank), "blanks in no known column")
    require({c.kind for c in schema.columns} <= set(get_args(Kind)), "unknown kind of column")
    for column in schema.columns:
        require(column.labels or not column.ordered, "an order with no labels")
        if labels := column.labels:
            require(column.has_labels, "labels on a column of numbers")
            is_sound = all(map(_is_finite, labels)) if column.kind == "code" else _all_text(labels)
            require(is_sound, "a label has the wrong type")
            labels = tuple(sorted(labels)) if column.ordered else labels
            require(all(map(operator.lt, labels, labels[1:])), "labels are out of order")


def _all_text(values: Iterable[Any]) -> bool:
    return all(issubclass(kind, str) for kind in set(map(type, values)))


def _is_finite(value: Any) -> bool:
    return isinstance(value, float) and math.isfinite(value)


def _check_outputs(model: Model) -> None:
    classes = model.classes
    require((model.link == "isolation") == _is_finite(model.cutoff), "bad cut-off")
    if model.targets or model.quantiles:
        _check_named_outputs(model)
    if classes is None:
        n_outputs = len(model.output_names) or 1
        require(model.link not in ("logistic", "softmax"), "no classes")
        require(model.n_outputs == n_outputs, "wrong number of outputs")
        return
    require(classes.ndim == 1 and 0 < len(classes) <= MAX_CLASSES, "wrong number of classes")
    require(len(set(classes.tolist())) == len(classes), "a class is repeated")
    require(classes.dtype != object or all(isinstance(c, str) for c in classes), "bad classes")
    if model.link == "logistic":
        require(len(classes) == 2 and model.n_outputs == 1, "classes and outputs disagree")
    else:
        require(model.link in ("identity", "softmax"), "classes and link disagree")
        require(len(classes) == model.n_outputs, "classes and outputs disagree")


def _check_named_outputs(model: Model) -> None:
    targets, levels = model.targets, model.quantiles
    require(model.task == "regression" and not (targets and levels), "unknown outputs")
    require(model.n_outputs <= MAX_TARGETS, "too many outputs")
    require(_all_text(targets) and len(set(targets)) == len(targets) != 1, "bad targets")
    require(all(map(_is_finite, levels)), "bad levels of quantiles")
    require(all(map(operator.lt, (0, *levels), (*levels, 1))), "bad levels of quantiles")


def _check_linear(linear: LinearTerm, model: Model) -> None:
    features, bounds = linear.features, (linear.low, linear.high, linear.center)
    require(
        all(array.shape == (len(features),) for array in (features, *bounds)), "bad linear term"
    )
    require(linear.coefficients.shape == (len(features), model.n_outputs), "bad linear term")
    require(((features >= 0) & (features < len(model.schema))).all(), "bad linear column")
    require((model.schema.unseen_codes[features] < 0).all(), "a linear term on categories")
    require(all(np.isfinite(a).all() for a in (*bounds, linear.coefficients)), "bad linear term")
    require((linear.low <= linear.high).all(), "bad linear range")
    if (gain := linear.gain) is not None:
        is_sound = np.isfinite(gain).all() and (gain >= 0).all()
        require(gain.shape == features.shape and is_sound, "bad linear term")


def _check_error_quantiles(table: ErrorQuantiles) -> None:
    axes, errors = (table.predictions, table.levels), table.errors
    require(
        errors.size and [a.shape for a in axes] == [(n,) for n in errors.shape], "bad quantiles"
    )
    is_sound = (np.isfinite(a).all() and (a[..., 1:] >= a[..., :-1]).all() for a in (*axes, errors))
    require(all(is_sound), "bad quantiles")


def _check_curve(curve: Curve) -> None:
    require(curve.kind in ("pruning", "learning") and isinstance(curve.metric, str), "bad curve")
    optional = [array for array in (curve.training, curve.standard_error) if array is not None]
    shape = (len(curve.size),)
    require(all(a.shape == shape for a in (curve.size, curve.held_out, *optional)), "bad curve")
    require(curve.scores is None or curve.scores.shape[1:] == shape, "bad curve")
    require(isinstance(curve.scoring, str | None), "bad curve")
    require(isinstance(curve.chosen, int) and 0 <= curve.chosen < len(curve.size), "bad curve")


def _check_trees(forest: Forest, model: Model) -> None:
    """All trees at once, since there may be many thousands."""
    index = np.array([forest.nodes, forest.width, forest.labels, forest.output])
    require(index.ndim == 2 and forest.scale.shape == forest.nodes.shape, "bad list of trees")
    require((index[:2] > 0).all() and ((index >= 0) & (index < 2**31)).all(), "bad list of trees")
    require((forest.output + forest.width <= model.n_outputs).all(), "unknown output")
    for name, lengths in forest.lengths().items():
        require(forest.arrays[name].shape == (lengths.sum(),), f"{name} has the wrong length")
    if (counts := forest.class_rows) is not None:
        fits = counts.shape == (forest.nodes.sum(), model.n_outputs) and (counts >= 0).all()
        require(fits and (forest.width == model.n_outputs).all(), "bad counts of classes")
    for seen in (own for own in (forest.observed, forest.variance) if own is not None):
        fits = seen.shape == (forest.nodes.sum(), model.n_outputs) and np.isfinite(seen).all()
        require(fits and (forest.width == model.n_outputs).all(), "bad observed values")
    if len(forest.nodes):
        _check_shape(forest, len(model.schema))
        _check_numbers(forest)
        _check_labels(forest, model.schema)
    if isinstance(forest, SparseForest):
        _check_entries(forest, model)


def _check_entries(forest: SparseForest, model: Model) -> None:
    """Only a forest has them. A booster's rounds would be added to it as if they were dense."""
    is_vote = (model.task, model.link) == ("classification", "identity")
    is_vote = is_vote and bool(forest) and not forest.output.any()
    require(is_vote and (forest.width == model.n_outputs).all(), "sparse leaves without classes")
    require(max(forest.arrays[side].max() for side in ("missing", "unseen")) < BOTH, "shared rows")
    is_leaf = forest.arrays["feature"] == LEAF
    for counts, classes, amounts in filter(None, (forest.shares, forest.counts)):
        fits = counts.shape == is_leaf.shape and classes.shape == amounts.shape == (counts.sum(),)
        require(fits and counts.min() >= 0 and not counts[~is_leaf].any(), "bad sparse leaves")
        require(((classes >= 0) & (classes < model.n_outputs)).all(), "an unknown class")
        require(((amounts >= 0) & (amounts < 2**31)).all(), "bad sparse leaves")


def _check_shape(forest: Forest, n_columns: int) -> None:
    """Every node but a root has exactly one parent, which comes before it in the same tree."""
    feature, left = forest.arrays["feature"], forest.arrays["left"]
    require(feature.min() >= LEAF and feature.max() < n_columns, "unknown column")
    splits = feature != LEAF
    require((splits == (left != LEAF)).all(), "a leaf has children")
    inner, counts = splits.nonzero()[0], forest.nodes // 2
    is_full = inner.searchsorted(forest.nodes.cumsum()) == counts.cumsum()
    require((is_full & (forest.nodes % 2 == 1)).all(), "a tree has the wrong number of nodes")
    left = left.take(inner)
    require((left & 1).all() and (left < forest.nodes.repeat(counts)).all(), "an unknown child")
    left = left + forest.roots.repeat(counts)
    require((left > inner).all(), "a child comes before its parent")
    is_left = np.zeros(len(feature), bool)
    is_left[left] = True
    require(np.count_nonzero(is_left) == len(inner), "nodes do not form a tree")
    if n_links := np.count_nonzero(chained := forest.arrays["chained"]):
        continues = chained[left + 1] & (feature[left + 1] == feature[inner])
        require(np.count_nonzero(continues) == n_links, "a broken many-way split")


def _check_numbers(forest: Forest) -> None:
    arrays = forest.arrays
    numbers = (arrays["value"], arrays["weight"], arrays["impurity"], forest.scale)
    require(all(np.isfinite(array).all() for array in numbers), "a value is not finite")
    require(not np.isnan(arrays["threshold"]).any(), "a threshold is not a number")
    require(min(arrays["weight"].min(), arrays["rows"].min()) >= 0, "a negative weight")
    require(max(arrays["missing"].max(), arrays["unseen"].max()) <= BOTH, "unknown direction")


def _check_labels(forest: Forest, schema: Schema) -> None:
    offsets, codes = forest.arrays["label_offsets"], forest.arrays["label_codes"]
    lasts = (forest.nodes + 1).cumsum() - 1  # Each tree has one more offset than nodes.
    is_whole = (offsets[lasts - forest.nodes] == 0) & (offsets[lasts] == forest.labels)
    changes = offsets[1:] != offsets[:-1]
    changes[lasts[:-1]] = False
    at = changes.nonzero()[0]
    counts = offsets[at + 1].astype(np.int64) - offsets[at]
    require(is_whole.all() and (counts > 0).all(), "bad label sets")
    if len(codes):
        feature, ends = forest.arrays["feature"][at - lasts.searchsorted(at)], counts.cumsum() - 1
        is_known = (feature != LEAF) & (codes[ends] < schema.unseen_codes[feature])
        require(codes.min() >= 0 and is_known.all(), "unknown label")
        rises = codes[1:] > codes[:-1]
        rises[ends[:-1]] = True
        require(rises.all(), "a label set is out of order")

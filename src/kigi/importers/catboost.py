"""CatBoost's JSON format, which its objects give as well."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.errors import InputError, InputTypeError
from kigi.importers.foreign import (
    LOG_OF_ZERO,
    assemble,
    classes_of,
    in_batches,
    target_names,
    unsupported,
)
from kigi.importers.nodes import ForeignTrees, counting
from kigi.model.checks import require
from kigi.model.model import Model
from kigi.table.limits import MAX_CLASSES

LIBRARY = "CatBoost"
# Their answers are neither the raw scores nor one of kigi's links of them.
_REFUSED = ("MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy", "RMSEWithUncertainty")
_OF_CLASSES = ("Logloss", "CrossEntropy", "MultiClass")
_OTHER_FEATURES = {"categorical": "cat", "text": "text", "embedding": "embedding"}
_LABEL_TYPES = {"Float": np.float64, "Boolean": bool}


def from_object(source: Any, X: Any) -> Model:
    if not hasattr(source, "save_model"):
        raise InputTypeError("convert.unknown_object", kind=type(source).__name__)
    if not source.is_fitted():
        raise InputError("convert.not_fitted", kind=type(source).__name__)
    return from_document(_document_of(source), [kind.__name__ for kind in type(source).__mro__])


def from_binary(path: str, content: bytes) -> Model:
    """A .cbm file, which only CatBoost reads."""
    try:
        import catboost
    except ImportError as error:
        raise InputError("convert.no_catboost", path=path) from error
    try:
        return from_document(_document_of(catboost.CatBoost().load_model(blob=content)))
    except catboost.CatBoostError as error:
        raise ValueError(str(error)) from error


def _document_of(source: Any) -> dict[str, Any]:
    for kind in _OTHER_FEATURES.values():  # CatBoost cannot write some of these as JSON.
        indexes = getattr(source, f"get_{kind}_feature_indices")()
        _refuse_features(kind, [source.feature_names_[index] for index in indexes])
    with TemporaryDirectory() as folder:
        source.save_model(str(path := Path(folder, "model.json")), format="json")
        return dict(json.loads(path.read_bytes()))


def _refuse_features(kind: str, names: list[str]) -> None:
    if names:
        raise unsupported(LIBRARY, f"{kind}_features={names!r:.200}")


def from_document(document: dict[str, Any], kinds: Sequence[str] = ()) -> Model:
    """`kinds` are the names of an object's class and its bases. A file has none."""
    listed, about = document["features_info"], document.get("model_info", {})
    for key, kind in _OTHER_FEATURES.items():
        others = listed.get(f"{key}_features", ())
        _refuse_features(kind, [f.get("feature_id") or f["flat_feature_index"] for f in others])
    features = listed["float_features"]
    require([f["feature_index"] for f in features] == [*range(len(features))], "unknown column")
    names = [own.get("feature_id") or str(index) for index, own in enumerate(features)]
    blank_left = np.array([
        not (own["has_nans"] and own["nan_value_treatment"] == "AsTrue") for own in features
    ])  # fmt: skip
    scale, bias = document["scale_and_bias"]
    fields = _task(about, np.array(bias, np.float64, ndmin=1), kinds)
    outputs, n_outputs = fields.pop("outputs"), len(fields["base"])
    is_symmetric = "oblivious_trees" in document
    trees = document["oblivious_trees" if is_symmetric else "trees"]

    def read(part: slice) -> ForeignTrees:
        nodes = (_symmetric if is_symmetric else _nested)(trees[part])
        value = np.zeros((len(nodes["left"]), n_outputs))
        value[np.ix_(nodes["left"] < 0, outputs)] = nodes.pop("values").reshape(-1, len(outputs))
        return ForeignTrees(
            **nodes,
            rows=nodes["weight"],
            blank_left=blank_left[nodes["feature"]],
            value=value,
            in_float32=True,
            only_leaves=True,
            scale=float(scale),
        )

    sizes = [2 * len(tree["leaf_values"]) if is_symmetric else 64 for tree in trees]
    is_named = names != list(map(str, range(len(names))))
    batches = in_batches(read, sizes)
    return assemble(names if is_named else len(names), {}, batches, criterion="loss", **fields)


def _parsed(setting: Any) -> Any:
    """Some settings are JSON inside a string."""
    return json.loads(setting) if isinstance(setting, str) else setting


def _task(about: dict[str, Any], bias: Array, kinds: Sequence[str]) -> dict[str, Any]:
    """The model's fields, and the `outputs` that a leaf's values add to."""
    loss = _parsed(about.get("params", {})).get("loss_function") or about.get("loss_function", {})
    name, options = _parsed(loss).get("type"), _parsed(loss).get("params", {})
    if name in _REFUSED:
        raise unsupported(LIBRARY, f"loss_function={name!r}")
    fields: dict[str, Any] = {"base": bias, "outputs": np.arange(len(bias))}
    parameter = options.get({"Quantile": "alpha", "Tweedie": "variance_power"}.get(name))
    fields["objective"] = str(name), None if parameter is None else float(parameter)
    known = _parsed(about.get("class_params") or about.get("multiclass_params") or {})
    if not (known or name in _OF_CLASSES or "CatBoostClassifier" in kinds):
        exponentiates = not kinds or "CatBoostRegressor" in kinds  # Other objects give the score.
        levels = options.get("alpha", "").split(",") if name == "MultiQuantile" else ()
        link = "exp" if exponentiates and name in ("Poisson", "Tweedie") else "identity"
        return fields | {"link": link, "targets": target_names(len(bias), levels)}
    seen = np.array(known.get("class_to_label", range(max(2, len(bias)))), np.int64)
    require(known.get("classes_count", 0) <= MAX_CLASSES, "too many classes")
    declared = known.get("class_names") or range(known.get("classes_count", 0))
    label_type = _LABEL_TYPES.get(known.get("class_label_type"))
    classes = classes_of(np.array(declared or seen, label_type))
    if len(bias) == 1:
        threshold = float(about.get("binclass_probability_threshold", 0.5))
        fields["threshold"] = None if threshold == 0.5 else threshold
        return fields | {"link": "logistic", "classes": classes}
    # A class that was declared and never met has no score, and a probability of 0.
    outputs = seen if declared else fields["outputs"]
    base = np.full(len(classes), LOG_OF_ZERO)
    base[outputs] = bias
    return fields | {"base": base, "outputs": outputs, "link": "softmax", "classes": classes}


def _symmetric(trees: list[dict[str, Any]]) -> dict[str, Any]:
    """Split k gives bit k of a leaf's number. The last is the root, as in CatBoost's own SHAP."""
    splits = [(tree.get("splits") or [])[::-1] for tree in trees]
    depths = np.array(list(map(len, splits)))
    for tree, depth in zip(trees, depths.tolist(), strict=True):
        require(len(tree["leaf_values"]) >> depth > 0, "wrong number of leaves")
    sizes = (2 << depths) - 1
    node = counting(sizes)
    level = np.frexp(node + 1)[1] - 1
    is_leaf = level == depths.repeat(sizes)
    own = np.where(is_leaf, -1, starts_of(depths).repeat(sizes) + level)
    feature, threshold = _conditions([split for each in splits for split in each] + [None])
    weights = [
        tree.get("leaf_weights") or np.ones(1 << d) for tree, d in zip(trees, depths, strict=True)
    ]
    weight = np.zeros(len(node))
    weight[is_leaf] = np.concatenate(weights)
    return {
        "sizes": sizes,
        "left": np.where(is_leaf, -1, 2 * node + 1),
        "right": 2 * node + 2,
        "feature": feature[own],
        "threshold": threshold[own],
        "weight": weight,
        "values": np.concatenate([tree["leaf_values"] for tree in trees], dtype=np.float64),
    }


def _nested(trees: list[dict[str, Any]]) -> dict[str, Any]:
    nodes, lefts, sizes = [], [], []
    for tree in trees:
        queue = [tree]
        for node in queue:
            lefts.append(len(queue) if "split" in node else -1)
            if "split" in node:
                queue += node["left"], node["right"]
        nodes += queue
        sizes.append(len(queue))
    feature, threshold = _conditions([node.get("split") for node in nodes])
    return {
        "sizes": np.array(sizes),
        "left": np.array(lefts),
        "right": np.array(lefts) + 1,
        "feature": feature,
        "threshold": threshold,
        "weight": np.array([node.get("weight", 1) for node in nodes], np.float64),
        "values": np.array([node["value"] for node in nodes if "split" not in node], np.float64),
    }


def _conditions(splits: list[dict[str, Any] | None]) -> tuple[Array, Array]:
    """Columns and borders, with zeros for a leaf. A border is written as a float32's digits."""
    features = np.array([own["float_feature_index"] if own else 0 for own in splits], np.int64)
    borders = np.array([own["border"] if own else 0 for own in splits], np.float32)
    return features, borders.astype(np.float64)

"""LightGBM's text format, which its objects give as well."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from kigi.arrays import Array, starts_of
from kigi.errors import InputError, InputTypeError
from kigi.importers.foreign import (
    assemble,
    check_task,
    classes_of,
    in_batches,
    target_names,
    unsupported,
)
from kigi.importers.lightgbm_columns import columns_of
from kigi.importers.nodes import NO_SETS, ForeignTrees, Sets, bits_of, counting
from kigi.model.checks import require
from kigi.model.model import Model
from kigi.table.blanks import Blanks
from kigi.table.limits import MAX_CLASSES

LIBRARY = "LightGBM"
_PLAIN = ["regression", "regression_l1", "huber", "fair", "quantile", "mape"]
_LINKS = {
    **dict.fromkeys([*_PLAIN, "lambdarank", "rank_xendcg", "custom"], "identity"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    **dict.fromkeys(["binary", "cross_entropy"], "logistic"),
    "multiclass": "softmax",
}
_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this close to 0 as 0.
# The bits of `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_BLANK, _NAN_IS_BLANK = 1, 2, 4, 8


def from_object(source: Any, X: Any) -> Model:
    if hasattr(source, "model_to_string"):
        return from_text(source.model_to_string(), X)
    if not hasattr(source, "fit"):
        raise InputTypeError("convert.unknown_object", kind=type(source).__name__)
    if not source.__sklearn_is_fitted__():
        raise InputError("convert.not_fitted", kind=type(source).__name__)
    classes = classes_of(source.classes_) if is_classifier(source) else None
    model = from_text(source.booster_.model_to_string(), X, classes)
    if not callable(source.objective):  # Under one, even a classifier predicts raw scores.
        check_task(LIBRARY, source, model)
    return model


def from_text(text: str, X: Any = None, classes: Array | None = None) -> Model:
    body, _, ending = text.replace("\r\n", "\n").partition("\nend of trees\n")
    require("\nend of parameters\n" in ending, "the file is cut short")
    header, *blocks = map(_fields, body.split("\nTree="))
    require(len(blocks) == len(header["tree_sizes"].split()), "a tree is missing")
    n_outputs = int(header["num_tree_per_iteration"])
    require(0 < n_outputs <= MAX_CLASSES and len(blocks) % n_outputs == 0, "wrong number of trees")
    link, scale = _link(header.get("objective", "custom"), n_outputs)
    if "average_output" in header:
        scale /= len(blocks) // n_outputs
    if link in ("identity", "exp"):
        classes = None
    elif classes is None:
        classes = np.arange(max(2, n_outputs))
    if any(block.get("is_linear", "0") != "0" for block in blocks):
        raise unsupported(LIBRARY, "linear_tree=True")
    outputs = np.arange(len(blocks)) % n_outputs
    sizes = [2 * int(block["num_leaves"]) for block in blocks]
    trees = in_batches(lambda part: _trees(blocks[part], scale, outputs[part]), sizes)
    names, labels = columns_of(header, ending, X)
    base, blanks = np.zeros(n_outputs), _blanks(blocks, labels)
    fields: dict[str, Any] = {"link": link, "classes": classes, "criterion": "loss"}
    fields["targets"] = target_names(n_outputs) if classes is None else ()
    fields["objective"] = None if "average_output" in header else _objective(header, ending)
    model = assemble(names, labels, trees, base, blanks, **fields)
    may_hide_spaces = "_" in "".join(model.schema.names)
    # With labels, a row is not what LightGBM takes as an array, which would hold their codes.
    schema = replace(model.schema, underscored=may_hide_spaces, rounds_integers=not labels)
    return replace(model, schema=schema)


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _objective(header: dict[str, str], ending: str) -> tuple[str, float | None]:
    name = header.get("objective", "custom").partition(" ")[0]
    key = {"quantile": "alpha", "tweedie": "tweedie_variance_power"}.get(name)
    found = key and re.search(rf"\[{key}: (.+)\]", ending)
    return name, float(found[1]) if found else None


def _link(objective: str, n_outputs: int) -> tuple[str, float]:
    name, *settings = objective.split(" ")
    options = dict(setting.partition(":")[::2] for setting in settings)
    if "sqrt" in options:
        raise unsupported(LIBRARY, "reg_sqrt=True")
    if name not in _LINKS or (n_outputs > 1 and name not in ("multiclass", "custom")):
        raise unsupported(LIBRARY, f"objective={name!r:.40}")
    return _LINKS[name], float(options.get("sigmoid", 1))


def _numbers(blocks: list[dict[str, str]], key: str, dtype: Any, counts: Array) -> Array:
    """A field of every tree, end to end."""
    texts = [block.get(key, "").strip() for block in blocks]
    found = [text.count(" ") + 1 if text else 0 for text in texts]
    values = np.fromstring(" ".join(texts).strip(), dtype, sep=" ")
    require(found == counts.tolist() and len(values) == sum(found), f"{key} has the wrong length")
    return values


def _trees(blocks: list[dict[str, str]], scale: float, outputs: Array) -> ForeignTrees:
    """LightGBM lists splits and leaves apart. Here each tree's leaves follow its splits."""
    n_leaves = np.array([int(block["num_leaves"]) for block in blocks], np.int64)
    leaf_values = _numbers(blocks, "leaf_value", np.float64, n_leaves)
    require((n_leaves > 0).all(), "wrong number of leaves")
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    inner = starts_of(sizes).repeat(n_splits) + counting(n_splits)
    leaves = (starts_of(sizes) + n_splits).repeat(n_leaves) + counting(n_leaves)

    def of_splits(key: str, dtype: Any = np.int64) -> Array:
        values = np.zeros(sizes.sum(), dtype)
        values[inner] = _numbers(blocks, key, dtype, n_splits)
        return values

    def children(key: str) -> Array:
        child = of_splits(key)
        child = np.where(child < 0, n_splits.repeat(sizes) + ~child, child)
        child[leaves] = -1
        return child

    kind, threshold = of_splits("decision_type"), of_splits("threshold", np.float64)
    rows, value = of_splits("internal_count"), np.zeros((sizes.sum(), 1))
    counted = [block if block["leaf_count"] else {"leaf_count": "0"} for block in blocks]
    rows[leaves], value[leaves, 0] = (
        _numbers(counted, "leaf_count", np.int64, n_leaves),
        leaf_values,
    )
    sets = _sets(blocks, sizes, np.flatnonzero(kind & _CATEGORICAL), threshold)
    near_zero = (threshold >= -_ZERO) & (threshold < _ZERO)
    threshold[near_zero] = np.where(threshold < 0, np.nextafter(-_ZERO, -1), _ZERO)[near_zero]
    return ForeignTrees(
        sizes=sizes,
        left=children("left_child"),
        right=children("right_child"),
        feature=of_splits("split_feature"),
        threshold=threshold,
        blank_left=_blank_left(kind, threshold),
        value=value,
        rows=rows,
        weight=rows,
        sets=sets,
        gain=of_splits("split_gain", np.float64),
        scale=scale,
        output=outputs,
    )


def _sets(blocks: list[dict[str, str]], sizes: Array, nodes: Array, threshold: Array) -> Sets:
    """Such a split's threshold is the position of its set among those of its tree."""
    if not len(nodes):
        return NO_SETS
    owners = sizes.cumsum().searchsorted(nodes, "right")
    nodes = nodes[np.lexsort((threshold[nodes], owners))]
    holders, counts = np.unique(owners, return_counts=True)
    blocks = [blocks[index] for index in holders.tolist()]
    # Each stretch of words serves one split, so a small file cannot unpack to a large model.
    require((threshold[nodes] == counting(counts)).all(), "unknown set of categories")
    bounds, firsts = _numbers(blocks, "cat_boundaries", np.int64, counts + 1), starts_of(counts + 1)
    lengths = np.delete(np.diff(bounds), firsts[1:] - 1)
    require((lengths >= 0).all() and not bounds[firsts].any(), "bad sets of categories")
    bits = bits_of(_numbers(blocks, "cat_threshold", np.int64, bounds[firsts + counts]))
    sets = lengths.cumsum().searchsorted(bits // 32, "right")
    return Sets(nodes, nodes[sets], bits - 32 * starts_of(lengths)[sets])


def _blank_left(kind: Array, threshold: Array) -> Array:
    """A blank goes right among categories. In a column that never had one it is read as 0."""
    has_default = kind & (_NAN_IS_BLANK | _ZERO_IS_BLANK) > 0
    goes_left = np.where(has_default, kind & _DEFAULT_LEFT > 0, threshold >= 0)
    return goes_left & (kind & _CATEGORICAL == 0)


def _blanks(blocks: list[dict[str, str]], labels: dict[int, list]) -> Blanks:
    """Under `zero_as_missing`, a zero is a blank in every column but those of categories."""
    kind, feature = (
        np.fromstring(" ".join(block[key] for block in blocks).strip(), np.int64, sep=" ")
        for key in ("decision_type", "split_feature")
    )
    is_numeric = kind & _CATEGORICAL == 0
    zero_is_blank = is_numeric & (kind & _ZERO_IS_BLANK > 0)
    if not zero_is_blank.any():
        return Blanks()
    if np.isin(feature[zero_is_blank], list(labels)).any():
        raise unsupported(LIBRARY, "zero_as_missing=True with ordered categories")
    if (is_numeric & (kind & _NAN_IS_BLANK > 0)).any():
        raise unsupported(LIBRARY, "zero_as_missing=True in only some rounds")
    # Beside categories an absent entry stays 0, which may be a code.
    return Blanks(absent=bool(is_numeric.all()) and not labels, stand_ins=(-_ZERO, _ZERO))

"""XGBoost's JSON and UBJSON formats, which its objects give as well."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import narwhals as nw
import numpy as np

from kigi.arrays import Array, starts_of
from kigi.errors import InputError, InputTypeError
from kigi.importers import ubjson
from kigi.importers.foreign import (
    LOG_OF_ZERO,
    assemble,
    check_task,
    in_batches,
    target_names,
    unsupported,
)
from kigi.importers.nodes import NO_SETS, ForeignTrees, Sets, counting
from kigi.kernels.predict.rounding import float32_bound
from kigi.model.checks import require
from kigi.model.model import Model
from kigi.table.blanks import Blanks
from kigi.table.limits import MAX_CLASSES
from kigi.table.schema import is_blank

LIBRARY = "XGBoost"
_ERRORS = ["squared", "squaredlog", "pseudohuber", "absolute", "quantile", "expectile"]
_LINKS = {
    **{f"reg:{name}error": "identity" for name in _ERRORS},
    **dict.fromkeys(["reg:linear", "rank:pairwise", "rank:ndcg", "rank:map"], "identity"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], "exp"),
    **dict.fromkeys(["survival:cox", "survival:aft"], "exp"),
    **dict.fromkeys(["binary:logistic", "reg:logistic"], "logistic"),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], "softmax"),
}
_LEAST_SHARE = np.float32(1e-6)
# The bits of each unsigned type of label, by XGBoost's number for it. UBJSON holds them as signed.
_UNSIGNED_BITS = {10: 8, 12: 16, 14: 32, 16: 64}


def from_object(source: Any, X: Any) -> Model:
    kind = type(source).__name__
    if hasattr(source, "save_raw"):
        return from_document(_document_of(source), X, stops_early=False)
    if not hasattr(source, "get_booster"):
        raise InputTypeError("convert.unknown_object", kind=kind)
    if not source.__sklearn_is_fitted__():
        raise InputError("convert.not_fitted", kind=kind)
    model = from_document(_document_of(source.get_booster()), X, stops_early=True)
    check_task(LIBRARY, source, model)
    return with_missing(model, source.missing)


def _document_of(booster: Any) -> Any:
    return ubjson.loads(bytes(booster.save_raw("ubj")))


def with_missing(model: Model, missing: Any) -> Model:
    """XGBoost reads whatever rounds to the same float32 as `missing` as a blank."""
    if is_blank(missing):
        return replace(model, schema=replace(model.schema, blanks=Blanks(absent=True)))
    # It looks for that value among the codes of categories too, which kigi has renumbered.
    for column in model.schema.columns:
        is_code = missing in range(len(column.labels) + 1)
        if column.kind == "code" or (column.kind == "text" and is_code):
            raise unsupported(LIBRARY, f"missing={missing!r} with categories")
    negated_low, high = float32_bound(_floats([-missing, missing])).tolist()
    blanks = Blanks(absent=True, stand_ins=(-negated_low, high))
    return replace(model, schema=replace(model.schema, blanks=blanks))


def from_document(document: dict[str, Any], X: Any, stops_early: bool | None = None) -> Model:
    """XGBoost's estimators predict up to the best round and its boosters use every round.

    A file says which of the two saved it.
    """
    learner = document["learner"]
    booster, sizes = learner["gradient_booster"], learner["learner_model_param"]
    objective, attributes = learner["objective"]["name"], learner["attributes"]
    if booster["name"] not in ("gbtree", "dart"):
        raise unsupported(LIBRARY, f"booster={booster['name']!r:.40}")
    if objective not in _LINKS:
        raise unsupported(LIBRARY, f"objective={objective!r:.40}")
    link, n_targets = _LINKS[objective], max(1, int(sizes.get("num_target", 1)))
    # Of several expectiles, the scores are gaps under a softplus.
    if n_targets > 1 and (link in ("logistic", "softmax") or "expectile" in objective):
        raise unsupported(LIBRARY, f"objective={objective!r} with num_target={n_targets}")
    n_outputs = max(n_targets, int(sizes["num_class"]))
    require(int(sizes["num_class"]) <= MAX_CLASSES, "too many classes")
    forest = booster.get("gbtree", booster)["model"]
    stops_early = "scikit_learn" in attributes if stops_early is None else stops_early
    count = len(forest["trees"])
    if stops_early and "best_iteration" in attributes:
        count = _trees_up_to(int(attributes["best_iteration"]), forest, n_outputs)
    trees = _batches(forest, booster.get("weight_drop", forest.get("weight_drop", ())), count)
    encodings = enumerate(forest.get("cats", {}).get("enc", []))
    names = learner.get("feature_names") or []
    is_named = names != list(map(str, range(len(names))))
    require(not names or len(names) == int(sizes["num_feature"]), "wrong number of columns")
    counts_letters = list(document["version"]) < [3, 4]
    labels = {
        index: _restored_labels(item, X, names[index] if names and is_named else index)
        if counts_letters and _is_beyond_ascii(item)
        else _labels(item)
        for index, item in encodings
        if len(item["values"])
    }
    if "cats" not in forest and nw.dependencies.is_pandas_dataframe(X):  # Before 3.1.
        labels = _labels_of_frame(X, names, learner["feature_types"])
    model = assemble(
        names if is_named else int(sizes["num_feature"]),
        labels,
        trees,
        np.broadcast_to(_margin(sizes["base_score"], link), n_outputs),
        link=link,
        classes=np.arange(max(2, n_outputs)) if link in ("logistic", "softmax") else None,
        criterion="loss",
        objective=_objective(learner["objective"]),
        **({} if link == "softmax" else _named_outputs(document, n_outputs)),
    )
    # Before 2.0, an estimator saved its parameters too.
    return with_missing(model, json.loads(attributes.get("scikit_learn", "{}")).get("missing"))


def _objective(objective: dict[str, Any]) -> tuple[str, float | None]:
    own = objective.get("quantile_loss_param", {}).get("quantile_alpha")
    own = own or objective.get("tweedie_regression_param", {}).get("tweedie_variance_power")
    found = re.search(r"[\d.Ee-]+", own or "")
    return objective["name"], float(str(np.float32(found[0]))) if found else None


def _named_outputs(document: dict[str, Any], count: int) -> dict[str, Any]:
    """From 3.4, XGBoost sorts each row's quantiles, as kigi does. Before, they may cross."""
    listed = document["learner"]["objective"].get("quantile_loss_param", {}).get("quantile_alpha")
    levels = [float(str(np.float32(own))) for own in re.findall(r"[\d.Ee-]+", listed or "")]
    if len(levels) < 2 or list(document["version"]) < [3, 4]:
        return {"targets": target_names(count, levels)}
    if (np.diff([0, *levels, 1]) <= 0).any():
        raise unsupported(LIBRARY, f"quantile_alpha={levels!r:.80}")
    return {"quantiles": tuple(levels)}


def _trees_up_to(best_round: int, forest: dict[str, Any], n_outputs: int) -> int:
    require(best_round >= 0, "bad best round")
    if "iteration_indptr" in forest:
        return int(forest["iteration_indptr"][best_round + 1])
    return (best_round + 1) * n_outputs * int(forest["gbtree_model_param"]["num_parallel_tree"])


def _floats(values: Any) -> Array:
    """JSON holds the shortest decimal of each float32, which is not the same float64."""
    return np.array(values, np.float64).astype(np.float32).astype(np.float64)


def _margin(base_score: str, link: str) -> Array:
    """A target that never varies leaves a score at the very end of its range."""
    score = _floats(base_score.strip("[]").split(","))
    if link == "logistic":  # As XGBoost does, in float32.
        share = score.astype(np.float32).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        return -np.log(1 / share - 1, dtype=np.float64)
    return np.log(score).clip(LOG_OF_ZERO) if link == "exp" else score


def _listed(values: Any) -> list[Any]:
    """JSON gives lists, and UBJSON arrays."""
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def _text(encoding: dict[str, Any]) -> bytes:
    return bytes(byte % 256 for byte in _listed(encoding["values"]))


def _is_beyond_ascii(encoding: dict[str, Any]) -> bool:
    return "offsets" in encoding and not _text(encoding).isascii()


def _restored_labels(encoding: dict[str, Any], X: Any, column: str | int) -> list[str]:
    """Before 3.4, XGBoost took letters for bytes, and so kept only the start of such labels."""
    with suppress(AttributeError, LookupError, TypeError):
        labels = X[column].cat.categories.tolist()
        is_as_long = [0, *accumulate(map(len, labels))] == list(encoding["offsets"])
        if is_as_long and "".join(labels).encode().startswith(_text(encoding)):
            return labels
    raise InputError("convert.cut_labels", column=column)


def _labels_of_frame(X: Any, names: list[str], types: list[str]) -> dict[int, list[Any]]:
    columns = [index for index, dtype in enumerate(X.dtypes) if dtype.name == "category"]
    wanted = [index for index, kind in enumerate(types) if kind == "c"]
    if columns and (list(map(str, X.columns)) != names or columns != wanted):
        raise InputError("convert.other_frame", names=names, count=len(wanted))
    return {index: X.iloc[:, index].cat.categories.tolist() for index in columns}


def _labels(encoding: dict[str, Any]) -> list[Any]:
    if "offsets" not in encoding:
        values, bits = _listed(encoding["values"]), _UNSIGNED_BITS.get(encoding["type"])
        return [value % 2**bits for value in values] if bits else values
    text, offsets = _text(encoding), _listed(encoding["offsets"])
    require(offsets == sorted(offsets) and offsets[0] == 0, "labels are out of order")
    require(offsets[-1] == len(text), "labels are cut short")
    return [text[start:stop].decode() for start, stop in pairwise(offsets)]


def _batches(forest: dict[str, Any], scales: Any, count: int) -> list[ForeignTrees]:
    trees, outputs = forest["trees"], np.array(forest["tree_info"], np.int64)
    scales = _floats(scales) if len(scales) else np.ones(len(trees))
    require(scales.shape == outputs.shape == (len(trees),), "wrong number of trees")
    sizes = [len(tree["left_children"]) for tree in trees[:count]]
    return in_batches(lambda part: _trees(trees[part], scales[part], outputs[part]), sizes)


def _trees(trees: list[dict[str, Any]], scales: Array, outputs: Array) -> ForeignTrees:
    sizes = [len(tree["left_children"]) for tree in trees]

    def field(key: str) -> Array:
        parts = [tree[key] for tree in trees]
        require(list(map(len, parts)) == sizes, f"{key} has the wrong length")
        return np.concatenate(parts).reshape(sum(sizes))

    left, right = (field(f"{side}_children").astype(np.int64) for side in ("left", "right"))
    conditions, cover = _floats(field("split_conditions")), _floats(field("sum_hessian"))
    blank_left, value = field("default_left").astype(bool), conditions[:, np.newaxis]
    (width,) = {max(1, int(tree["tree_param"]["size_leaf_vector"])) for tree in trees}
    if width > 1:
        vectors = [_floats(tree["leaf_weights"]).reshape(-1, width) for tree in trees]
        counts = np.array(list(map(len, vectors)))
        own = np.where(left < 0, right, 0)
        require((2 * counts > sizes).all() and (own < counts.repeat(sizes)).all(), "bad leaves")
        value = np.concatenate(vectors)[starts_of(counts).repeat(sizes) + own]
    sets = _sets(trees, sizes, left)
    # XGBoost sends a set of categories right, and kigi left.
    left[sets.nodes], right[sets.nodes] = right[sets.nodes], left[sets.nodes]
    blank_left[sets.nodes] = ~blank_left[sets.nodes]
    return ForeignTrees(
        sizes=np.array(sizes),
        left=left,
        right=right,
        feature=field("split_indices").astype(np.int64),
        threshold=np.nextafter(conditions, -np.inf),  # It compares with `<`.
        in_float32=True,
        blank_left=blank_left,
        value=value,
        rows=cover.round().astype(np.int64),  # It keeps no count of rows.
        weight=cover,
        sets=sets,
        gain=_floats(field("loss_changes")),
        scale=scales,
        output=outputs,
    )


def _sets(trees: list[dict[str, Any]], sizes: list[int], left: Array) -> Sets:
    def joined(key: str) -> tuple[Array, Array]:
        parts = [tree.get(key, ()) for tree in trees]
        return np.concatenate(parts).astype(np.int64), np.array(list(map(len, parts)))

    if not any(len(tree.get("categories_nodes", ())) for tree in trees):
        return NO_SETS
    (nodes, counts), (codes, n_codes) = joined("categories_nodes"), joined("categories")
    starts, lengths = (joined(f"categories_{key}")[0] for key in ("segments", "sizes"))
    fits = (nodes < np.repeat(sizes, counts)) & (starts + lengths <= n_codes.repeat(counts))
    is_sound = np.min([nodes, starts, lengths]) >= 0 and lengths.sum(dtype=float) <= len(codes)
    require(is_sound and fits.all(), "bad categories")
    nodes += starts_of(sizes).repeat(counts)
    starts += starts_of(n_codes).repeat(counts)
    lengths[left[nodes] < 0] = 0  # Pruning leaves a set behind.
    members = codes[starts.repeat(lengths) + counting(lengths)]
    return Sets(nodes[left[nodes] >= 0], nodes.repeat(lengths), members)

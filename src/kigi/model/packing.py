"""A large forest's node arrays in fewer bytes, to the bit (see docs/model-format.md).

A split's counts and values nearly follow from its children's, so only the difference is kept.
Each array is then cut into planes of bytes, most of which deflate to nothing.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from kigi.arrays import Array, starts_of
from kigi.kernels.predict.route import LEAF
from kigi.model.checks import require
from kigi.model.levels import splits_by_level
from kigi.model.tree import ARRAY_TYPES

LEAST_NODES = 2000  # Fewer take a few kilobytes either way.
_SIDES = ("missing", "unseen", "chained")
_MOST_DECIMALS = 15
Arrays = dict[str, Array]


def _rows(arrays: Arrays, nodes: Array, left: Array, name: str = "rows") -> Array:
    return arrays[name][left] + arrays[name][left + 1]


def _weight(arrays: Arrays, nodes: Array, left: Array) -> Array:
    return _rows(arrays, nodes, left, "weight")


def _value(arrays: Arrays, nodes: Array, left: Array) -> Array:
    weight, value = arrays["weight"][:, np.newaxis], arrays["value"]
    return (weight[left] * value[left] + weight[left + 1] * value[left + 1]) / weight[nodes]


def _impurity(arrays: Arrays, nodes: Array, left: Array) -> Array:
    """The children's variance and that between them. Gini impurity is a variance too."""
    weight, value, total = arrays["weight"], arrays["value"], 0.0
    for child in (left, left + 1):
        distance = sum(np.square(value[child] - value[nodes]).T)
        total = total + weight[child] * (arrays["impurity"][child] + distance)
    return total / weight[nodes]


_FROM_CHILDREN: dict[str, Callable[[Arrays, Array, Array], Array]] = {
    "rows": _rows, "weight": _weight, "value": _value, "impurity": _impurity,
}  # fmt: skip


def _expected(name: str, arrays: Arrays, nodes: Array, left: Array) -> Array:
    """As whole numbers, with 0 for NaN, whose bits depend on the processor."""
    with np.errstate(all="ignore"):
        expected = _FROM_CHILDREN[name](arrays, nodes, left)
    return np.where(expected == expected, expected, 0).view(np.int64)


def packed_nodes(nodes: Mapping[str, Array], index: Mapping[str, Array]) -> dict[str, Any] | None:
    """None where the trees differ in width, or a leaf has a threshold."""
    arrays, is_split = dict(nodes), nodes["feature"] != LEAF
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
    sizes, width = index["nodes"], len(nodes["value"]) // len(is_split)
    if np.ptp(index["width"]) or nodes["threshold"].view(np.int64)[leaves].any():
        return None
    arrays["value"] = nodes["value"].reshape(len(is_split), width)
    left = nodes["left"][splits] + starts_of(sizes).repeat(sizes // 2)
    packed = {
        "width": width,
        "is_split": np.packbits(is_split),
        "feature": _planes(nodes["feature"][splits]),
        "left": _planes(np.diff(left, prepend=-1)),
        "threshold": _decimals(nodes["threshold"][splits]),
        "label_offsets": _planes(np.diff(nodes["label_offsets"], prepend=0)),
        "label_codes": _planes(np.diff(nodes["label_codes"], prepend=0)),
    }
    sides = sum(nodes[name].view(np.uint8) << 2 * k for k, name in enumerate(_SIDES))
    packed["sides"] = np.concatenate([sides[splits], sides[leaves]])  # type: ignore[index]
    for name in _FROM_CHILDREN:
        bits = arrays[name].view(np.int64)
        errors = bits[splits] - _expected(name, arrays, splits, left)
        follows = bool(np.count_nonzero(np.abs(errors) >> 32) * 2 <= errors.size)
        packed[name] = {
            "follows": follows,
            "leaves": _listed(bits[leaves]),
            "splits": _planes(errors) if follows else _listed(bits[splits]),
        }
    return packed


def unpacked_nodes(packed: Mapping[str, Any], sizes: Array, most_bytes: int) -> Arrays:
    total, width = int(sizes.sum()), int(packed["width"])
    require((sizes > 0).all() and 0 <= total * (55 + 8 * width) <= most_bytes, "too many nodes")
    require(len(packed["sides"]) == total, "the wrong number of nodes")
    is_split = np.unpackbits(packed["is_split"], count=total).view(bool)
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
    arrays: Arrays = {name: np.zeros(total, kind) for name, kind in ARRAY_TYPES.items()}
    arrays["value"], left = np.zeros((total, width)), np.full(total, LEAF, np.int64)
    left[splits] = _whole(packed["left"]).cumsum() - 1
    arrays["left"][:] = np.where(is_split, left - starts_of(sizes).repeat(sizes), LEAF)
    arrays["feature"][leaves], arrays["feature"][splits] = LEAF, _whole(packed["feature"])
    arrays["threshold"][splits] = _from_decimals(packed["threshold"])
    for k, name in enumerate(_SIDES):
        arrays[name][np.concatenate([splits, leaves])] = packed["sides"] >> 2 * k & 3
    for name in ("label_offsets", "label_codes"):
        arrays[name] = _whole(packed[name]).cumsum().astype(ARRAY_TYPES[name])
    levels = splits_by_level(left, starts_of(sizes))
    for name in _FROM_CHILDREN:
        bits, own = arrays[name].view(np.int64), packed[name]
        for at, part in ((leaves, own["leaves"]), (splits, own["splits"])):
            bits[at] = _whole(part).reshape(len(at), *bits.shape[1:])
        for nodes in reversed(levels) if own["follows"] else ():
            bits[nodes] += _expected(name, arrays, nodes, left[nodes])
    return arrays | {"value": arrays["value"].ravel()}


def _planes(numbers: Array) -> Array:
    """Bytes × numbers, from the lowest byte to the last in use. The sign is the lowest bit."""
    numbers = numbers.astype(np.int64, copy=False).ravel()
    folded = (numbers << 1 ^ numbers >> 63).view(np.uint64)
    count = max(1, -(-int(folded.max(initial=0)).bit_length() // 8))
    return folded.view(np.uint8).reshape(-1, 8)[:, :count].T.copy()


def _listed(numbers: Array) -> Any:
    """As positions in a list of the distinct numbers, where those repeat."""
    distinct, positions = np.unique(numbers.ravel(), return_inverse=True)
    if 2 * len(distinct) > numbers.size:
        return _planes(numbers)
    return {"distinct": _planes(distinct), "positions": _planes(positions)}


def _whole(part: Any) -> Array:
    """What `_planes` or `_listed` was given, made flat."""
    if isinstance(part, dict):
        return _whole(part["distinct"])[_whole(part["positions"])]
    require(part.size >= part.shape[1], "numbers of no bytes")
    folded = np.zeros((part.shape[1], 8), np.uint8)
    folded[:, : len(part)] = part.T
    folded = folded.view(np.uint64).ravel()
    return (folded >> 1).view(np.int64) ^ -(folded & 1).view(np.int64)


def _decimals(numbers: Array) -> dict[str, Array]:
    """Most thresholds are short decimals. The others keep their bits, and have -1 places."""
    digits, places = numbers.view(np.int64).copy(), np.full(len(numbers), -1, np.int8)
    waiting = np.flatnonzero(np.abs(numbers) < 1e15)
    for count in range(_MOST_DECIMALS + 1):
        own = numbers[waiting]
        whole = np.rint(own * 10**count).clip(-1e15, 1e15).astype(np.int64)
        fits = (whole / 10**count).view(np.int64) == own.view(np.int64)
        digits[waiting[fits]], places[waiting[fits]] = whole[fits], count
        waiting = waiting[~fits]
    order = places.argsort(kind="stable")  # Those of one length have alike bytes.
    return {"places": places, "digits": _planes(digits[order])}


def _from_decimals(part: Mapping[str, Array]) -> Array:
    places, digits = part["places"], np.empty(len(part["places"]), np.int64)
    digits[places.argsort(kind="stable")] = _whole(part["digits"])
    powers = 10 ** np.arange(_MOST_DECIMALS + 1)
    return np.where(places < 0, digits.view(np.float64), digits / powers[places])

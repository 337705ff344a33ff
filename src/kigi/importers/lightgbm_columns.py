"""A LightGBM model's columns. It writes spaces as underscores, and labels without their column."""

import json
import re
from collections.abc import Sequence
from typing import Any

import narwhals as nw

from kigi.errors import InputError
from kigi.model.checks import require


def columns_of(header: dict[str, str], ending: str, X: Any) -> tuple[Any, dict[int, list]]:
    """The names, or their count if LightGBM made them up, and the labels by column."""
    names, ranges = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    require(len(names) == len(ranges) == int(header["max_feature_idx"]) + 1, "wrong columns")
    after = ending.rpartition("\nend of parameters\n")[2].strip()
    lists = json.loads(after.removeprefix("pandas_categorical:") or "null") or []
    require(all(isinstance(labels, list) for labels in lists), "bad labels")
    if nw.dependencies.is_pandas_dataframe(X):
        given = list(map(str, X.columns))
        owners = [index for index, dtype in enumerate(X.dtypes) if dtype.name == "category"]
        if [name.replace(" ", "_") for name in given] != names or len(owners) != len(lists):
            raise InputError("convert.other_frame", names=names, count=len(lists))
        names = given
    else:
        owners = _owners(lists, ranges, _categorical(ending, ranges)) if lists else []
    stem = "" if names[0] == "0" else "Column_"
    is_made_up = all(name == f"{stem}{index}" for index, name in enumerate(names))
    return len(names) if is_made_up else names, dict(zip(owners, lists, strict=True))


def _categorical(ending: str, ranges: Sequence[str]) -> set[int]:
    """A range is "[low:high]" for numbers, "code:code:…" for categories, or "none" if unused."""
    setting = re.search(r"^\[categorical_feature: ([\d,]+)\]$", ending, re.MULTILINE)
    declared = set(map(int, setting[1].split(","))) if setting else set()
    return declared | {i for i, text in enumerate(ranges) if text != "none" and text[0] != "["}


def _could_be_codes(column_range: str, is_categorical: bool, n_labels: int) -> bool:
    ends = [] if column_range == "none" else map(float, column_range.strip("[]").split(":"))
    lowest = -1 if is_categorical else 0  # Among categories, -1 is a blank.
    return all(end.is_integer() and lowest <= end < n_labels for end in ends)


def _owners(lists: Sequence[list], ranges: Sequence[str], categorical: set[int]) -> list[int]:
    """The column of each list of labels, if only one matching agrees with the columns' ranges.

    The lists are in the order of the columns. Ordered categories have a list but are split as
    numbers, and columns of bare codes are split as categories but have no list.
    """
    has_ordered, has_bare = len(lists) > len(categorical), len(lists) < len(categorical)
    # By the number of lists matched so far: the ways to get there, of which two are enough.
    ways: dict[int, list[tuple[int, ...]]] = {0: [()]}
    for index, column_range in enumerate(ranges):
        is_categorical = index in categorical
        if not (is_categorical or has_ordered):
            continue
        further = dict(ways) if has_bare or not is_categorical else {}  # If it owns no list.
        for count in ways.keys() - {len(lists)}:
            if _could_be_codes(column_range, is_categorical, len(lists[count])):
                longer = [(*way, index) for way in ways[count]]
                further[count + 1] = (further.get(count + 1, []) + longer)[:2]
        ways = further
    if len(ways.get(len(lists), [])) != 1:
        raise InputError("convert.whose_labels")
    return list(ways[len(lists)][0])

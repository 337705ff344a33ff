"""Caching a value that a cluster's workers work out together."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

Value = TypeVar("Value")


def unlocked_cached_property(method: Callable[[Any], Value]) -> "cached_property[Value]":
    """Until Python 3.12, a `cached_property` has one lock for all instances. Workers in one process
    would wait for it, while its holder waits for them."""
    cached = cached_property(method)
    vars(cached)["lock"] = nullcontext()
    return cached

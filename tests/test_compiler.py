"""Kernels mean what their Python means, and a deferred callee is compiled only once reached."""

import itertools
import math

import numpy as np
import pytest
from numba.core import caching
from sample_kernels import extremes, sliced, two_paths

from kigi.kernels.runtime.jit import on_compiling

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda table: table[::2, ::-1]])
def test_slices_and_ranges_are_pythons(layout):
    table = layout(np.arange(40.0).reshape(8, 5) ** 2)
    for arguments in itertools.product((0, 2, -1, -4), range(-10, 11), range(-10, 11)):
        assert sliced(table, *arguments) == sliced.py_func(table, *arguments), arguments


def test_min_and_max_are_pythons():
    for a, b in itertools.product((-1.5, 0.0, -0.0, 7.0, math.nan, math.inf), repeat=2):
        np.testing.assert_equal(extremes(a, b, 3), extremes.py_func(a, b, 3))


def test_a_deferred_callee_is_compiled_when_reached_and_may_raise(monkeypatch):
    monkeypatch.setattr(caching.Cache, "_load_overload", lambda *_: None)
    values, events = np.array([1.0, 2.0, 4.0]), []
    with on_compiling(events.append):
        assert two_paths(values, 0) == 0
        assert events == [True, False]
        assert two_paths(values, 5) == 17 * 0.5 + 10 * 1.5 + 4 * 2.5 + 3 * 6
        with pytest.raises(ValueError, match="too large"):
            two_paths(values, 101)
    assert events == [True, False] * 2

"""Packed nodes come back to the bit, in a fraction of the bytes."""

import numpy as np
import pytest
from boosted import table
from hypothesis import given
from hypothesis import strategies as st

import kigi
from kigi.model import file, packing

X, y = table(3000)
X[:, 4] = np.abs(X[:, 4] * 5).round()
CLASSES = np.digitize(y, [-1, 1])


def saved(model, path, monkeypatch, least_nodes):
    monkeypatch.setattr(file, "LEAST_NODES", least_nodes)
    model.save(path)
    return path.stat().st_size


@pytest.mark.parametrize(
    ("model", "target", "most"),
    [
        (kigi.RandomForestClassifier(20), CLASSES, 1 / 3),
        (kigi.RandomForestRegressor(10, categorical_features=[4]), y, 1 / 3),
        (kigi.RandomForestClassifier(10, criterion="entropy", class_weight="balanced"), y > 0, 1),
        (kigi.GradientBoostingClassifier(30, categorical_features=[4]), CLASSES, 1),
        (kigi.C45Classifier(prune=False, categorical_features=[4]), CLASSES, 1),
        (kigi.IsolationForest(), None, 1),
    ],
)
def test_every_array_comes_back(model, target, most, tmp_path, monkeypatch):
    path, arrays = tmp_path / "model.kigi", model.fit(X, target).model_.trees.arrays
    assert saved(model, path, monkeypatch, 10**9) * most > saved(model, path, monkeypatch, 1)
    for name, array in kigi.load(path).model_.trees.arrays.items():
        assert array.tobytes() == arrays[name].tobytes(), name


@given(st.lists(st.floats() | st.integers(-(10**9), 10**9).map(lambda n: n / 1000)))
def test_any_threshold_keeps_its_bits(numbers):
    numbers = np.array(numbers, np.float64)
    assert packing._from_decimals(packing._decimals(numbers)).tobytes() == numbers.tobytes()

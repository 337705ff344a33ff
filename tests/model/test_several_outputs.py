"""A regression with several targets or quantiles: its answers, its file and its target table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from several_outputs import LEVELS, houses, parts, stacked
from sklearn.metrics import d2_pinball_score, r2_score
from sklearn.multioutput import MultiOutputClassifier

import kigi
from kigi.errors import InputError
from kigi.model.checks import check_model
from kigi.table.target import encode_targets, several_columns

X, Y = houses()


def test_each_target_is_what_its_own_trees_give(tmp_path):
    stacked("targets").save(tmp_path / "m.kigi")
    fitted = kigi.load(tmp_path / "m.kigi")
    expected = np.column_stack([own.predict(X) for own in parts("targets")])
    assert fitted.model_.output_names == tuple(Y.columns)
    np.testing.assert_allclose(fitted.predict(X), expected, rtol=1e-12)
    assert fitted.predict_one(X.row(3, named=True)) == fitted.predict(X)[3].tolist()
    assert fitted.score(X, Y[:, ::-1]) == pytest.approx(r2_score(Y, expected))


def test_quantiles_are_sorted(tmp_path):
    stacked("quantiles").save(tmp_path / "m.kigi")
    fitted = kigi.load(tmp_path / "m.kigi")
    raw, predicted = fitted.predict_raw(X), fitted.predict(X)
    assert (np.diff(raw) < 0).any()
    assert predicted.tolist() == [sorted(row) for row in raw.tolist()]
    assert [fitted.predict_one(row) for row in X.iter_rows(named=True)] == predicted.tolist()
    scores = [d2_pinball_score(Y["rent"], predicted[:, k], alpha=q) for k, q in enumerate(LEVELS)]
    assert fitted.score(X, Y["rent"]) == pytest.approx(np.mean(scores))
    with pytest.raises(InputError, match="no prediction intervals"):
        fitted.predict_interval(X)


@pytest.mark.parametrize(
    "damage",
    [
        {"targets": ("a", "b")},
        {"targets": ("a", "b", "b")},
        {"targets": ("a", "b", 3)},
        {"targets": ()},
        {"quantiles": LEVELS},
        {"targets": (), "quantiles": (0.5, 0.1, 0.9)},
        {"targets": (), "quantiles": (0.1, 0.5, 1.0)},
        {"link": "softmax"},
    ],
)
def test_outputs_that_disagree_are_refused(damage):
    with pytest.raises(ValueError, match=r"outputs|targets|classes|quantiles"):
        check_model(replace(stacked("targets").model_, **damage))


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame, pa.table])
def test_a_frame_of_targets_is_matched_by_name(frame):
    y = frame({"b": [1, 2], "a": [3.5, 4.5]})
    assert list(several_columns(y)) == ["b", "a"]
    assert encode_targets(y, 2, ("a", "b")).tolist() == [[3.5, 1], [4.5, 2]]
    assert encode_targets(y, 2, ("y0", "y1")).tolist() == [[1, 3.5], [2, 4.5]]
    with pytest.raises(InputError, match="'c'"):
        encode_targets(y, 2, ("a", "c"))
    with pytest.raises(InputError, match=r"'a' is blank \(NaN\) at row 1"):
        encode_targets(frame({"b": [1, 2], "a": [3.5, None]}), 2, ("a", "b"))


def test_a_classifier_points_to_the_wrapper_which_works():
    labels = (Y[:, :2].to_numpy() > Y[:, :2].median().to_numpy()) * 1
    with pytest.raises(InputError, match="MultiOutputClassifier"):
        kigi.DecisionTreeClassifier().fit(X, labels)
    wrapped = MultiOutputClassifier(kigi.DecisionTreeClassifier()).fit(X, labels)
    alone = [kigi.DecisionTreeClassifier().fit(X, own).predict(X) for own in labels.T]
    assert wrapped.predict(X).tolist() == np.column_stack(alone).tolist()

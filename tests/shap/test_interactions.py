"""SHAP interaction values against the definition and XGBoost, and as people read them."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from command_line import run
from estimators import CLASSIFIERS, REGRESSORS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from random_models import random_model, random_rows, random_schema
from scipy import sparse
from shapley import interactions_by_definition

import kigi
from kigi.explain.attribution import explain
from kigi.explain.shap.interactions import interaction_values
from kigi.explain.shap.values import shap_values
from kigi.features import CalendarPart, DaysBetween
from kigi.features.feature import with_features
from kigi.model.model import LinearTerm
from kigi.table.schema import Column, Schema
from kigi.table.table import Table

# Rent is 100, and 80 more only for two rooms in the city. Each of the four kinds is as common.
FLATS = {"area": ["city", "village"] * 20, "rooms": [1, 1, 2, 2] * 10}
RENT = np.array([100, 100, 180, 100] * 10)


def interactions_of(model, rows, threads=1):
    table = Table(model.schema, rows)
    return interaction_values(model, table, shap_values(model, table)[0], threads)


@pytest.mark.kernels
@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    trees=st.integers(0, 3),
    leaves=st.integers(1, 14),
    shape=st.sampled_from([(1, 1), (3, 1), (3, 2), (3, 3)]),
    flags=st.fixed_dictionaries({name: st.booleans() for name in ("linear", "blends", "deep")}),
    empty=st.sampled_from([0, 0.4]),
)
def test_equal_to_the_definition(seed, trees, leaves, shape, flags, empty):
    rng = np.random.default_rng(seed)
    model = random_model(rng, random_schema(), trees, leaves, *shape, empty=empty, **flags)
    rows = random_rows(rng, model, 75)
    found = interactions_of(model, rows)
    for row in (3, 74):
        assert_allclose(found[row], interactions_by_definition(model, rows[row]), atol=1e-12)


def test_features_go_to_their_columns_and_the_linear_term_to_the_diagonal():
    rng = np.random.default_rng(0)
    inputs = Schema((Column("from", "date"), Column("to", "date"), Column("x")))
    features = [CalendarPart(0, "hour"), DaysBetween(0, 1), CalendarPart(1, "hour")]
    unfolded = random_model(rng, random_schema(6, ()), 5, 12)
    rows, one = random_rows(rng, unfolded, 2), np.ones(1)
    linear = LinearTerm(np.array([4]), -one, one, 0 * one, 3 * one[:, None])
    model = replace(unfolded, schema=with_features(inputs, features), linear=linear)
    shares = np.vstack([np.eye(3), [1, 0, 0], [0.5, 0.5, 0], [0, 1, 0]])
    for row, found in zip(rows, interactions_of(model, rows)[..., 0], strict=True):
        expected = shares.T @ interactions_by_definition(unfolded, row)[..., 0] @ shares
        expected += np.diag(shares[4] * 3 * linear.offsets(row[None]).item())
        assert_allclose(found, expected, atol=1e-12)


def test_equal_to_xgboost():
    xgboost = pytest.importorskip("xgboost")
    X = np.random.default_rng(0).normal(size=(500, 9))
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2], [-0.5, 0.5])
    X[::7, 1] = np.nan
    peer = xgboost.XGBClassifier(n_estimators=4, n_jobs=1).fit(X, y)
    expected = peer.get_booster().predict(xgboost.DMatrix(X[:30]), pred_interactions=True)
    found = kigi.convert(peer).explain(X[:30], interactions=True).interactions
    assert_allclose(found, np.moveaxis(expected, 1, 3)[:, :-1, :-1], atol=2e-6)


def test_the_same_bits_in_any_batch_with_any_threads_and_from_a_sparse_table():
    rng = np.random.default_rng(0)
    model = random_model(rng, random_schema(8, ()), 12, 30, 3, linear=True)
    rows = np.where(rng.random((600, 8)) < 0.5, random_rows(rng, model, 600), 0)
    whole = interactions_of(model, rows)
    assert_array_equal(interactions_of(model, rows.copy("F"), 3), whole)
    assert_array_equal(interactions_of(model, rows[437:438]), whole[437:438])
    assert_allclose(interactions_of(model, sparse.csr_array(rows)), whole, atol=1e-12)


@pytest.mark.parametrize(
    "estimator", [*CLASSIFIERS.values(), *REGRESSORS.values(), lambda: kigi.IsolationForest(5)]
)
def test_every_kind_of_model_gives_a_symmetric_matrix_that_sums_to_the_values(estimator):
    rng = np.random.default_rng(0)
    days, x = rng.integers(0, 300, 200), rng.normal(size=200)
    X = {"day": [dt.date(2024, 1, 1) + dt.timedelta(int(own)) for own in days], "x": x}
    X["shop"] = rng.choice(["a", "b", None], 200).tolist()
    model = estimator().fit(X, (days % 7 > 4) * (x > 0) + (x > 1))
    explanation = model.explain(X, interactions=True)
    found = explanation.interactions
    assert found[:, 1, [0, 2]].any()
    assert_array_equal(found, found.swapaxes(1, 2))
    assert_allclose(found.sum(axis=2), explanation.values, atol=1e-12, strict=True)
    assert_array_equal(explanation.values, model.explain(X).values)
    assert model.explain(X).interactions is None


def test_too_many_are_refused_at_once():
    rng = np.random.default_rng(0)
    for columns, rows, hint in [(1000, 100_000, "at most 500 rows"), (25_000, 1, "fewer columns")]:
        model = random_model(rng, random_schema(columns, ()), 1, 3)
        with pytest.raises(ValueError, match=hint):
            explain(model, sparse.csr_array((rows, columns)), interactions=True)


def test_the_command(tmp_path):
    model, data = tmp_path / "rent.kigi", tmp_path / "flats.csv"
    kigi.DecisionTreeRegressor(ccp_alpha=0).fit(FLATS, RENT).save(model)
    pl.DataFrame(FLATS).write_csv(data)

    def told(*options):
        return " ".join(run("explain", model, data, "--interactions", *options).out.split())

    assert "area × rooms 20" in told()
    assert "area × rooms -20" in told("--row", 0)
    told("--out", tmp_path / "all.csv")
    parts = "base_value", "main_area", "main_rooms", "interaction_area × rooms"
    assert pl.read_csv(tmp_path / "all.csv").select(parts).row(0) == pytest.approx(
        (120, 20, -20, -20)
    )
    kigi.DecisionTreeRegressor(max_depth=1).fit(FLATS, RENT).save(model)
    assert "No two columns interact" in told()

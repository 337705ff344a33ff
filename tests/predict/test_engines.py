"""Every fast engine gives the bits of the plain reference."""

import gc
import pickle
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_models import random_model, random_rows, random_schema
from scipy import sparse, special

from kigi.kernels.predict import vectorized, walk
from kigi.model.serving.predict import (
    answers,
    finished_scores,
    first_tree_leaves,
    leaves_of,
    linked,
    raw_scores,
    score_row,
)
from kigi.model.serving.predictor import predictor_of
from kigi.table.table import Table, matrix_of

MIXED, NUMBERS = random_schema(), random_schema(4, ())
# Name: the engine that takes its batches, and how to draw it.
MODELS = {
    "one leaf": ("WalkLayout", MIXED, {"trees": 1, "leaves": 1}),
    "no trees": ("WalkLayout", MIXED, {"trees": 0, "leaves": 1, "linear": True}),
    "one tree": ("WalkLayout", MIXED, {"trees": 1, "leaves": 300, "outputs": 3, "width": 3}),
    "one deep tree": ("WalkLayout", NUMBERS, {"trees": 1, "leaves": 1500, "deep": True}),
    "one blending tree": ("WalkLayout", MIXED, {"trees": 1, "leaves": 40, "blends": True}),
    "blending numbers": (
        "WalkLayout",
        NUMBERS,
        {"trees": 3, "leaves": 9, "blends": True, "empty": 0.2},
    ),
    "leaves alone": ("VectorizedLayout", MIXED, {"trees": 5, "leaves": 1}),
    "booster": ("VectorizedLayout", MIXED, {"trees": 23, "leaves": 31, "linear": True}),
    "labels alone": ("VectorizedLayout", random_schema(0, (2, 700)), {"trees": 9, "leaves": 12}),
    "many thresholds": ("VectorizedLayout", random_schema(1, ()), {"trees": 30, "leaves": 40}),
    "widest vectorized": ("VectorizedLayout", NUMBERS, {"trees": 5, "leaves": 256}),
    "deepest vectorized": ("VectorizedLayout", NUMBERS, {"trees": 5, "leaves": 256, "deep": True}),
    "multiclass": (
        "VectorizedLayout",
        MIXED,
        {"trees": 19, "leaves": 8, "outputs": 3, "linear": True},
    ),
    "small forest": (
        "VectorizedLayout",
        MIXED,
        {"trees": 6, "leaves": 20, "outputs": 4, "width": 4},
    ),
    "overlapping": ("KeyedLayout", MIXED, {"trees": 6, "leaves": 20, "outputs": 4, "width": 2}),
    "deep forest": ("KeyedLayout", MIXED, {"trees": 5, "leaves": 257, "outputs": 2, "width": 2}),
    "forest of numbers": (
        "KeyedLayout",
        NUMBERS,
        {"trees": 5, "leaves": 300, "outputs": 3, "width": 3},
    ),
    "forest of one column": ("KeyedLayout", random_schema(1, ()), {"trees": 4, "leaves": 300}),
    "two deep trees": ("WalkLayout", MIXED, {"trees": 2, "leaves": 257, "outputs": 2, "width": 2}),
    "forest of labels": ("KeyedLayout", random_schema(0, (2, 900)), {"trees": 4, "leaves": 300}),
    "huge label sets": ("WalkLayout", random_schema(0, (200_000,)), {"trees": 3, "leaves": 400}),
}


def drawn(name):
    _, schema, options = MODELS[name]
    rng = np.random.default_rng(0)
    return rng, random_model(rng, schema, **options)


def reference(model, values):
    predictor = predictor_of(model)
    return predictor.scores(matrix_of(values), len(values), predictor.plain)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", MODELS)
def test_any_batch_layout_and_thread_count_gives_the_reference(name, dtype):
    rng, model = drawn(name)
    values = random_rows(rng, model, 3000, dtype)
    expected = reference(model, values)
    for count in (0, 1, 2, 23, 24, 255, 257, 512, 513, 3000):
        for order, threads in (("C", 1), ("F", 7)):
            table = Table(model.schema, values[:count].copy(order))
            assert_array_equal(raw_scores(model, table, threads), expected[:count], strict=True)
    for row in range(30):
        assert_array_equal(score_row(model, values[row].astype(float))[0], expected[row])
    if predictor_of(model).is_fast and len(model.trees) > 1:
        assert type(predictor_of(model).for_batches).__name__ == MODELS[name][0]


@pytest.mark.parametrize("name", ["forest of numbers", "forest of one column"])
def test_a_forest_on_rows_without_blanks(name):
    rng, model = drawn(name)
    values = np.nan_to_num(random_rows(rng, model, 3000), posinf=np.inf, neginf=-np.inf)
    assert_array_equal(raw_scores(model, Table(model.schema, values)), reference(model, values))


@pytest.mark.parametrize("name", ["one tree", "multiclass", "booster"])
@pytest.mark.parametrize("finish", [answers, linked])
def test_finishing_by_block_or_by_leaf_changes_nothing(name, finish):
    rng, model = drawn(name)
    values = random_rows(rng, model, 70_000)
    found = finished_scores(model, Table(model.schema, values), finish, 3)
    assert_array_equal(found, finish(model, reference(model, values)), strict=True)


@pytest.mark.parametrize("name", ["one tree", "one deep tree", "one blending tree"])
def test_leaves_are_those_of_the_reference(name):
    rng, model = drawn(name)
    table = Table(model.schema, random_rows(rng, model, 2000))
    assert_array_equal(first_tree_leaves(model, table), leaves_of(model.trees[0], table))


def test_the_linear_term_is_its_formula():
    rng, model = drawn("no trees")
    values = random_rows(rng, model, 600)
    expected = model.base + model.linear.offsets(values) @ model.linear.coefficients
    assert_allclose(raw_scores(model, Table(model.schema, values)), expected, rtol=1e-12)


def test_links_stay_exact_far_from_zero():
    _, model = drawn("multiclass")
    raw = np.array([[-800, 0, 800], [1, 2, 3], [-40, -40, 0], [0, 0, 0], [40, 0, 0]], float)
    assert_allclose(linked(model, raw), special.softmax(raw, axis=1), rtol=1e-14)
    shares = linked(replace(model, link="logistic"), raw[:, :1])
    assert_allclose(shares, special.expit(raw[:, :1] * [-1, 1]), rtol=1e-14)


@pytest.mark.parametrize("trees", [1, 12])
def test_sparse_rows_are_never_dense_all_at_once(trees):
    rng, schema = np.random.default_rng(0), random_schema(20_000, ())
    model = random_model(rng, schema, trees, 30, linear=trees > 1)
    rows = sparse.random_array((20_000, 20_000), density=0.002, format="csr", rng=rng)
    expected = reference(model, rows[-300:].toarray())
    raw_scores(model, Table(schema, rows[:300]))
    tracemalloc.start()
    found = raw_scores(model, Table(schema, rows), 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found[-300:], expected)
    assert peak < 100e6  # Dense, it is 3.2 GB.


def test_layouts_are_neither_pickled_nor_kept_alive():
    rng, model = drawn("booster")
    size = len(pickle.dumps(model))
    raw_scores(model, Table(model.schema, random_rows(rng, model, 100)))
    assert len(pickle.dumps(model)) == size
    engine = weakref.ref(predictor_of(model))
    del model
    gc.collect()
    assert engine() is None


def test_many_callers_share_a_fresh_model():
    rng, model = drawn("multiclass")
    table = Table(model.schema, random_rows(rng, model, 20_000))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: raw_scores(model, table, 2), range(8)))
    for result in results:
        assert_array_equal(result, reference(model, table.values))


def test_each_kernel_is_compiled_once_for_each_float_type():
    for compiled in (walk.walk_to_leaves, walk.add_walked, vectorized.add_vectorized):
        assert len(compiled.signatures) <= 2

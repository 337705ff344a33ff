"""Rules, paths, SHAP values and reports of models with derived features."""

import datetime as dt
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from orders import orders

import kigi
from kigi.explain.attribution import explain
from kigi.explain.report.effects import ColumnEffects
from kigi.explain.text.conditions import Conditions, WordedSplit
from kigi.explain.text.features import texts_by_column
from kigi.features import CalendarPart, Contains, DaysBetween, Pair, TextLength
from kigi.features.encode import encode
from kigi.features.feature import with_features
from kigi.table.schema import Column, Schema

TABLE = orders()
X, Y = TABLE.drop("score"), TABLE["score"]
ROW = {
    "ordered": dt.datetime(2025, 3, 1, 5),
    "shipped": dt.datetime(2025, 3, 6, 5),
    "review": "色と値段と配送と説明と写真と梱包と品質には文句がないものの、返品します",
    "noise": 0.0,
}


@pytest.fixture(scope="module")
def tree():
    derive = ["calendar", "words"]
    return kigi.DecisionTreeRegressor(max_depth=4, derive=derive, n_jobs=1).fit(X, Y)


@pytest.fixture(scope="module")
def booster():
    return kigi.GradientBoostingClassifier(learning_rate=0.4, n_jobs=1).fit(X, Y > 8)


@pytest.mark.parametrize(
    ("feature", "split", "english", "japanese"),
    [
        (CalendarPart(0, "weekday"), {"labels": [[5, 6], range(5)]},
         "weekday of day in {Sat, Sun}", "day の曜日 が {土, 日} のいずれか"),
        (CalendarPart(0, "month"), {"labels": [[11], range(11)]},
         "month of day = Dec", "day の月 = 12月"),
        (CalendarPart(0, "hour"), {"threshold": 6.5}, "hour of day <= 6", "day の時間帯 <= 6時台"),
        (CalendarPart(0, "month_day"), {"threshold": 265.0},
         "month and day of day <= Feb 29", "day の月日 <= 2月29日"),
        (CalendarPart(0, "day"), {"threshold": np.inf}, "day is not missing", "day が空欄でない"),
        (DaysBetween(0, 1), {"threshold": 3.5},
         "days from day to end <= 3.5", "day から end までの日数 <= 3.5"),
        (Contains(2, "返品"), {"threshold": 0.5},
         'note does not contain "返品"', "note が「返品」を含まない"),
        (TextLength(2), {"threshold": 20.5}, "length of note <= 20", "note の文字数 <= 20"),
        (Pair(3, 4, "ratio"), {"threshold": 2.5}, "price ÷ area <= 2.5", "price ÷ area <= 2.5"),
    ],
)  # fmt: skip
def test_each_operation_reads_as_plain_words(feature, split, english, japanese):
    kinds = {"day": "datetime", "end": "date", "note": "words", "price": "number", "area": "number"}
    schema = with_features(Schema(tuple(Column(*own) for own in kinds.items())), [feature])
    texts = [Conditions(schema, lang).of(WordedSplit(5, **split))[0].text for lang in ("en", "ja")]
    assert texts == [english, japanese]


def test_rules_traces_and_pictures_say_the_true_rules(tree):
    for text in (tree.rules(), str(tree.trace(X, Y))):
        for rule in ('review contains "返品"', "in {Sat, Sun}", " <= 6", "days from ordered to"):
            assert rule in text
    assert "review が「返品」を含む？" in str(tree.plot(row=ROW, lang="ja"))
    assert "weekday" not in str(tree.trace(X, Y, lang="ja"))


def test_a_path_shows_the_rows_own_cells(tree):
    path = tree.path(ROW)
    assert "2025-03-01 05:00:00 (Sat)" in path
    assert '返品します"' in path  # Which lies past the start of the text.
    assert path.endswith("15.5")
    on_a_weekday = {**ROW, "ordered": dt.datetime(2025, 2, 26, 17), "review": "満足"}
    assert "days from ordered to shipped: 7.5 " in tree.path(on_a_weekday)


def test_shap_values_are_by_the_users_columns(tree):
    """The score is a sum, so each rule's part is its distance from its own mean."""
    explanation = tree.explain(X)
    assert explanation.feature_names == X.columns
    total = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(total, tree.predict(X))
    returned = X["review"].str.contains("返品").to_numpy()
    late = ((X["shipped"] - X["ordered"]).dt.total_days() > 3).to_numpy()
    np.testing.assert_allclose(explanation.values[:, 2], 8 * (returned - returned.mean()), atol=0.4)
    assert not explanation.values[:, 3].any()
    assert np.corrcoef(explanation.values[:, 1], late)[0, 1] > 0.5
    assert tree.explain(X[:0]).values.shape == (0, 4)


def test_a_sentence_shows_the_cell_and_what_in_it_counts(tree, booster):
    assert f'review = "{ROW["review"]}" (for "返品") raises' in tree.explain(ROW).sentence()
    assert "05:00:00（土曜日、5時台）」" in tree.explain(ROW, lang="ja").sentence()
    assert '(for "返品") raises' in booster.explain(ROW).sentence()
    assert '(for "返品") lowers' in booster.explain(ROW).sentence(output=False)
    assert "review = missing" in booster.explain({**ROW, "review": None}).text()


def test_a_text_score_alone_names_its_tokens(booster):
    """With every flag blinded, only the score's weights can tell."""
    model = booster.model_
    features = [
        replace(own, token="\x01") if isinstance(own, Contains) else own
        for own in model.schema.features
    ]
    blind = replace(model, schema=replace(model.schema, features=tuple(features)))
    assert '(for "返品"' in explain(blind, ROW).sentence()


def test_effects_vary_a_column_and_derive_again(tree):
    model, rows = tree.model_, np.arange(len(X))
    texts = texts_by_column(X, model.schema, rows)
    effects = ColumnEffects(model, encode(X, model.schema).dense(), Y.to_numpy(), None, 1, texts)
    importances = effects.importances()
    for column, rise in zip(importances.features, importances.means, strict=True):
        name = X.columns[column]
        shuffled = X.with_columns(pl.col(name).shuffle(seed=0))
        errors = [
            np.sqrt(np.mean((tree.predict(own) - Y.to_numpy()) ** 2)) for own in (shuffled, X)
        ]
        assert rise == pytest.approx(errors[0] - errors[1], rel=0.15, abs=0.02)
    charts = {own.column.name: own for c in range(3) for own in effects.dependences(c)}
    by_weekday = charts["weekday of ordered"].averages[:, 0]
    np.testing.assert_allclose(by_weekday - by_weekday[0], [0, 0, 0, 0, 0, 4, 4], atol=0.2)
    words = charts["review, with a word added"]
    assert words.column.labels[int(words.grid[1])] == "+ 返品"
    appended = X[::2].with_columns(pl.col("review") + "返品")
    assert words.averages[1, 0] == pytest.approx(tree.predict(appended).mean())


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_a_report_holds_tokens_but_no_sentence(booster, lang):
    page = str(booster.report(X, Y > 8, lang=lang))
    assert "返品" in page
    assert not any(review[:12] in page for review in X["review"])

"""shap's own plots, drawn from `to_shap()`."""

import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, pyplot, rc_context
from numpy.testing import assert_allclose

import kigi

shap = pytest.importorskip("shap")
# shap's scatter compares the gaps between cells, missing ones too.
pytestmark = pytest.mark.filterwarnings("ignore:invalid value encountered in greater")


@pytest.fixture(autouse=True)
def canvas():
    pyplot.switch_backend("agg")
    with rc_context():
        yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def orders():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({
        "price": rng.normal(size=120).round(2),
        "shop": ["A100", "$_$", None] * 40,
        "day": pd.date_range("2024-03-10", periods=120, freq="3D"),
        "size": pd.Categorical(rng.choice(list("SML"), 120), list("SML"), ordered=True),
        "floor": pd.Categorical([10, 20, 35, 35] * 30),
    })  # fmt: skip
    score = X["price"] + (X["shop"] == "A100") + np.arange(120) / 60 + X["size"].cat.codes
    X.loc[5::9, ["price", "day"]] = None
    return X, score


def labels(axis="y"):
    pyplot.gcf().canvas.draw()
    ticks = [
        tick for axes in pyplot.gcf().axes for tick in getattr(axes, f"get_{axis}ticklabels")()
    ]
    texts = [" ".join(tick.get_text().split()) for tick in ticks]
    pyplot.close("all")
    return texts


def test_every_plot_draws_the_users_cells(orders):
    X, score = orders
    values = kigi.DecisionTreeRegressor(ccp_alpha=0).fit(X, score).explain(X).to_shap()
    for plot in (shap.plots.beeswarm, shap.plots.bar, shap.plots.heatmap):
        plot(values, show=False)
        assert set(X.columns) <= set(labels())
    shap.plots.waterfall(values[0], show=False)
    assert {"2024-03-10 = day", "A100 = shop", "10 = floor"} <= set(labels())
    shap.plots.bar(values[0], show=False)
    assert "A100 = shop" in labels()
    shap.plots.scatter(values[:, "shop"], color=values[:, "floor"], show=False)
    assert {"A100", r"\$_\$", "missing"} <= set(labels("x"))
    shap.plots.scatter(values[:, "day"], color=values, show=False)
    assert 2024 < np.mean(pyplot.gcf().axes[0].get_xlim()) < 2025
    assert len(labels("x")) < 30
    assert "A100" in shap.plots.force(values[:6]).html()
    assert values[:, "size"].data.tolist() == X["size"].cat.codes.tolist()


@pytest.mark.parametrize("make", [kigi.RandomForestClassifier, kigi.GradientBoostingClassifier])
def test_the_class_is_the_second_of_two_or_the_one_named(orders, make):
    X, score = orders
    model = make(n_estimators=5).fit(X, np.where(score > 2, "yes", "no"))
    raw, explanation = model.predict_raw(X), model.explain(X)
    expected = raw.T if raw.ndim == 2 else (-raw, raw)
    for values, own in zip(
        (explanation.to_shap("no"), explanation.to_shap()), expected, strict=True
    ):
        assert_allclose(values.values.sum(axis=1) + values.base_values, own, atol=1e-12)
    explanation = model.fit(X, np.array(["a", "b", "c"])[np.digitize(score, [1.5, 3])]).explain(X)
    for values in (explanation.to_shap()[:, :, "b"], explanation.to_shap("b")):
        total = values.values.sum(axis=1) + values.base_values
        assert_allclose(total, model.predict_raw(X)[:, 1], atol=1e-12)
        shap.plots.waterfall(values[0], show=False)
        assert "A100 = shop" in labels()


def test_targets_and_quantiles_go_by_name():
    X = np.random.default_rng(0).normal(size=(90, 2))
    for settings, y, name in [
        ({}, pd.DataFrame({"a": X[:, 0], "b": X.sum(axis=1)}), "b"),
        ({"loss": "quantile", "quantile": [0.1, 0.9]}, X.sum(axis=1), "y_q0.9"),
    ]:
        model = kigi.GradientBoostingRegressor(n_estimators=3, **settings).fit(X, y)
        explanation = model.explain(X[:2], interactions=True)
        assert "x0 × x1" in str(explanation)
        for values in (explanation.to_shap()[:, :, name], explanation.to_shap(name)):
            total = values.values.sum(axis=1) + values.base_values
            assert_allclose(total, model.predict_raw(X[:2])[:, 1], atol=1e-12)


def test_unseen_labels_keep_their_spelling():
    model = kigi.DecisionTreeRegressor().fit({"shop": ["a", "b"] * 9}, [1, 2] * 9)
    shops = ["new", "a", "newer"]
    cells = model.explain({"shop": shops}).to_shap().data[:, 0]
    assert [cell.removesuffix(" (not seen in training)") for cell in cells] == shops


@pytest.mark.filterwarnings("error:Glyph")
def test_japanese_is_drawn():
    if "Noto Sans CJK JP" not in font_manager.get_font_names():
        pytest.skip("no Japanese font")
    X = {"地域": ["東京", "大阪"] * 9}
    values = kigi.DecisionTreeRegressor().fit(X, [1, 2] * 9).explain(X).to_shap()
    shap.plots.waterfall(values[0], show=False)
    assert "東京 = 地域" in labels()


def test_without_shap_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ValueError, match=r"kigi\[shap\]"):
        kigi.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).explain([[0]]).to_shap()


def test_dollar_signs_are_not_drawn_as_formulas():
    X = {"cost_$_or_$": [1, 2, 3, 4], "band_$": ["$_a", "$_b"] * 2}
    values = kigi.DecisionTreeRegressor(ccp_alpha=0).fit(X, [1, 5, 3, 9]).explain(X).to_shap()
    shap.plots.waterfall(values[0], show=False)
    assert {"1 = cost_$_or_$", "$_a = band_$"} <= {text.replace("\\", "") for text in labels()}
    assert values[:, "band_$"].shape == (4,)

"""Models of several targets or quantiles are judged and explained output by output."""

import io
import re

import numpy as np
import polars as pl
import pytest
from command_line import run
from several_outputs import LEVELS, houses, parts, stacked
from sklearn import metrics

from kigi.errors import InputError

X, Y = houses(seed=1)
WEIGHTS = np.arange(len(X)) % 3 + 0.5


def test_each_target_is_judged_as_its_own_model_would_be():
    fitted = stacked("targets")
    found = fitted.evaluate(X, Y[:, ::-1], sample_weight=WEIGHTS)
    for y, alone in zip(Y, parts("targets"), strict=True):
        expected = alone.evaluate(X, y, sample_weight=WEIGHTS)
        assert found.by_target[y.name].measures == expected.measures
    for name in "r2_score", "mean_squared_error", "root_mean_squared_error":
        expected = getattr(metrics, name)(Y, fitted.predict(X), sample_weight=WEIGHTS)
        assert found.metrics[name.removesuffix("_score")] == pytest.approx(expected)
    assert str(found).count("── Drift") == 1
    assert fitted.evaluate(X.with_columns(pl.col("age") + 30)).drifted == ["age"]


def test_quantiles_have_a_pinball_loss_and_a_coverage():
    fitted, y = stacked("quantiles"), Y["rent"].to_numpy()
    found, predicted = fitted.evaluate(X, y, sample_weight=WEIGHTS), fitted.predict(X)
    losses = [
        metrics.mean_pinball_loss(y, own, alpha=level, sample_weight=WEIGHTS)
        for own, level in zip(predicted.T, LEVELS, strict=True)
    ]
    inside = (predicted[:, 0] <= y) & (y <= predicted[:, -1])
    assert found.metrics == pytest.approx({
        "mean_pinball_loss": np.mean(losses),
        "d2_pinball_score": fitted.score(X, y, WEIGHTS),
        "coverage": np.average(inside, weights=WEIGHTS),
    })  # fmt: skip
    assert found.calibration["pinball_loss"].to_list() == pytest.approx(losses)
    below = np.average(y[:, np.newaxis] <= predicted, 0, WEIGHTS)
    assert found.calibration["actual"].to_list() == pytest.approx(below)


def test_each_output_is_explained_as_its_own_model_would_be():
    found = stacked("targets").explain(X[:5])
    for k, alone in enumerate(parts("targets")):
        expected = alone.explain(X[:5])
        np.testing.assert_allclose(found.values[..., k], expected.values, 1e-9, 1e-9)
        assert expected.sentence(2) in found.sentence(2)
        assert expected.ranking() in found.ranking()
    assert found.importances.min() > 0.2  # Each column leads in one target, whatever its units.
    assert "the predicted renewed" in found.plot(0, "renewed").svg
    quantiles = stacked("quantiles", linear=True)
    found = quantiles.explain(X[:5])
    np.testing.assert_allclose(
        found.values.sum(1) + found.base_values, quantiles.predict_raw(X[:5])
    )
    assert "the predicted rent_q0.5 is" in found.sentence()
    assert "the predicted rent_q0.6 is" in found.sentence(0, 0.6)
    with pytest.raises(InputError, match=r"no output 0\.7\. Its outputs are rent_q0\.4"):
        found.sentence(0, 0.7)


def test_a_report_has_sections_for_each_target():
    fitted = stacked("targets", linear=True)
    page = fitted.report(X, Y).html
    assert re.findall("<summary>Predicting (.*)</summary>", page) == Y.columns
    ids = re.findall(r'<(?:section|div|h2)[^>]* id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    shown = re.findall(r'data-measure="r2".*?"figure">([^<]+)', page)
    scores = metrics.r2_score(Y, fitted.predict(X), multioutput="raw_values")
    assert shown == [f"{score:.3f}" for score in scores]


def test_a_report_on_quantiles():
    page = stacked("quantiles").report(X, Y["rent"], "ja").html
    assert re.findall(r'data-measure="(\w+)"', page)[0] == "mean_pinball_loss"
    assert all(f"rent_q{level}" in page for level in LEVELS)


@pytest.mark.parametrize("kind", ["targets", "quantiles"])
def test_the_commands_have_a_column_for_each_output(kind, tmp_path):
    model, data, fitted = tmp_path / "m.kigi", tmp_path / "new.csv", stacked(kind)
    fitted.save(model)
    X.hstack(Y[:, ::-1]).write_csv(data)
    names = [f"prediction_{name}" for name in fitted.model_.output_names]
    written = pl.read_csv(io.StringIO(run("predict", model, data).out))
    np.testing.assert_allclose(written[names], fitted.predict(X), 1e-9)
    assert run("explain", model, data, "--out", tmp_path / "why.csv").status == 0
    last = pl.read_csv(tmp_path / "why.csv")[f"shap[{fitted.model_.output_names[-1]}]_ward"]
    np.testing.assert_allclose(last, fitted.explain(X).values[:, -1, -1], 1e-9)
    y = Y if kind == "targets" else Y["rent"]
    assert run("evaluate", model, data).out == f"{fitted.evaluate(X, y)}\n"
    assert "one quantity gives a ranked list" in run("predict", model, data, "--sort").err

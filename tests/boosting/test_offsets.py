"""Offsets, against the targets and weights that pose the same problem, and against the truth."""

import numpy as np
import polars as pl
import pytest
import sklearn
from command_line import run
from policies import policies
from scipy.special import expit, softmax
from sklearn.metrics import mean_poisson_deviance, r2_score
from sklearn.model_selection import KFold, cross_val_score

import kigi
from kigi import GradientBoostingClassifier as Classifier
from kigi import GradientBoostingRegressor as Regressor

TABLE, COUNTS, AMOUNTS, _ = policies(1500, rate=2)
NEW_TABLE, NEW_COUNTS, _, NEW_RATES = policies(1500, 1, rate=2)
X, NEW_X = TABLE.drop(columns="years"), NEW_TABLE.drop(columns="years")
YEARS = TABLE["years"].to_numpy()
OFFSET, NEW_OFFSET = np.log(YEARS), np.log(NEW_TABLE["years"].to_numpy())
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(scope="module")
def beside():
    return Regressor(loss="poisson").fit(X, COUNTS, offset=OFFSET)


@pytest.fixture(scope="module")
def by_column():
    return Regressor(loss="poisson", exposure_column="years").fit(TABLE, COUNTS)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_an_offset_is_taken_from_the_target(loss):
    y = COUNTS + X["age"] / 7
    ours, theirs = (Regressor(8, loss=loss, linear_start="clipped") for _ in range(2))
    ours.fit(X, y, offset=OFFSET), theirs.fit(X, y - OFFSET)
    np.testing.assert_allclose(ours.predict(X, OFFSET), theirs.predict(X) + OFFSET, atol=1e-6)


@pytest.mark.parametrize("power", [1, 1.5])
def test_an_exposure_is_a_rate_with_a_weight(power):
    ours, theirs = (Regressor(8, loss="tweedie", power=power) for _ in range(2))
    weights = np.arange(1500) % 3
    ours.fit(X, COUNTS, weights, offset=OFFSET)
    theirs.fit(X, COUNTS / YEARS, weights * YEARS ** (2 - power))
    np.testing.assert_allclose(ours.predict(X, OFFSET), theirs.predict(X) * YEARS, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_classifier_learns_only_what_the_offset_lacks(n_classes):
    rng = np.random.default_rng(0)
    x, known = rng.normal(size=(3000, 2)), 2 * rng.normal(size=(3000, n_classes))
    known[:, 0] *= n_classes > 2
    truth = softmax(known + np.outer(x[:, 0] > 0, np.arange(n_classes)), axis=1)
    y = (rng.random((3000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    offset = known if n_classes > 2 else known[:, 1]
    model = Classifier().fit(x, y, offset=offset)
    shares = model.predict_proba(x, offset)
    assert np.abs(shares - truth).mean() < 0.03
    np.testing.assert_allclose(model.predict_proba_one(x[0], offset[0]), shares[0])
    np.testing.assert_allclose([*model.staged_predict_proba(x[:9], offset[:9])][-1], shares[:9])
    assert model.score(x, y, offset=offset) == np.mean(shares.argmax(axis=1) == y)
    if n_classes == 2:
        np.testing.assert_allclose(expit(model.decision_function(x, offset)), shares[:, 1])


def test_the_default_finds_the_rates_and_keeps_the_total(beside, by_column):
    for rates in (beside.predict(NEW_X, 0), by_column.predict(NEW_TABLE.assign(years=1))):
        assert np.abs(np.log(rates / NEW_RATES)).mean() < 0.1  # One rate for all is 0.3 off.
    assert beside.predict(X, OFFSET).sum() == pytest.approx(COUNTS.sum())
    assert by_column.predict(TABLE).sum() == pytest.approx(COUNTS.sum())
    assert by_column.explain(TABLE[:500]).values[:, -1] == pytest.approx(
        OFFSET[:500] - OFFSET.mean()
    )
    doubled = by_column.predict(TABLE.assign(years=2 * YEARS))
    np.testing.assert_allclose(doubled, 2 * by_column.predict(TABLE))


@pytest.mark.parametrize("way", ["beside", "by_column"])
def test_every_reader_adds_the_offset(way, request, tmp_path):
    request.getfixturevalue(way).save(tmp_path / "model.kigi")
    model = kigi.load(tmp_path / "model.kigi")
    x, given = (NEW_X, {"offset": NEW_OFFSET}) if way == "beside" else (NEW_TABLE, {})
    predicted, first = model.predict(x, **given), {key: own[0] for key, own in given.items()}
    assert model.predict_one(x.iloc[0].to_dict(), **first) == pytest.approx(predicted[0])
    explained = model.explain(x[:5], **{key: own[:5] for key, own in given.items()})
    totals = explained.values.sum(axis=1) + explained.base_values
    np.testing.assert_allclose(totals, np.log(predicted[:5]))
    assert f"{predicted[0]:.6g}" in explained.sentence(0)
    lower, upper = model.predict_interval(x, **given)
    coverage = np.mean((lower <= NEW_COUNTS) & (upper >= NEW_COUNTS))
    assert 0.86 < coverage < 0.96
    metrics = model.evaluate(x, NEW_COUNTS, **given).metrics
    assert metrics["r2"] == pytest.approx(r2_score(NEW_COUNTS, predicted))
    assert metrics["r2"] == pytest.approx(model.score(x, NEW_COUNTS, **given))
    assert metrics["coverage"] == pytest.approx(coverage)
    assert f"{metrics['r2']:.3f}" in model.report(x, NEW_COUNTS, **given).html


@pytest.mark.parametrize("column", [None, "years"])
def test_the_trace_and_held_out_rows_have_offsets(column):
    model = Regressor(100, loss="poisson", exposure_column=column)
    x, new_x = (TABLE, NEW_TABLE) if column else (X, NEW_X)
    offset, added = (None, None) if column else (OFFSET, NEW_OFFSET)
    given = {"eval_set": [(x, COUNTS, None, offset), (new_x, NEW_COUNTS, None, added)]}
    model.fit(x, COUNTS, offset=offset, **given)
    for scores, (rows, y, _, own) in zip(model.eval_scores_, given["eval_set"], strict=True):
        wanted = mean_poisson_deviance(y, model.predict(rows, own))
        assert scores[model.n_estimators_ - 1] == pytest.approx(wanted)
    text = str(model.trace(x, COUNTS, offset=offset, **given))
    assert f"{YEARS[0] * COUNTS.sum() / YEARS.sum():.2f}"[:-1] in text
    assert "<html" in model.report(x, COUNTS, offset=offset, **given).html


def test_an_offset_is_never_forgotten_in_silence(beside, by_column):
    with pytest.warns(UserWarning, match="offset of 0"):
        np.testing.assert_array_equal(beside.predict(X), beside.predict(X, offset=0))
    for judge in (beside.score, beside.evaluate, beside.report):
        with pytest.raises(ValueError, match="cannot be judged"):
            judge(X, COUNTS)
    with pytest.raises(ValueError, match="both or neither"):
        Regressor(3).fit(X, COUNTS, offset=OFFSET, eval_set=(X, COUNTS))
    with pytest.raises(ValueError, match="years"):
        by_column.predict(X)
    for years, message in ((np.nan, "missing value"), (0, "above 0")):
        with pytest.raises(ValueError, match=message):
            by_column.predict(TABLE.assign(years=years))


def test_cross_validation_routes_the_offset():
    model, (train, test) = Regressor(5, loss="poisson"), next(KFold(2).split(X))
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(model, X, COUNTS, cv=2, params={"offset": OFFSET})
    model.fit(X.iloc[train], COUNTS[train], offset=OFFSET[train])
    assert found[0] == r2_score(COUNTS[test], model.predict(X.iloc[test], OFFSET[test]))


def test_a_large_exposure_explains_a_large_count():
    counts, offset = COUNTS.copy(), OFFSET.copy()
    counts[0], offset[0], offset[1] = 30_000, np.log(10_000), np.log(1e-5)
    assert Regressor(3, loss="poisson", screen_outliers=True).fit(
        X, counts, offset=offset
    ).outlier_rows_ == []  # fmt: skip


@pytest.mark.parametrize(
    ("settings", "offset", "message"),
    [
        ({}, OFFSET[:5], r"shape \(5,\)"),
        ({}, "years", "offset_column='years'"),
        ({}, np.where(np.arange(1500) == 7, -np.inf, 0), "-inf in row 7"),
        ({"loss": "poisson"}, 365 * YEARS, "logarithm of an exposure"),
        ({"exposure_column": "years"}, None, "needs loss='poisson'"),
        ({"offset_column": "area"}, None, "should hold numbers"),
        ({"target_transform": "log"}, OFFSET, "target_transform"),
        ({"loss": "quantile", "quantile": [0.1, 0.9]}, OFFSET, "quantiles"),
    ],
)
def test_a_bad_offset_is_named(settings, offset, message):
    with pytest.raises(ValueError, match=message):
        Regressor(2, **settings).fit(TABLE, COUNTS, offset=offset)


def test_a_blank_exposure_is_named_by_its_row():
    table = pl.DataFrame({"x": np.arange(70_000.0), "years": 1.0})
    model = Regressor(2, loss="poisson", exposure_column="years").fit(table[:50], np.arange(50))
    table[65_000, "years"] = None
    with pytest.raises(ValueError, match="'years' has a missing value in row 65000 "):
        model.predict(table)
    with pytest.raises(ValueError, match="in row 10 "):
        model.fit(table[64_990:65_040], np.arange(50), sample_weight=np.arange(50) // 3)


@pytest.mark.parametrize(
    ("kind", "row"), [("csv", "spreadsheet row 32"), ("parquet", "row 30 (counting from 0)")]
)
def test_the_command_names_the_row_of_a_bad_exposure(tmp_path, kind, row):
    table = pl.DataFrame({"x": np.arange(50) / 2, "years": 1.5, "y": np.arange(50.0)})
    model, file = tmp_path / "model.kigi", tmp_path / f"rows.{kind}"
    Regressor(2, loss="poisson", exposure_column="years").fit(table[:, :2], table["y"]).save(model)
    table[30, "years"], table[3, "y"] = 0, None
    getattr(table, f"write_{kind}")(file)
    for command in (
        ["fit", file, "-t", "y", "--exposure", "years", "--out", tmp_path / "new.kigi"],
        ["predict", model, file],
        ["evaluate", model, file],
        ["explain", model, file],
        ["explain", model, file, "--row", 30],
    ):
        assert f"'years' holds 0 in {row}" in run(*command).err, command


def test_every_command_reads_an_offset_from_its_column(tmp_path):
    model, file, new = tmp_path / "model.kigi", tmp_path / "rows.csv", tmp_path / "new.kigi"
    table = pl.DataFrame({"x": np.arange(90) / 7, "y": np.arange(90.0) ** 2, "offset": OFFSET[:90]})
    table = table.with_columns(pl.col("offset") * 1000)
    table[4, "y"] = None
    table.write_csv(file)
    x, y, offset = table.drop_nulls()
    fitted = Regressor(3).fit(x.to_frame(), y, offset=offset)
    fitted.save(model)
    expected = f"{r2_score(y, fitted.predict(x.to_frame(), offset)):.3f}"
    for more in [], ["--report", tmp_path / "page.html"]:
        assert expected in run("evaluate", model, file, *more).out
    assert run("trace", model, file).status == 0
    answer = fitted.predict_one([x[0]], offset[0])
    assert f"{answer:.3f}" in run("trace", model, file, "--row", 0).out
    run("fit", file, "-t", "y", "--warm-start", model, "--set", "n_estimators=5", "--out", new)
    longer = Regressor(5).fit(x.to_frame(), y, offset=offset)
    assert np.array_equal(kigi.load(new).predict(table[:, :1], 0), longer.predict(table[:, :1], 0))

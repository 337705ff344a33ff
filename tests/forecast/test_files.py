"""The saved forecaster, its chart, and the commands."""

import datetime as dt
import json
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from command_line import run
from shop_sales import ROLES, chain
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import kigi
from kigi.errors import InputError
from kigi.estimators.saving import estimator_document
from kigi.model.file import write_file

MONTHS = [f"{year}年{month}月" for year in (2021, 2022, 2023) for month in range(1, 13)]
FORMAT_1 = Path(__file__).parents[1] / "model/saved/format-1/forecaster.kigi"
SAVED = Path(__file__).parent / "saved"
SHOPS = ["007", "<b>&$x$"]
OPTIONS = ("--time", "年月", "--target", "売上", "--horizon", 2)


@pytest.fixture(scope="module")
def table():
    rows = [(shop, month, 1000 + 10 * i) for shop in SHOPS for i, month in enumerate(MONTHS)]
    return pl.DataFrame(rows, ["店", "年月", "売上"], orient="row")


@pytest.fixture(scope="module")
def forecaster(table):
    return kigi.Forecaster(2, coverage=0.9).fit(table, "年月", "売上", by="店")


def texts_in(svg):
    return [item.text for item in ElementTree.fromstring(str(svg)).iterfind(".//{*}text")]


def test_it_survives_saving_and_pickling(forecaster, tmp_path):
    forecaster.save(tmp_path / "saved.kigi")
    for copy in (kigi.load(tmp_path / "saved.kigi"), pickle.loads(pickle.dumps(forecaster))):
        assert copy.get_params() == forecaster.get_params()
        assert copy.predict().equals(forecaster.predict())
        assert copy.backtest_.equals(forecaster.backtest_)
        assert copy.summary("ja") == forecaster.summary("ja")
    with pytest.raises(NotFittedError):
        clone(forecaster).predict()


@pytest.mark.parametrize(
    "damage",
    [
        lambda d: d.update(times=d["times"][1:]),
        lambda d: d.update(times=d["times"] + 2**61),
        lambda d: d.update(bands=d["bands"] * np.nan),
        lambda d: d.update(bands=d["bands"][:, 1:]),
        lambda d: d.update(series=[]),
        lambda d: d.update(by=["shop"]),
        lambda d: d.update(time="lower"),
        lambda d: d.update(frame_kind="os"),
        lambda d: d["style"].update(zone="Nowhere/Land"),
        lambda d: d["style"].update(kind="label", samples=["?"]),
        lambda d: d["style"].update(period="?"),
        lambda d: d["series"][0].update(frequency=["fortnight", 1]),
        lambda d: d["series"][0].update(seasons=[0]),
        lambda d: d["series"][0].update(key=[{}]),
    ],
)
def test_a_damaged_file_of_format_1_is_refused(damage, tmp_path):
    document = estimator_document(kigi.load(FORMAT_1))
    damage(document["forecast"])
    write_file(tmp_path / "bad.kigi", document)
    with pytest.raises(ValueError, match="damaged"):
        kigi.load(tmp_path / "bad.kigi")


def test_the_chart_names_its_series_and_times(forecaster):
    texts = texts_in(forecaster.plot(lang="ja"))
    assert {"売上 (店 = 007)", "売上 (店 = <b>&$x$)", "2024年1月", "90% 予測区間"} <= set(texts)
    assert "売上 (店 = <b>&$x$)" not in texts_in(forecaster.plot("007"))
    with pytest.raises(ValueError, match="no series 'other'"):
        forecaster.plot("other")


def test_the_command_goes_on_as_the_file_is_written(table, tmp_path):
    data, saved, chart = tmp_path / "売上.csv", tmp_path / "saved.kigi", tmp_path / "chart.svg"
    amounts = pl.Series("売上", [f"{amount:,}円" for amount in table["売上"]])
    data.write_bytes(table.with_columns(amounts).write_csv().encode("cp932"))
    done = run("forecast", data, *OPTIONS, "--by", "店", "--save", saved, "--chart", chart)
    assert done.out.splitlines()[:2] == [
        "店,年月,forecast,lower,upper",
        "007,2024年1月,1360,1360,1360",
    ]
    assert "2 of 2 series" in done.err
    assert run("show", saved).out == done.out
    assert run("show", saved, "--out", tmp_path / "again.svg").status == 0
    assert (tmp_path / "again.svg").read_bytes() == chart.read_bytes()
    assert run("predict", saved, data).out == done.out
    assert "holds a forecaster" in run("trace", saved, data).err
    assert "python or javascript" in run("export", saved, "--to", "c").err
    repeated = run("forecast", data, *OPTIONS)
    assert (repeated.status, repeated.out) == (1, "")
    assert "2021年1月 more than once" in repeated.err
    assert run("forecast", data, *OPTIONS, "--by", "店", "--chart", data).status == 1


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_the_command_reads_and_writes_each_format(suffix, tmp_path):
    data, out = tmp_path / f"in{suffix}", tmp_path / f"out{suffix}"
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 1, 22), eager=True)
    table = pl.DataFrame({"年月": days, "売上": range(22)})
    getattr(table[:20], {".csv": "write_csv", ".xlsx": "write_excel"}.get(suffix, "write_parquet"))(
        data
    )
    assert run("forecast", data, *OPTIONS, "--out", out).status == 0
    assert kigi.read_table(out)["年月", "forecast"].rows() == table[20:].rows()


def test_whole_amounts_are_forecast_whole_unless_they_are_small(tmp_path):
    data, noise = tmp_path / "in.csv", np.random.default_rng(0).random(36)
    sizes = {"yen": 50_000, "cars": 3, "loss": -50_000}
    rows = [
        (k, m, round(n * (1 + x)))
        for k, n in sizes.items()
        for m, x in zip(MONTHS, noise, strict=True)
    ]
    pl.DataFrame(rows, ["店", "年月", "売上"], orient="row").write_csv(data)
    lines = run("forecast", data, *OPTIONS, "--by", "店").out.splitlines()
    assert re.fullmatch(r"cars,2024年1月(,\d\.\d{1,3}){3}", lines[1])
    assert re.fullmatch(r"loss,2024年1月(,-\d+){3}", lines[3])
    assert re.fullmatch(r"yen,2024年1月(,\d+){3}", lines[5])


def test_examples_of_settings_are_the_forecasters(tmp_path):
    assert "coverage=0.95" in run("forecast", "--help").out
    assert "coverage=0.95" in run("forecast", "examples/airline.csv", *OPTIONS, "--set", "x").err


def test_the_command_takes_the_order_of_dates(tmp_path):
    data = tmp_path / "in.csv"
    data.write_text("年月,売上\n1/1/2024,1\n1/2/2024,2\n1/3/2024,3\n", "utf-8")
    assert "--dates" in run("forecast", data, *OPTIONS).err
    assert "2024-04-01" in run("forecast", data, *OPTIONS, "--dates", "dmy").out


def test_a_file_of_format_1_shows_its_forecasts_and_says_what_it_lacks():
    assert run("show", FORMAT_1).out.count("\n") == 4
    assert "holds only its forecasts" in run("export", FORMAT_1, "--to", "python").err
    with pytest.raises(ValueError, match="Fit it again"):
        kigi.load(FORMAT_1).explain()


@pytest.fixture(scope="module")
def shops():
    history, future = chain(2, 150)
    forecaster = kigi.Forecaster(14, holidays=[dt.date(2022, 5, 3), "2022/2/11"])
    return forecaster.fit(history, **ROLES), future


def test_effects_survive_saving(shops, tmp_path):
    forecaster, future = shops
    forecaster.save(tmp_path / "saved.kigi")
    copy = kigi.load(tmp_path / "saved.kigi")
    assert copy.explain(future).equals(forecaster.explain(future))
    assert copy.holidays == ["2022-02-11", "2022-05-03"]


def leaves(document):
    """Each list or dict with the key of one of its plain values or arrays."""
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        if isinstance(value, dict | list):
            yield from leaves(value)
        elif not isinstance(document, tuple):
            yield document, key


@pytest.mark.kernels
def test_any_damage_to_a_model_is_refused_or_harmless(shops, tmp_path):
    forecaster, future = shops
    document, refused = estimator_document(forecaster), 0
    for holder, key in leaves(document["forecaster"]):
        value = holder[key]
        is_array = isinstance(value, np.ndarray)
        for wrong in [value[1:], np.full(value.shape, -(10**12))] if is_array else [-5]:
            holder[key] = wrong
            write_file(tmp_path / "bad.kigi", document)
            try:
                assert len(kigi.load(tmp_path / "bad.kigi").predict(future)) == 28
            except InputError:
                refused += 1
        holder[key] = value
    assert refused > 80


def test_the_commands_with_known_columns(tmp_path):
    history, future = chain(2, 150)
    data, ahead, both, saved, page = (
        tmp_path / name for name in ("a.csv", "b.csv", "c.csv", "saved.kigi", "page.html")
    )
    history.write_csv(data), future.drop("sales").write_csv(ahead)
    pl.concat([history, future.with_columns(sales=None)]).write_csv(both)
    options = ["--time", "day", "-t", "sales", "--by", "shop", "--horizon", 14]
    assert "Column promotion moves with the target" in run("forecast", data, *options).err
    options += ["--known", "price", "--known", "promotion", "--holidays", "JP"]
    assert "'price' has no value for 2022-05-31" in run("forecast", data, *options).err
    assert "kigi predict" in run("forecast", data, *options, "--save", saved).err
    done = run("forecast", data, *options, "--future", ahead)
    assert done.out.count("\n") == 29
    assert done.out == run("forecast", both, *options).out
    assert done.out == run("predict", saved, ahead).out == run("predict", saved, both).out
    heading = "shop,day,forecast,level,season,holiday,price,promotion"
    assert run("explain", saved, ahead).out.splitlines()[0] == heading
    assert "--proba does not apply" in run("predict", saved, ahead, "--proba").err
    assert run("explain", saved, ahead, "--out", page, "--lang", "ja").status == 0
    assert "予測の内訳" in page.read_text("utf-8")
    assert "def forecast(history" in run("export", saved, "--to", "python").out


@pytest.mark.parametrize("heading", ["", "休業日\n"])
def test_the_command_takes_holidays_from_a_file(heading, tmp_path):
    chain(1, 60)[0].write_csv(data := tmp_path / "in.csv")
    (days := tmp_path / "days.csv").write_text(f"{heading}2022/1/10\n2022/2/11\n", "utf-8")
    options = ["--time", "day", "-t", "sales", "--horizon", 2, "--holidays", days]
    assert "2 listed dates" in run("forecast", data, *options).err
    assert run("forecast", data, *options, "--out", days).status == 1


def test_the_report_keeps_names_as_text(forecaster):
    page = str(forecaster.report(series=SHOPS[1]))
    assert "&lt;b&gt;&amp;$x$" in page
    assert "<b>" not in page
    assert "<td>2024年1月</td><td>1,360</td>" in page


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.kigi")), ids=lambda path: path.stem)
def test_a_saved_model_answers_as_it_did(path):
    """`saved/make.py` wrote it. A change to the windows would change what its weights mean."""
    expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
    got = kigi.load(path).predict()
    np.testing.assert_allclose(got["forecast", "lower", "upper"], expected, rtol=1e-9)

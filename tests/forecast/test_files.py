"""The saved forecaster, its chart, and the commands."""

import pickle
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from command_line import run
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import kigi
from kigi.estimators.saving import estimator_document
from kigi.model.file import write_file

MONTHS = [f"{year}年{month}月" for year in (2021, 2022, 2023) for month in range(1, 13)]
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
        lambda d: d.update(by=[]),
        lambda d: d.update(time="lower"),
        lambda d: d.update(frame_kind="os"),
        lambda d: d["style"].update(zone="Nowhere/Land"),
        lambda d: d["style"].update(samples=["?"]),
        lambda d: d["style"].update(period="?"),
        lambda d: d["series"][0].update(frequency=["fortnight", 1]),
        lambda d: d["series"][0].update(seasons=[0]),
        lambda d: d["series"][0].update(key=[{}]),
    ],
)
def test_a_damaged_file_is_refused(forecaster, damage, tmp_path):
    document = estimator_document(forecaster)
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
    for args in [(name, saved, data) for name in ("predict", "explain", "trace")]:
        assert "holds a forecast" in run(*args).err
    assert "holds a forecast" in run("export", saved, "--to", "c").err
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

"""The command on files with dates and free text."""

import io

import numpy as np
import polars as pl
import pytest
from command_line import run
from orders import orders

import kigi

TABLE = orders(500)


def fitted(tmp_path, table, *options):
    data, model = tmp_path / "orders.csv", tmp_path / "model.kigi"
    table.write_csv(data)
    done = run("fit", data, "--target", "score", "--out", model, *options)
    assert done.status == 0, done.err
    return data, model, done


def test_free_text_is_kept_and_identifiers_are_not(tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("abcdefghij"), (1000, 6))]
    pairs = list(zip(words[:500], words[500:], strict=True))
    identifiers = {
        "who": [f"{first.title()} {last.title()}" for first, last in pairs],
        "contact": [f"{first}.{last}@mail.example.com" for first, last in pairs],
        "ticket": [f"ZZ-{first}-{last}-JP" for first, last in pairs],
        "Name": [f"Smith, Mr. {first} {last}" for first, last in pairs],
    }
    *_, done = fitted(tmp_path, TABLE.hstack(pl.DataFrame(identifiers)))
    for name in identifiers:
        assert f"Left out the column {name!r}" in done.err
    assert 'whether review contains "返品"' in done.err
    assert 'review contains "返品"' in done.out
    assert "R² 0.9" in done.out or "R² 1.0" in done.out


def test_derive_chooses_the_kinds(tmp_path):
    *_, done = fitted(tmp_path, TABLE, "--derive", "calendar")
    assert "Left out the column 'review'" in done.err
    assert "weekday of" in done.out
    data, _, done = fitted(tmp_path, TABLE, "--derive", "none")
    assert "Derived" not in done.err
    assert "cannot take 'dates'" in run("fit", data, "--target", "score", "--derive", "dates").err


@pytest.mark.parametrize("repeats", [False, True])
def test_new_sentences_are_read_as_predict_reads_them(tmp_path, repeats):
    """Sentences that all repeat stay categories too, and still have their words read."""
    table = (
        pl.concat([TABLE[:100].with_columns(noise=float(k)) for k in range(3)])
        if repeats
        else TABLE
    )
    _, model, _ = fitted(tmp_path, table)
    reviews = ["  初めての文で、返品します ", "N/A", "", "123"]
    new = orders(4, 1).with_columns(review=pl.Series(reviews))
    spelled = new.with_columns(pl.col(pl.Datetime).dt.strftime("%Y年%m月%d日 %H:%M"))
    (path := tmp_path / "new.csv").write_bytes(spelled.write_csv().encode("cp932"))
    done = run("predict", model, path)
    expected = kigi.load(model).predict(new.with_columns(pl.col("review").replace("N/A", None)))
    np.testing.assert_array_equal(pl.read_csv(io.StringIO(done.out))["prediction"], expected)
    assert "review" not in done.err
    assert "not seen" not in run("explain", model, path, "--row", 0).out


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Denver", "Australia/Adelaide"])
def test_times_with_offsets_keep_their_local_clock(tmp_path, zone):
    local = pl.col(pl.Datetime).dt.replace_time_zone(
        zone, ambiguous="earliest", non_existent="null"
    )
    table = TABLE.with_columns(local.dt.strftime("%Y-%m-%dT%H:%M:%S%:z")).drop_nulls()
    data, model, done = fitted(tmp_path, table)
    assert "in {Sat, Sun}" in done.out
    assert " <= 6" in done.out
    hours = table["ordered"].str.slice(11, 2).cast(int)
    assert kigi.read_table(data)["ordered"].dt.hour().cast(int).equals(hours)
    assert run("trace", model, data, "--node", 0).status == 0
    assert "time zone" not in run("predict", model, data).err
    TABLE.write_csv(data)
    refused = run("predict", model, data)
    assert refused.status != 0
    assert "had a time zone in training" in refused.err
    as_text = kigi.DecisionTreeRegressor().fit(table.drop("score"), table["score"])
    assert as_text.rules() == kigi.load(model).rules()


def test_a_parquet_half_hour_zone_keeps_its_local_clock(tmp_path):
    pd = pytest.importorskip("pandas")
    times = pd.date_range("2024-01-01 06:15", periods=3, freq="D", tz="+05:30")
    pd.DataFrame({"time": times}).to_parquet(tmp_path / "times.parquet")
    assert kigi.read_table(tmp_path / "times.parquet")["time"].dt.hour().to_list() == [6, 6, 6]


def test_the_target_transform_flag(tmp_path):
    options = "--model", "boost", "--set", "n_estimators=5", "--target-transform", "log"
    data, model, done = fitted(tmp_path, TABLE.select("noise", "score"), *options)
    assert kigi.load(model).target_transform_ == "log"
    assert "learns the logarithm of 'score'" in done.out
    assert "--model boost" in run("fit", data, "-t", "score", "--target-transform", "log").err

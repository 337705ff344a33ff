"""`--scheduler`, and folders of Parquet files."""

import socket

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from clusters import assert_same, mixed_table
from command_line import run
from orders import orders

import kigi

BOOST = ["--target", "price", "--model", "boost", "--set", "n_estimators=3"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Twelve files under two years, with a blank target, an identifier and a writer's marker."""
    monkeypatch.chdir(tmp_path)
    X, y = mixed_table(1200)
    table = pl.from_pandas(X.assign(price=y.mask(y.index == 7), order_id=np.arange(1200) * 3 + 9))
    for number, part in enumerate(table.iter_slices(100)):
        year = tmp_path / "sales" / f"year={2024 + number // 11}"
        year.mkdir(parents=True, exist_ok=True)
        part = part if number % 2 else part.cast({"c": pl.Int8})
        part.write_parquet(year / f"part.{number}.parquet")
    (tmp_path / "sales" / "_SUCCESS.parquet").touch()
    return table.with_columns(year=2024 + (pl.int_range(1200) >= 1100).cast(pl.Int64))


def test_a_folder_is_one_table_in_the_order_of_its_numbers(folder):
    assert kigi.read_table("sales").equals(folder)


def test_files_that_do_not_make_one_table_are_named(folder, tmp_path):
    odd = tmp_path / "sales" / "year=2025" / "odd.parquet"
    for table in (folder.drop("a"), folder.cast({"a": pl.String})):
        table.write_parquet(odd)
        with pytest.raises(ValueError, match=r"Column 'a'.*odd\.parquet"):
            kigi.read_table("sales")
    odd.write_text("a,b")
    with pytest.raises(ValueError, match=r"odd\.parquet"):
        kigi.read_table("sales")
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="holds no Parquet"):
        kigi.read_table("empty")


def test_the_cluster_reads_dates_and_free_text(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    orders(400).rename({"score": "price"}).write_parquet("orders.parquet")
    scheduler = ["--scheduler", client.scheduler.address]
    fitted = run("fit", "orders.parquet", *BOOST, *scheduler)
    assert 'review contains "返品"' in fitted.err
    expected = run("predict", "orders.kigi", "orders.parquet").out
    assert run("predict", "orders.kigi", "orders.parquet", *scheduler).out == expected != ""


def test_the_cluster_fits_and_predicts_as_one_machine_does(folder, client):
    scheduler = ["--scheduler", client.scheduler.address]
    assert run("fit", "sales", *BOOST, "--out", "local.kigi").status == 0
    fitted = run("fit", "sales", *BOOST, *scheduler)
    assert fitted.status == 0, fitted.err
    assert "1,199" in fitted.err
    assert "order_id" in fitted.err
    assert_same(kigi.load("sales.kigi"), kigi.load("local.kigi"))

    expected = run("predict", "sales.kigi", "sales").out
    assert run("predict", "sales.kigi", "sales", *scheduler).out == expected
    assert run("predict", "sales.kigi", "sales", *scheduler, "--out", "scored").status == 0
    scored = kigi.read_table("scored")
    assert scored.drop("prediction").equals(folder)
    assert np.array_equal(scored["prediction"], kigi.load("sales.kigi").predict(folder))


def test_an_outlier_is_named_by_its_row_in_all_the_files(folder, client):
    x = np.arange(600) % 50
    y = pl.Series(x * 2.0).scatter([*range(200), 250, 410], None).scatter(450, 99_999)
    for start in (0, 200, 400):
        part = pl.DataFrame({"x": x, "y": y}).slice(start, 200)
        part.write_parquet(f"slips/{start:03}.parquet", mkdir=True)
    for where in ([], ["--scheduler", client.scheduler.address]):
        fitted = run("fit", "slips", "-t", "y", "--model", "forest", *where)
        assert "row 450 (counting from 0): 99999" in fitted.err


def test_the_index_that_dask_stores_is_not_learned_from(folder):
    X, y = mixed_table(300)
    dd.from_pandas(X.assign(price=y), 3).reset_index(drop=True).to_parquet("written")
    assert run("fit", "written", *BOOST).status == 0
    assert kigi.load("written.kigi").feature_names_in_.tolist() == list(X)


def test_what_the_command_cannot_do_on_a_cluster(folder, client):
    scheduler = ["--scheduler", client.scheduler.address]
    folder.write_csv("sales.csv")
    assert "--model tree cannot" in run("fit", "sales", "-t", "price", *scheduler).err
    assert "--report needs" in run("fit", "sales", *BOOST, "--report", "a.html", *scheduler).err
    assert "must be a Parquet" in run("fit", "sales.csv", *BOOST, *scheduler).err


def test_a_scheduler_that_is_not_there(folder):
    with socket.socket() as own, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        own.bind(("127.0.0.1", 0))  # Ours, and not listening.
        ran = run("fit", "sales", *BOOST, "--scheduler", f"127.0.0.1:{own.getsockname()[1]}")
    assert ran.status == 1
    assert "No Dask scheduler answers" in ran.err

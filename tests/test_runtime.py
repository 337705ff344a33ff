"""kigi after the main thread has ended, and in a forked child."""

import subprocess
import sys

import pytest

WORK = """
import atexit, os, signal, sys, threading
import numpy as np
import kigi

def work(X=None):
    numbers = np.random.default_rng(0).normal(size=(20_000, 2))
    X, y = numbers if X is None else X, numbers[:, 0] > 0
    booster = kigi.GradientBoostingClassifier(n_estimators=3, n_jobs=2).fit(X, y)
    print(booster.score(X, y) > 0.95, flush=True)

def read():
    print(kigi.read_table(sys.argv[1]).rows() == [(1, "a"), (2, "b")], flush=True)

def forked(call):
    if not os.fork():
        signal.alarm(600)
        try:
            call()
        except ValueError as error:
            print("spawn" in str(error) and "remedy", flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.fixture
def output_of(tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n1,a\n2,b\n")

    def output(program):
        command = [sys.executable, "-c", WORK + program, tmp_path / "table.csv"]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout.split()

    return output


def test_work_goes_on_after_the_main_thread(output_of):
    program = """
atexit.register(lambda: (work(), read()))
threading.Thread(target=lambda: (threading.main_thread().join(), work(), read())).start()
"""
    assert output_of(program) == ["True"] * 4


def test_work_is_done_where_no_thread_can_start(output_of):
    program = """
def refuse(self):
    raise RuntimeError("can't start new thread")
threading.Thread.start = refuse
work(), read()
"""
    assert output_of(program) == ["True"] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere Python does not fork.")
def test_a_forked_child_works_or_names_the_remedy(output_of):
    program = """
import polars as pl, pyarrow as pa
forked(read)
read()
forked(read)
floats = pl.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)))
mixed = floats.with_columns(
    text=pl.col("column_1").round().cast(pl.String),
    day=pl.col("column_1").cast(pl.Int32).cast(pl.Date),
).with_columns(label=pl.col("text").cast(pl.Categorical))
halves = pl.concat([mixed[:9_000], mixed[9_000:]], rechunk=False)
work(floats)
for X in (floats, halves, pa.table(halves), floats.lazy()):
    forked(lambda: work(X))
days = pl.Series(np.arange("2024-01", "2024-03", dtype="M8[D]"))
for time in (days, days.dt.to_string("%d %b %Y")):
    sales = pl.DataFrame({"t": time, "y": 7.0})
    forked(lambda: print(len(kigi.Forecaster(2).fit(sales, "t", "y").predict()), flush=True))
"""
    assert output_of(program) == ["True", "True", "remedy", *["True"] * 4, "remedy", "2", "remedy"]

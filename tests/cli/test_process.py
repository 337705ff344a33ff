"""The command as a process: its language, its start, and the ways in which it can be cut short."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run

import kigi
from kigi.cli import main

FIT = "fit", "penguins.csv", "-t", "species", "-o", "m.kigi"
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, limits and /dev/full")


def start(*args, before="", **options):
    script = f"import os, sys, kigi.cli\n{before}\nsys.exit(kigi.cli.main())"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, "-c", script, "--lang=en", *args], **streams)


@pytest.mark.parametrize(
    ("variables", "args", "word"),
    [
        ({"LANG": "ja_JP.UTF-8"}, [], "ファイル"),
        ({"LANG": "ja_JP.UTF-8", "LC_ALL": "C"}, [], "no file"),
        ({"LANG": "ja_JP.UTF-8"}, ["--lang", "en"], "no file"),
        ({"LANG": "de_DE.UTF-8"}, ["--lang=ja"], "ファイル"),
    ],
)
def test_language(monkeypatch, capsys, variables, args, word):
    for name in ("LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert main(["show", "absent", *args]) == 1
    assert word in capsys.readouterr().err


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_every_command_has_help(lang):
    listing = run("--lang", lang, "--help").out.split("\n\n")[-1].partition("\n")[2]
    names = [line.split()[0] for line in listing.strip("\n").splitlines() if line[2] != " "]
    assert names[:3] == ["fit", "predict", "show"]
    assert all("--lang" in run(name, "--help", "--lang", lang).out for name in names)


@pytest.mark.parametrize(
    "line",
    [
        "--help", "fit --help", "fitt", "zzz", "", "predict a b c", "fit a -t", "show m --tree x",
        "show m --depth -1", "predict a b --proba=1",
    ],
)  # fmt: skip
def test_typer_speaks_japanese(line):
    _, out, err = run("--lang", "ja", *line.split())
    english = "Usage|Option|Argument|[cC]ommand|argument|required|default|Show|Invalid"
    assert out + err
    assert not re.search(english, out + err)


def test_using_a_model_imports_neither_the_estimators_nor_the_compiler(outings):
    check = "import atexit; atexit.register(lambda: print(*sys.modules))"
    predict, evaluate = ((name, outings, "data.csv") for name in ("predict", "evaluate"))
    for args in (("show", outings), evaluate, predict, predict):  # The first may have to compile.
        imported = start(*args, before=check, check=True).stdout.decode().split()
        assert "sklearn" not in imported
    assert "numba.np.linalg" not in imported


@pytest.mark.parametrize("model", ["tree", "boost"])
def test_fitting_imports_no_metrics_from_scikit_learn(outings, model):
    check = "import atexit; atexit.register(lambda: print(*sys.modules))"
    args = "fit", "data.csv", "--target", "sales", "--model", model, "--report", "report.html"
    imported = start(*args, before=check, check=True).stdout.decode().split()
    assert "sklearn.base" in imported
    assert "sklearn.metrics" not in imported


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kigi", "--help"]
    imports = subprocess.run(command, capture_output=True, check=True).stderr
    assert not any(name in imports for name in (b"numpy", b"polars", b"numba", b"sklearn"))


def test_a_fault_is_two_lines(monkeypatch):
    monkeypatch.delenv("KIGI_TRACEBACK", raising=False)
    monkeypatch.setattr("kigi.estimators.fitted.open_fitted", lambda path: {}["key"])
    status, _, err = run("show", "m")
    assert (status, len(err.splitlines())) == (1, 2)


@posix
def test_a_killed_save_leaves_the_old_model():
    run(*FIT, "--set", "max_depth=1")
    kill = "os.fsync = lambda _: os.kill(os.getpid(), 9)"
    assert start(*FIT, before=kill).returncode == -signal.SIGKILL
    assert kigi.load("m.kigi").get_depth() == 1


@posix
def test_a_terminated_save_leaves_no_draft():
    stop = "os.fsync = lambda _: os.kill(os.getpid(), 15)"
    done = start(*FIT, before=stop)
    assert (done.returncode, os.listdir()) == (143, ["penguins.csv"])  # noqa: PTH208
    assert b"Traceback" not in done.stderr


@posix
@pytest.mark.parametrize("out", ["m.kigi", "o.csv", "o.xlsx", "o.parquet"])
def test_a_full_disk(out):
    import resource

    run(*FIT)
    args = FIT if out == "m.kigi" else ("predict", "m.kigi", "penguins.csv", "-o", out)
    run(*args)
    files = {path: path.read_bytes() for path in Path().iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, _, err = run(*args)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1
    assert err.splitlines()[-1].startswith(f"Error: {out}: File too large")
    assert {path: path.read_bytes() for path in Path().iterdir()} == files


@posix
def test_standard_output_that_is_full_or_closed():
    reader, writer = os.pipe()
    os.close(reader)
    assert start(*FIT, stdout=writer, stderr=writer).returncode == 1
    assert kigi.load("m.kigi").get_depth() > 1
    table = Path("penguins.csv").read_bytes()
    assert start("predict", "m.kigi", "-", input=table, stdout=writer).stderr == b""
    os.close(writer)
    with Path("/dev/full").open("wb") as full:
        err = start("show", "m.kigi", stdout=full).stderr
    assert err == b"Error: Standard output: No space left on device.\n"


def test_a_console_that_cannot_show_the_tree():
    done = start(*FIT, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, b"flipper_length_mm <=" in done.stdout) == (0, True)

"""A flag that would do nothing is refused by name."""

from pathlib import Path

import pytest
from command_line import run

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    files = {name: folder / f"{name}.kigi" for name in ("DETECTOR", "FORECASTER", "TREE")}
    (series := folder / "series.csv").write_text(
        "day,y\n" + "".join(f"{day},{day % 7}.5\n" for day in range(1, 60))
    )
    ahead = "--time", "day", "-t", "y", "--horizon", 3
    assert not run("forecast", series, *ahead, "--save", files["FORECASTER"]).status
    assert not run("anomalies", PENGUINS, "--save", files["DETECTOR"]).status
    assert not run("fit", PENGUINS, "-t", "species", "-o", files["TREE"]).status
    return files | {"DATA": PENGUINS, "SERIES": series}


@pytest.mark.parametrize(
    ("command", "flag"),
    [
        ("explain DETECTOR DATA --row 1", "--class Adelie"),
        ("explain DETECTOR DATA", "--output Adelie"),
        ("trace DETECTOR DATA --row 1", "--tree 0"),
        ("show DETECTOR", "--tree 0"),
        ("show DETECTOR", "--segments"),
        ("show FORECASTER", "--depth 0"),
        ("show FORECASTER", "--tree 0"),
        ("show FORECASTER", "--positive a"),
        ("export FORECASTER --to python", "--like SERIES"),
        ("export FORECASTER --to python", "--header-row 2"),
        ("export TREE --to python", "--like DATA"),
        ("show TREE --segments", "--depth 1"),
    ],
)
def test_a_flag_that_does_not_apply_to_the_model(files, command, flag):
    command, flag = ([files.get(word, word) for word in own.split()] for own in (command, flag))
    assert not run(*command).status
    for lang in ("en", "ja"):
        refused = run(*command, *flag, "--lang", lang)
        assert refused.status == 1
        assert flag[0] in refused.err


@pytest.mark.parametrize("flag", ["--positive Adelie", "--shuffle", "--time year", "--recall 0.5"])
def test_a_flag_that_does_not_apply_on_a_cluster(flag):
    """A tree is refused there too, so no connection is ever tried."""
    refused = run("fit", PENGUINS, "-t", "species", "--scheduler", "unused", *flag.split())
    assert f"{flag.split()[0]} cannot be used with --scheduler" in refused.err

"""The guides' commands run as they are written, and print the lines that they show."""

import re
import runpy
import shutil
from pathlib import Path

import pytest
from command_line import run

ROOT = Path(__file__).parents[1]
GUIDES = ROOT / "docs/guides"
IN_ENGLISH = sorted(page.name for page in GUIDES.glob("*.md") if ".ja." not in page.name)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "examples", "examples")
    runpy.run_path("examples/customers.py", run_name="__main__")


def commands(name):
    return re.findall(r"^kigi (?=[a-z]+ \S+\.)(.*)", (GUIDES / name).read_text("utf-8"), re.M)


def wording(line):
    """Figures move with every change to a learner."""
    return re.sub(r"[\d.,%\s─]", "", line)


@pytest.mark.parametrize("name", IN_ENGLISH)
def test_a_guides_commands_run(name):
    assert commands(name)
    for command in commands(name):
        assert run(*command.split())[0] == 0, command


@pytest.mark.parametrize("name", sorted(set(IN_ENGLISH) - {"decisions.md"}))
def test_the_japanese_guide_has_the_same_commands(name):
    assert commands(name.replace(".md", ".ja.md")) == commands(name)


def test_the_ranked_list_in_japanese_prints_what_it_shows():
    page = (GUIDES / "decisions.ja.md").read_text("utf-8")
    steps = re.findall(r"```console\n\$ kigi ([^\n]*)\n(.*?)```", page, re.DOTALL)
    assert len(steps) == 7
    for command, shown in steps:
        status, out, err = run(*command.split(), "--lang", "ja")
        assert status == 0
        printed = {"", "…", *map(wording, (out + err).splitlines())}
        assert [line for line in shown.splitlines() if wording(line) not in printed] == []

"""The Python in the README and the docs runs, and prints what they say it prints.

A page's `python` blocks run in order and share their variables, in a folder that holds a copy of
examples/. A block fenced as `py` is left out. Each line of a block fenced as
`output` must be printed, in order, by the Python before it; a line of "…" stands for a gap.
"""

import re
import shutil
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```(python|output)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")])
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_a_page_runs(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, variables, printed = page.read_text("utf-8"), {"__name__": "__main__"}, iter(())
    for block in BLOCK.finditer(text):
        body = textwrap.dedent(block[2])
        if block[1] == "python":
            run("\n" * text.count("\n", 0, block.start(2)) + body, page, variables)
            printed = (line.strip() for line in capsys.readouterr().out.splitlines())
            continue
        for line in map(str.strip, body.splitlines()):
            assert line in ("", "…") or line in printed, f"{page.name} shows a line not printed"


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/**/*.md")), ids=lambda page: page.name)
def test_a_fence_names_one_language(page):
    """MkDocs shows a fence with further words as running text."""
    assert not re.findall(r"^ *```\w+ .*", page.read_text("utf-8"), re.MULTILINE)


def run(source, page, variables):
    try:
        exec(compile(source, str(page), "exec"), variables)
    except ModuleNotFoundError as error:
        if error.name.startswith("kigi"):
            raise
        pytest.skip(f"{page.name} needs {error.name}")

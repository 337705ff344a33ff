"""The Python in the README and the docs runs, and prints what they say it prints.

A page's `python` blocks run in order and share their variables, in a folder that holds a copy of
examples/. Each line of a block fenced as `output` must be printed, in order, by the Python before
it; a line of "…" stands for a gap. A block fenced as `py` is not run. If it starts with a comment
that names a source file, it is a quotation from that file.
"""

import re
import runpy
import shutil
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```(python|output)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
QUOTATION = re.compile(r"^```py\n# (kigi/\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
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


@pytest.mark.parametrize("page", ["tutorial.md", "tutorial.ja.md"])
def test_the_tutorial_quotes_the_textbook_as_it_is(page):
    quotations = QUOTATION.findall((ROOT / "docs" / page).read_text("utf-8"))
    assert {Path(name).stem for name, _ in quotations} == {"cart", "c45", "boosting"}
    for name, lines in quotations:
        source = (ROOT / "src" / name).read_text("utf-8")
        assert any(textwrap.indent(lines, " " * depth) in source for depth in (0, 4, 8)), name


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("cart", "x0 <= 3.5  gains 0.4200"),  # 0.9710 - 3/5 × 0.9183
        ("c45", "x0: 4 branches, gain 1.0, ratio 0.5"),
        ("c45_pruning", "charged 3.22 errors"),  # The sum of n × (1 - 0.25^(1/n)) for 5, 7 and 1.
        ("boosting", "2 rounds: [0.324 0.514 0.324 0.514 0.324]"),  # 0.81 of each residual is left.
    ],
)
def test_a_textbook_file_runs_its_example(name, line, capsys):
    runpy.run_path(ROOT / "src/kigi/textbook" / f"{name}.py", run_name="__main__")
    assert line in capsys.readouterr().out


def run(source, page, variables):
    try:
        exec(compile(source, str(page), "exec"), variables)
    except ModuleNotFoundError as error:
        if error.name.startswith("kigi"):
            raise
        pytest.skip(f"{page.name} needs {error.name}")

"""The manual's job in Japanese runs as it is written, and prints the lines that it shows."""

import re
import runpy
from pathlib import Path

from command_line import run

ROOT = Path(__file__).parents[2]


def wording(line):
    """Figures move with every change to a learner."""
    return re.sub(r"[\d.,%\s─]", "", line)


def test_the_worked_job():
    runpy.run_path(ROOT / "examples/customers.py", run_name="__main__")
    page = (ROOT / "docs/decisions.ja.md").read_text("utf-8")
    steps = re.findall(r"```console\n\$ kigi ([^\n]*)\n(.*?)```", page, re.DOTALL)
    assert len(steps) == 7
    for command, shown in steps:
        status, out, err = run(*command.split(), "--lang", "ja")
        assert status == 0
        printed = {"", "…", *map(wording, (out + err).splitlines())}
        assert [line for line in shown.splitlines() if wording(line) not in printed] == []

"""The README's commands with no kernel compiled yet, each in a process of its own.

`KIGI_RELEASE` names a checkout of an earlier version to compare with.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.support.harness import case

ROOT = Path(__file__).parents[1]
FIRST_TREE = "fit examples/penguins.csv --target species"


def seconds_of(root: Path, commands: list[str]) -> list[float]:
    """Run the commands in turn, from one empty cache."""
    times = []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(root / "examples", Path(folder, "examples"))
        environment = os.environ | {"PYTHONPATH": str(root / "src"), "NUMBA_CACHE_DIR": folder}
        for command in commands:
            program, start = [sys.executable, "-m", "kigi", *shlex.split(command)], time.monotonic()
            subprocess.run(program, cwd=folder, env=environment, capture_output=True, check=True)
            times.append(time.monotonic() - start)
    return times


def release() -> Path | None:
    return Path(os.environ["KIGI_RELEASE"]) if "KIGI_RELEASE" in os.environ else None


@case("first-run/tree")
def first_tree() -> None:
    forest = f"{FIRST_TREE} --model forest"
    for name, root in (("kigi", ROOT), ("release", release())):
        if root:
            first, again, then = seconds_of(root, [FIRST_TREE, FIRST_TREE, forest])
            print(
                f"  {name}: {first:.1f} s, again {again:.1f} s, then a forest {then:.1f} s",
                flush=True,
            )


@case("first-run/readme", ROOT)
@case("first-run/readme-of-release", release())
def readme(root: Path | None) -> None:
    if root:
        text = (root / "README.md").read_text("utf-8")
        commands = re.findall(r"^kigi ([a-z]+ [^#\n]+)", text, re.MULTILINE)
        times = seconds_of(root, commands)
        for command, seconds in zip(commands, times, strict=True):
            print(f"  {seconds:5.1f} s  {command.strip()}")
        print(f"  {sum(times):5.1f} s in all")


@case("first-run/warmup")
def warmup() -> None:
    compiling, fitting = seconds_of(ROOT, ["warmup", FIRST_TREE])
    print(f"  {compiling:.0f} s, then the first tree {fitting:.1f} s")

"""After `kigi warmup`, no use of kigi needs machine code that it did not compile."""

import json
import subprocess
import sys
from pathlib import Path

from test_signatures import SCRIPT as OTHER_INPUTS

WARM_UP = """
import importlib, json, pkgutil, sys
import kigi.cli, kigi.kernels
from kigi.kernels.runtime.compiler.kernels import KERNELS

def copies():
    for module in pkgutil.walk_packages(kigi.kernels.__path__, "kigi.kernels."):
        importlib.import_module(module.name)
    return {f"{own.__module__}.{own.__name__}": len(own.signatures) for own in KERNELS}

assert kigi.cli.main(["warmup"]) == 0
before = copies()
"""
COMMANDS = """
penguins, airline = (f"{sys.argv[1]}/{name}.csv" for name in ("penguins", "airline"))
for command in [
    ["fit", penguins, "--target", "body_mass_g", "--model", "forest", "--report", "report.html"],
    ["anomalies", penguins],
    ["forecast", airline, "--time", "month", "--target", "passengers", "--horizon", "3"],
]:
    assert kigi.cli.main(command) == 0
print(json.dumps([before, copies()]))
"""


def test_nothing_is_compiled_after_a_warmup(tmp_path):
    examples = Path(__file__).parents[1] / "examples"
    program = [sys.executable, "-c", WARM_UP + OTHER_INPUTS + COMMANDS, examples]
    done = subprocess.run(program, cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    before, after = json.loads(done.stdout.splitlines()[-1])
    assert [name for name, count in before.items() if not count] == [], "use these in warmup.py"
    assert after == before

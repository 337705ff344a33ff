"""A second process compiles parts of a kernel where it can, and is never needed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import os, subprocess, sys, time
import numba
from kigi.kernels.runtime.compiler import backlog, kernels
from kigi.kernels.runtime.jit import on_compiling
from sample_kernels import twice_and_one

started, start, events = [], subprocess.Popen, []
subprocess.Popen = lambda *given, **options: started.append(start(*given, **options)) or started[-1]
backlog.available_cores = lambda: 2
{setting}
own = backlog.backlog()
own.start_helper()
own.add(kernels.Deferred("sample_kernels", "doubled", (numba.int64,)))
while {waits} and own._waiting:
    time.sleep(0.01)
with on_compiling(events.append):
    own.finish()
    print(events.count(True), twice_and_one(20), len(started))
"""


@pytest.mark.parametrize(
    ("setting", "waits", "compiled_here", "helpers"),
    [
        ("", True, 0, 1),
        ("os.environ['DIE_ON_IMPORT'] = '1'", True, 1, 1),
        ("sys.executable = 'absent/python'", False, 1, 0),
        ("sys.frozen = True", False, 1, 0),
        ("backlog.available_cores = lambda: 1", False, 1, 0),
    ],
    ids=["helped", "helper dies", "no interpreter", "frozen app", "one core"],
)
def test_the_answer_does_not_depend_on_the_helper(tmp_path, setting, waits, compiled_here, helpers):
    program = PROGRAM.format(setting=setting, waits=waits)
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        cwd=Path(__file__).parent, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert (done.stdout, done.stderr) == (f"{compiled_here} 41 {helpers}\n", "")

"""Run the cases whose names match the given patterns, such as `tree/*` or `boost/flights`."""

import importlib
import pkgutil
import sys
from fnmatch import fnmatch

import benchmarks
from benchmarks.support.harness import CASES

for module in pkgutil.iter_modules(benchmarks.__path__):
    if not module.name.startswith("_"):
        importlib.import_module(f"benchmarks.{module.name}")

patterns = sys.argv[1:]
if not patterns:
    print(__doc__, "", *CASES, sep="\n")
for pattern in patterns:
    names = [name for name in CASES if fnmatch(name, pattern)]
    if not names:
        sys.exit(f"No case matches {pattern!r}. Run without arguments for the list.")
    for name in names:
        print(name)
        CASES[name]()

"""kigi as apps ship it: in a zip, with or without its source. And the cache of its kernels."""

import os
import py_compile
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import kigi

CALLER = """
{statement}
from kigi.kernels.runtime.jit import kernel

@kernel
def answer():
    return {callee}()
"""
CALLEE = """
from kigi.kernels.runtime.jit import subkernel

@subkernel
def value():
    return {}
"""
# Permissions would not stop root. Numba tries a folder by making a temporary file in it.
REFUSE_WRITING = """
import tempfile
def refuse(**_):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
ASK = """
from kigi.kernels.outer.caller import answer
print(answer(), answer.stats.cache_hits.total())
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "source" / "kigi"
    shutil.copytree(Path(kigi.__file__).parent, folder, ignore=shutil.ignore_patterns("__pyc*"))
    for name in ("outer", "outer/inner"):
        (folder / "kernels" / name).mkdir()
        (folder / "kernels" / name / "__init__.py").touch()
    return folder


def packed(package, form):
    if form == "folder":
        return package.parent
    copy = shutil.copytree(package.parent, package.parents[1] / "copy", dirs_exist_ok=True)
    for file in list(copy.rglob("*.py")) if form == "bytecode" else ():
        py_compile.compile(file, file.with_suffix(".pyc"), str(file.relative_to(copy)))
        file.unlink()
    return Path(shutil.make_archive(copy, "zip", copy)).replace(copy.with_name(f"app.{form}"))


def output_of(program, path):
    cache = path.parent / "cache"
    env = {"PYTHONPATH": str(path), "NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("form", "statement", "callee"),
    [
        ("folder", "from kigi.kernels.outer.inner import callee as other", "other.value"),
        ("pyz", "from kigi.kernels.outer.inner.callee import (\n    value,\n)", "value"),
        ("bytecode", "import kigi.kernels.outer.inner.callee as other", "other.value"),
    ],
)
def test_a_kernel_is_cached_until_what_it_calls_changes(package, form, statement, callee):
    outer = package / "kernels" / "outer"
    (outer / "caller.py").write_text(CALLER.format(statement=statement, callee=callee))
    (outer / "inner" / "callee.py").write_text(CALLEE.format(1))
    path = packed(package, form)
    assert output_of(ASK, path) == ["1", "0"]
    assert output_of(ASK, path) == ["1", "1"]
    (outer / "inner" / "callee.py").write_text(CALLEE.format(22))
    assert output_of(ASK, packed(package, form)) == ["22", "0"]


def test_a_cache_that_cannot_be_written_to_is_read(package):
    outer = package / "kernels" / "outer"
    statement = "from kigi.kernels.outer.inner.callee import value"
    (outer / "caller.py").write_text(CALLER.format(statement=statement, callee="value"))
    (outer / "inner" / "callee.py").write_text(CALLEE.format(1))
    assert output_of(ASK, package.parent) == ["1", "0"]
    assert output_of(REFUSE_WRITING + ASK, package.parent) == ["1", "1"]


def test_a_model_is_used_from_a_zip(package, tmp_path):
    tree = kigi.DecisionTreeClassifier().fit({"x": [1, 2, 3, 4]}, ["no", "no", "yes", "yes"])
    tree.save(tmp_path / "tree.kigi")
    program = f"""
import kigi
assert ".zip" in kigi.__file__
tree = kigi.load({str(tmp_path / "tree.kigi")!r})
print(tree.predict_one([4]), len(tree.rules(lang="ja")), len(tree.export("c")))
print(len(tree.plot()._repr_html_()))
"""
    sizes = map(len, (tree.rules(lang="ja"), tree.export("c"), tree.plot()._repr_html_()))
    assert output_of(program, packed(package, "zip")) == ["yes", *map(str, sizes)]

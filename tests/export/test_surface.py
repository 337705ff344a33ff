"""The call, the command, and what the source looks like."""

import subprocess
import sys

import pytest
from command_line import run
from export_corpus import assert_same, case, chain, expected
from export_runners import gcc, output_of, program, run_javascript, run_python

import kigi
from kigi.errors import InputError
from kigi.export import export
from kigi.export.source import c_fields
from kigi.table.schema import Column


@pytest.fixture(scope="module")
def tree():
    X = {"性別": ["女性", "男性", "男性", "男性"] * 5, "age": [30, 4, 15, 40] * 5}
    return kigi.DecisionTreeClassifier(ccp_alpha=0).fit(X, ["yes", "yes", "no", "no"] * 5)


def test_a_small_tree_reads_as_its_rules(tree):
    assert 'x["age"] <= 9.5:' in tree.export("python")
    assert 'x["性別"] in {"女性"}' in tree.export("python")
    assert 'x["age"] <= 9.5) {' in tree.export("javascript")
    assert "x.age <= 9.5" in tree.export("c")
    assert '"age" <= 9.5' in tree.export("sql")


def test_python_needs_only_the_standard_library(tree, tmp_path):
    path = tmp_path / "model.py"
    path.write_text(tree.export("python") + 'print(predict({"性別": "男性", "age": 5}))', "utf-8")
    assert output_of(sys.executable, "-I", "-S", path) == "yes\n"


def test_javascript_can_stand_inside_a_script_element():
    source = export(case("softmax")[0], "javascript")
    assert "</" not in source
    assert "<!--" not in source


def test_two_headers_in_one_program(tree, tmp_path):
    (tmp_path / "a.h").write_text(tree.export("c", prefix="a"), "utf-8")
    (tmp_path / "b.h").write_text(export(case("softmax")[0], "c", prefix="b"), "utf-8")
    main = """#include "a.h"\n#include "b.h"\n#include "a.h"
        int main(void) {
            const char *label = "";
            a_row row = a_blank_row();
            row.age = 5;
            if (a_predict(&row, &label) == 0) puts(label);
        }"""
    assert gcc(main, tmp_path) == ["yes"]
    fast = [program("gcc"), "-ffast-math", "-fsyntax-only", tmp_path / "main.c"]
    assert b"Blanks are NAN" in subprocess.run(fast, capture_output=True, check=False).stderr


@pytest.mark.parametrize("layout", ["auto", "tables"])
def test_a_c_header_means_the_same_in_any_encoding(layout, tmp_path):
    """In cp932, "表" ends in a backslash. Text that is not UTF-8 is refused by its column."""
    X = {"面": ["表", "裏"] * 10}
    model = kigi.DecisionTreeClassifier().fit(X, ["可能", "不可"] * 10)
    header = model.export("c", layout=layout)
    assert header.isascii()
    assert export(case("softmax")[0], "c", layout=layout).isascii()
    main = r"""int main(void) {
        const kigi_row utf8 = {"\350\241\250"}, cp932 = {"\225\134"};
        const char *label = "";
        if (kigi_predict(&utf8, &label) == 0) puts(label);
        puts(kigi_column_name(kigi_predict(&cp932, &label)));
    }"""
    flags = ["-finput-charset=cp932", "-fexec-charset=cp932"]
    assert gcc(header + main, tmp_path, *flags) == ["可能", "面"]


def test_c_member_names():
    names = ["Bill length (mm)", "int", "NAN", "年齢", "a b", "a-b", "2nd", "column_0", ""]
    assert c_fields(names) == [
        "bill_length_mm",
        "int_",
        "nan",
        *(f"column_{i}" for i in range(3, 9)),
    ]


@pytest.mark.parametrize("label", ["a\0b", "a\ud800"])
def test_text_that_only_some_targets_hold(label, tmp_path):
    model = chain(Column("note", "text", ("a", label, "z")), 2)
    for target in ("c", "sql", "onnx"):
        with pytest.raises(InputError, match=r"cannot hold 'a\\.*in column 'note'"):
            export(model, target)
    rows = [{"note": text} for text in ("a", label, "z")]
    for found in (run_python(model, rows), run_javascript(model, rows, tmp_path)):
        assert_same(model, found, expected(model, rows))


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("java", {}, "python / javascript / c / sql / onnx"),
        ("sql", {"dialect": "mysql"}, "sqlite / postgresql / duckdb"),
        ("sql", {"table": ""}, "table should be a name"),
        ("python", {"dialect": "sqlite"}, "no option 'dialect'"),
        ("python", {"layout": "wide"}, "auto / tables"),
        ("c", {"prefix": "my model"}, "not a C name"),
    ],
)
def test_bad_options(tree, target, options, message):
    with pytest.raises(InputError, match=message):
        tree.export(target, **options)


def test_the_command(tree, tmp_path):
    path = tmp_path / "model.kigi"
    tree.save(path)
    assert run("export", path, "--to", "python").out == tree.export("python")
    printed = run(
        "export", path, "--to", "sql", "--dialect", "duckdb", "--table", "t", "--keep", "id"
    )
    assert printed.out == tree.export("sql", dialect="duckdb", table="t", keep="id")
    assert run("export", path, "--to", "c", "--out", tmp_path / "model.h").status == 0
    assert (tmp_path / "model.h").read_text("utf-8") == tree.export("c")
    refused = run("export", path, "--to", "c", "--table", "t")
    assert refused.status != 0
    assert "no option 'table'" in refused.err
    assert run("export", path, "--to", "c", "--out", path).status != 0
    assert kigi.load(path).classes_.tolist() == ["no", "yes"]

"""LibreOffice works out the formulas, all in one workbook, and must get kigi's answers."""

import datetime as dt
import shutil
import subprocess

import fastexcel
import numpy as np
import polars as pl
import pytest
import xlsxwriter

import kigi

N_ROWS = 600
START = dt.datetime(2023, 1, 1)
LABELS = ["a", "A", "東京", "ﾄｳｷｮｳ", 'say "hi"', "a*", "?", "=1+1", "x,y", "two\nlines", "é" * 300]
SIZES = ["S", "M", "L", "XL"]
WORDS = [
    "返品したい",
    "ReFund",
    "École",
    "école",
    "good",
    "slow",
    "満足です",
    "fine",
    "late",
    "box",
]


def blanked(rng, values):
    return [None if rng.random() < 0.08 else value for value in values]


def picks(rng, options):
    return [options[k] for k in rng.integers(len(options), size=N_ROWS)]


def moments(rng, step, count):
    return [START + step * int(k) for k in rng.integers(count, size=N_ROWS)]


def tables(seed):
    """By name: the columns, what the target is, and what the rules must then mention."""
    rng, day = np.random.default_rng(seed), dt.timedelta(1)

    def frame(**columns):
        return pl.DataFrame({name: blanked(rng, own) for name, own in columns.items()})

    def dates():
        return [moment.date() for moment in moments(rng, day, 1000)]

    at, d = pl.col("at").dt, pl.col("日付").dt
    notes = [f"{' '.join(rng.choice(WORDS, 4))} order {rng.integers(10**6)}" for _ in range(N_ROWS)]
    note = pl.col("note").str
    return {
        "numbers": (
            frame(x=rng.normal(size=N_ROWS).round(2), tiny=picks(rng, [0.0, 1e-8, 2e-8])),
            (pl.col("x") > 0.3).fill_null(False) + 2 * (pl.col("tiny") > 1e-8).fill_null(True)
            + 4 * pl.col("x").is_null(),
            "tiny",
        ),
        "labels": (
            frame(**{'ci"ty': picks(rng, LABELS), "flag": picks(rng, [True, False])}),
            pl.col('ci"ty').replace_strict({own: k % 3 for k, own in enumerate(LABELS)}, default=1)
            + 3 * pl.col("flag").fill_null(True),
            "東京",
        ),
        "ordered": (
            frame(size=picks(rng, SIZES)).cast(pl.Enum(SIZES)),
            pl.col("size").to_physical().fill_null(1),
            "size <= M",
        ),
        "dates": (frame(日付=dates()), pl.col("日付") > dt.date(2024, 2, 29), "日付 <= 2024"),
        "weekdays": (
            frame(日付=dates()), (d.weekday() > 5) + 2 * d.month().is_in([1, 8]), "weekday of"
        ),
        "days": (frame(日付=dates()), d.day().is_between(10, 15), "day of"),
        "month ends": (frame(日付=dates()), d.month_end().dt.day() - d.day() < 2, "end"),
        "hours": (
            frame(at=moments(rng, dt.timedelta(hours=1), 9000)), at.hour().is_between(8, 16), "hour"
        ),
        "moments": (
            frame(at=moments(rng, dt.timedelta(seconds=1), 60)), at.second() > 20, "at <= 2023"
        ),
        "between": (
            frame(start=dates(), end=dates()),
            (pl.col("end") - pl.col("start")).dt.total_days() > 30,
            "days from",
        ),
        "durations": (
            frame(took=[moment - START for moment in moments(rng, dt.timedelta(minutes=1), 90)]),
            pl.col("took").dt.total_minutes() // 30,
            "took",
        ),
        "words": (
            frame(note=notes),
            note.contains("返品") + 2 * note.contains("ReFund") + 4 * note.contains("École"),
            "contains",
        ),
    }  # fmt: skip


def fitted(name):
    X, target, mention = tables(0)[name]
    y = X.select(target.cast(pl.Int64).fill_null(0)).to_series().to_numpy()
    if name == "numbers":
        model = kigi.DecisionTreeRegressor().fit(X, y / 3)
    else:
        classes = np.array(["no", 'は"い', "NO", "=2", "e", "f", "g", "h"])
        model = kigi.DecisionTreeClassifier().fit(X, classes[y])
    assert mention in model.rules()
    new = tables(1)[name][0].head(150)
    if name == "labels":
        new[0, 'ci"ty'] = "never seen"
    return model, new


TWO_TARGETS = {"mass": [1, 5, 3, 9], "depth": [70, 20, 40, 10]}


def write_sheet(book, name, table, formulas):
    """The first column is not the model's, and the formulas follow the last."""
    sheet = book.add_worksheet(name)
    sheet.write_row(0, 0, ["id", *table.columns, *formulas])
    for row, cells in enumerate(table.iter_rows(), 1):
        sheet.write_row(row, 0, [row, *cells])
        for column, formula in enumerate(formulas.values(), table.width + 1):
            for letter in "BC":
                formula = formula.replace(f"${letter}2", f"${letter}{row + 1}")
            sheet.write_formula(row, column, formula.strip(), value="")


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    if not (program := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    folder, cases = tmp_path_factory.mktemp("excel"), {name: fitted(name) for name in tables(0)}
    options = {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(folder / "in.xlsx", options) as book:
        for name, (model, new) in cases.items():
            columns = ["id", *new.columns]
            formulas = {"answer": model.export("excel", columns=columns)}
            if name != "numbers":
                formulas["share"] = model.export("excel", columns=columns, positive="no")
            write_sheet(book, name, new, formulas)
        table = pl.DataFrame({"x": [1.0, 2.0, None, 4.0], "city": ["a", "b", "a", None]})
        both = kigi.DecisionTreeRegressor(ccp_alpha=0).fit(table, TWO_TARGETS)
        each = both.export("excel", columns=["id", *table.columns]).split("\t")
        write_sheet(book, "targets", table, dict(zip(TWO_TARGETS, each, strict=True)))
        model = cases["numbers"][0]
        odd = pl.DataFrame({"x": ["NA", "0.5", "０.５"], "tiny": [0.0] * 3})
        formulas = {"answer": model.export("excel", columns=["id", "x", "tiny"])}
        write_sheet(book, "odd", odd, formulas | {"misplaced": model.export("excel")})
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", "in.xlsx"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    return cases, fastexcel.read_excel(folder / "out" / "in.xlsx")


@pytest.mark.parametrize("name", tables(0))
def test_libreoffice_gets_the_same_answers(computed, name):
    (model, new), sheet = computed[0][name], computed[1].load_sheet(name).to_polars()
    if name == "numbers":
        np.testing.assert_allclose(sheet["answer"], model.predict(new), rtol=1e-13)
        return
    assert sheet["answer"].to_list() == model.predict(new).tolist()
    shares = model.predict_proba(new)[:, model.classes_.tolist().index("no")]
    np.testing.assert_allclose(sheet["share"], shares, rtol=1e-13)


def test_libreoffice_gets_each_of_several_targets(computed):
    sheet = computed[1].load_sheet("targets").to_polars()
    np.testing.assert_allclose(sheet[list(TWO_TARGETS)], pl.DataFrame(TWO_TARGETS))


def test_a_sheet_that_would_mislead_is_named(computed):
    model, sheet = computed[0]["numbers"][0], computed[1].load_sheet("odd").to_polars()
    blank, *stored_as_text = sheet["answer"]
    assert float(blank) == pytest.approx(model.predict_one({"x": "NA", "tiny": 0}))
    assert stored_as_text == ["#A number or date is stored as text"] * 2
    assert set(sheet["misplaced"]) == {"#Columns are not where the formula expects them"}


def test_a_small_tree_reads_like_its_rules():
    X = {"age": [20, 30, 41, 50, 60], "city": ["a", "b", "a", "b", "b"]}
    model = kigi.DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes", "yes"])
    assert 'IF(AND(ISNUMBER($A2),$A2<=35.5),"no","yes")' in model.export("excel")
    assert "$C6<=35.5" in model.export("excel", columns=["id", "city", "age"], header_row=5)
    assert """WHEN "age" <= 35.5 THEN 'no'\n    ELSE 'yes'""" in model.export("sql")


def test_several_targets_get_a_formula_each():
    X, Y = {"age": [20, 30, 41, 50]}, np.array([[1, 70], [1, 70], [2, 90], [2, 90]])
    formulas = kigi.DecisionTreeRegressor().fit(X, Y).export("excel").split("\t")
    alone = [kigi.DecisionTreeRegressor().fit(X, y).export("excel") for y in Y.T]
    assert list(map(str.strip, formulas)) == list(map(str.strip, alone))


def test_what_excel_cannot_hold_is_refused_with_the_remedy():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 2)), rng.normal(size=400)
    with pytest.raises(ValueError, match=r"allows 8,192.*--leaves \d+") as caught:
        kigi.DecisionTreeRegressor(ccp_alpha=0).fit(X, y).export("excel")
    leaves = int(str(caught.value).split("--leaves ")[1].split()[0])
    smaller = kigi.DecisionTreeRegressor(ccp_alpha=0, max_leaf_nodes=leaves).fit(X, y)
    assert 4000 < len(smaller.export("excel")) <= 8192
    deep = kigi.DecisionTreeClassifier(ccp_alpha=0).fit(np.arange(70)[:, None], np.arange(70) % 2)
    with pytest.raises(ValueError, match=r"allows 64.*max_depth"):
        deep.export("excel")
    with pytest.raises(ValueError, match="single tree"):
        kigi.RandomForestRegressor(2).fit(X, y).export("excel")
    with pytest.raises(ValueError, match="not among the sheet's columns"):
        smaller.export("excel", columns=["x0"])

"""LibreOffice recalculates an additive model's formula and workbook."""

import re
import shutil
import subprocess
from unittest import mock

import fastexcel
import numpy as np
import polars as pl
import pytest
import xlsxwriter
from additive_tables import MODELS, fitted, new_rows, shop
from command_line import run

import kigi

ONE_FORMULA = ["two classes", "counts"]


def filled(name):
    """The workbook with rows typed in, and after its own columns the single formula."""
    model, close = fitted(name), xlsxwriter.Workbook.close
    options = {"positive": "no"} if name == "two classes" else {}
    formula = model.export("excel", **options).strip() if name in ONE_FORMULA else "=0"

    def type_and_close(book):
        sheet, date = book.worksheets()[0], book.add_format({"num_format": "yyyy-mm-dd"})
        sheet.strings_to_formulas, sheet.default_date_format = False, date
        sheet.write(0, last := sheet.dim_colmax + 1, "formula")
        for row, cells in enumerate(new_rows().iter_rows(), 1):
            sheet.write_row(row, 0, cells)
            moved = re.sub(r"(\$[A-G])2", rf"\g<1>{row + 1}", formula)
            sheet.write_formula(row, last, moved, value="")
        close(book)

    with mock.patch.object(xlsxwriter.Workbook, "close", type_and_close):
        return model.export("excel", workbook=True, lang="ja" if name == "counts" else "en")


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    if not (program := shutil.which("soffice")):
        pytest.skip("LibreOffice is not installed")
    folder, files = tmp_path_factory.mktemp("excel"), [f"{name}.xlsx" for name in MODELS]
    for name, file in zip(MODELS, files, strict=True):
        (folder / file).write_bytes(filled(name))
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    return folder / "out"


@pytest.mark.parametrize("name", MODELS)
def test_libreoffice_gets_the_same_answers(computed, name):
    model, X = fitted(name), new_rows()
    sheet = pl.read_excel(computed / f"{name}.xlsx")[: len(X), X.width :]
    answers, predicted = sheet.to_series(0).to_numpy(), model.predict(X)
    if name == "quantiles":
        np.testing.assert_allclose(sheet[:, :2], predicted, rtol=1e-12)
    elif name == "three classes":
        np.testing.assert_array_equal(answers, predicted)
        np.testing.assert_allclose(sheet[:, 1:4], model.predict_proba(X), atol=1e-12)
    elif name == "two classes":
        np.testing.assert_array_equal(answers, predicted)
        shares = sheet["formula", "probability of yes"]
        np.testing.assert_allclose(shares, model.predict_proba(X), atol=1e-12)
    else:
        np.testing.assert_allclose(answers, predicted, rtol=1e-12)
        np.testing.assert_allclose(sheet["formula"], predicted * (name in ONE_FORMULA), rtol=1e-12)


def test_what_does_not_fit_names_the_other_way():
    with pytest.raises(ValueError, match="workbook=True"):
        fitted("three classes").export("excel")
    with pytest.raises(ValueError, match="Only an additive model"):
        kigi.DecisionTreeRegressor().fit(*shop(50)).export("excel", workbook=True)


def test_the_command_fits_shows_and_exports_one(tmp_path):
    (X, y), data, model = shop(), tmp_path / "shop.csv", tmp_path / "shop.kigi"
    X.with_columns(y=y).write_csv(data)
    fit = ["fit", data, "--target", "y", "--out", model, "--interactions", "price,city"]
    assert "--model boost" in run(*fit, "--model", "forest").err
    assert "tables" in run(*fit, "--interactions", "none").out
    assert kigi.load(model).interaction_cst == [["price", "city"], "no_interactions"]
    shown = run("show", model)
    assert (shown.out, shown.err) == (kigi.load(model).rules() + "\n", "")
    assert "price with city" in run("trace", model, data, "--row", 3).out
    assert "Tree 1" in run("show", model, "--tree", 1).out
    assert not run("export", model, "--to", "excel", "--out", tmp_path / "shop.xlsx").status
    assert fastexcel.read_excel(tmp_path / "shop.xlsx").sheet_names[1] == "Points"

"""Each export gives kigi's own prediction intervals."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from export_runners import connect, gcc, node, python_module
from noisy_sales import fitted_with_new_rows

import kigi
from kigi.export import export
from kigi.model.serving.intervals import intervals


@pytest.fixture(params=["plain", "log"])
def fitted(request):
    return fitted_with_new_rows(request.param)


def exported_bounds(target, model, rows, folder, request, **options):
    if target == "python":
        return list(map(python_module(model, **options)["predict_interval"], rows))
    if target == "javascript":
        script = f"console.log(JSON.stringify({json.dumps(rows)}.map(model.predictInterval)));"
        return node(model, script, folder, **options)
    if target == "c":
        (folder / "model.h").write_text(export(model, "c", **options), "utf-8")
        listed = json.dumps([list(row.values()) for row in rows]).translate({91: "{", 93: "}"})
        source = f"""#include "model.h"
            int main(void) {{
                const kigi_row rows[] = {listed};
                double lower, upper, raw[KIGI_N_OUTPUTS];
                for (int i = 0; i < {len(rows)}; i++) {{
                    if (kigi_predict_interval(rows + i, &lower, &upper)) return 1;
                    if (kigi_predict_raw(rows + i, raw) || sizeof raw != sizeof lower) return 1;
                    printf("%.17g %.17g\\n", lower, upper);
                }}
            }}"""
        return [list(map(float, line.split())) for line in gcc(source, folder)]
    database = connect(target, request)
    database.execute("CREATE TEMP TABLE data (x FLOAT8, z FLOAT8, shop TEXT, day TEXT, id INT)")
    cells = (f"({', '.join(map(repr, row.values()))}, {i})" for i, row in enumerate(rows))
    database.execute(f"INSERT INTO data VALUES {', '.join(cells)}")
    query = export(model, "sql", dialect=target, keep="id", **options)
    return [row[2:] for row in sorted(database.execute(query).fetchall())]


@pytest.mark.parametrize("target", ["python", "javascript", "c", "sqlite", "duckdb", "postgresql"])
@pytest.mark.parametrize("size", ["branches", "tables", "no spread"])
def test_exports_give_the_same_bounds(fitted, target, size, tmp_path, request):
    model, X = fitted[0].model_, fitted[1][:40].with_columns(x=pl.col("x") * 2)
    assert any(map(model.schema.feature_at, model.spread.arrays["feature"].clip(0)))
    trees = type(model.trees).of(model.trees[:1]) if size != "tables" else model.trees[:40]
    spread = None if size == "no spread" else type(model.trees).of(model.spread[:12])
    model = replace(model, trees=trees, spread=spread)
    rows = X.with_columns(pl.col("day").cast(str)).to_dicts()
    found = exported_bounds(target, model, rows, tmp_path, request, interval=0.8)
    assert np.transpose(found) == pytest.approx(np.array(intervals(model, X, 0.8, 1, "")), 1e-9)


def test_an_export_has_intervals_unless_told_otherwise(fitted):
    estimator, X, _ = fitted
    row, module = X.row(0, named=True), python_module(estimator.model_)
    assert module["predict_interval"](row) == pytest.approx(
        np.ravel(estimator.predict_interval(X[:1]))
    )
    assert module["predict_raw"](row) == estimator.predict_raw(X[:1])[0]
    assert "predict_interval" not in estimator.export("python", interval=0)
    with pytest.raises(ValueError, match="between 0 and 1"):
        estimator.export("c", interval=90)
    with pytest.raises(ValueError, match="held-out rows"):
        kigi.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).export("sql", interval=0.9)

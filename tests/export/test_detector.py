"""An exported detector gives the library's scores, and in Python and JavaScript its reasons."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import export_runners as runners
import numpy as np
import pandas as pd
import pytest
from anomaly_tables import orders

import kigi
from kigi.errors import InputError

HOSTILE = '</script>"*/ {column}\\'


def table_of(n, seed):
    table, rng = orders(n, seed), np.random.default_rng(seed)
    table["kind"] = table["kind"].replace("toys", HOSTILE)
    return table.assign(
        slip=[f"D{seed}-{row}" for row in range(n)],
        bulk=table["quantity"] > 9,
        packing=pd.to_timedelta((table["quantity"] * 3 + rng.normal(9, 1, n)).round(), "min"),
        tip=np.where(table["ordered"].dt.day_of_week > 4, -5, 0.5) + rng.normal(0, 0.3, n).round(2),
    )


@pytest.fixture(scope="module")
def detector():
    return kigi.AnomalyDetector(n_estimators=10, n_jobs=1).fit(table_of(500, 0))


@pytest.fixture(scope="module")
def rows():
    """Right rows, and rows with another's cell, a blank, a new label or a huge number."""
    table = table_of(8 * 12, 1)
    rows = table.astype({"ordered": str, "shipped": str}).to_dict("records")
    for place, row in enumerate(rows):
        row.update(packing=row["packing"].to_pytimedelta(), slip=None)
        name, kind = table.columns[place % 12], place // 12
        if kind in (1, 2, 3, 4):
            row[name] = rows[place % 11][name]
        elif kind == 5:
            row[name] = None
        elif kind == 6 and name in ("product", "title", "kind"):
            row[name] = "new"
        elif kind == 7 and isinstance(row[name], float):
            row[name] *= -1e6
    return rows


@pytest.fixture(autouse=True)
def model(detector, monkeypatch):
    """What the runners take for a model."""
    monkeypatch.setattr(runners, "export", lambda _, *a, **options: detector.export(*a, **options))
    return SimpleNamespace(
        output_names=(), schema=detector.model_.schema, link="isolation", classes=None
    )


@pytest.mark.parametrize("target", ["python", "javascript", "c", "sqlite", "duckdb", "postgresql"])
def test_scores(detector, model, rows, run_export):
    assert {check.kind for check in detector.model_.checks} == {"number", "label", "lookup"}
    answers, scores = run_export(model, rows)
    assert np.ravel(scores) == pytest.approx(detector.score_samples(rows), abs=1e-6)
    assert list(answers) == detector.predict(rows).tolist()
    assert 20 < list(answers).count(-1) < 70


@pytest.mark.parametrize("lang", ["en", "ja"])
def test_reasons(detector, model, rows, tmp_path, lang):
    expected = [[] for _ in rows]
    for anomaly in detector.anomalies(rows, lang=lang):
        expected[anomaly.row] = [
            asdict(own) | {"given": [*own.given], "effect": pytest.approx(own.effect, abs=1e-6)}
            for own in anomaly.reasons
        ]
    assert list(map(runners.python_module(model, lang=lang)["reasons"], rows)) == expected
    cells = json.dumps([{name: runners.plain(x) for name, x in row.items()} for row in rows])
    script = f"console.log(JSON.stringify({cells}.map(model.reasons)));"
    assert runners.node(model, script, tmp_path, lang=lang) == expected


def test_onnx_is_refused_with_the_remedy(detector):
    with pytest.raises(InputError, match="--model isolation"):
        detector.export("onnx")

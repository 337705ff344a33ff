"""Detectors saved in each format open, and answer as they did. Run this file to save new ones."""

import json
from pathlib import Path

import pytest

import kigi

FOLDER = Path(__file__).parent / "saved"


def answers(detector, rows):
    return {
        "scores": detector.score_samples(rows).tolist(),
        "columns": [own.reasons[0].column for own in detector.anomalies(rows)],
    }


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.kigi")), ids=lambda path: path.stem)
def test_a_saved_detector(path):
    saved = json.loads(path.with_suffix(".json").read_text("utf-8"))
    found = answers(kigi.load(path), saved["rows"])
    assert found["scores"] == pytest.approx(saved["scores"], abs=1e-6)
    assert found["columns"] == saved["columns"] != []


if __name__ == "__main__":
    from anomaly_tables import orders, readings

    from kigi.model.file import FORMAT_VERSION

    for name, table, options, column in (
        ("orders", orders(400), {}, "total"),
        ("readings", readings(7), {"time": "at", "by": "room"}, "warmth"),
    ):
        detector = kigi.AnomalyDetector(n_estimators=5, max_samples=32).fit(table, **options)
        table.loc[10, column] *= 2
        rows = json.loads(table[:24].to_json(orient="records", date_format="iso"))
        detector.save(path := FOLDER / f"{name}-format-{FORMAT_VERSION}.kigi")
        text = json.dumps({"rows": rows, **answers(detector, rows)}, ensure_ascii=False)
        path.with_suffix(".json").write_text(text + "\n", "utf-8")

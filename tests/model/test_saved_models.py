"""Files and pickles of every release open, and answer as they did when they were saved."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

import kigi
from kigi.model.sparse_forest import SparseForest

FOLDER = Path(__file__).parent / "saved"
SAVED = sorted([*FOLDER.glob("*/*.kigi"), *FOLDER.glob("*/*.pickle")])


def opened(path):
    return kigi.load(path) if path.suffix == ".kigi" else pickle.loads(path.read_bytes())


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_saved_model(path):
    saved = json.loads(path.with_name("answers.json").read_text("utf-8"))
    model, rows, expected = opened(path), saved["rows"], saved["answers"][path.stem]
    if isinstance(model, kigi.Forecaster):
        np.testing.assert_allclose(model.predict().drop("day").rows(), expected, rtol=1e-12)
        return
    predicted, wanted = model.predict(rows), np.array(expected["predict"])
    assert predicted.shape == wanted.shape
    assert predicted.ravel().tolist() == pytest.approx(wanted.ravel().tolist())
    np.testing.assert_allclose(model.predict_raw(rows), expected["raw"], rtol=1e-12)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.pickle")), ids=lambda path: path.stem)
def test_a_pickle_is_as_whole_as_its_file(path, tmp_path):
    model, from_file = opened(path), opened(path.with_suffix(".kigi"))
    model.save(tmp_path / "again.kigi")
    for other in (model, kigi.load(tmp_path / "again.kigi"), pickle.loads(pickle.dumps(model))):
        assert repr(other) == repr(from_file)
        if isinstance(other, kigi.Forecaster):
            assert other.summary() == from_file.summary()
            continue
        assert other.export("python") == from_file.export("python")
        assert other.rules() == from_file.rules()
        if path.stem != "converted":
            assert clone(other).get_params() == from_file.get_params()


def test_the_compact_ways_of_saving_a_forest_are_among_them():
    many = kigi.load(FOLDER / "format-2/forest-many-classes.kigi")
    assert isinstance(many.model_.trees, SparseForest)
    with zipfile.ZipFile(FOLDER / "format-2/forest-packed.kigi") as archive:
        assert b'"is_split"' in archive.read("model.json")

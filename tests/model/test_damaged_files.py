"""A truncated or altered model file is refused by name, or loads as a model that works.

KIGI_FUZZ_FILES sets how many files are tried for each kind of model.
"""

import copy
import io
import json
import os
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import kigi
from kigi.errors import KigiError
from kigi.features import Offset

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
SAVED = sorted((Path(__file__).parent / "saved").glob("*/*.kigi"))
ODD_JSON = [None, True, -1, 0, 2, 10**30, 1.5, 1e308, "", "x", "text", "date", "exp", [], [[]], {}]
ODD_NUMBERS = [-(2**31), -2, -1, 0, 1, 2, 3, 255, 2**31 - 1, 1e308, -1e308, np.inf, np.nan]


def alter_bytes(content, rng):
    content = bytearray(content)
    if rng.random() < 0.3:
        return bytes(content[: rng.randrange(len(content))])
    for _ in range(rng.choice([1, 1, 8])):
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


def alter_document(content, rng):
    document, places = json.loads(content), []
    pending = [document]
    while pending:
        item = pending.pop()
        keys = list(item) if isinstance(item, dict) else range(min(len(item), 8))
        places += [(item, key) for key in keys]
        pending += [item[key] for key in keys if isinstance(item[key], dict | list)]
    (holder, key), (other, other_key) = rng.sample(places, 2)
    holder[key] = copy.deepcopy(rng.choice([rng.choice(ODD_JSON), other[other_key]]))
    if rng.random() < 0.15:
        del holder[key]
    return json.dumps(document)


def alter_array(content, rng):
    array = np.load(io.BytesIO(content))
    if array.size and rng.random() < 0.75:
        odd = np.array(rng.choice([rng.choice(ODD_NUMBERS), rng.choice(array.ravel().tolist())]))
        array.flat[rng.randrange(array.size)] = odd.astype(array.dtype)
    else:
        others = [array.astype(dtype) for dtype in ("f4", ">i8", "u8", "?")]
        array = rng.choice([array[1:], array[:0], array[None], array.sum(), *others])
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def damage(path, rng):
    """Most damage is done inside the zip, where its checksums cannot catch it."""
    if rng.random() < 0.2:
        return alter_bytes(path.read_bytes(), rng)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "model.json" if rng.random() < 0.4 else rng.choice(sorted(members))
    alter = alter_document if name == "model.json" else alter_array
    members[name] = rng.choice([alter] * 6 + [alter_bytes])(members[name], rng)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def use(model):
    if not hasattr(model, "model_"):  # A forecaster.
        assert len(model.predict()) > 0
        return
    columns = model.model_.schema.columns
    X = {c.name: [None, c.decode(0.0), c.decode(1.0)] for c in columns}
    schema = model.model_.schema
    for own in schema.features:  # No row may lack its offset or exposure.
        if isinstance(own, Offset):
            X |= {schema.names[source]: [1.0] * 3 for source in own.sources}
    assert len(model.predict(X)) == len(model.explain(X).values) == 3
    np.testing.assert_equal(
        model.predict_one({name: X[name][0] for name in X}), model.predict(X)[0]
    )
    assert "def predict" in model.export("python")
    assert all(model.rules(tree) for tree in range(min(2, len(model.model_.trees))))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_damaged_files(path, tmp_path):
    check_damaged_copies(path, tmp_path)


@pytest.mark.parametrize("n_classes", [2, 12])
def test_damaged_packed_nodes_and_sparse_leaves(n_classes, tmp_path, monkeypatch):
    monkeypatch.setattr("kigi.model.file.LEAST_NODES", 1)
    X = {"x": np.arange(60) * 7 % 60 / 8, "shop": list("abc") * 20}
    forest = kigi.RandomForestClassifier(6, class_weight={0: 2})
    forest.fit(X, np.arange(60) % n_classes).save(tmp_path / "forest.kigi")
    check_damaged_copies(tmp_path / "forest.kigi", tmp_path)


def check_damaged_copies(path, tmp_path):
    refusals, count = [], int(os.environ.get("KIGI_FUZZ_FILES", "60"))
    for seed in range(count):
        (damaged := tmp_path / "damaged.kigi").write_bytes(damage(path, random.Random(seed)))
        try:
            model = kigi.load(damaged)
        except KigiError as error:
            refusals.append(str(error))
        else:
            use(model)
    assert len(refusals) > count / 3
    assert all("damaged.kigi" in refusal for refusal in refusals)

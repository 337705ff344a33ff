"""The model file: whole on the way back, safe when damaged, and never half written."""

import errno
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from sklearn.model_selection import KFold

import kigi
from kigi.model import file

X = {"x": np.arange(60.0), "shop": ["a", "b", "髙", None] * 15}
Y = ["yes" if x > 30 and shop != "b" else "no" for x, shop in zip(*X.values(), strict=True)]


@pytest.fixture
def saved(tmp_path):
    kigi.DecisionTreeClassifier().fit(X, Y).save(tmp_path / "model.kigi")
    return tmp_path / "model.kigi"


def rewrite(path, change):
    """Apply `change(document, members)` to a saved file."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(document)}.items():
            archive.writestr(name, content)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def test_everything_comes_back(tmp_path):
    settings = {"cv": KFold(3, shuffle=True, random_state=1), "class_weight": {1: 2.0, 2: 1}}
    model = kigi.DecisionTreeClassifier(max_depth=np.int64(4), **settings)
    model.fit(X, np.where(np.equal(Y, "yes"), 1, 2).astype(np.int8)).save(tmp_path / "m")
    loaded = kigi.load(tmp_path / "m")
    assert repr(loaded) == repr(model.set_params(max_depth=4))
    assert (loaded.rules(), loaded.ccp_alpha_) == (model.rules(), model.ccp_alpha_)
    assert (loaded.classes_.dtype, list(loaded.feature_names_in_)) == (np.int8, ["x", "shop"])
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(loaded.model_.curve.held_out, model.model_.curve.held_out)


def test_one_model_is_one_sequence_of_bytes(saved, tmp_path):
    kigi.load(saved).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize(
    ("name", "value"),
    [("left", 0), ("left", 10**6), ("feature", 2), ("feature", -7), ("missing", 3),
     ("label_codes", 3), ("label_offsets", 9), ("value", np.nan), ("threshold", np.nan),
     ("chained", True), ("weight", -1)],
)  # fmt: skip
def test_a_node_that_would_lead_a_kernel_astray_is_refused(saved, name, value):
    def change(document, members):
        member = document["model"]["nodes"][name]["$array"]
        array = np.load(io.BytesIO(members[member]))
        array[0] = value
        members[member] = npy(array)

    rewrite(saved, change)
    with pytest.raises(ValueError, match=r"model\.kigi is not a kigi model, or it is damaged"):
        kigi.load(saved)


def test_a_child_in_the_next_tree_is_refused(tmp_path):
    def change(document, members):
        member = document["model"]["nodes"]["left"]["$array"]
        members[member] = npy(np.array([3, -1, -1, 1, -1, -1], np.int32))

    kigi.GradientBoostingRegressor(2, max_depth=1).fit(X, X["x"]).save(path := tmp_path / "m")
    rewrite(path, change)
    with pytest.raises(ValueError, match="an unknown child"):
        kigi.load(path)


def test_a_large_file_is_an_ordinary_zip(tmp_path):
    rows = np.random.default_rng(0).normal(size=(5000, 2))
    model = kigi.RandomForestRegressor(4).fit(rows, rows[:, 0])
    model.save(path := tmp_path / "m")
    with np.load(path) as members:
        name = json.loads(members["model.json"])["model"]["nodes"]["is_split"]["$array"]
        is_split = np.concatenate([tree.feature >= 0 for tree in model.model_.trees])
        np.testing.assert_array_equal(members[name], np.packbits(is_split))
        assert all(len(members[own]) for own in members)  # Reading checks each one's CRC.
    np.testing.assert_array_equal(kigi.load(path).predict(rows), model.predict(rows))


@pytest.mark.parametrize("field", ["file_size", "CRC"])
def test_a_member_that_belies_the_directory_is_refused(saved, field):
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("more.npy", bytes(1 << 20))
        setattr(archive.getinfo("more.npy"), field, 10)
    with pytest.raises(ValueError, match="Bad CRC"):
        kigi.load(saved)


def test_nothing_is_unpickled(saved):
    rewrite(saved, lambda _, members: members.update({"0.npy": npy(np.array([print]))}))
    with pytest.raises(ValueError, match="not numeric"):
        kigi.load(saved)
    saved.write_bytes(pickle.dumps({}))
    with pytest.raises(ValueError, match="not a kigi model"):
        kigi.load(saved)


def test_a_later_format_asks_for_an_upgrade(saved):
    rewrite(saved, lambda document, _: document.update(version=file.FORMAT_VERSION + 1))
    with pytest.raises(ValueError, match="Upgrade kigi"):
        kigi.load(saved)


def test_a_file_past_the_limit_is_refused_before_it_is_unpacked(saved, monkeypatch):
    monkeypatch.setattr(file, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(ValueError, match="past the limit"):
        kigi.load(saved)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.kigi"):
        kigi.DecisionTreeRegressor().fit(X, X["x"]).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]

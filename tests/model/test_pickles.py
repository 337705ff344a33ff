"""A pickle holds the model file, and keeps all that the file does not."""

import copy
import dataclasses
import io
import pickle
import threading
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import kigi
from kigi.model import file

RELEASED = sorted((Path(__file__).parent / "saved" / "0.1.0").glob("*.pickle"))
X = np.random.default_rng(0).normal(size=(60, 2))
Y = X[:, 0] > 0


def through_joblib(value):
    joblib.dump(value, stream := io.BytesIO())
    return joblib.load(io.BytesIO(stream.getvalue()))


COPIERS = {
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "protocol 2": lambda value: pickle.loads(pickle.dumps(value, 2)),
    "cloudpickle": lambda value: pickle.loads(cloudpickle.dumps(value)),
    "joblib": through_joblib,
    "deepcopy": copy.deepcopy,
    "copy": copy.copy,
}
copiers = pytest.mark.parametrize("copied", COPIERS.values(), ids=COPIERS)


def plain(value):
    """Anything that an estimator holds, as values that `==` compares, types and all."""
    if dataclasses.is_dataclass(value):
        return {item.name: plain(getattr(value, item.name)) for item in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return repr(value.item() if isinstance(value, np.generic) else value)


def names_in(content):
    names = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Listing(io.BytesIO(content)).load()
    return {name for name in names if name.startswith("kigi")}


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_pickle_names_only_the_public_class_and_loses_nothing(path, tmp_path):
    model = pickle.loads(path.read_bytes())
    content = pickle.dumps(model)
    assert names_in(content) == {f"kigi.{type(model).__name__}"}
    assert plain(vars(pickle.loads(content))) == plain(vars(model))
    (held,) = (value for value in model.__getstate__().values() if isinstance(value, bytes))
    (tmp_path / "held").write_bytes(held)
    name = "forecast_" if isinstance(model, kigi.Forecaster) else "model_"
    assert plain(getattr(kigi.load(tmp_path / "held"), name)) == plain(getattr(model, name))


class Halves:
    def split(self, X, y=None, groups=None):
        yield np.arange(0, 60, 2), np.arange(1, 60, 2)

    def get_n_splits(self, X=None, y=None, groups=None):
        return 1


class Noted(kigi.DecisionTreeClassifier):
    def __init__(self, note=len, cv=5, random_state=0):
        super().__init__(cv=cv, random_state=random_state)
        self.note = note


class Locked(kigi.DecisionTreeClassifier):
    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "lock"}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


@copiers
def test_a_subclass_keeps_what_json_cannot_hold(copied):
    model = Noted(cv=Halves(), random_state=np.random.RandomState(1))
    assert not hasattr(copied(model), "model_")
    model.fit(X, Y).seen_ = {"rows": range(60)}
    twin = copied(model)
    assert (type(twin), type(twin.cv), twin.note, twin.seen_) == (Noted, Halves, len, model.seen_)
    assert twin.random_state.get_state()[2] == model.random_state.get_state()[2]
    assert vars(twin).keys() == vars(model).keys()
    assert plain(twin.model_) == plain(model.model_)


@copiers
def test_a_subclass_may_restore_its_own_state(copied):
    model = Locked().fit(X, Y)
    model.lock = threading.Lock()
    assert copied(model).predict(X).tolist() == Y.tolist()


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "datetime64[D]"])
def test_classes_that_no_file_holds_are_still_pickled(dtype, tmp_path):
    y = Y.astype(int).astype(dtype)
    model = kigi.convert(DecisionTreeClassifier().fit(X, y))
    np.testing.assert_array_equal(COPIERS["pickle"](model).predict(X), y, strict=True)
    with pytest.raises(TypeError, match="classes of type datetime64"):
        model.save(tmp_path / "model")


def test_a_pickle_is_not_held_to_the_limit_on_files(monkeypatch):
    monkeypatch.setattr(file, "MAX_UNPACKED_BYTES", 1000)
    assert COPIERS["pickle"](Noted().fit(X, Y)).predict(X).tolist() == Y.tolist()


def test_a_shallow_copy_shares_the_model():
    model = Noted().fit(X, Y)
    assert copy.copy(model).model_ is model.model_

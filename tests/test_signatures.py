"""Each new type of argument compiles a kernel again, which a user waits seconds for."""

import json
import subprocess
import sys

# A process of its own, because other tests call kernels with arrays of their own making.
SCRIPT = """
import inspect, json, pickle, sys
import numpy as np, pandas as pd, polars as pl
from scipy import sparse
import kigi

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 6))
X[::9, 0], y = np.nan, X[:, 1] + X[:, 2]
frozen = X.copy()
frozen.flags.writeable = False
columns = {"a": X[:, 0], "b": X[:, 1], "label": rng.choice(list("abc"), 300)}
tables = [
    X, frozen, np.asfortranarray(X), X.astype(np.float32), X[:, ::2], (X > 0).astype(int),
    sparse.csr_array(X), pd.DataFrame(columns), pl.DataFrame(columns),
]
one, three = np.int64(1), np.int32(3)
for index, table in enumerate(tables):
    classes, weights = np.digitize(y, [0, 1][: 1 + index % 2]), np.abs(y) if index % 3 else None
    for model, target in [
        (kigi.DecisionTreeClassifier(criterion="entropy", max_depth=three), classes),
        (kigi.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=9), y),
        (kigi.DecisionTreeRegressor(min_samples_leaf=three, min_impurity_decrease=0), y),
        (kigi.DecisionTreeRegressor(), np.asfortranarray(np.c_[y, X[:, 3]])),
        (kigi.C45Classifier(min_samples_leaf=three), classes),
        (kigi.RandomForestClassifier(6, random_state=one, oob_score=True), classes),
        (kigi.IsolationForest(6, random_state=one), None),
    ]:
        model = pickle.loads(pickle.dumps(model.fit(table, target, weights)))
        model.predict(table), model.explain(table[:2])
        if target is not None:
            model.trace(table, target, sample_weight=weights)
counts = {
    f"{name.removeprefix('kigi.kernels.')}.{key}":
        (len(value.signatures), list(inspect.signature(value.py_func).parameters))
    for name, module in list(sys.modules.items()) if name.startswith("kigi.kernels.")
    for key, value in vars(module).items()
    if hasattr(value, "py_func") and hasattr(value, "signatures") and value.__module__ == name
    and not value.targetoptions.get("no_cpython_wrapper")
}
print(json.dumps(counts))
"""
# A kernel that reads the table has a copy for each float type.
SECOND_COPY = {"row_step", "table"}


def test_no_input_compiles_a_kernel_again():
    done = subprocess.run([sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, check=True)
    kernels = json.loads(done.stdout)
    for main in ("exact.grow.grow_queue", "c45.grow.work_through", "shap.tree_shap.add_shap"):
        assert kernels[main][0] > 0, main
    for name, (count, parameters) in kernels.items():
        assert count <= (2 if SECOND_COPY.intersection(parameters) else 1), name

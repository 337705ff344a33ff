"""One model for any number of threads and any processor, and threads that always go home."""

import _thread
import hashlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from boosted import fingerprint, table
from scipy import sparse

import kigi
from kigi.kernels.histogram.grow import boost
from kigi.kernels.histogram.grower import Grower
from kigi.learn.progress import progress_listener


def digest(n_jobs):
    """Every packing, layout and kind of split, on enough rows for threads to share nodes."""
    X, y = table(40_000, 11)
    X[:, 4] = np.abs(np.round(X[:, 4] * 20 + y))
    common = {"n_estimators": 3, "n_jobs": n_jobs}
    classifier, regressor = kigi.GradientBoostingClassifier, kigi.GradientBoostingRegressor
    models = [
        classifier(**common, categorical_features=[4]).fit(X, y > 0),
        classifier(**common, subsample=0.7, max_features=0.5).fit(X, np.digitize(y, [-1, 1])),
        regressor(**common, loss="poisson", monotonic_cst={0: 1}).fit(X, y**2, np.abs(y)),
        regressor(**common, subsample=0.3, sampling_method="gradient_based").fit(X.round(), y),
        regressor(**common, loss="huber").fit(sparse.csr_array(X), y),
        regressor(**common).fit(np.tile(X[:2000], 50), y[:2000]),
    ]
    return hashlib.sha256(b"".join(fingerprint(m.model_.trees) for m in models)).hexdigest()


def test_threads_do_not_change_the_model_or_what_is_compiled():
    assert digest(1) == digest(2) == digest(7)
    assert len(boost.signatures) == 1


def test_vector_instructions_do_not_change_the_model():
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic", "PYTHONPATH": path}
    command = [sys.executable, "-c", f"import {Path(__file__).stem} as t; print(t.digest(2))"]
    assert subprocess.check_output(command, env=environment, text=True).strip() == digest(2)


def test_python_is_heard_in_the_middle_of_a_large_tree(monkeypatch):
    def interrupt(grower, reason):
        if threading.current_thread() is threading.main_thread():  # As with a real signal.
            sizes.append(int(grower.state.tree.status["n_nodes"]))
            raise KeyboardInterrupt

    sizes, (X, y) = [], table(60_000, 40)
    monkeypatch.setattr(Grower, "_on_callback", interrupt)
    model = kigi.GradientBoostingRegressor(1, max_leaf_nodes=None, min_samples_leaf=1, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(sizes) == 1
    assert 1 < sizes[0] < len(y)


def test_ctrl_c_ends_a_fit_and_its_threads(request):
    # A shell starts background jobs with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    X, y = table(50_000)
    model = kigi.GradientBoostingRegressor(20_000, n_jobs=3)
    interrupter = threading.Timer(0.05, _thread.interrupt_main)
    token = progress_listener.set(lambda done, total: done == 1 and interrupter.start())
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    progress_listener.reset(token)
    frames = sys._current_frames().values()
    assert not any(frame.f_code.co_filename.endswith("grower.py") for frame in frames)
    assert not hasattr(model, "model_")

"""Clusters of worker processes on loopback, and tables cut into partitions."""

from contextlib import contextmanager
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from boosted import fingerprint, table
from distributed import Client, LocalCluster


@contextmanager
def cluster_of(workers, processes=True):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    options |= {"processes": processes, "protocol": "tcp://"}
    # Dask serves health checks over HTTP even without a dashboard.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def cut(data, bounds):
    """A Dask frame, series or array with these bounds between its partitions."""
    if isinstance(data, pd.DataFrame | pd.Series):
        parts = [dask.delayed(data.iloc[start:stop]) for start, stop in pairwise(bounds)]
        return dd.from_delayed(parts, data.iloc[:0], verify_meta=False)
    chunks = (tuple(np.diff(bounds).tolist()), *data.shape[1:])
    return da.from_array(data, chunks, asarray=False)


def mixed_table(n_rows, seed=0):
    """Numbers, text, dates and blanks. Some labels are only in the last rows."""
    X, y = table(n_rows, 5, seed)
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame["city"] = rng.choice(["東京", "大阪", "札幌", None], n_rows)
    frame.loc[n_rows - 200 :, "city"] = "那覇"
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=n_rows), "D")
    frame["late"] = np.where(np.arange(n_rows) > n_rows // 2, y + rng.normal(size=n_rows), np.nan)
    return frame, pd.Series(y + (frame["city"] == "那覇") * 2, name="price")


def assert_same(spread, local):
    ours, theirs = spread.model_, local.model_
    assert ours.schema == theirs.schema
    assert ours.schema.often_blank == theirs.schema.often_blank
    assert ours.target == theirs.target
    assert ours.fingerprint == theirs.fingerprint
    assert np.array_equal(ours.classes, theirs.classes)
    assert ours.base.tobytes() == theirs.base.tobytes()
    assert len(ours.trees) == len(theirs.trees)
    assert fingerprint(ours.trees) == fingerprint(theirs.trees)
    assert fingerprint(ours.spread or ()) == fingerprint(theirs.spread or ())
    assert ours.never_negative == theirs.never_negative
    for part in ("summary", "curve", "linear", "error_quantiles"):
        first, second = getattr(ours, part), getattr(theirs, part)
        np.testing.assert_equal(first and vars(first), second and vars(second))

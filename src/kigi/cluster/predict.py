"""Predictions that are made partition by partition, and only when they are asked for."""

import copy
import uuid
from functools import partial
from typing import Any

import dask
import numpy as np

from kigi.cluster.placement import in_row_blocks
from kigi.errors import naming_rows, row_name
from kigi.words import say

_INTERVAL = "predict_interval"  # The one method that answers with a pair.


def lazily(estimator: Any, method: str, X: Any, args: tuple, kwargs: dict[str, Any]) -> Any:
    """`method` of each partition: an array for an array, and for a frame a series or a frame."""
    X, frozen = in_row_blocks(X), copy.copy(estimator)  # A later fit must not change the answer.
    frozen.n_jobs = 1  # Dask already runs a task on each thread.
    call = partial(_call, method, args, kwargs)
    # One task holds the model, so that it travels to each worker once.
    shared = dask.delayed(frozen, name=f"kigi-model-{uuid.uuid4().hex}", traverse=False)
    if hasattr(type(X), "map_partitions"):
        from dask.dataframe.utils import make_meta

        labelled = partial(_labelled, call, method)
        meta = labelled(make_meta(X), frozen)  # Also finds a missing column now, not later.
        lazy = X.map_partitions(labelled, shared, meta=meta, enforce_metadata=False)
        return (lazy["lower"], lazy["upper"]) if method == _INTERVAL else lazy
    meta = call(np.empty((0, X.shape[1]), X.dtype), frozen)
    shape = {"drop_axis": 1} if meta.ndim == 1 else {"chunks": (X.chunks[0], meta.shape[1:])}
    lazy = X.map_blocks(call, shared, dtype=meta.dtype, meta=meta, **shape)
    return (lazy[:, 0], lazy[:, 1]) if method == _INTERVAL else lazy


def _call(method: str, args: tuple, kwargs: dict[str, Any], part: Any, estimator: Any) -> Any:
    with naming_rows(_row_of_partition):
        answers = getattr(estimator, method)(part, *args, **kwargs)
    return np.column_stack(answers) if method == _INTERVAL else answers


def _row_of_partition(row: int, lang: str) -> str:
    return say("table.partition_row", lang, row=row_name(row, lang))


def _labelled(call: Any, method: str, part: Any, estimator: Any) -> Any:
    import pandas as pd

    values = call(part, estimator)
    if values.ndim == 1:
        dtype = "string" if values.dtype == object else values.dtype
        return pd.Series(values, part.index, dtype, "prediction" if method == "predict" else method)
    outputs = list(estimator.model_.output_names) or estimator.model_.classes
    columns = ["lower", "upper"] if method == _INTERVAL else outputs
    return pd.DataFrame(values, part.index, columns)

"""The actor that runs a fit on one worker."""

import asyncio
import pickle
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import get_worker

from kigi.cluster.connection import Checkpoint, DaskConnection
from kigi.cluster.dask_internals import threads_of
from kigi.cluster.placement import Shard
from kigi.learn.distributed.communicator import Communicator
from kigi.learn.distributed.partitions import Partitions
from kigi.learn.progress import progress_listener

_SECONDS_BETWEEN_STATUSES = 0.2


@dataclass
class Status:
    progress: tuple[int, int] | None
    new_checkpoint: Checkpoint
    fitted: dict[str, Any] | None  # The first worker's estimator's attributes.
    error: BaseException | None


class FitActor:
    """It fits on a thread of its own. In a task's slot, two fits could each hold the worker that
    the other is waiting for."""

    def __init__(self, orders: bytes, partitions: list[Any]) -> None:
        peers, rank, estimator, shards, checkpoint, self._is_local = pickle.loads(orders)
        worker = get_worker()
        self._connection = DaskConnection(worker, peers, rank, checkpoint)
        self._estimator, self._shards, self._partitions = estimator, shards, [*partitions]
        if estimator.n_jobs is None or estimator.n_jobs < 0:
            estimator.n_jobs = max(1, threads_of(worker) + 1 + (estimator.n_jobs or -1))
        self._done = asyncio.Event()
        self._progress: tuple[int, int] | None = None
        self._fitted: dict[str, Any] | None = None
        self._error: BaseException | None = None

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._run, args=[loop], name="kigi-fit", daemon=True).start()

    async def receive(self, header: tuple[int, str], packed: Any) -> Any:
        return await self._connection.receive(header, packed)

    async def status(self) -> Status:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._done.wait(), _SECONDS_BETWEEN_STATUSES)
        return Status(self._progress, self._connection.new_checkpoint(), self._fitted, self._error)

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        progress_listener.set(self._note_progress)
        try:
            self._fit()
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # They hold the rows.
            self._error = error
        finally:
            self._connection.close()
            with suppress(RuntimeError):  # The worker has closed its loop.
                loop.call_soon_threadsafe(self._done.set)

    def _note_progress(self, done: int, total: int) -> None:
        self._connection.check_cancelled()  # A fit on one worker has no other occasion to check.
        self._progress = done, total

    def _fit(self) -> None:
        training, *held_out = map(self._arguments, self._shards)
        self._partitions.clear()
        if held_out:
            training["eval_set"] = [
                (own["X"], own["y"], own.get("sample_weight"), own.get("offset"))
                for own in held_out
            ]
        self._estimator.fit(**training)
        # A barrier, so that nobody leaves while another may still call.
        Communicator(self._connection).on_root(len, None)
        if not self._connection.rank:
            self._fitted = vars(self._estimator)

    def _arguments(self, shard: Shard) -> dict[str, Any]:
        tables, columns = shard.opened(self._partitions)
        is_own = np.isin(np.arange(len(shard.lengths)), shard.own)
        comm = Communicator(self._connection, shard.lengths, is_own)
        if self._is_local:
            comm = Communicator(lengths=shard.lengths.sum(keepdims=True), is_own=np.ones(1, bool))
        return {"X": Partitions(tables, comm), **columns}

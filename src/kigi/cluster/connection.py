"""How workers merge their values: up a tree of workers, and the result down again.

Each hop is one call to an actor, over the connections that Dask keeps between its workers.
"""

import asyncio
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from distributed import Worker

from kigi.arrays import Array
from kigi.cluster.dask_internals import event_loop, holds_actor, send_to_actor
from kigi.cluster.monitor import WorkerLostError
from kigi.learn.distributed.communicator import Connection

_CHILDREN = 6  # Two levels then reach 43 workers.
_SECONDS_BETWEEN_CHECKS = 0.5


class ActorAddress(NamedTuple):
    """Where a worker's actor is."""

    address: str
    key: str


class Checkpoint(NamedTuple):
    """Finished trees, and a digest of the rows that they were grown on."""

    kept: list[Any]
    digest: int | None = None


class DaskConnection(Connection):
    """`receive` and `new_checkpoint` run on the worker's event loop."""

    def __init__(
        self, worker: Worker, peers: Sequence[ActorAddress], rank: int, checkpoint: Checkpoint
    ) -> None:
        self.rank, self.size, self._worker, self._peers = rank, len(peers), worker, peers
        children = range(self.size)[rank * _CHILDREN + 1 : (rank + 1) * _CHILDREN + 1]
        self._offers: dict[int, SimpleQueue] = {child: SimpleQueue() for child in children}
        self._from_parent: SimpleQueue = SimpleQueue()
        self._waiting: list[asyncio.Future] = []
        self._loop, self._is_closed = event_loop(worker), False
        self._to_restore, self._digest = checkpoint.kept[::-1], checkpoint.digest
        self._fresh: list[Any] = []

    def exchange(self, value: Any, merge: Callable[[Any, Any], Any], finish: Callable) -> Any:
        self.check_cancelled()
        codec = _Raw(value) if isinstance(merge, np.ufunc) else _Pickled()
        topic = f"{_name(merge)} {_name(finish)} {codec.size}"
        for offers in self._offers.values():
            their_topic, packed = self._take(offers)
            if their_topic != topic:
                raise RuntimeError(f"Workers are out of step: {topic} and {their_topic}.")
            value = merge(value, codec.unpack(packed))
        if self.rank:
            asyncio.run_coroutine_threadsafe(self._offer(topic, codec.pack(value)), self._loop)
            packed = self._take(self._from_parent)
            result = codec.unpack(packed)
        else:
            result = finish(value)
            packed = codec.pack(result) if self._offers else b""
        if self._offers:
            self._loop.call_soon_threadsafe(self._answer, packed)
        return result

    def restore(self) -> Any:
        return self._to_restore.pop() if self._to_restore else None

    def checkpoint(self, work: list[Any]) -> None:
        if not self.rank:
            self._fresh.extend(work)

    def set_digest(self, digest: int) -> None:
        if digest != self._digest:
            self._to_restore.clear()
        self._digest = digest

    def new_checkpoint(self) -> Checkpoint:
        """What has been kept since the last call."""
        fresh = self._fresh[:]
        del self._fresh[: len(fresh)]
        return Checkpoint(fresh, self._digest)

    def close(self) -> None:
        self._is_closed = True
        with suppress(RuntimeError):  # The worker has closed its loop.
            self._loop.call_soon_threadsafe(self._answer, None)

    async def receive(self, header: tuple[int, str], packed: Any) -> Any:
        """Take a child's value, and answer with the result, or with None if there will be none."""
        if self._is_closed:
            return None
        self._waiting.append(answer := self._loop.create_future())
        child, topic = header
        self._offers[child].put((topic, packed))
        return await answer

    def _answer(self, packed: Any) -> None:
        while self._waiting:
            if not (answer := self._waiting.pop()).done():
                answer.set_result(packed)

    async def _offer(self, topic: str, packed: Any) -> None:
        parent, answer = self._peers[(self.rank - 1) // _CHILDREN], None
        try:
            answer = await send_to_actor(self._worker, *parent, (self.rank, topic), packed)
        finally:
            self._from_parent.put(answer)

    def _take(self, queue: SimpleQueue) -> Any:
        while True:
            try:
                packed = queue.get(timeout=_SECONDS_BETWEEN_CHECKS)
            except Empty:
                self.check_cancelled()
                continue
            if packed is None:
                raise WorkerLostError
            return packed

    def check_cancelled(self) -> None:
        """Dask drops an actor when its client lets go of it or disappears."""
        if not holds_actor(self._worker, self._peers[self.rank].key):
            raise WorkerLostError


def _name(function: Any) -> str:
    return str(getattr(function, "func", function).__name__)


class _Pickled:
    size = None

    def pack(self, value: Any) -> bytes:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)

    def unpack(self, packed: Any) -> Any:
        return pickle.loads(packed)


class _Raw:
    """Arrays like our own, as histograms are, go uncopied, which saves a fit over a tenth."""

    def __init__(self, own: Array) -> None:
        self._dtype, self._shape, self.size = own.dtype, own.shape, own.nbytes

    def pack(self, value: Array) -> memoryview:
        return np.ravel(value).view(np.uint8).data

    def unpack(self, packed: Any) -> Array:
        return np.frombuffer(packed, self._dtype).reshape(self._shape)

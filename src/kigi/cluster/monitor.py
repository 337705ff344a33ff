"""Waiting on a cluster without ever waiting for good."""

import asyncio
import concurrent.futures
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker

from kigi.cluster.dask_internals import describe_workers, event_loop
from kigi.errors import InputError, KigiError

_TICK = 0.25


class ClusterError(KigiError, RuntimeError):
    """The cluster cannot finish the job."""


class WorkerLostError(Exception):
    """Worth another attempt on the workers that are left."""


def current_client() -> Client:
    try:
        client = distributed.get_client()
    except ValueError:
        raise InputError("cluster.no_client") from None
    if client.asynchronous:
        raise InputError("cluster.asynchronous")
    return client


@contextmanager
def connected(address: str) -> Iterator[Client]:
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise ClusterError("cluster.unreachable", address=address) from error
    with client:
        yield client


class Monitor:
    """Patience is counted in ticks, so that time spent suspended does not use it up."""

    def __init__(self, client: Client) -> None:
        self.client, self._address = client, getattr(client.scheduler, "address", "")
        seconds = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._patience = max(1, round(seconds / _TICK))

    def workers(self, needed: Collection[str] = ()) -> dict[str, dict[str, Any]]:
        """Those that are there now, by address. If there is none, one may yet start or restart."""
        for _ in range(self._patience):
            workers = self._ask_scheduler()
            if not set(needed) <= set(workers):
                raise WorkerLostError
            if workers:
                return dict(sorted(workers.items()))
            time.sleep(_TICK)
        raise ClusterError("cluster.no_workers", address=self._address)

    def wait(self, futures: Sequence[Future], needed: Collection[str] = ()) -> None:
        """Until all have finished, while the `needed` workers last. A task's error is raised."""
        for future in futures:
            while not future.done():
                try:
                    distributed.wait([future], _TICK)
                except TimeoutError:
                    self.workers(needed)
                except concurrent.futures.CancelledError:
                    break
            if future.status != "finished":
                self.workers(needed)
                self._raise_for(future)

    def results(self, futures: Sequence[Future], needed: Collection[str] = ()) -> list[Any]:
        self.wait(futures, needed)
        return self._awaited(lambda: self.client.gather(list(futures)), needed)

    def who_has(self, futures: Sequence[Future]) -> dict[Any, list[str]]:
        return self._awaited(lambda: self.client.who_has(list(futures)))

    def answers(self, calls: Sequence[Any], needed: Collection[str]) -> list[Any]:
        """The results of calls to the actors on the `needed` workers."""

        async def gathered() -> list[Any]:
            return [await call for call in calls]

        return self._awaited(gathered, needed)

    def _awaited(self, start: Any, needed: Collection[str] = ()) -> Any:
        with self._on_loop(start) as job:
            while not concurrent.futures.wait([job], _TICK).done:
                self.workers(needed)
            if job.cancelled() or job.exception():
                self.workers(needed)
            return job.result()

    def _ask_scheduler(self) -> dict[str, dict[str, Any]]:
        with self._on_loop(lambda: describe_workers(self.client)) as job:
            for _ in range(2 * self._patience):
                if concurrent.futures.wait([job], _TICK).done or self.client.status != "running":
                    break
            if not job.done() or job.cancelled() or job.exception():
                raise self._lost()
            return job.result()

    @contextmanager
    def _on_loop(self, start: Any) -> Iterator[concurrent.futures.Future]:
        async def call() -> Any:
            return await start()

        if self.client.status != "running":
            raise self._lost()
        job = asyncio.run_coroutine_threadsafe(call(), event_loop(self.client))
        try:
            yield job
        finally:
            job.cancel()

    def _lost(self) -> ClusterError:
        return ClusterError("cluster.lost", address=self._address)

    def _raise_for(self, future: Future) -> None:
        if future.status != "error":
            raise ClusterError("cluster.partition_lost")
        error = future.exception()
        if isinstance(error, KilledWorker):
            raise ClusterError("cluster.keeps_dying") from error
        raise error.with_traceback(future.traceback())

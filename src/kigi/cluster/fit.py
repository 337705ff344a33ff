"""The client's side of a fit: start the actors, poll their status, and replace any that die."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import cloudpickle
import numpy as np
from distributed import Future

from kigi.cluster.actor import FitActor, Status
from kigi.cluster.connection import ActorAddress, Checkpoint
from kigi.cluster.monitor import ClusterError, Monitor, WorkerLostError, current_client
from kigi.cluster.placement import Placement
from kigi.learn.progress import progress_listener

_FRUITLESS_ATTEMPTS = 4
# A worker that dies twice with the whole table may have no room for it.
_ATTEMPTS_ON_ONE_WORKER = 2
_CELLS_PER_ALLREDUCE = 40_000_000  # A thread grows a tree on these during one tree's allreduces.
_BYTES_PER_CELL = 100  # Several times what a fit takes, since the worker holds other things too.


def fitted_state(
    estimator: Any, tables: Sequence[dict[str, Any]], uses_idle_workers: bool
) -> dict[str, Any]:
    """The attributes of `estimator` once the workers have fitted it.

    `tables` holds the arguments of `fit`, and then those of any `eval_set`.
    """
    monitor, checkpoint, failures = Monitor(current_client()), Checkpoint([]), 0
    show = progress_listener.get()
    for attempt in count():
        if failures >= _FRUITLESS_ATTEMPTS:
            break
        futures: list[Future] = []
        may_gather = attempt < _ATTEMPTS_ON_ONE_WORKER and not uses_idle_workers
        try:
            workers = _start_actors(
                monitor, estimator, tables, uses_idle_workers, checkpoint, futures, may_gather
            )
            for status in _statuses(monitor, futures, workers):
                if status.new_checkpoint.digest != checkpoint.digest:
                    checkpoint = Checkpoint([], status.new_checkpoint.digest)
                elif status.new_checkpoint.kept:
                    failures = 0
                checkpoint.kept.extend(status.new_checkpoint.kept)
                if status.progress:
                    show(*status.progress)
                if status.fitted is not None:
                    return status.fitted
        except WorkerLostError:
            failures += 1
        finally:
            if futures and monitor.client.status == "running":
                monitor.client.cancel(futures)
    raise ClusterError("cluster.keeps_dying")


def _start_actors(
    monitor: Monitor, estimator: Any, tables: Sequence[dict[str, Any]], uses_idle_workers: bool,
    checkpoint: Checkpoint, futures: list[Future], may_gather: bool,
) -> list[str]:  # fmt: skip
    """Add the actors to `futures`, and return their workers.

    The placements end here, so Dask frees the partitions that it computed just for this fit as soon
    as the workers have them.
    """
    monitor.workers()
    placements = [Placement(monitor, inputs) for inputs in tables]
    described = monitor.workers()
    lone = _lone_worker(placements, described) if may_gather else None
    workers = [lone] if lone else list(described)
    owners = placements[0].owners(workers)
    busy = list(dict.fromkeys(owners[owners >= 0].tolist()))  # The first worker must have rows.
    ranked = busy + [i for i in range(len(workers)) if uses_idle_workers and i not in busy]
    peers = [ActorAddress(workers[i], f"kigi-fit-{uuid.uuid4().hex}") for i in ranked]
    addresses = [peer.address for peer in peers]
    ranks = [np.array([ranked.index(i) if i >= 0 else -1 for i in owners.tolist()])]
    ranks += [placement.owners(addresses) for placement in placements[1:]]
    for rank, peer in enumerate(peers):
        partitions: list[Any] = []
        shards = [
            placement.shard(np.flatnonzero(own == rank), partitions)
            for placement, own in zip(placements, ranks, strict=True)
        ]
        # As bytes, Dask neither looks for tasks in the orders nor shares them between workers.
        orders = cloudpickle.dumps((peers, rank, estimator, shards, checkpoint, bool(lone)))
        options = {"key": peer.key, "workers": [peer.address], "actor": True}
        futures.append(monitor.client.submit(FitActor, orders, partitions, **options))
    return addresses


def _lone_worker(placements: list[Placement], workers: dict[str, dict[str, Any]]) -> str | None:
    """The worker that would be quicker with all the rows, which gives the same model."""
    cells = sum(placement.cells for placement in placements)
    spared = cells * (1 - 1 / max(2, len(workers)))
    able = {
        address: (own["nthreads"], placements[0].rows_on(address))
        for address, own in workers.items()
        if spared <= _CELLS_PER_ALLREDUCE * own["nthreads"]
        and cells <= ((own["memory_limit"] or 0) / _BYTES_PER_CELL or _CELLS_PER_ALLREDUCE)
    }
    return max(able, key=able.__getitem__, default=None)


def _statuses(monitor: Monitor, futures: list[Future], workers: list[str]) -> Iterator[Status]:
    """Start the fit, and yield rank 0's status until any of them fails."""
    actors = monitor.results(futures, workers)

    def ask(method: str) -> list[Any]:
        try:
            return monitor.answers([getattr(actor, method)() for actor in actors], workers)
        except ClusterError:
            raise
        except (OSError, RuntimeError) as error:  # How Dask says that an actor is gone.
            monitor.workers()
            raise WorkerLostError from error

    ask("start")
    while True:
        statuses: list[Status] = ask("status")
        yield statuses[0]
        errors = [status.error for status in statuses if status.error]
        if errors and all(isinstance(error, WorkerLostError) for error in errors):
            # A worker that fails leaves, and another may report that before it reports why.
            statuses = ask("status")
            yield statuses[0]
            errors = [status.error for status in statuses if status.error]
        if errors:
            raise min(errors, key=lambda error: isinstance(error, WorkerLostError))

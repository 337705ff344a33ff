"""The client's side of a fit: seat the members, hear their reports, and replace any that die."""

import uuid
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
from distributed import Future
from distributed.protocol.pickle import dumps

from kigi.cluster.layout import Layout
from kigi.cluster.line import Journal, Seat
from kigi.cluster.member import Member, Report
from kigi.cluster.watch import ClusterError, Watch, WorkerLostError, current_client
from kigi.learn.progress import progress_listener

_FRUITLESS_ATTEMPTS = 4
_ATTEMPTS_ALONE = 2  # A worker that dies twice with the whole table may have no room for it.
_CELLS_A_POOLING = 40_000_000  # A thread grows a tree on these while workers pool one tree's sums.
_BYTES_A_CELL = 100  # Several times what a fit takes, since the worker holds other things too.


def fitted_state(
    estimator: Any, tables: Sequence[dict[str, Any]], uses_idle_workers: bool
) -> dict[str, Any]:
    """The attributes of `estimator` once the workers have fitted it.

    `tables` holds the arguments of `fit`, and then those of any `eval_set`.
    """
    watch, journal, failures = Watch(current_client()), Journal([]), 0
    show = progress_listener.get()
    for attempt in count():
        if failures >= _FRUITLESS_ATTEMPTS:
            break
        futures: list[Future] = []
        may_gather = attempt < _ATTEMPTS_ALONE and not uses_idle_workers
        try:
            workers = _seat(
                watch, estimator, tables, uses_idle_workers, journal, futures, may_gather
            )
            for report in _reports(watch, futures, workers):
                if report.news.digest != journal.digest:
                    journal = Journal([], report.news.digest)
                elif report.news.kept:
                    failures = 0
                journal.kept.extend(report.news.kept)
                if report.progress:
                    show(*report.progress)
                if report.fitted is not None:
                    return report.fitted
        except WorkerLostError:
            failures += 1
        finally:
            if futures and watch.client.status == "running":
                watch.client.cancel(futures)
    raise ClusterError("cluster.keeps_dying")


def _seat(
    watch: Watch, estimator: Any, tables: Sequence[dict[str, Any]], uses_idle_workers: bool,
    journal: Journal, futures: list[Future], may_gather: bool,
) -> list[str]:  # fmt: skip
    """Add the members' actors to `futures`, and return their workers.

    The layouts end here, so Dask frees the partitions that it computed just for this fit as soon
    as the members have them.
    """
    watch.workers()
    layouts = [Layout(watch, inputs) for inputs in tables]
    workers = watch.workers()
    lone = _lone_worker(watch, layouts, workers) if may_gather else None
    workers = [lone] if lone else workers
    owners = layouts[0].owners(workers)
    busy = list(dict.fromkeys(owners[owners >= 0].tolist()))  # The first member must have rows.
    ranked = busy + [i for i in range(len(workers)) if uses_idle_workers and i not in busy]
    seats = [Seat(workers[i], f"kigi-member-{uuid.uuid4().hex}") for i in ranked]
    addresses = [seat.address for seat in seats]
    ranks = [np.array([ranked.index(i) if i >= 0 else -1 for i in owners.tolist()])]
    ranks += [layout.owners(addresses) for layout in layouts[1:]]
    for rank, seat in enumerate(seats):
        partitions: list[Any] = []
        holdings = [
            layout.holding(np.flatnonzero(own == rank), partitions)
            for layout, own in zip(layouts, ranks, strict=True)
        ]
        # As bytes, Dask neither looks for tasks in the orders nor shares them between members.
        orders = dumps((seats, rank, estimator, holdings, journal, bool(lone)))
        options = {"key": seat.key, "workers": [seat.address], "actor": True}
        futures.append(watch.client.submit(Member, orders, partitions, **options))
    return addresses


def _lone_worker(watch: Watch, layouts: list[Layout], workers: list[str]) -> str | None:
    """The worker that would be quicker with all the rows, which gives the same model."""
    cells, facts = sum(layout.cells for layout in layouts), watch.describe(workers)
    spared = cells * (1 - 1 / max(2, len(workers)))
    able = {
        address: (own["nthreads"], layouts[0].rows_on(address))
        for address, own in zip(workers, facts, strict=True)
        if spared <= _CELLS_A_POOLING * own["nthreads"]
        and cells * _BYTES_A_CELL <= (own["memory_limit"] or _BYTES_A_CELL * _CELLS_A_POOLING)
    }
    return max(able, key=able.__getitem__, default=None)


def _reports(watch: Watch, futures: list[Future], workers: list[str]) -> Iterator[Report]:
    """Start the members, and yield the first one's reports until any of them fails."""
    members = watch.results(futures, workers)

    def ask(method: str) -> list[Any]:
        try:
            return watch.answers([getattr(member, method)() for member in members], workers)
        except ClusterError:
            raise
        except (OSError, RuntimeError) as error:  # How Dask says that an actor is gone.
            watch.workers()
            raise WorkerLostError from error

    ask("start")
    while True:
        reports: list[Report] = ask("report")
        yield reports[0]
        errors = [report.error for report in reports if report.error]
        if errors and all(isinstance(error, WorkerLostError) for error in errors):
            # A member that fails leaves, and another may report that before it reports why.
            reports = ask("report")
            yield reports[0]
            errors = [report.error for report in reports if report.error]
        if errors:
            raise min(errors, key=lambda error: isinstance(error, WorkerLostError))

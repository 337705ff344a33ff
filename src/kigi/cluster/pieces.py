"""Work on the pieces of a table that the workers read from files for themselves."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask

from kigi.cluster.monitor import Monitor, current_client
from kigi.cluster.placement import Delayeds, Sealed

_AHEAD = 2  # Pieces a worker may finish before the client has taken the first.


def in_order(function: Callable[[Any], Any], pieces: Sequence[Any]) -> Iterator[Any]:
    """`function` of each piece. It travels to each worker once, and few results wait at a time."""
    monitor, running = Monitor(current_client()), deque[Any]()
    most = _AHEAD * len(monitor.workers())
    shared = monitor.client.submit(_same, Sealed(function), pure=False)
    for piece in pieces:
        running.append(monitor.client.submit(_call, shared, Sealed(piece), pure=False))
        if len(running) > most:
            yield from monitor.results([running.popleft()])
    while running:
        yield from monitor.results([running.popleft()])


def lazy_pairs(function: Callable[[Any], Any], pieces: Sequence[Any]) -> tuple[Delayeds, Delayeds]:
    """X and y for `fit`, where `function` gives both for a piece."""
    pairs = [dask.delayed(_call)(Sealed(function), Sealed(piece)) for piece in pieces]
    return Delayeds([pair[0] for pair in pairs]), Delayeds([pair[1] for pair in pairs])


def _same(value: Any) -> Any:
    return value


def _call(function: Sealed, piece: Sealed) -> Any:
    return function.value(piece.value)

"""All that kigi takes from Dask's private parts, which is why `pyproject.toml` caps its version."""

import asyncio
from typing import Any

from distributed import Client, Worker
from distributed.protocol import to_serialize


def event_loop(node: Any) -> asyncio.AbstractEventLoop:
    """A client's or a worker's."""
    return node.loop.asyncio_loop


async def describe_workers(client: Client) -> dict[str, dict[str, Any]]:
    """By address. The public `scheduler_info` would wait for good on a silent scheduler."""
    scheduler: Any = client.scheduler
    return (await scheduler.identity(n_workers=-1))["workers"]


async def send_to_actor(worker: Worker, address: str, key: str, header: Any, data: Any) -> Any:
    """What its `receive` answers, or None. An `Actor` handle would make each worker a client."""
    send = worker.rpc(address).actor_execute
    reply = await send(actor=key, function="receive", args=[header, to_serialize(data)])
    return reply.get("result")


def holds_actor(worker: Worker, key: str) -> bool:
    return key in worker.state.actors


def threads_of(worker: Worker) -> int:
    return worker.state.nthreads

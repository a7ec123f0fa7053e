"""Waiting for work that runs on the event loop of `store/bridge.py`."""

from concurrent.futures import Future, wait
from typing import TypeVar

import anyio
import anyio.to_thread

from ctx_mcp.conversation.guard import WAIT_SECONDS

T = TypeVar("T")


async def finished(future: Future[T]) -> T:
    """Await `future` under asyncio or trio. The work goes on if the caller is cancelled."""
    limiter = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(future.result, abandon_on_cancel=True, limiter=limiter)


def wait_briefly(*futures: Future[None]) -> None:
    """Wait with a timeout: the garbage collector may close a stream on the loop's own thread."""
    wait(futures, timeout=WAIT_SECONDS + 1)

"""How a caller waits for work on the bridge's loop."""

from concurrent.futures import Future, wait
from typing import TypeVar

import anyio
import anyio.to_thread

from ctx_mcp.conversation.guard import WAIT_SECONDS

T = TypeVar("T")


async def finished(future: Future[T]) -> T:
    """Under asyncio or trio. The work goes on if the caller is cancelled."""
    own_turn = anyio.CapacityLimiter(1)
    return await anyio.to_thread.run_sync(future.result, abandon_on_cancel=True, limiter=own_turn)


def wait_briefly(*futures: Future[None]) -> None:
    """Never for good: the garbage collector may close a stream on the bridge's own thread."""
    wait(futures, timeout=WAIT_SECONDS + 1)

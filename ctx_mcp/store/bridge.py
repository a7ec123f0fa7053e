"""Lets synchronous code use the store, through one event loop that never blocks exit."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process id, since a forked child has the loop but not its thread."""


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `work` on the shared loop. A store opened there is used there only, and may be left
    open: its threads are daemons, like the one that starts them."""
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="ctx-mcp store", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loops[os.getpid()])


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    return submit(work).result()

"""Lets synchronous code use the store: one event loop that never blocks exit, and its stores."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import msgspec

from ctx_mcp.settings import Settings
from ctx_mcp.store.store import Store

T = TypeVar("T")

_starting = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""The loops are kept by process id, since a forked child has the loop but not its thread."""
_opened: dict[tuple[int, bytes], asyncio.Task[Store]] = {}
"""The stores are kept by process id, since a forked child must not use its parent's."""


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Start `work` on the shared loop. A store opened there is used there only, and may be left
    open: its threads are daemons, like the one that starts them."""
    with _starting:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            loop.set_default_executor(_Daemons())
            threading.Thread(target=loop.run_forever, name="ctx-mcp store", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loops[os.getpid()])


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    return submit(work).result()


async def shared_store(settings: Settings) -> Store:
    """One open store for all of this process's work on the loop.

    It is opened again after a failure, and when its file or its settings have changed.
    """
    key = os.getpid(), msgspec.json.encode(settings)
    opening = _opened.get(key)
    if opening is None or (opening.done() and _is_unusable(opening)):
        opening = _opened[key] = asyncio.create_task(_open(settings, list(_own_stores())))
    return opening.result() if opening.done() else await asyncio.shield(opening)


def _is_unusable(opened: asyncio.Task[Store]) -> bool:
    return bool(opened.exception() or opened.result().why_outdated())


def _own_stores() -> Iterator[Store]:
    for (process, _), opening in _opened.items():
        if process == os.getpid() and opening.done() and not opening.exception():
            yield opening.result()


async def _open(settings: Settings, earlier: list[Store]) -> Store:
    # SQLite would share a replaced file's memory between this process's old and new connections.
    for store in earlier:
        if store.why_outdated():
            await store.close()
    return await Store.open(settings)


def has_stores() -> bool:
    return any(process == os.getpid() for process, _ in list(_opened))


async def close_stores() -> None:
    for key in [key for key in _opened if key[0] == os.getpid()]:
        opening = _opened.pop(key)
        if opening.done() and not opening.exception():
            await opening.result().close()


class _Daemons(ThreadPoolExecutor):
    """The usual pool refuses work once the main thread has ended, though others may go on."""

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future

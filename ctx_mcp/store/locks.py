"""Locks between the processes that share a store."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from ctx_mcp.errors import StoreError

_FIRST_PAUSE_SECONDS = 0.0005
_LONGEST_PAUSE_SECONDS = 0.01


class ProcessLock:
    """A lock file beside the store. The system frees it when its holder dies."""

    def __init__(self, store: Path, name: str) -> None:
        from filelock import FileLock

        self._store = store
        path = store.with_name(f"{store.name}.{name}-lock")
        self._lock = FileLock(path, mode=0o600, thread_local=False)

    def try_acquire(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except TimeoutError:
            return False
        except OSError as error:
            raise StoreError(
                f"Cannot write to the store {self._store}: {error.strerror}."
                " Check its folder and the disk's free space, or name another with --db."
            ) from error
        return True

    async def acquire(self, deadline: float) -> None:
        pause = _FIRST_PAUSE_SECONDS
        while not self.try_acquire():
            if time.monotonic() > deadline:
                raise StoreError(
                    f"Another ctx-mcp process is holding the store {self._store}."
                    " Try again when it is done, or end it if it is stuck."
                )
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def release(self) -> None:
        self._lock.release()


class WriteTurns:
    """One writer at a time, which also keeps checkpoints apart: SQLite's WAL-reset race needs two.

    The next writer holds a second lock while it waits, so that a process with a long backlog
    cannot take two turns in a row.
    """

    PATIENCE_SECONDS = 300

    def __init__(self, store: Path) -> None:
        self._in_process = asyncio.Lock()
        self._next = ProcessLock(store, "next")
        self._writing = ProcessLock(store, "write")

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        async with self._in_process:
            deadline = time.monotonic() + self.PATIENCE_SECONDS
            await self._next.acquire(deadline)
            try:
                await self._writing.acquire(deadline)
            finally:
                self._next.release()
            try:
                yield
            finally:
                self._writing.release()

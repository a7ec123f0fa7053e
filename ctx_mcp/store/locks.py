"""Locks between the processes that share a store."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ctx_mcp.errors import StoreBusyError, StoreError

_FIRST_PAUSE_SECONDS = 0.0005
_LONGEST_PAUSE_SECONDS = 0.01
_CROWD_PAUSE_SECONDS = 0.04
_BRIEF_SECONDS = 3.0
"""Longer than any turn, except one that rewrites the whole store."""
_WHEN_STUCK_SECONDS = 0.05
_BEHIND_A_QUEUE = 4
"""How many times as long to wait while other writers keep committing."""

_patience: ContextVar[float] = ContextVar("patience", default=300.0)

logger = logging.getLogger(__name__)


@contextmanager
def waiting_at_most(seconds: float | None = None) -> Iterator[None]:
    """Writes that begin inside give up on a busy store: by default, in time to answer a user."""
    token = _patience.set(_BRIEF_SECONDS if seconds is None else seconds)
    try:
        yield
    finally:
        _patience.reset(token)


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

    def release(self) -> None:
        self._lock.release()


class Wait:
    """One wait for the store, over however many locks."""

    def __init__(self, store: Path, *, was_stuck: bool = False) -> None:
        self._store, self._began = store, time.monotonic()
        self._seconds = _patience.get()
        if was_stuck and self._seconds <= _BRIEF_SECONDS:
            self._seconds = min(self._seconds, _WHEN_STUCK_SECONDS)
        self._announced = False
        self._log: tuple[int, int] | None = None
        self._moved = self._began

    async def until(
        self, attempt: Callable[[], bool | Awaitable[bool]], *, in_a_crowd: bool = False
    ) -> None:
        """In a crowd everyone tries at one slow pace, or newcomers would keep passing the rest."""
        pause = _FIRST_PAUSE_SECONDS
        while not (done if isinstance(done := attempt(), bool) else await done):
            self._check_patience()
            if time.monotonic() - self._moved > _BRIEF_SECONDS and not self._announced:
                self._announced = True
                logger.warning("ctx-mcp: waiting for another process to let go of %s", self._store)
            await asyncio.sleep(_CROWD_PAUSE_SECONDS if in_a_crowd else pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def for_lock(self, lock: asyncio.Lock) -> None:
        while True:
            if lock.locked():
                self._check_patience()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds):
                    await lock.acquire()
                    return

    def _check_patience(self) -> None:
        """A log that keeps changing shows a queue of writers, and not a stuck one."""
        now = time.monotonic()
        with suppress(OSError):
            log = os.stat(f"{self._store}-wal")
            before, self._log = self._log, (log.st_size, log.st_mtime_ns)
            if before not in (None, self._log):
                self._moved = now
        if max(now - self._moved, (now - self._began) / _BEHIND_A_QUEUE) >= self._seconds:
            raise StoreBusyError(
                f"Another process is holding the store {self._store}."
                " Try again when it is done, or end it if it is stuck."
            )


class WriteTurns:
    """One writer at a time, which also keeps checkpoints apart: SQLite's WAL-reset race needs two.

    The next writer holds a second lock while it waits, so that a process with a long backlog
    cannot take two turns in a row.
    """

    def __init__(self, store: Path) -> None:
        self._in_process = asyncio.Lock()
        self._next = ProcessLock(store, "next")
        self._writing = ProcessLock(store, "write")

    @asynccontextmanager
    async def take(self, wait: Wait) -> AsyncIterator[None]:
        await wait.for_lock(self._in_process)
        try:
            await wait.until(self._next.try_acquire, in_a_crowd=True)
            try:
                await wait.until(self._writing.try_acquire)
            finally:
                self._next.release()
            try:
                yield
            finally:
                self._writing.release()
        finally:
            self._in_process.release()

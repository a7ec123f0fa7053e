"""An open store: a connection that reads, and one that writes in turn with other processes."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from ctx_mcp.errors import CtxError, StoreBusyError, StoreError
from ctx_mcp.pricing import PriceBook
from ctx_mcp.settings import Settings
from ctx_mcp.store.database import Database
from ctx_mcp.store.locks import Wait, WriteTurns, waiting_at_most
from ctx_mcp.store.migrate import migrate, pending_migrations
from ctx_mcp.store.read_only import connect_read_only, is_read_only
from ctx_mcp.store.seal import Seal

T = TypeVar("T")

_LOG_BYTES = 32 * 2**20
_WRITER_PRAGMAS = (
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = NORMAL",
    "foreign_keys = ON",
    "temp_store = MEMORY",
    "cache_size = -8000",
    # Each checkpoint goes through the seal.
    "wal_autocheckpoint = 0",
    f"journal_size_limit = {_LOG_BYTES}",
    # A wait inside SQLite cannot be cancelled, so `Wait` does the waiting.
    "busy_timeout = 0",
    "user_version",  # Reading this opens the log.
)
_IDLE_SECONDS = 1.0


class Store:
    """A long-lived holder opens a new one when `why_outdated` says so. Until then, writes fail."""

    db: Database
    """The connection for reading, which never waits for a writer."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.path = settings.store_path.resolve()
        self.is_read_only = is_read_only(self.path)
        self.prices = PriceBook(settings.prices)
        self._seal = Seal(self.path)
        self._connections = AsyncExitStack()
        self._writer: Database | None = None
        self._writes: set[asyncio.Task[object]] = set()
        self._resting: asyncio.TimerHandle | None = None
        self._was_stuck = False
        self._outdated: str | None = None

    @classmethod
    async def open(cls, settings: Settings) -> "Store":
        """Create or upgrade the store. An unclosed store keeps the process from exiting."""
        settings = settings.current()
        _create_private(settings.store_path)
        store = cls(settings)
        try:
            await store._connect()
        except BaseException:
            await store.close()
            raise
        return store

    async def close(self) -> None:
        self._outdated = self._outdated or f"The store {self.path} is closed."
        try:
            await asyncio.gather(*self._writes, return_exceptions=True)
            if self._resting:
                self._resting.cancel()
            # The last connection to close would copy the log into the store, outside any turn.
            with suppress(StoreError):
                await self._discard_foreign_log()
            await self._rest()
        finally:
            await self._connections.aclose()
            self._seal.note_closed()

    def why_outdated(self) -> str | None:
        if self._outdated is None:
            try:
                self._refuse_if_replaced()
                if self.settings.current() != self.settings:
                    self._outdated = f"{self.settings.config_path} has just changed. Try again."
            except CtxError as error:
                self._outdated = str(error)
        return self._outdated

    async def write(self, work: Callable[[Database], Awaitable[T]], *, atomic: bool = True) -> T:
        """Run `work` in this process's turn to write, and commit all of it or none.

        It runs in a task of its own, because a cancelled caller cannot await its own rollback.
        `atomic=False` is for statements that SQLite refuses inside a transaction.
        """
        if self.is_read_only:
            raise StoreError(f"The store {self.path} is read-only. Name another with --db.")
        if why := self.why_outdated():
            raise StoreError(why)
        task = self._start(self._write_in_turn(work, atomic))
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.cancel()
            raise

    async def empty_log(self) -> None:
        """Raises `StoreBusyError` if a writer or reader outlasts the wait."""
        async with self._turn(wait := Wait(self.path)) as db:
            await wait.until(partial(self._seal.checkpoint, db, empty=True))

    async def _connect(self) -> None:
        if self.is_read_only:
            self.db = await self._connections.enter_async_context(connect_read_only(self.path))
            return
        await self._discard_foreign_log()
        self.db = await self._new_connection()
        if await pending_migrations(self.db):
            await self.write(migrate)
        else:
            self._seal.note_open_files()

    async def _new_connection(self) -> Database:
        db = await Database.connect(self.path)
        self._connections.push_async_callback(db.close)
        return db

    @cached_property
    def _turns(self) -> WriteTurns:
        return WriteTurns(self.path)

    def _start(self, work: Awaitable[T]) -> asyncio.Task[T]:
        task = asyncio.ensure_future(work)
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)
        return task

    async def _write_in_turn(self, work: Callable[[Database], Awaitable[T]], atomic: bool) -> T:
        try:
            async with self._turn(wait := Wait(self.path, was_stuck=self._was_stuck)) as db:
                try:
                    if atomic:
                        await wait.until(partial(_begins, db))
                        await pending_migrations(db)  # A newer release may have upgraded the store.
                    self._was_stuck = False
                    result = await work(db)
                    if atomic:
                        await db.rows("COMMIT")
                except BaseException:
                    await db.roll_back()
                    raise
                if self._seal.log_bytes() > _LOG_BYTES:
                    with suppress(StoreError):  # The work is committed all the same.
                        await self._seal.checkpoint(db, empty=False)
        except StoreBusyError:
            self._was_stuck = True
            raise
        # A commit to a file that has lost its name must not be reported as stored.
        self._refuse_if_replaced()
        if self._resting:
            self._resting.cancel()
        loop = asyncio.get_running_loop()
        self._resting = loop.call_later(_IDLE_SECONDS, lambda: self._start(self._rest()))
        return result

    @asynccontextmanager
    async def _turn(self, wait: Wait) -> AsyncIterator[Database]:
        async with self._turns.take(wait):
            self._refuse_if_replaced()
            if self._writer is None:
                writer = await self._new_connection()
                for pragma in _WRITER_PRAGMAS:
                    await writer.rows(f"PRAGMA {pragma}")
                self._writer = writer
                self._seal.note_open_files()
                self._refuse_if_replaced()
            self._seal.claim_log()
            yield self._writer

    def _refuse_if_replaced(self) -> None:
        if self._seal.was_replaced():
            raise StoreError(
                f"The store {self.path} was removed or replaced while it was in use. Try again."
            )

    async def _rest(self) -> None:
        """At rest the store is whole in one file, which users can copy, move or replace."""
        if self._seal.log_bytes() and not self._seal.was_replaced():
            with suppress(StoreError), waiting_at_most(0):
                await self.empty_log()

    async def _discard_foreign_log(self) -> None:
        if not self.is_read_only and self._seal.log_is_foreign():
            with waiting_at_most():
                async with self._turns.take(Wait(self.path)):
                    if self._seal.log_is_foreign():
                        self._seal.discard_log()


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    store = await Store.open(settings)
    try:
        yield store
    finally:
        await store.close()


async def _begins(db: Database) -> bool:
    """False while another program, such as the `sqlite3` shell, has a transaction open."""
    try:
        await db.rows("BEGIN IMMEDIATE")
    except StoreBusyError:
        return False
    return True


def _create_private(path: Path) -> None:
    # SQLite gives its other files the mode of this one. Closing a descriptor of an existing store
    # would drop this process's locks on it, so only a new file is opened.
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StoreError(
            f"Cannot create the store {path}: {error.strerror}. Name another place with --db."
        ) from error

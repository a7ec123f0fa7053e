"""An open store: a connection that reads, and one that writes in turn with other processes."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ctx_mcp.errors import StoreError
from ctx_mcp.pricing import PriceBook
from ctx_mcp.settings import Settings
from ctx_mcp.store.database import Database
from ctx_mcp.store.locks import WriteTurns
from ctx_mcp.store.migrate import migrate, pending_migrations

T = TypeVar("T")

_WRITER_PRAGMAS = (
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = NORMAL",
    "foreign_keys = ON",
    "temp_store = MEMORY",
    "cache_size = -8000",
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 67108864",
)


class Store:
    def __init__(self, settings: Settings, reader: Database) -> None:
        self.settings = settings
        self.path = reader.path
        self.db = reader
        """The connection for reading, which never waits for a writer."""
        self.prices = PriceBook(settings.prices)
        self._writer: Database | None = None
        self._writes: set[asyncio.Task[object]] = set()

    @classmethod
    async def open(cls, settings: Settings) -> "Store":
        """Create or upgrade the store. An unclosed store keeps the process from exiting."""
        path = settings.store_path
        _create_private(path)
        store = cls(settings, await Database.connect(path.resolve()))
        try:
            if await pending_migrations(store.db):
                await store.write(migrate)
        except BaseException:
            await store.close()
            raise
        return store

    async def close(self) -> None:
        await asyncio.gather(*self._writes, return_exceptions=True)
        await self.db.close()
        if self._writer:
            await self._writer.close()

    async def write(self, work: Callable[[Database], Awaitable[T]], *, atomic: bool = True) -> T:
        """Run `work` in this process's turn to write, and commit all of it or none.

        It runs in a task of its own, because a cancelled caller cannot await its own rollback.
        `atomic=False` is for statements that SQLite refuses inside a transaction.
        """
        task = asyncio.create_task(self._take_turn(work, atomic))
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.cancel()
            raise

    @cached_property
    def _turns(self) -> WriteTurns:
        return WriteTurns(self.path)

    async def _take_turn(self, work: Callable[[Database], Awaitable[T]], atomic: bool) -> T:
        async with self._turns.take():
            db = self._writer or await self._connect_writer()
            try:
                if atomic:
                    await db.rows("BEGIN IMMEDIATE")
                result = await work(db)
                if atomic:
                    await db.rows("COMMIT")
            except BaseException:
                await db.roll_back()
                raise
            return result

    async def _connect_writer(self) -> Database:
        db = await Database.connect(self.path)
        try:
            for pragma in _WRITER_PRAGMAS:
                await db.rows(f"PRAGMA {pragma}")
        except BaseException:
            await db.close()
            raise
        self._writer = db
        return db


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    store = await Store.open(settings)
    try:
        yield store
    finally:
        await store.close()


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

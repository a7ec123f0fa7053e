"""Opens a store that cannot be written, such as one on a backup disk."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from ctx_mcp.errors import StoreError
from ctx_mcp.store.database import Database
from ctx_mcp.store.migrate import migrate, pending_migrations


def is_read_only(store: Path) -> bool:
    return not (os.access(store, os.W_OK) and os.access(store.parent, os.W_OK))


@asynccontextmanager
async def connect_read_only(store: Path) -> AsyncIterator[Database]:
    """Reads a private copy if the store needs a write first: an upgrade, or its log's recovery."""
    log = Path(f"{store}-wal")
    # With no log, no process has the store open, and SQLite could not create its shared memory.
    db = await Database.connect(store, "mode=ro" if log.exists() else "immutable=1")
    try:
        is_usable = False
        with suppress(StoreError):
            is_usable = not await pending_migrations(db)
        if is_usable:
            yield db
            return
    finally:
        await db.close()
    with tempfile.TemporaryDirectory(prefix="ctx-mcp-") as folder:
        try:
            for file in filter(Path.exists, (store, log)):
                shutil.copyfile(file, Path(folder, file.name))
        except OSError as error:
            raise StoreError(
                f"Cannot open the read-only store {store} through a copy: {error.strerror}."
                " Copy it to a disk with room, and name that with --db."
            ) from error
        db = await Database.connect(Path(folder, store.name))
        db.path = store
        try:
            await migrate(db)
            yield db
        finally:
            await db.close()

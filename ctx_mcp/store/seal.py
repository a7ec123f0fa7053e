"""Ties the write-ahead log to the file that it was written for.

SQLite finds the log by its name alone. When a backup is moved or copied over the store, SQLite
applies the old log to it, which corrupts it. So the store holds a random generation, which changes
with each checkpoint, and a file called the seal says which generations the log fits.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ctx_mcp.errors import StoreError
from ctx_mcp.store.database import Database

# A copy made by VACUUM INTO has other pages, and shows that in its schema version.
_GENERATION = "SELECT token || ' ' || schema_version FROM generation, pragma_schema_version"
_SEAL_BYTES = 512


class _Stamp(NamedTuple):
    inode: int = 0
    size: int = 0
    modified: int = 0


class _Record(Struct):
    store: _Stamp
    """The store's file as it was last known to be right."""
    log: int
    """The log's inode."""
    generations: list[str | None]
    """There are several while a checkpoint is unfinished."""
    emptied: _Stamp | None = None
    """The log as it was left empty. If it has changed since, another program wrote to it."""


class Seal:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._log, self._index, self._seal = (f"{store}{end}" for end in ("-wal", "-shm", ".seal"))
        self._seen = _stamp(store)
        self._open_log = 0
        """The inode of the log that this process has open."""

    def note_open_files(self) -> None:
        """Call this once a connection has read the store, and so holds the log open."""
        if not self._open_log and (store := _stamp(self._store)).inode == self._seen.inode:
            self._seen, self._open_log = store, _stamp(self._log).inode

    def note_closed(self) -> None:
        self._open_log = 0

    def log_bytes(self) -> int:
        return _stamp(self._log).size if self._open_log else 0

    def was_replaced(self) -> bool:
        """Whether the files under the store's name have ceased to be those that were opened."""
        store = _stamp(self._store)
        if store.inode != self._seen.inode or self._open_log not in (0, _stamp(self._log).inode):
            return True
        if store != self._seen and self._open_log:
            # Another process may be changing the seal for its checkpoint, so look twice.
            if not any(self._fits(self._read()) for _ in range(2)):
                return True
            self._seen = store
        return False

    def log_is_foreign(self) -> bool:
        """Another process's turn can make this true by mistake, so act on it only in a turn."""
        sealed, log = self._read(), _stamp(self._log)
        if sealed is None or self._fits(sealed):
            return False
        if not log.inode:
            # The next log may be given the same inode.
            with suppress(OSError):
                os.unlink(self._seal)
        return log.inode == sealed.log and sealed.emptied in (None, log)

    def discard_log(self) -> None:
        try:
            # A process that has the log open would copy it into the store on closing.
            os.truncate(self._log, 0)
            for path in (self._log, self._index, self._seal):
                Path(path).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(
                f"The store {self._store} was replaced, and its old log cannot be removed:"
                f" {error.strerror}. Close the programs that use it, and try again."
            ) from error

    def claim_log(self) -> _Record:
        """Call this in a turn, before writing to the log."""
        sealed = self._read()
        generations = sealed.generations if sealed else []
        if not sealed or sealed.store != self._seen:
            own = self._generation_of_file()
            generations = generations if own in generations else [own]
        claim = _Record(self._seen, self._open_log, generations)
        if claim != sealed:
            self._write(claim)
        return claim

    async def checkpoint(self, db: Database, *, empty: bool) -> bool:
        """In a turn, copy the log into the store. False if a reader kept it from finishing."""
        sealed = self.claim_log()
        if len(sealed.generations) == 1:
            with suppress(StoreError):  # A full disk needs the checkpoint all the more.
                await db.rows("UPDATE generation SET token = random()")
        if (latest := await db.value(_GENERATION)) not in sealed.generations:
            sealed.generations.append(latest)
            self._write(sealed)
        if _stamp(self._store) != sealed.store:
            return False
        mode = "TRUNCATE" if empty else "PASSIVE"
        [(is_busy, frames, copied)] = await db.rows(f"PRAGMA wal_checkpoint({mode})")
        if frames == copied >= 0 and not self.was_replaced():
            emptied = _stamp(self._log) if empty and not is_busy else None
            self._write(_Record(self._seen, self._open_log, [latest], emptied))
        return bool(frames == copied and not is_busy)

    def _fits(self, sealed: _Record | None) -> bool:
        """Whether the store's file is the sealed one. Checkpoints and `touch` change its stamp."""
        store = _stamp(self._store)
        if sealed is None or store.inode != sealed.store.inode:
            return False
        if store == sealed.store:
            return True
        own = self._generation_of_file()
        return own in sealed.generations or (own is None and len(sealed.generations) > 1)

    def _generation_of_file(self) -> str | None:
        """Read without the log. None for an earlier format, or a file that is being rewritten."""
        alone = f"{self._store.as_uri()}?immutable=1"
        with suppress(sqlite3.Error), closing(sqlite3.connect(alone, uri=True)) as db:
            # This lets SQLite read a file that a checkpoint has not yet brought to its full size.
            db.execute("PRAGMA writable_schema = ON")
            for (generation,) in db.execute(_GENERATION):
                return str(generation)
        return None

    def _read(self) -> _Record | None:
        with suppress(OSError, ValueError), open(self._seal, "rb", buffering=0) as file:
            return msgspec.json.decode(file.read(), type=_Record)
        return None

    def _write(self, sealed: _Record) -> None:
        # The file is overwritten in place, which needs no free space and is never seen empty.
        with suppress(OSError):
            descriptor = os.open(self._seal, os.O_WRONLY | os.O_CREAT, 0o600)
            with open(descriptor, "wb", buffering=0) as file:
                file.write(msgspec.json.encode(sealed).ljust(_SEAL_BYTES))


def _stamp(path: str | Path) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return _Stamp()
    return _Stamp(status.st_ino, status.st_size, status.st_mtime_ns)

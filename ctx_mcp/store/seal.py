"""Ties the write-ahead log to the file that it was written for.

SQLite finds the log by its name alone. When a backup is moved or copied over the store, SQLite
applies the old log to it, which corrupts it. So each writer ends its turn by noting, in a file
called the seal, how the store and the log stand. If the log still stands so and the store does
not, the log is foreign: it belongs to a file that is gone.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ctx_mcp.errors import StoreError

_WRITING = b"writing"
"""The seal during a turn, when both files may change."""
_SEAL_BYTES = 160


class _Stamp(NamedTuple):
    inode: int = 0
    size: int = 0
    modified: int = 0

    @property
    def written(self) -> bytes:
        return b"%d,%d,%d" % self


class Seal:
    def __init__(self, store: Path) -> None:
        self._store = str(store)
        self._log, self._index, self._seal = (f"{store}{end}" for end in ("-wal", "-shm", ".seal"))
        self._seen = _stamp(self._store)
        self._open_log: int | None = None
        """The inode of the log that this process has open."""

    def note_open_files(self) -> None:
        """Call this once a connection has read the store, and so holds the log open."""
        self._open_log = _stamp(self._log).inode or None
        if not self._was_moved(store := _stamp(self._store)):
            self._seen = store

    def note_closed(self) -> None:
        self._open_log = None

    def has_log_to_empty(self) -> bool:
        return bool(self._open_log and _stamp(self._log).size) and not self.was_replaced()

    def was_replaced(self) -> bool:
        """Whether the files under the store's name have ceased to be those that were opened."""
        sealed, store = self._read(), _stamp(self._store)
        if self._was_moved(store):
            return True
        # A checkpoint changes the store too, but then its writer changes the seal.
        is_explained = store == self._seen or sealed[:1] in ([_WRITING], [store.written])
        if self._open_log and not is_explained and sealed == self._read():
            return True
        self._seen = store
        return False

    def log_is_foreign(self) -> bool:
        """Another process's turn can make this true by mistake, so act on it only in a turn."""
        sealed = self._read()
        store, log = _stamp(self._store), _stamp(self._log)
        return bool(log.inode) and sealed[1:] == [log.written] and sealed[0] != store.written

    def discard_log(self) -> None:
        try:
            # A process that has the log open would copy it into the store on closing.
            os.truncate(self._log, 0)
            for path in (self._log, self._index):
                Path(path).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(
                f"The store {self._store} was replaced, and its old log cannot be removed:"
                f" {error.strerror}. Close the programs that use it, and try again."
            ) from error

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Covers a turn to write. The log of a process that is killed meanwhile stays trusted."""
        self._write(_WRITING)
        try:
            yield
        finally:
            store, log = _stamp(self._store), _stamp(self._log)
            self._open_log = self._open_log or log.inode or None
            # If the store was moved away meanwhile, the log is sealed as the old file's.
            if store.inode == self._seen.inode:
                self._seen = store
            if self._open_log == log.inode:
                self._write(self._seen.written + b" " + log.written)

    def _was_moved(self, store: _Stamp) -> bool:
        is_other_log = self._open_log not in (None, _stamp(self._log).inode)
        return store.inode != self._seen.inode or is_other_log

    def _read(self) -> list[bytes]:
        with suppress(OSError), open(self._seal, "rb", buffering=0) as file:
            return file.read(_SEAL_BYTES).split()
        return []

    def _write(self, seal: bytes) -> None:
        # The file is overwritten in place, since some file systems flush one that was truncated.
        with suppress(OSError):
            descriptor = os.open(self._seal, os.O_WRONLY | os.O_CREAT, 0o600)
            with open(descriptor, "wb", buffering=0) as file:
                file.write(seal.ljust(_SEAL_BYTES))


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return _Stamp()
    # Windows updates an open file's time at a moment of its own choosing.
    modified = 0 if sys.platform == "win32" else status.st_mtime_ns
    return _Stamp(status.st_ino, status.st_size, modified)

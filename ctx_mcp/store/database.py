"""One SQLite connection, with the few calls that the store's modules need."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self, cast

import aiosqlite
import msgspec

from ctx_mcp.errors import StoreBusyError, StoreError

Parameters = Sequence[Any] | Mapping[str, Any]

EACH = "(SELECT value FROM json_each(?))"
"""`IN {EACH}` takes a list of any length as one parameter: see `json_list`."""

# sqlite3 releases the GIL for each statement, and must then wait to get it back. Many rows per
# statement let the parser's thread and the writer run at the same time.
_ROWS_PER_INSERT = 128
_BUSY_SECONDS = 30

_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space; nothing stored was lost.",
    sqlite3.SQLITE_IOERR: "Check the disk's free space and health; nothing stored was lost.",
    sqlite3.SQLITE_CANTOPEN: "Check that its folder can be written, or name another with --db.",
    sqlite3.SQLITE_READONLY: "Check that it can be written, or name another with --db.",
    **dict.fromkeys(
        (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB),
        "It is damaged, or is not a store, and was left as it is. Move it aside to start a new one;"
        " `sqlite3 FILE .recover` may salvage it.",
    ),
}


# sqlite3 searches for a way to convert each value of these types, which takes longer than storing
# it. These adapters change nothing, and end the search early.
for _type, _same in ((bool, int), (bytes, bytes), (type(None), {}.get)):
    sqlite3.adapters.setdefault((_type, sqlite3.PrepareProtocol), _same)


def json_list(values: Iterable[object]) -> str:
    return msgspec.json.encode(list(values)).decode()


class Database:
    def __init__(self, path: Path, connection: aiosqlite.Connection) -> None:
        self.path = path
        self._opened: aiosqlite.Connection | None = connection

    @classmethod
    async def connect(cls, path: Path, options: str = "") -> Self:
        """`options` are SQLite's URI parameters."""
        name = f"{path.as_uri()}?{options}" if options else path
        try:
            connection = await aiosqlite.connect(
                name, timeout=_BUSY_SECONDS, isolation_level=None, uri=bool(options)
            )
        except sqlite3.Error as error:
            raise _explained(path, error) from error
        return cls(path, connection)

    async def close(self) -> None:
        connection, self._opened = self._connection, None
        await connection.close()

    @property
    def _connection(self) -> aiosqlite.Connection:
        if self._opened is None:
            raise StoreError(f"The store {self.path} was opened anew meanwhile. Try again.")
        return self._opened

    async def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """Run one statement of any kind, and return its rows as tuples."""
        try:
            return cast(list[Any], await self._connection.execute_fetchall(sql, parameters))
        except sqlite3.Error as error:
            raise _explained(self.path, error) from error

    async def column(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in await self.rows(sql, parameters)]

    async def value(self, sql: str, parameters: Parameters = ()) -> Any:
        rows = await self.rows(sql, parameters)
        return rows[0][0] if rows else None

    async def each(self, sql: str, parameter_rows: Iterable[Parameters]) -> None:
        try:
            await self._connection.executemany(sql, parameter_rows)
        except sqlite3.Error as error:
            raise _explained(self.path, error) from error

    async def insert(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        """Run an INSERT whose `{}` stands for its VALUES."""
        if not rows:
            return
        one = f"({','.join('?' * len(rows[0]))})"
        end = len(rows) - len(rows) % _ROWS_PER_INSERT
        starts = range(0, end, _ROWS_PER_INSERT)
        if groups := [list(chain(*rows[at : at + _ROWS_PER_INSERT])) for at in starts]:
            await self.each(sql.format(f"VALUES {','.join([one] * _ROWS_PER_INSERT)}"), groups)
        if rest := rows[end:]:
            await self.rows(sql.format(f"VALUES {','.join([one] * len(rest))}"), list(chain(*rest)))

    async def roll_back(self) -> None:
        await self._connection.rollback()


def _explained(path: Path, error: sqlite3.Error) -> StoreError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    kind = StoreBusyError if code == sqlite3.SQLITE_BUSY else StoreError
    advice = _ADVICE.get(code, "Run `ctx-mcp doctor`.")
    return kind(f"Cannot use the store {path}: {error}. {advice}")

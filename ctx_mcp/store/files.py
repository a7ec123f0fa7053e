"""How far each transcript file has been read."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.settings import Settings
from ctx_mcp.store.database import EACH, Database, json_list

Stamp = tuple[int, int]
"""A file's size and modification time in nanoseconds."""

UNFINISHED: Stamp = (-1, -1)
GONE = ""
"""The format noted for a file that cannot be read again."""

# An excluded project's file counts as read only until the exclusions change.
_STILL_VALID = "coalesce(excluded_by = ?, 1)"
_ENDS_TORN = "offset BETWEEN 1 AND size - 3"
"""More than a line end is unread."""
_QUIET_NS = 60 * 10**9


class Cursor(Struct):
    path: str
    stamp: Stamp = UNFINISHED
    """The file's stamp when it was last read to its end."""
    offset: int = 0
    checksum: int = 0
    bad_lines: int = 0
    session: str | None = None
    state: bytes = b""
    version: int = 0
    """That of the reader that read the file's start. Zero if none has."""
    format: str | None = None
    rereading: bool = False
    """This read began again at the start, and replaces the file's cursor once it is finished."""


async def read_stamps(db: Database, settings: Settings) -> dict[str, Stamp]:
    sql = f"SELECT path, size, mtime_ns FROM files WHERE {_STILL_VALID}"
    rows = await db.rows(sql, [json_list(settings.exclude_projects)])
    return {os.fsdecode(path): (size, mtime) for path, size, mtime in rows}


async def load_cursors(db: Database, settings: Settings, paths: Sequence[str]) -> list[Cursor]:
    """A cursor for each path, in order: at the start, for a file that is new."""
    found = {}
    for start in range(0, len(paths), 500):
        some = [os.fsencode(path) for path in paths[start : start + 500]]
        for path, size, mtime, *rest in await db.rows(
            f"""SELECT path, size, mtime_ns, offset, checksum, bad_lines, session, state,
                       version, format
                FROM files WHERE path IN ({",".join("?" * len(some))}) AND {_STILL_VALID}""",
            [*some, json_list(settings.exclude_projects)],
        ):
            found[os.fsdecode(path)] = Cursor(os.fsdecode(path), (size, mtime), *rest)
    return [found.get(path) or Cursor(path) for path in paths]


async def load_rereads(db: Database) -> dict[str, Cursor]:
    """By path, the reads from the start that were interrupted."""
    rows = await db.rows("SELECT path, cursor FROM rereads")
    return {
        os.fsdecode(path): replace(
            msgspec.msgpack.decode(saved, type=Cursor), path=os.fsdecode(path)
        )
        for path, saved in rows
    }


async def read_versions(db: Database) -> list[tuple[str, int, str | None]]:
    """Each file's path, its reader's version, and its format."""
    rows = await db.rows("SELECT path, version, format FROM files")
    return [(os.fsdecode(path), version, format) for path, version, format in rows]


async def note_formats(db: Database, formats: Mapping[str, str]) -> None:
    rows = [(format, os.fsencode(path)) for path, format in formats.items()]
    await db.each("UPDATE files SET format = ? WHERE path = ?", rows)


async def save_cursors(
    db: Database, settings: Settings, cursors: Iterable[Cursor], excluded: set[str]
) -> None:
    """`excluded` names the sessions of which the settings kept something out."""
    exclusions = json_list(settings.exclude_projects)
    rows = []
    written: dict[str | None, int] = {}
    for cursor in await _note_rereads(db, cursors):
        progress = (*cursor.stamp, cursor.offset, cursor.checksum, cursor.bad_lines)
        excluded_by = exclusions if cursor.session in excluded else None
        path = os.fsencode(cursor.path)
        reading = (cursor.state, cursor.version, cursor.format)
        rows.append((path, *progress, cursor.session, excluded_by, *reading))
        written[cursor.session] = max(cursor.stamp[1] // 1_000_000, written.get(cursor.session, 0))
    await db.insert("INSERT OR REPLACE INTO files {}", rows)
    await db.insert(
        """UPDATE sessions SET written_at = max(coalesce(written_at, 0), file.column2)
           FROM ({}) file WHERE id = file.column1""",
        list(written.items()),
    )


async def files_with_bad_lines(db: Database, sessions: Sequence[str] = ()) -> dict[str, int]:
    """The files of these sessions, or of all. A torn last line is bad once its file is quiet."""
    rows = await db.rows(
        f"""SELECT path, bad_lines + ({_ENDS_TORN} AND mtime_ns < ?) FROM files
            WHERE (bad_lines OR {_ENDS_TORN}) {f"AND session IN {EACH}" if sessions else ""}""",
        [time.time_ns() - _QUIET_NS, *([json_list(sessions)] if sessions else [])],
    )
    return {os.fsdecode(path): count for path, count in sorted(rows) if count}


async def _note_rereads(db: Database, cursors: Iterable[Cursor]) -> list[Cursor]:
    """Save the cursors of unfinished rereads apart, and return the others."""
    others, unfinished, finished = [], [], []
    for cursor in cursors:
        path = os.fsencode(cursor.path)
        if cursor.rereading and cursor.stamp == UNFINISHED:
            unfinished.append((path, msgspec.msgpack.encode(replace(cursor, path=""))))
            continue
        others.append(cursor)
        if cursor.rereading:
            finished.append((path,))
    await db.insert("INSERT OR REPLACE INTO rereads {}", unfinished)
    await db.insert("DELETE FROM rereads WHERE path IN ({})", finished)
    return others

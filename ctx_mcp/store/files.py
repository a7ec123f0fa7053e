"""How far each transcript file has been read."""

import os
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ctx_mcp.settings import Settings
from ctx_mcp.store.database import EACH, Database, json_list

Stamp = tuple[int, int]
"""A file's size and modification time in nanoseconds."""

UNFINISHED: Stamp = (-1, -1)

# An excluded project's file counts as read only until the exclusions change.
_STILL_VALID = "coalesce(excluded_by = ?, 1)"


class Cursor(Struct):
    path: str
    stamp: Stamp = UNFINISHED
    """The file's stamp when it was last read to its end."""
    offset: int = 0
    checksum: int = 0
    bad_lines: int = 0
    session: str | None = None
    state: bytes = b""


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
            f"""SELECT path, size, mtime_ns, offset, checksum, bad_lines, session, state FROM files
                WHERE path IN ({",".join("?" * len(some))}) AND {_STILL_VALID}""",
            [*some, json_list(settings.exclude_projects)],
        ):
            found[os.fsdecode(path)] = Cursor(os.fsdecode(path), (size, mtime), *rest)
    return [found.get(path) or Cursor(path) for path in paths]


async def save_cursors(
    db: Database, settings: Settings, cursors: Iterable[Cursor], excluded: set[str]
) -> None:
    """`excluded` names the sessions of which the settings kept something out."""
    exclusions = json_list(settings.exclude_projects)
    rows = []
    written: dict[str | None, int] = {}
    for cursor in cursors:
        progress = (*cursor.stamp, cursor.offset, cursor.checksum, cursor.bad_lines)
        excluded_by = exclusions if cursor.session in excluded else None
        path = os.fsencode(cursor.path)
        rows.append((path, *progress, cursor.session, excluded_by, cursor.state))
        written[cursor.session] = max(cursor.stamp[1] // 1_000_000, written.get(cursor.session, 0))
    await db.insert("INSERT OR REPLACE INTO files {}", rows)
    await db.insert(
        """UPDATE sessions SET written_at = max(coalesce(written_at, 0), file.column2)
           FROM ({}) file WHERE id = file.column1""",
        list(written.items()),
    )


async def files_with_bad_lines(db: Database, sessions: Sequence[str] = ()) -> dict[str, int]:
    """The files of these sessions; by default, of all."""
    sql = "SELECT path, bad_lines FROM files WHERE bad_lines"
    asked = (f"{sql} AND session IN {EACH}", [json_list(sessions)]) if sessions else (sql, [])
    return {os.fsdecode(path): count for path, count in sorted(await db.rows(*asked))}

"""Keeps what hosts record about changes to files.

A record often holds the whole file. It is compressed with the file's previous record as the
dictionary, so that it costs little more than the change.
"""

from collections.abc import AsyncIterator, Iterable, Sequence

import zstandard

from ctx_mcp.errors import StoreError
from ctx_mcp.records import FileRecord
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.text.paths import base_name

_LONGEST_CHAIN = 50
"""Bounds the work of reading one record."""
_CHAINED_FROM_BYTES = 2000
"""A smaller record gains little from a dictionary, and makes a poor one."""


async def add_file_records(db: Database, records: Sequence[FileRecord], version: int) -> None:
    """Call this inside a write. A record is left out if its entry is not stored."""
    if not records:
        return
    new = await _new_or_corrected(db, records, version)
    large = {each.path for each in new if len(each.text) >= _CHAINED_FROM_BYTES}
    latest = await db.rows(
        f"""SELECT path, max(n), depth FROM file_records
            WHERE name IN {EACH} AND path IN {EACH} AND depth >= 0 GROUP BY path""",
        [json_list(map(_name, large)), json_list(large)],
    )
    texts = await _unpacked(db, [n for _, n, _ in latest])
    tips = {path: (n, depth, texts[n]) for path, n, depth in latest}
    last = await db.value("SELECT coalesce(max(n), 0) FROM file_records")
    rows, alone = [], zstandard.ZstdCompressor(level=1).compress
    for n, record in enumerate(new, last + 1):
        data, path = record.text.encode(), record.path
        base, depth, body = None, -1, b""
        if len(record.text) >= _CHAINED_FROM_BYTES:
            depth = 0
            if path in tips and tips[path][1] < _LONGEST_CHAIN:
                base, depth, dictionary = tips[path]
                packer = zstandard.ZstdCompressor(level=3, dict_data=_dictionary(dictionary))
                depth, body = depth + 1, packer.compress(data)
            tips[path] = n, depth, data
        key = (record.entry, path, record.step, _name(path))
        rows.append((n, *key, version, base, depth, body or alone(data)))
    await db.insert("INSERT INTO file_records {}", rows)


async def file_records_of(db: Database, entries: Iterable[str]) -> list[FileRecord]:
    """The records of the entries with these ids, in the order in which they were read."""
    rows = await db.rows(
        f"SELECT n, entry, path, step FROM file_records WHERE entry IN {EACH} ORDER BY n",
        [json_list(entries)],
    )
    texts = await _unpacked(db, [row[0] for row in rows])
    return [
        FileRecord(entry, path, texts[n].decode(), step)
        for n, entry, path, step in rows
        if n in texts
    ]


async def session_file_records(db: Database, session: str) -> AsyncIterator[FileRecord]:
    """Loaded a few at a time, since each may hold a large file."""
    entries = await db.column(
        """SELECT e.id FROM sessions s JOIN session_entries l ON l.session = s.n
           JOIN entries e ON e.n = l.entry WHERE s.id = ? AND NOT l.superseded
           AND e.id IN (SELECT entry FROM file_records) ORDER BY e.at, e.n""",
        [session],
    )
    for start in range(0, len(entries), _LONGEST_CHAIN):
        for record in await file_records_of(db, entries[start : start + _LONGEST_CHAIN]):
            yield record


async def entries_with_file_records(db: Database, name: str) -> list[str]:
    """The ids of the entries with a record of a file of this name, in any folder."""
    return await db.column("SELECT DISTINCT entry FROM file_records WHERE name = ?", [_name(name)])


async def remove_orphaned_file_records(db: Database) -> None:
    """Call this inside the write that removes entries."""
    orphaned = "SELECT n FROM file_records WHERE entry NOT IN (SELECT id FROM entries)"
    await _remove(db, await db.column(orphaned))


async def _new_or_corrected(
    db: Database, records: Sequence[FileRecord], version: int
) -> list[FileRecord]:
    """Also removes the stored records that a later reader has now given again."""
    wanted = {(each.entry, each.path, each.step): each for each in records}
    rows = await db.rows(
        f"""SELECT e.id, r.path, r.step, r.n, r.version FROM entries e
            LEFT JOIN file_records r ON r.entry = e.id WHERE e.id IN {EACH}""",
        [json_list(each.entry for each in records)],
    )
    outdated = []
    for entry, path, step, n, stored_version in rows:
        if (entry, path, step) in wanted and stored_version < version:
            outdated.append(n)
        else:
            wanted.pop((entry, path, step), None)
    await _remove(db, outdated)
    stored = {row[0] for row in rows}
    return [each for each in wanted.values() if each.entry in stored]


async def _remove(db: Database, numbers: list[int]) -> None:
    """A record that stays is first made independent of those that go."""
    if not numbers:
        return
    gone = json_list(numbers)
    sql = f"SELECT n FROM file_records WHERE base IN {EACH} AND n NOT IN {EACH}"
    for n in await db.column(sql, [gone, gone]):
        body = zstandard.compress((await _unpacked(db, [n]))[n])
        await db.rows("UPDATE file_records SET base = NULL, body = ? WHERE n = ?", [body, n])
    await db.rows(f"DELETE FROM file_records WHERE n IN {EACH}", [gone])


async def _unpacked(db: Database, numbers: list[int]) -> dict[int, bytes]:
    """By row number: these records, and the ones that they are compressed against."""
    if not numbers:
        return {}
    rows = await db.rows(
        """WITH RECURSIVE needed (n) AS (
               SELECT value FROM json_each(?)
               UNION SELECT base FROM file_records JOIN needed USING (n))
           SELECT n, base, body FROM needed CROSS JOIN file_records USING (n) ORDER BY n""",
        [json_list(numbers)],
    )
    texts: dict[int, bytes] = {}
    alone = zstandard.ZstdDecompressor()
    try:
        for n, base, body in rows:
            unpacker = zstandard.ZstdDecompressor(_dictionary(texts[base])) if base else alone
            texts[n] = unpacker.decompress(body)
    except (zstandard.ZstdError, KeyError) as error:
        raise StoreError(f"A file's record is damaged: {error}. Run `ctx-mcp doctor`.") from error
    return texts


def _dictionary(data: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(data, zstandard.DICT_TYPE_RAWCONTENT)


def _name(path: str) -> str:
    return base_name(path).lower()

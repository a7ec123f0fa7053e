"""Asks the full-text index, and reads the chunks that it names.

The index answers with keys (see `search_key`). A key tells its entry and roughly its size, so
thousands of candidates can be ranked before any row is read.
"""

from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

from ctx_mcp.records import NEVER
from ctx_mcp.store.chunks import KEYS_PER_ENTRY, STRETCH_BYTES, stretch_of, unpack
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.entries import StoredEntry, select_entries
from ctx_mcp.store.sessions import Scope

MESSAGES = ("user", "assistant")

_MOST_LISTED = 4000
"""A project with more entries is not listed up front: its candidates are checked one by one."""
_MOST_SPANS = 4
_WIDE_GAP = 2000
_FIRST_PAGE = 512

numbers = msgspec.json.Decoder(list[int]).decode


class Filter(Struct, frozen=True):
    scope: Scope = Scope()
    kinds: tuple[str, ...] = ()
    tool: str | None = None
    """Any part of the tool's name, in any case."""
    since: int | None = None
    until: int = NEVER


class SearchArea(Struct):
    """The part of the store that a search covers."""

    db: Database
    filter: Filter
    size: int
    """About how many entries the area has."""
    entries: set[int] | None = None
    """All of the scope's entries, if they are few."""
    spans: Sequence[tuple[int, int]] = ((0, 2**40),)
    """Ranges of row numbers that cover the scope, so that the index skips the rest."""

    def condition(self) -> tuple[str, list[Any]]:
        """SQL that is true for the entries `e` that may be shown, and its parameters."""
        wanted = self.filter
        clauses: dict[str, list[Any]] = {"e.searchable": []}
        if wanted.kinds:
            clauses[f"e.kind IN {EACH}"] = [json_list(wanted.kinds)]
        if wanted.tool:
            clauses["instr(lower(e.tool), lower(?))"] = [wanted.tool]
        if wanted.since is not None:
            clauses["+e.at >= ?"] = [wanted.since]
        if wanted.until != NEVER:
            clauses["+e.at < ?"] = [wanted.until]
        if self.entries is None and wanted.scope != Scope():
            in_scope, parameters = wanted.scope.condition()
            linked = f"""EXISTS (SELECT 1 FROM session_entries l WHERE l.entry = e.n
                         AND +l.session IN (SELECT n FROM sessions s WHERE {in_scope}))"""
            clauses[linked] = parameters
        return " AND ".join(clauses), list(chain(*clauses.values()))

    def within(self, keys: list[int]) -> list[int]:
        if (entries := self.entries) is None:
            return keys
        return [key for key in keys if key // KEYS_PER_ENTRY in entries]


class Candidate(Struct, array_like=True, gc=False):
    """An entry that passed the filter."""

    n: int
    kind: str
    at: int
    size: int
    whole: int | None
    """For a stub, the entry that it stands for."""

    @property
    def is_message(self) -> bool:
        return self.kind in MESSAGES


class Passage(Struct, gc=False):
    """A chunk of an entry's whole text, as stored."""

    entry: int
    offset: int
    line: int
    size: int
    packed: bool
    body: bytes

    def data(self) -> bytes:
        return unpack(self.packed, self.body)


async def open_area(db: Database, wanted: Filter) -> SearchArea:
    if wanted.scope != Scope() and (listing := await _entries_if_few(db, wanted.scope)) is not None:
        return SearchArea(db, wanted, len(listing), listing, _spans(sorted(listing)))
    return SearchArea(db, wanted, await db.value("SELECT coalesce(max(n), 0) FROM entries"))


async def _entries_if_few(db: Database, scope: Scope) -> set[int] | None:
    condition, parameters = scope.condition()
    most = -1 if scope.sessions else _MOST_LISTED
    found = numbers(
        await db.value(
            f"""SELECT json_group_array(entry) FROM (
                    SELECT l.entry FROM sessions s JOIN session_entries l ON l.session = s.n
                    WHERE {condition} LIMIT ?)""",
            [*parameters, most],
        )
    )
    return None if len(found) == most else set(found)


def _spans(entries: list[int]) -> list[tuple[int, int]]:
    """A few ranges that cover `entries`. Other sessions' entries lie between a live one's."""
    gaps = [
        (end - start, start, end) for start, end in pairwise(entries) if end - start > _WIDE_GAP
    ]
    widest = sorted(gaps)[1 - _MOST_SPANS :]
    edges = sorted([*entries[:1], *(edge for gap in widest for edge in gap[1:]), *entries[-1:]])
    return list(zip(edges[::2], edges[1::2], strict=True))


def phrase(words: Iterable[str]) -> str:
    """These words in a row, in the index's query language. Quoted, nothing is an operator."""
    return '"' + " ".join(words).replace('"', " ").replace("\0", " ") + '"'


def any_of(expressions: Iterable[str]) -> str:
    return f"({' OR '.join(expressions)})"


def all_of(expressions: Iterable[str]) -> str:
    return f"({' AND '.join(expressions)})"


async def keys_matching(
    area: SearchArea, expressions: Sequence[str], most: int = -1
) -> list[list[int]]:
    """For each expression, the keys of the chunks that match it, in ascending order."""
    spans = [(first * KEYS_PER_ENTRY, (last + 1) * KEYS_PER_ENTRY) for first, last in area.spans]
    if not (spans and expressions):
        return [[] for _ in expressions]
    matching = (
        "SELECT rowid FROM search WHERE search MATCH given.value AND rowid >= ? AND rowid < ?"
    )
    rows = await area.db.column(
        f"""SELECT (SELECT json_group_array(rowid) FROM (
                {" UNION ALL ".join([matching] * len(spans))} LIMIT ?)) FROM json_each(?) given""",
        [*chain(*spans), most, json_list(expressions)],
    )
    return [area.within(numbers(row)) for row in rows]


async def admitted(area: SearchArea, entries: Iterable[int]) -> list[Candidate]:
    """The entries that pass the filter, newest first."""
    entries = sorted(entries if area.entries is None else area.entries.intersection(entries))
    if not entries:
        return []
    condition, parameters = area.condition()
    rows = await area.db.value(
        f"""SELECT json_group_array(json_array(e.n, e.kind, e.at, e.whole_bytes,
                iif(e.stub_of IS NULL, NULL, (SELECT n FROM entries WHERE id = e.stub_of))))
            FROM json_each(?) given CROSS JOIN entries e ON e.n = given.value WHERE {condition}""",
        [json_list(entries), *parameters],
    )
    found = msgspec.json.decode(rows, type=list[Candidate])
    return sorted(found, key=attrgetter("at", "n"), reverse=True)


async def with_wholes(db: Database, entries: list[Candidate]) -> list[Candidate]:
    """Puts each stub's original before it. The original passes any filter that its stub does."""
    wanted = {each.whole for each in entries if each.whole is not None}
    if not wanted:
        return entries
    wholes = {each.n: each for each in await admitted(SearchArea(db, Filter(), 0), wanted)}
    return [one for each in entries for one in (wholes.get(each.whole or 0), each) if one]


async def newest_first(area: SearchArea) -> AsyncIterator[list[int]]:
    """Pages of entries that together cover the area, from the latest backwards."""
    if area.entries is not None:
        yield list(area.entries)
        return
    since = -(2**63) if area.filter.since is None else area.filter.since
    skipped, size = 0, _FIRST_PAGE
    while page := numbers(
        await area.db.value(
            """SELECT json_group_array(n) FROM (
                   SELECT n FROM entries WHERE at >= ? AND at < ?
                   ORDER BY at DESC, n DESC LIMIT ? OFFSET ?)""",
            [since, area.filter.until, size, skipped],
        )
    ):
        yield page
        skipped, size = skipped + size, size * 2


async def passages_at(db: Database, keys: Iterable[int]) -> list[Passage]:
    """The chunks with these keys, in the keys' order."""
    rows = await db.rows(
        f"""SELECT c.entry, c.offset, c.line, c.size, c.packed, c.body FROM json_each(?) given
            CROSS JOIN entries e ON e.n = given.value ->> 0
            CROSS JOIN chunks c ON c.entry = e.n
            AND c.part = iif(e.has_original, 'original', 'seen')
            AND c.offset BETWEEN given.value ->> 1 AND (given.value ->> 1) + {STRETCH_BYTES - 1}""",
        [json_list((key // KEYS_PER_ENTRY, stretch_of(key)) for key in keys)],
    )
    return [Passage(*row) for row in rows]


async def threads_of(db: Database, entries: Iterable[int]) -> dict[int, str]:
    """For each entry, a name for its conversation: its first session and its subagent."""
    pairs = await db.value(
        """SELECT json_group_object(n, agent || ' ' || coalesce(
                   (SELECT session FROM session_entries WHERE entry = n), ''))
           FROM json_each(?) given CROSS JOIN entries ON n = given.value""",
        [json_list(sorted(entries))],
    )
    return msgspec.json.decode(pairs, type=dict[int, str])


async def text_bytes(db: Database, entries: Iterable[int]) -> int:
    sql = f"SELECT total(whole_bytes) FROM entries WHERE n IN {EACH} AND searchable"
    return int(await db.value(sql, [json_list(entries)]))


async def entries_numbered(db: Database, entries: Iterable[int]) -> dict[int, StoredEntry]:
    found = await select_entries(db, f"WHERE e.n IN {EACH}", [json_list(entries)])
    return {entry.n: entry for entry in found}

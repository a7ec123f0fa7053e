"""Finds the query's very text, in any case."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator

from ctx_mcp.recall.search.matches import Match, Matches
from ctx_mcp.recall.search.query import Query
from ctx_mcp.store.chunks import ENTRY_SHIFT, every_key, unpack
from ctx_mcp.store.search import (
    Area,
    Candidate,
    admitted,
    any_of,
    keys_matching,
    newest_first,
    passages_at,
    phrase,
)

_SORTED_AT_ONCE = 800
"""With more candidates, it is quicker to go through all entries from the newest."""
_FIRST_READ, _LARGEST_READ = 24, 512
_MESSAGES = ("user", "assistant")
_WORD_BYTES = re.compile(rb"\w\w")


async def whole_word_keys(area: Area, query: Query) -> list[int]:
    """The chunks that have the query's words in a row."""
    phrases = [phrase(word.written for word in words) for words in query.readings]
    return (await keys_matching(area, [any_of(phrases)]))[0]


async def find_exact(area: Area, query: Query, keys: Iterable[int] | None, found: Matches) -> None:
    """Look in the chunks with these keys, or else in all, until enough is found."""
    keys_of: defaultdict[int, list[int]] | None = None
    if keys is not None:
        keys_of = defaultdict(list)
        for key in keys:
            keys_of[key >> ENTRY_SHIFT].append(key)
    finder = _Finder(query)
    matches: dict[int, Match] = {}
    size = _FIRST_READ
    async for page in _pages(area, keys_of):
        page.sort(
            key=lambda each: (each.kind == "system", query.is_prose and each.kind not in _MESSAGES)
        )
        entries = {each.n: each for each in page if not found.has(each)}
        wanted = [
            key
            for each in entries.values()
            for key in (every_key(each.n, each.size) if keys_of is None else keys_of[each.n])
        ]
        while wanted:
            for passage in await passages_at(area.db, wanted[:size]):
                if passage.entry not in matches:
                    data = unpack(passage.packed, passage.body)
                    if span := finder.best(data):
                        matches[passage.entry] = Match(
                            entries[passage.entry], passage, data, *span[1:], "exact"
                        )
                        found.add(matches[passage.entry])
            if found.full:
                return
            wanted, size = wanted[size:], min(size * 2, _LARGEST_READ)


async def _pages(area: Area, among: dict[int, list[int]] | None) -> AsyncIterator[list[Candidate]]:
    if among is not None and len(among) <= _SORTED_AT_ONCE:
        yield await admitted(area, among)
        return
    async for page in newest_first(area):
        yield await admitted(area, page if among is None else among.keys() & page)


class _Finder:
    def __init__(self, query: Query) -> None:
        self._forms = [form.encode() for form in query.forms]

    def best(self, data: bytes) -> tuple[int, int, int] | None:
        return min(self._places(data), default=None)

    def _places(self, data: bytes) -> Iterator[tuple[int, int, int]]:
        lowered = data.lower()
        for form in self._forms:
            if (start := lowered.find(form.lower())) >= 0:
                yield 0, start, start + len(form)

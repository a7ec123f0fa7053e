"""Finds the query's exact text, newest first. The index only says where it is worth looking."""

from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import islice, zip_longest

from ctx_mcp.recall.search.matches import Match, Matches
from ctx_mcp.recall.search.query import Query
from ctx_mcp.store.chunks import KEYS_PER_ENTRY, every_key
from ctx_mcp.store.search import (
    Candidate,
    SearchArea,
    admitted,
    any_of,
    keys_matching,
    newest_first,
    passages_at,
    phrase,
    with_wholes,
)
from ctx_mcp.text.spotting import Needle

_SORTED_AT_ONCE = 1000
_FIRST_READ, _LARGEST_READ = 16, 512
_PATIENCE = 100
"""How many chunks are read in search of better matches, before loose ones are accepted."""

_Keys = dict[int, list[int]]
"""Chunks' keys, by entry."""


async def whole_word_keys(area: SearchArea, query: Query) -> list[int]:
    """The chunks that have the query's words in a row."""
    phrases = [phrase(word.written for word in words) for words in query.readings]
    return (await keys_matching(area, [any_of(phrases)]))[0]


async def find_exact(
    area: SearchArea, query: Query, keys: Iterable[int] | None, found: Matches
) -> None:
    """Look in the chunks with these keys, or else in all, until enough is found."""
    among = None if keys is None else _by_entry(keys)
    if among == {}:
        return
    needle = Needle(query.forms, case_matters=not query.is_prose)
    read = 0
    async for page in _pages(area, among):
        ordered = await with_wholes(area.db, _in_order(page, query))
        entries = {each.n: each for each in ordered if not found.has(each)}
        # This is lazy, so that the rest of a huge result is not read once it has matched.
        waiting = (
            key for each in entries.values() for key in _keys_of(each, among) if not found.has(each)
        )
        while batch := list(islice(waiting, min(max(read, _FIRST_READ), _LARGEST_READ))):
            for passage in await passages_at(area.db, batch):
                entry = entries[passage.entry]
                if not found.has(entry) and (spot := needle.find(data := passage.data())):
                    match = Match(entry, passage, data, spot.start, spot.end, "exact")
                    found.add(match, loose=spot.loose)
            read += len(batch)
            if read > _PATIENCE:
                found.release()
            if found.full:
                return


def _in_order(page: list[Candidate], query: Query) -> list[Candidate]:
    """For plain words, messages come first. For a name, the tool result that printed it matters
    as much as its later uses, so results alternate with the other entries."""
    if query.is_prose:
        return sorted(page, key=lambda each: not each.is_message)
    results = [each for each in page if each.kind == "result"]
    others = [each for each in page if each.kind != "result"]
    return [each for pair in zip_longest(results, others) for each in pair if each]


def _by_entry(keys: Iterable[int]) -> _Keys:
    among: _Keys = {}
    for key in sorted(keys):
        among.setdefault(key // KEYS_PER_ENTRY, []).append(key)
    return among


def _keys_of(entry: Candidate, among: _Keys | None) -> Sequence[int]:
    return every_key(entry.n, entry.size) if among is None else among.get(entry.n, ())


async def _pages(area: SearchArea, among: _Keys | None) -> AsyncIterator[list[Candidate]]:
    """Pages of candidates. If there are many, the newest entries come first, to save a sort."""
    if among is None:
        async for page in newest_first(area):
            yield await admitted(area, page)
        return
    left = set(among)
    if len(left) > _SORTED_AT_ONCE:
        async for page in newest_first(area):
            if chosen := left.intersection(page):
                left -= chosen
                yield await admitted(area, chosen)
            if len(page) > len(left):
                break
    yield await admitted(area, left)

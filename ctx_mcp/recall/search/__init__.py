"""Searches the stored texts: for the query as it stands, and then for its words."""

from contextlib import aclosing

from ctx_mcp.recall.search.exact import find_exact, whole_word_keys
from ctx_mcp.recall.search.fragments import fragment_keys
from ctx_mcp.recall.search.matches import How, Match, Matches
from ctx_mcp.recall.search.query import Query, read_query
from ctx_mcp.recall.search.ranked import find_ranked
from ctx_mcp.recall.search.snippets import Snippet, snippet_of
from ctx_mcp.store.chunks import search_key
from ctx_mcp.store.database import Database
from ctx_mcp.store.search import (
    Candidate,
    Filter,
    SearchArea,
    admitted,
    keys_matching,
    newest_first,
    open_area,
    passages_at,
    phrase,
    with_wholes,
)

__all__ = ["How", "Match", "Snippet", "search", "snippet_of"]


async def search(db: Database, written: str, wanted: Filter, limit: int) -> list[Match]:
    """The best matches, or for an empty query the newest entries."""
    area = await open_area(db, wanted)
    if not written:
        return await _newest(area, limit)
    found = Matches(limit)
    for query in read_query(written):
        if not found.full:
            await _find_as_it_stands(area, query, found)
    # A name that was found exactly is not also searched for by its separate words.
    name_found = found and query.is_one_name and not query.is_prose
    if query.words and not (found.full or query.quoted or name_found):
        await find_ranked(area, query, found)
    found.release(host_text=limit)
    return found.listed[:limit]


async def _find_as_it_stands(area: SearchArea, query: Query, found: Matches) -> None:
    keys = await whole_word_keys(area, query) if query.words else None
    await find_exact(area, query, keys, found)
    if query.words and not found.full and await _may_be_a_fragment(area, query, found):
        async with aclosing(fragment_keys(area, query, thorough=not found)) as choices:
            async for keys in choices:
                await find_exact(area, query, keys, found)
                found.release()
                if found.full:
                    break
    found.release(host_text=1)


async def _may_be_a_fragment(area: SearchArea, query: Query, found: Matches) -> bool:
    """A sentence is taken to be of whole words, unless its first or last is no known word."""
    if query.quoted or query.is_one_name or not query.is_prose:
        return True
    if found:
        return False
    edges = [phrase([word.written]) for word in (query.words[0], query.words[-1])]
    return not all(await keys_matching(SearchArea(area.db, Filter(), 0), edges, 1))


async def _newest(area: SearchArea, limit: int) -> list[Match]:
    """The newest entries. A stub is listed as its original, and host text only on request."""
    entries: dict[int, Candidate] = {}
    async for page in newest_first(area):
        shown = await with_wholes(area.db, await admitted(area, page))
        entries |= {
            each.n: each
            for each in shown
            if each.size and each.whole is None and (each.kind != "system" or area.filter.kinds)
        }
        if len(entries) >= limit:
            break
    passages = await passages_at(area.db, [search_key(n, 0, 0) for n in list(entries)[:limit]])
    return [Match(entries[each.entry], each, each.data(), 0, 0, "newest") for each in passages]

"""Searches the stored texts: for the query as it stands, and then for its words."""

from ctx_mcp.recall.search.exact import find_exact, whole_word_keys
from ctx_mcp.recall.search.matches import Match, Matches
from ctx_mcp.recall.search.query import read_query
from ctx_mcp.recall.search.ranked import find_ranked
from ctx_mcp.recall.search.snippets import Snippet, snippet_of
from ctx_mcp.store.chunks import search_key, unpack
from ctx_mcp.store.database import Database
from ctx_mcp.store.search import Area, Filter, admitted, newest_first, open_area, passages_at

__all__ = ["Match", "Snippet", "search", "snippet_of"]


async def search(db: Database, written: str, wanted: Filter, limit: int) -> list[Match]:
    """The best matches, or for an empty query the newest entries."""
    query = read_query(written)
    area = await open_area(db, wanted)
    if not query.text:
        return await _newest(area, limit)
    found = Matches(limit)
    if query.words:
        await find_exact(area, query, await whole_word_keys(area, query), found)
    if not found:
        await find_exact(area, query, None, found)
    if query.words and not found.full and not query.quoted and (" " in query.text or not found):
        await find_ranked(area, query, found)
    return found.best()


async def _newest(area: Area, limit: int) -> list[Match]:
    entries = {}
    async for page in newest_first(area):
        entries |= {each.n: each for each in await admitted(area, page) if each.size}
        if len(entries) >= limit:
            break
    passages = await passages_at(area.db, [search_key(n, 0, 0) for n in list(entries)[:limit]])
    return [
        Match(entries[each.entry], each, unpack(each.packed, each.body), 0, 0, "newest")
        for each in passages
    ]

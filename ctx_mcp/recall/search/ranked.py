"""Ranks entries by the query's words."""

from collections import defaultdict
from math import log

from ctx_mcp.recall.search.matches import Match, Matches
from ctx_mcp.recall.search.query import Query
from ctx_mcp.store.chunks import ENTRY_SHIFT, unpack
from ctx_mcp.store.search import Area, admitted, keys_matching, passages_at, phrase


async def find_ranked(area: Area, query: Query, found: Matches) -> None:
    scores: defaultdict[int, float] = defaultdict(float)
    for keys in await keys_matching(area, [phrase([word.written]) for word in query.words]):
        for key in keys:
            scores[key] += log(1 + area.size / len(keys))
    entries = {each.n: each for each in await admitted(area, {k >> ENTRY_SHIFT for k in scores})}
    ranked = sorted((k for k in scores if k >> ENTRY_SHIFT in entries), key=lambda k: -scores[k])
    for passage in await passages_at(area.db, ranked[: found.wanted * 3]):
        data = unpack(passage.packed, passage.body)
        start = max(0, *(data.lower().find(word.stem.encode()) for word in query.words))
        found.add(Match(entries[passage.entry], passage, data, start, start, "words"))

"""Says where to look for a text that may start or end inside a word."""

import re
from itertools import islice

from ctx_mcp.recall.search.query import Query
from ctx_mcp.store.search import Area, keys_matching, phrase, text_bytes
from ctx_mcp.store.vocabulary import Word, places_of, vocabulary_of
from ctx_mcp.text.english import root_lengths
from ctx_mcp.text.words import UNSPACED

_SCANNED_BYTES = 2_000_000
"""So little is quicker to read through than to look up."""
_FEW_CHUNKS = 200
_MOST_STEMS = 1000
_MOST_PLACES = 60_000


async def fragment_keys(area: Area, query: Query, *, thorough: bool) -> list[int] | None:
    """The chunks that may hold the text inside longer words, or None if any may.

    Unless `thorough`, only what is quick to find: whole words have already matched.
    """
    open_left, open_right = _is_open(query.text[0]), _is_open(query.text[-1])
    if not (open_left or open_right):
        return []
    if area.entries is not None and await text_bytes(area.db, area.entries) < _SCANNED_BYTES:
        return None
    if not thorough and len(query.words) > 1:
        return []
    keys: set[int] = set()
    for words in query.readings:
        found = await _keys_for(area, words, open_left, open_right, thorough)
        if found is None:
            return None if thorough else []
        keys |= found
    return area.within(list(keys))


def _is_open(edge: str) -> bool:
    return edge.isalnum() and not UNSPACED.match(edge)


async def _keys_for(
    area: Area, words: list[Word], open_left: bool, open_right: bool, thorough: bool
) -> set[int] | None:
    keys = None
    if whole := words[open_left : len(words) - open_right]:
        keys = set((await keys_matching(area, [phrase(word.written for word in whole)]))[0])
        if len(keys) <= _FEW_CHUNKS:
            return keys
    stems, unlisted = await vocabulary_of(area.db)
    places = None
    for number, word in enumerate(words):
        left, right = open_left and number == 0, open_right and number == len(words) - 1
        fitting = _stems_with(stems, word, left, right, thorough) if left or right else None
        if fitting is not None:
            found = await places_of(area.db, fitting, number, _MOST_PLACES)
            if found is not None:
                places = found if places is None else places & found
    if places is None:
        return keys
    starts = {key for key, _ in places}
    return (starts if keys is None else starts & keys).union(unlisted)


def _stems_with(stems: str, word: Word, left: bool, right: bool, thorough: bool) -> set[str] | None:
    """The stems of the words that extend `piece` to the left or right. None if they are too many.

    The index keeps no word's ending. So a stem also fits if it has only the start of the piece,
    and the rest could be an ending: if `thorough` that of any longer word, or else its own.
    """
    piece = word.written
    if thorough:
        cuts = [cut for cut in root_lengths(piece) if cut or left]
    else:
        cuts = [len(word.root)] if word.root != piece else []
    if 0 in cuts:
        return None
    shared = min(cuts, default=len(piece))
    rests = [re.escape(piece[shared:]) + ("" if right else "\n")]
    rests += [re.escape(piece[shared:cut]) + "(?:[eil]|le)?\n" for cut in cuts]
    start = ("" if left else "\n") + re.escape(piece[:shared])
    found = re.finditer(f"{start}(?={'|'.join(rests)})", stems)
    ends = [each.end() for each in islice(found, _MOST_STEMS + 1)]
    if len(ends) > _MOST_STEMS:
        return None
    return {stems[stems.rfind("\n", 0, end) + 1 : stems.find("\n", end)] for end in ends}

"""Says where to look for a text that may start or end inside a word.

The index has no word's ending. So a stem fits if it holds the fragment, and also if it holds only
the fragment's start and the rest could be an ending. The second kind is seldom needed.
"""

import re
from collections.abc import AsyncGenerator, Callable
from itertools import islice

from ctx_mcp.recall.search.query import Query
from ctx_mcp.store.search import SearchArea, keys_matching, phrase, text_bytes
from ctx_mcp.store.vocabulary import WORDS_PER_CHUNK, Word, places_of, vocabulary_of, words_of
from ctx_mcp.text.english import root_lengths
from ctx_mcp.text.words import UNSPACED

_SCANNED_BYTES = 2_000_000
"""A scope up to this size is quicker to scan than to look up in the index."""
_FEW_CHUNKS = 200
_TELLING_LENGTH = 4
_USUAL_ENDING = 5
_MOST_STEMS = 1000
_MOST_PLACES = 30_000

_Cuts = Callable[[Word], list[int]]
"""After how many of a fragment's letters the stem of a word with it may end."""


async def fragment_keys(
    area: SearchArea, query: Query, *, thorough: bool
) -> AsyncGenerator[list[int] | None, None]:
    """Ever wider choices of the chunks that may hold the text. None stands for all of them.

    Unless `thorough`, only what is quick to look up.
    """
    open_ends = _is_open(query.text[0]), _is_open(query.text[-1])
    if not any(open_ends):
        return
    if area.entries is not None and await text_bytes(area.db, area.entries) < _SCANNED_BYTES:
        yield None
        return
    if not thorough and len(query.words) > 1:
        return
    tried = []
    for cuts in (_likely_cuts, _all_cuts) if thorough else (_own_cut,):
        if (choice := [cuts(word) for word in query.words]) in tried:
            return
        tried.append(choice)
        found = [await _keys_for(area, words, *open_ends, cuts) for words in query.readings]
        if None in found:
            if thorough:
                yield None
            return
        yield area.within([key for keys in found for key in keys or ()])


def _is_open(edge: str) -> bool:
    """Whether a word could go on past this character. To SQLite, new emoji are letters."""
    is_letter = edge.isalnum() if edge.isascii() else bool(words_of(edge.encode()))
    return is_letter and not UNSPACED.match(edge)


def _own_cut(word: Word) -> list[int]:
    return [] if word.root == word.written else [len(word.root)]


def _all_cuts(word: Word) -> list[int]:
    return root_lengths(word.written)


def _likely_cuts(word: Word) -> list[int]:
    shortest = max(len(word.written) - _USUAL_ENDING, _TELLING_LENGTH)
    return [cut for cut in _all_cuts(word) if cut >= shortest]


async def _keys_for(
    area: SearchArea, words: list[Word], open_left: bool, open_right: bool, cuts: _Cuts
) -> set[int] | None:
    keys = None
    if whole := words[open_left : len(words) - open_right]:
        keys = set((await keys_matching(area, [phrase(word.written for word in whole)]))[0])
        if len(keys) <= _FEW_CHUNKS:
            return keys
    stems, unlisted = await vocabulary_of(area.db)
    starts: set[int] | None = None
    for number, word in enumerate(words):
        left, right = open_left and number == 0, open_right and number == len(words) - 1
        if not (left or right):
            continue
        fitting = _stems_with(stems, word.written, left, right, cuts(word))
        if fitting is None:
            continue
        places = await places_of(area.db, fitting, number, max(_MOST_PLACES, area.size // 2))
        if places is not None:
            starts = set(places) if starts is None else starts.intersection(places)
    if starts is None:
        return keys
    found = {start // WORDS_PER_CHUNK for start in starts}
    return (found if keys is None else found & keys).union(unlisted)


def _stems_with(
    stems: str, piece: str, left: bool, right: bool, cuts: list[int]
) -> set[str] | None:
    """The stems of the words that extend `piece` to the left or right; None for too many."""
    if left and 0 in cuts:
        return None
    cuts = [cut for cut in cuts if cut]
    shared = min(cuts, default=len(piece))
    rests = [re.escape(piece[shared:]) + ("" if right else "\n")]
    # The stemmer may put a letter in the ending's place: happy is "happi", and hoping "hope".
    rests += [re.escape(piece[shared:cut]) + "(?:[eil]|le)?\n" for cut in cuts]
    start = ("" if left else "\n") + re.escape(piece[:shared])
    found = re.finditer(f"{start}(?={'|'.join(rests)})", stems)
    ends = [each.end() for each in islice(found, _MOST_STEMS + 1)]
    if len(ends) > _MOST_STEMS:
        return None
    return {stems[stems.rfind("\n", 0, end) + 1 : stems.find("\n", end)] for end in ends}

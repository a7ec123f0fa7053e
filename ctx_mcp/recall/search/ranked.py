"""Ranks entries by the query's words, and by those of the entries around them.

The index's keys alone pick a round of candidates. Only those are read, and scored in full.
"""

from collections import defaultdict
from collections.abc import AsyncIterator

from ctx_mcp.recall.search.matches import Match, Matches
from ctx_mcp.recall.search.query import Query
from ctx_mcp.recall.search.terms import Term, look_up, terms_of
from ctx_mcp.store.chunks import ENTRY_SHIFT, SIZE_CLASSES, search_key
from ctx_mcp.store.search import Area, Candidate, admitted, passages_at, threads_of, with_wholes
from ctx_mcp.text.spotting import densest

_FIRST_ROUND = 40
_LARGEST_ROUND = 1280

_SHORT = (511).bit_length()
_BY_SIZE = [0.9 ** max(size_class - _SHORT, 0) for size_class in range(SIZE_CLASSES)]
"""A word says less about a long text: a tenth less for each doubling past 512 bytes."""
_REACH = 4
_BY_DISTANCE = [(away, 1 / (abs(away) + 2) if away else 1) for away in range(-_REACH, _REACH + 1)]
"""People do not repeat what was just said, so a word counts in part for the turns around it."""
_ANSWERED = 0.5
"""And this much more for the reply, if it was in a question."""
_SATURATION = 1.2
"""BM25's k1."""
_LESS_TELLING = 0.8
"""For tools' text, and for a message that ends by asking."""
_QUESTION_MARKS = (b"?", "？".encode(), "؟".encode())


async def find_ranked(area: Area, query: Query, found: Matches) -> None:
    terms = terms_of(query)
    for in_full in (False, True):
        complete = await look_up(area, terms, in_full=in_full)
        terms.sort(key=lambda term: -term.weight)
        best = _best_keys(terms, need_all=query.is_one_name)
        async for candidates in _rounds(area, list(best), found):
            for match in await _ranked(area, query, terms, candidates, best):
                found.add(match)
            found.release(host_text=1)
            if found.full:
                return
        # The filter has turned away all that the sample had.
        if complete:
            return


def _best_keys(terms: list[Term], need_all: bool) -> dict[int, int]:
    """Each matching entry's best chunk, the best entry first."""
    scores: dict[int, float] = {}
    shared = set.intersection(*(term.keys for term in terms)) if need_all else None
    for term in terms:
        keys = term.keys if shared is None else shared
        both = {key: scores[key] + term.weight for key in scores.keys() & keys}
        scores |= dict.fromkeys(keys, term.weight) | both
    ordered = sorted(scores, key=lambda key: scores[key] * _BY_SIZE[key % SIZE_CLASSES])
    best = {key >> ENTRY_SHIFT: key for key in ordered}
    return {key >> ENTRY_SHIFT: best[key >> ENTRY_SHIFT] for key in reversed(ordered)}


async def _rounds(area: Area, entries: list[int], found: Matches) -> AsyncIterator[list[Candidate]]:
    start, size = 0, _FIRST_ROUND
    passed: list[Candidate] = []
    while start < len(entries):
        passed += [
            each
            for each in await admitted(area, entries[start : start + size])
            if not found.has(each)
        ]
        start, size = start + size, min(size * 2, _LARGEST_ROUND)
        if len(passed) >= _FIRST_ROUND // 2 or start >= len(entries):
            yield await with_wholes(area.db, passed)
            passed = []


async def _ranked(
    area: Area, query: Query, terms: list[Term], candidates: list[Candidate], best: dict[int, int]
) -> list[Match]:
    entries = {each.n: each for each in candidates if each.n in best}
    if query.is_sentence:
        beside = {n + away for n, each in entries.items() if each.is_message for away in (-1, 1, 2)}
        others = await admitted(area, beside - entries.keys())
        entries |= {each.n: each for each in others if each.is_message}
    keys = {n: best.get(n) or search_key(n, 0, 0) for n in entries}
    passages = await passages_at(area.db, keys.values())
    texts = {passage.entry: passage.data() for passage in passages}
    asking = {
        n
        for n, text in texts.items()
        if entries[n].is_message and any(mark in text for mark in _QUESTION_MARKS)
    }
    scores = await _in_context(area, terms, keys, asking)
    scored = []
    for passage in passages:
        entry, data, key = entries[passage.entry], texts[passage.entry], keys[passage.entry]
        own = [(term.cues, term.weight) for term in terms if key in term.keys]
        at, together = densest(data, own) if own else (0, 0.0)
        score = scores[entry.n]
        if own and entry.size.bit_length() > _SHORT:
            score *= (1 + together / sum(weight for _, weight in own)) / 2
        if not entry.is_message or data.rstrip().endswith(_QUESTION_MARKS):
            score *= _LESS_TELLING
        if score:
            scored.append(
                (score, Match(entry, passage, data, at, at, "words" if own else "nearby"))
            )
    scored.sort(key=lambda each: (each[0], each[1].entry.at), reverse=True)
    return [match for _, match in scored if match.entry.whole not in texts]


async def _in_context(
    area: Area, terms: list[Term], keys: dict[int, int], asking: set[int]
) -> dict[int, float]:
    """BM25, where a neighbour's word counts as a part of one of the entry's own."""
    around = {n + away for n in keys for away, _ in _BY_DISTANCE}
    near = [
        {
            key >> ENTRY_SHIFT: _BY_SIZE[key % SIZE_CLASSES]
            for key in term.keys
            if key >> ENTRY_SHIFT in around
        }
        for term in terms
    ]
    threads = await threads_of(area.db, set(keys).union(*near))
    scores: dict[int, float] = dict.fromkeys(keys, 0.0)
    for term, strengths in zip(terms, near, strict=True):
        counts: defaultdict[int, float] = defaultdict(float)
        for source, strength in strengths.items():
            for away, share in _BY_DISTANCE:
                n = source + away
                if (
                    n in keys
                    and threads.get(n) == threads.get(source)
                    and (away or keys[n] in term.keys)
                ):
                    counts[n] += strength * (share + _ANSWERED * (away == 1 and source in asking))
        for n, count in counts.items():
            scores[n] += term.weight * count / (count + _SATURATION)
    return scores

"""Ranks entries by the query's words, and by those of the entries around them.

The index's keys alone pick a round of candidates. Only those are scored in full, and only
those that could be listed are looked through.
"""

from bisect import insort
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from itertools import chain, islice
from operator import attrgetter

from msgspec import Struct

from ctx_mcp.recall.search.matches import Match, Matches
from ctx_mcp.recall.search.query import Query
from ctx_mcp.recall.search.terms import (
    SHORT_BYTES,
    Term,
    best_first,
    find_keys,
    strength_of,
    terms_of,
)
from ctx_mcp.store.chunks import KEYS_PER_ENTRY, search_key
from ctx_mcp.store.search import (
    Candidate,
    Passage,
    SearchArea,
    admitted,
    passages_at,
    threads_of,
    with_wholes,
)
from ctx_mcp.text.spotting import densest

_ROUND = 32
_MOST_CHECKED_AT_ONCE = 2048

_REACH = 4
_SHARES = {away: 1 / (abs(away) + 2) if away else 1 for away in range(-_REACH, _REACH + 1)}
"""People do not repeat what was just said, so a word counts in part for the turns around it."""
_ANSWERED = 0.5
"""A word in a question counts this much more for the reply to it."""
_SATURATION = 1.2
"""BM25's k1."""
_LESS_TELLING = 0.8
"""The factor on the score of an entry that is no message, or that ends with a question."""
_QUESTION_MARKS = (b"?", "？".encode(), "؟".encode())

_Round = dict[int, Candidate]
"""Entries, by the key of their best chunk."""


class _Contender(Struct, gc=False):
    score: float
    entry: Candidate
    passage: Passage
    terms: list[Term]
    """The terms that the entry itself contains."""
    match: Match | None = None

    def read(self) -> None:
        """Find the terms in the entry's text. They count for less if they are far apart."""
        data, cues = self.passage.data(), [(term.cues, term.weight) for term in self.terms]
        at, together = densest(data, cues) if cues else (0, 0)
        if cues and self.entry.size > SHORT_BYTES:
            self.score *= (1 + together / sum(term.weight for term in self.terms)) / 2
        self.match = Match(self.entry, self.passage, data, at, at, "words" if cues else "nearby")


async def find_ranked(area: SearchArea, query: Query, found: Matches) -> None:
    terms = terms_of(query)
    # The second pass is for a filter that turns away nearly all of a sample.
    for in_full in (False, True):
        complete = await find_keys(area, terms, in_full=in_full)
        terms.sort(key=lambda term: -term.weight)
        keys = best_first(terms, need_all=query.is_one_name)
        async with aclosing(_rounds(area, keys, found)) as rounds:
            async for entries in rounds:
                if query.is_sentence:
                    entries |= await _messages_beside(area, entries)
                _add_best(await _contenders(area, terms, entries), found)
                if found.full:
                    return
        if complete:
            return


async def _rounds(
    area: SearchArea, keys: Iterator[int], found: Matches
) -> AsyncGenerator[_Round, None]:
    size = _ROUND
    passed: dict[int, tuple[int, Candidate]] = {}
    while batch := list(islice(keys, size)):
        best = {key // KEYS_PER_ENTRY: key for key in reversed(batch)}
        for entry in await with_wholes(area.db, await admitted(area, best)):
            if entry.n in best and not found.has(entry):
                passed.setdefault(entry.n, (best[entry.n], entry))
        if len(passed) >= _ROUND * 3 // 4:
            yield dict(passed.values())
            passed = {}
        size = min(size * 2, _MOST_CHECKED_AT_ONCE)
    yield dict(passed.values())


async def _messages_beside(area: SearchArea, entries: _Round) -> _Round:
    """An answer may share no word with the question that it follows."""
    beside = {each.n + away for each in entries.values() if each.is_message for away in (-1, 1, 2)}
    others = await admitted(area, beside - {each.n for each in entries.values()})
    return {search_key(each.n, 0, each.size): each for each in others if each.is_message}


async def _contenders(area: SearchArea, terms: list[Term], entries: _Round) -> list[_Contender]:
    keys = {entry.n: key for key, entry in entries.items()}
    passages = await passages_at(area.db, entries)
    messages = {
        each.entry: each.data() for each in passages if entries[keys[each.entry]].is_message
    }
    asking = {n for n, text in messages.items() if any(map(text.__contains__, _QUESTION_MARKS))}
    scores, own_terms = await _in_context(area, terms, keys, asking)
    contenders = []
    for passage in passages:
        n = passage.entry
        entry, score = entries[keys[n]], scores[n]
        if not entry.is_message or (n in asking and messages[n].rstrip().endswith(_QUESTION_MARKS)):
            score *= _LESS_TELLING
        if score and entry.whole not in keys:
            contenders.append(_Contender(score, entry, passage, own_terms[n]))
    return contenders


def _add_best(contenders: list[_Contender], found: Matches) -> None:
    for match in _words_first(_by_score(contenders)):
        found.add(match)
        if found.full:
            break
    for each in contenders:
        if not found.has(each.entry):
            found.count_if_copy(each.entry, each.passage)
    found.release(host_text=1)


def _by_score(contenders: list[_Contender]) -> Iterator[Match]:
    """Best first. Reading a text can only lower its score, so it is read only when it leads."""
    rank = attrgetter("score", "entry.at")
    waiting = sorted(contenders, key=rank)
    while waiting:
        best = waiting.pop()
        if best.match:
            yield best.match
        else:
            best.read()
            insort(waiting, best, key=rank)


def _words_first(matches: Iterator[Match]) -> Iterator[Match]:
    """Lead with a match that has the query's words, or the search would seem to have failed."""
    nearby = []
    for match in matches:
        if match.how == "words":
            yield match
            break
        nearby.append(match)
    yield from chain(nearby, matches)


async def _in_context(
    area: SearchArea, terms: list[Term], keys: dict[int, int], asking: set[int]
) -> tuple[dict[int, float], dict[int, list[Term]]]:
    """Each entry's score, and the terms that it has itself.

    The score is BM25, where a neighbour's word counts as a part of one of the entry's own.
    """
    near = [
        (n, term, {key // KEYS_PER_ENTRY: key for key in found}, keys[n] in found)
        for n in keys
        for term in terms
        if (found := term.keys_between(n - _REACH, n + _REACH))
    ]
    pairs = [(n, source) for n, _, sources, _ in near for source in sources if source != n]
    threads = await threads_of(area.db, set(chain.from_iterable(pairs))) if pairs else {}
    scores = dict.fromkeys(keys, 0.0)
    own_terms: dict[int, list[Term]] = {n: [] for n in keys}
    for n, term, sources, is_own in near:
        count = 0.0
        if is_own:
            own_terms[n].append(term)
            count = strength_of(keys[n])
        for source, key in sources.items():
            if source != n and threads.get(source) == threads.get(n):
                answered = source == n - 1 and source in asking
                count += strength_of(key) * (_SHARES[n - source] + _ANSWERED * answered)
        scores[n] += term.weight * count / (count + _SATURATION)
    return scores, own_terms

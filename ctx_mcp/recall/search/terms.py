"""The terms that a query is ranked by: what each weighs, and which chunks have it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import groupby, pairwise
from math import log
from operator import itemgetter

from msgspec import Struct, field

from ctx_mcp.recall.search.query import Query
from ctx_mcp.store.chunks import KEYS_PER_ENTRY, SIZE_CLASSES, size_class_of
from ctx_mcp.store.search import SearchArea, all_of, any_of, keys_matching, phrase
from ctx_mcp.text.english import FUNCTION_WORDS, forms_of
from ctx_mcp.text.spotting import cue_for
from ctx_mcp.text.words import UNSPACED

SHORT_BYTES = 511

_BY_SIZE = [0.9 ** max(each - SHORT_BYTES.bit_length(), 0) for each in range(SIZE_CLASSES)]
_MOST_TERMS = 24
_LEAST_COMMON = 1000
_COMMON_SHARE = 64
"""A term is common if more than one entry in this many has it."""
_COMPOUND = re.compile(r"[A-Za-z0-9]+(?:[-_./:]+[A-Za-z0-9]+)+")


class Term(Struct):
    expression: str
    cues: list[str]
    keys: list[int] = field(default_factory=list)
    """The keys of the chunks with this term, in ascending order. Some may repeat."""
    weight: float = 0.0

    def keys_between(self, first: int, last: int) -> list[int]:
        """The term's keys in the entries from `first` to `last`."""
        start = bisect_left(self.keys, first * KEYS_PER_ENTRY)
        return self.keys[start : bisect_left(self.keys, (last + 1) * KEYS_PER_ENTRY, start)]


def terms_of(query: Query) -> list[Term]:
    """The query's words, names like a_b.c, and pairs of characters in scripts without spaces."""
    terms = []
    meaningful = [word for word in query.words if word.written not in FUNCTION_WORDS]
    for unspaced, run in groupby(
        meaningful or query.words, key=lambda word: bool(UNSPACED.match(word.written))
    ):
        words = list(run)
        if unspaced and len(words) > 1:
            pairs = pairwise(word.written for word in words)
            terms += [Term(phrase(pair), [cue_for("".join(pair)), pair[0]]) for pair in pairs]
            continue
        for word in {word.stem: word for word in words}.values():
            forms = forms_of(word.written)
            cues = [word.root if form == word.written else form for form in forms]
            terms.append(Term(any_of(phrase([form]) for form in forms), list(map(cue_for, cues))))
    terms += [
        Term(phrase([name]), [cue_for(name)])
        for name in _COMPOUND.findall(query.text)
        if name != query.text
    ]
    distinct = {term.expression: term for term in terms}.values()
    # A very long query keeps its longest words, which say the most.
    return sorted(distinct, key=lambda term: -len(term.cues[0]))[:_MOST_TERMS]


async def find_keys(area: SearchArea, terms: list[Term], *, in_full: bool) -> bool:
    """Fill in the terms' keys and weights. Returns whether those are all of their keys.

    Unless `in_full`, a common term gets only a sample of its keys and those that could rank high:
    the ones with a rare term too, or with every other common term.
    """
    sampled = area.entries is None and len(terms) > 1 and not in_full
    most = max(_LEAST_COMMON, area.size // _COMMON_SHARE) if sampled else -1
    common, rare = [], []
    found = await keys_matching(area, [term.expression for term in terms], most)
    for term, keys in zip(terms, found, strict=True):
        count = len(keys)
        if count == most:
            common.append(term)
            count = count * area.size // (keys[-1] // KEYS_PER_ENTRY)
        elif keys:
            rare.append(term)
        count = min(count, area.size)
        term.keys, term.weight = keys, log(1 + (area.size - count + 0.5) / (count + 0.5))
    await _add_promising_keys(area, common, rare)
    return not common


async def _add_promising_keys(area: SearchArea, common: list[Term], rare: list[Term]) -> None:
    any_rare = any_of(term.expression for term in rare)
    owners = {all_of([term.expression, any_rare]): [term] for term in common if rare}
    if len(common) > 1:
        owners[all_of(term.expression for term in common)] = common
    for terms, keys in zip(owners.values(), await keys_matching(area, list(owners)), strict=True):
        for term in terms:
            term.keys = sorted(term.keys + keys)


def strength_of(key: int) -> float:
    """A word says less about a long text: a tenth less for each doubling past a short one."""
    return _BY_SIZE[size_class_of(key)]


def best_first(terms: list[Term], *, need_all: bool) -> Iterator[int]:
    """The keys, by the weight of their terms and by their size.

    Keys with the same terms form a group, and most groups weigh too little to be reached.
    """
    groups: list[tuple[float, set[int]]] = []
    seen: set[int] = set()
    for term in terms:
        keys = set(term.keys)
        shared = [(weight + term.weight, both) for weight, old in groups if (both := old & keys)]
        if need_all:
            groups = [(term.weight, keys)] if term is terms[0] else shared
            continue
        lacking = [(weight, rest) for weight, old in groups if (rest := old - keys)]
        groups = [*shared, *lacking, (term.weight, keys - seen)]
        seen |= keys
    groups.sort(key=itemgetter(0), reverse=True)
    waiting: list[tuple[float, list[int]]] = []
    for weight, keys in [*groups, (0.0, set())]:
        while waiting and -waiting[0][0] >= weight:
            yield from heappop(waiting)[1]
        by_size: defaultdict[int, list[int]] = defaultdict(list)
        for key in sorted(keys, reverse=True):
            by_size[size_class_of(key)].append(key)
        for size_class, alike in by_size.items():
            heappush(waiting, (-weight * _BY_SIZE[size_class], alike))

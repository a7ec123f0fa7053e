"""Which lines of a log best explain a failure, judged against the rest of that log.

A program that prints an error and carries on prints it again, so what is spread through a log is
background. A cause tends to be said in one place, near other signs of failure.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import nlargest
from math import log2

from msgspec import Struct

from ctx_mcp.text.digest.page import Text
from ctx_mcp.text.digest.signals import FAILURE, TROUBLE, Signal, read_signal, strongest_sign

# Bounds on work and memory. Far from the ends of a huge log, only blocks with a failure are read.
_BLOCKS_AT_EACH_END = 64
_MOST_SHAPES = 80_000
_MOST_OF_ONE_SIGNAL = 600
_SHORTLIST = 150

_PARTS = 32
_NEAR = 25
_NUMBERS = b"0123456789abcdef"
_LETTERS_ONLY = bytes(
    byte if bytes([byte]).isalpha() or byte > 127 else 32 for byte in range(256)
).lower()


class Repeated(Struct, gc=False):
    """A line, standing for all that differ from it only in their numbers."""

    line: bytes
    first: int
    last: int
    count: int
    signal: Signal


class Suspect(Struct, gc=False):
    found: Repeated
    words: frozenset[bytes]
    score: float


def distinct_lines(text: Text) -> list[Repeated]:
    seen: dict[bytes, Repeated] = {}
    for index, (start, block) in enumerate(text.blocks()):
        is_far = _BLOCKS_AT_EACH_END <= index < text.block_count - _BLOCKS_AT_EACH_END
        if is_far and strongest_sign(block) < FAILURE:
            continue
        block = block.removesuffix(b"\n")
        lines = block.split(b"\n")
        # Zero is not like other numbers: "0 failed" says the opposite of "2 failed".
        shapes = block.replace(b" 0 ", b" o ").translate(None, _NUMBERS).split(b"\n")
        lasts = dict(zip(shapes, range(start, start + len(shapes)), strict=True))
        place = 0
        for shape, count in Counter(shapes).items():
            if known := seen.get(shape):
                known.count += count
                known.last = lasts[shape]
            else:
                place = shapes.index(shape, place)
                signal = read_signal(lines[place])
                seen[shape] = Repeated(lines[place], start + place, lasts[shape], count, signal)
        if len(seen) > _MOST_SHAPES:
            kept = {line.first for line in _thin_out(list(seen.values()))}
            seen = {shape: line for shape, line in seen.items() if line.first in kept}
    return list(seen.values())


def words(line: bytes) -> frozenset[bytes]:
    return frozenset(line[:400].translate(_LETTERS_ONLY).split())


def likeness(some: frozenset[bytes], others: frozenset[bytes]) -> float:
    return len(some & others) / (len(some | others) or 1)


def rank(lines: list[Repeated], line_count: int) -> Iterator[Suspect]:
    """The likeliest cause first, then each time the likeliest that says something new."""
    suspects = _shortlist(_thin_out([line for line in lines if line.signal.weight]), line_count)
    while suspects:
        best = max(suspects, key=lambda suspect: suspect.score)
        suspects.remove(best)
        yield best
        for other in suspects:
            same_form = other.found.signal.sign == best.found.signal.sign
            other.score -= 4 * likeness(best.words, other.words) ** 2 + 0.7 * same_form


def oddities(lines: list[Repeated], among: list[Repeated]) -> list[Repeated]:
    """Those of `among` whose wording is new to the log, the newest wording first."""
    sample = lines[:: len(lines) // 1500 + 1]
    uses = Counter(word for line in sample for word in words(line.line))
    usual = {word for word, count in uses.items() if count > 2}
    odd = []
    for line in among:
        its_words = words(line.line)
        if line.count < 3 and (new := len(its_words - usual)) > 1 + len(its_words) // 5:
            odd.append((min(new, 5) + new / len(its_words), line.first, line))
    return [line for *_, line in sorted(odd, reverse=True)]


def _shortlist(lines: list[Repeated], line_count: int) -> list[Suspect]:
    suspects = [Suspect(line, words(line.line), line.signal.weight) for line in lines]
    # The parts of the log in which each sign occurs, and each word beside it, as bits.
    of_sign: dict[int, int] = defaultdict(int)
    of_word: dict[int, dict[bytes, int]] = defaultdict(lambda: defaultdict(int))
    part_length = max(line_count / _PARTS, _NEAR)
    for suspect in suspects:
        line = suspect.found
        first, last = 1 << int(line.first / part_length), 1 << int(line.last / part_length)
        parts = first | last | (last - first if line.count > 4 else 0)
        of_sign[line.signal.sign] |= parts
        places = of_word[line.signal.sign]
        for word in suspect.words:
            places[word] |= parts
    for suspect in suspects:
        sign = suspect.found.signal.sign
        spreads = sorted(of_word[sign][word].bit_count() for word in suspect.words) or [1]
        # Not the rarest word, which in a line of background is just the name of some item.
        wording = spreads[len(spreads) // 3]
        suspect.score -= 1.5 * log2(wording) + 0.3 * log2(of_sign[sign].bit_count())

    suspects = nlargest(_SHORTLIST, suspects, key=lambda suspect: suspect.score)
    strong = sorted(suspect.found.first for suspect in suspects if suspect.score >= TROUBLE)
    for suspect in suspects:
        at = suspect.found.first
        neighbours = bisect(strong, at + _NEAR) - bisect(strong, at - _NEAR) - (at in strong)
        suspect.score += min(neighbours, 2) / 2 + (line_count - suspect.found.last < 4 * _NEAR)
    return sorted(suspects, key=lambda suspect: suspect.found.first)


def _thin_out(lines: list[Repeated]) -> list[Repeated]:
    """Some lines of every signal, so that a flood of one kind of line cannot hide another."""
    by_signal: dict[Signal, list[Repeated]] = defaultdict(list)
    for line in lines:
        by_signal[line.signal].append(line)
    kept = []
    for alike in by_signal.values():
        if len(alike) > _MOST_OF_ONE_SIGNAL:
            # Lines from one template hold about as many words, so the odd counts are the news.
            spaces = [line.line.count(b" ") for line in alike]
            usual = Counter(spaces)
            step = len(alike) * 3 // _MOST_OF_ONE_SIGNAL
            alike = [
                line
                for place, (line, count) in enumerate(zip(alike, spaces, strict=True))
                if usual[count] < 10 or place % step == 0 or not 50 < place < len(alike) - 50
            ]
        kept += alike
    return kept

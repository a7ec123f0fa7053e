"""Which lines of a log best explain a failure, judged against the rest of that log.

A program that prints an error and carries on prints it again, so what is spread through a log is
background. A cause tends to be said in one place, near other signs of failure.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from heapq import nlargest
from math import log2
from operator import itemgetter

from msgspec import Struct

from ctx_mcp.text.digest.repeats import Repeated, thin_out
from ctx_mcp.text.failures import TROUBLE

_SHORTLIST = 150

_PARTS = 32
_NEAR = 25
_EXCEPTIONS = (b"error", b"exception")
_LETTERS_ONLY = bytes(
    byte if bytes([byte]).isalpha() or byte > 127 else 32 for byte in range(256)
).lower()


class Suspect(Struct, gc=False):
    found: Repeated
    words: frozenset[bytes]
    score: float


def words(line: bytes) -> frozenset[bytes]:
    return frozenset(line[:400].translate(_LETTERS_ONLY).split())


def likeness(some: frozenset[bytes], others: frozenset[bytes]) -> float:
    return len(some & others) / (len(some | others) or 1)


def rank(lines: list[Repeated], line_count: int) -> Iterator[Suspect]:
    """The likeliest cause first, then each time the likeliest that says something new."""
    suspects = _shortlist(thin_out([line for line in lines if line.signal.weight]), line_count)
    while suspects:
        best = max(suspects, key=lambda suspect: suspect.score)
        suspects.remove(best)
        yield best
        for other in suspects:
            same_form = other.found.signal.sign == best.found.signal.sign
            other.score -= 4 * likeness(best.words, other.words) ** 2 + 0.7 * same_form


def oddities(lines: list[Repeated], among: list[Repeated]) -> list[Repeated]:
    """The lines of `among` whose wording is new to the log, the newest wording first."""
    sample = lines[:: len(lines) // 1500 + 1]
    uses = Counter(word for line in sample for word in words(line.line))
    usual = {word for word, count in uses.items() if count > 2}
    odd = []
    for line in among:
        its_words = words(line.line)
        if line.count < 3 and (new := len(its_words - usual)) > 1 + len(its_words) // 5:
            odd.append((min(new, 5) + new / len(its_words), line.first, line))
    return [line for *_, line in sorted(odd, key=itemgetter(0, 1), reverse=True)]


def _shortlist(lines: list[Repeated], line_count: int) -> list[Suspect]:
    suspects = [Suspect(line, words(line.line), line.signal.weight) for line in lines]
    _discount_background(suspects, line_count)
    suspects = nlargest(_SHORTLIST, suspects, key=lambda suspect: suspect.score)
    suspects.sort(key=lambda suspect: suspect.found.first)
    strong = sorted(suspect.found.first for suspect in suspects if suspect.score >= TROUBLE)
    for suspect in suspects:
        at = suspect.found.first
        neighbours = bisect(strong, at + _NEAR) - bisect(strong, at - _NEAR) - (at in strong)
        suspect.score += min(neighbours, 2) / 2 + (line_count - suspect.found.last < 4 * _NEAR)
    return suspects


def _discount_background(suspects: list[Suspect], line_count: int) -> None:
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
        # The rarest word is not used: in a routine line it is just the name of some item.
        wording = spreads[len(spreads) // 3]
        suspect.score -= 1.5 * log2(wording) + 0.3 * log2(of_sign[sign].bit_count())
        # Among exceptions that are logged all the time, a new class stands out.
        classes = (word for word in suspect.words if word.endswith(_EXCEPTIONS))
        if of_sign[sign].bit_count() > 3:
            suspect.score += 1.5 * any(of_word[sign][name].bit_count() == 1 for name in classes)
    # If one form of error occurs throughout, its last line most likely ended the run.
    for latest in {one.found.signal.sign: one for one in suspects}.values():
        latest.score += 0.5 * (of_sign[latest.found.signal.sign].bit_count() > 3)

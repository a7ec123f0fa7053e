"""Logs, and any text of no other kind: the likeliest causes of failure, the end, repeats folded."""

from collections.abc import Iterable
from itertools import islice

from ctx_mcp.text.digest.excerpts import details, has_words, plain, shorten
from ctx_mcp.text.digest.page import Page, Text
from ctx_mcp.text.digest.repeats import Repeated, fold
from ctx_mcp.text.digest.suspects import likeness, oddities, rank, words
from ctx_mcp.text.failures import DIAGNOSIS, TROUBLE
from ctx_mcp.text.terminal import readable

HEADING = "Selected lines, by number. [×N] counts lines alike."
_CAUSE_WIDTH, _WIDTH = 300, 160
_MOST_SUSPECTS = 30
_FEW_KINDS = 20
_ROOMY = 600


def log_digest(text: Text, room: int) -> str:
    log = _Log(text, room)
    suspects = [(one.score, one.found) for one in islice(rank(log.lines, log.end), _MOST_SUSPECTS)]
    best = suspects[0][0] if suspects else 0
    causes = [found for score, found in suspects if score >= max(TROUBLE - 1, best - 8)]
    if not causes and log.end < 12:
        return _both_ends(text, room)
    start, end = range(1, min(log.end, 100)), range(log.end, max(log.end - 100, 0), -1)
    kinds = [line.first for line in log.lines[:100]]

    log.explain(causes[:1], most_details=1)
    if not causes:
        log.add(start, share=0.25, most=6)
    log.add(end, share=0.3, most=1)
    log.explain(causes, most_details=4, leave=0.3 if room > _ROOMY else 0)
    log.add(end, share=0.2, most=5 if room > _ROOMY else 1)
    if len(log.lines) <= _FEW_KINDS:  # With few kinds of line, show each change of kind.
        log.add(kinds, share=0.4, most=_FEW_KINDS)
    if best < DIAGNOSIS:
        log.add_news(log.odd_anywhere(), share=0.2)
    log.add_news(log.odd_near(causes[:3]), share=0.15)
    log.add(start, share=0.1, most=1)
    log.explain(causes, most_details=4)
    log.add_news(log.most_repeated(), share=0.15)
    log.add_news((found for _, found in suspects), share=0.2)
    if not causes:
        log.add_news(log.lines[:: len(log.lines) // 6 + 1], share=0.25)
        log.add(kinds, share=1, most=len(kinds))
    return str(log.page) or _both_ends(text, room)


def _both_ends(text: Text, room: int) -> str:
    half = max((room - 3) // 2, 1)
    head, tail = readable(text.data[: half * 4]), readable(text.data[-half * 4 :])
    if text.size <= half * 4 and len(head) <= room:
        return head
    return f"{head[:half]}\n…\n{tail[-half:]}"


class _Log:
    """A log's lines, and the ways of adding them to its page."""

    def __init__(self, text: Text, room: int) -> None:
        self.text, self.room, self.end = text, room, text.line_count
        self.page = Page(room, HEADING if room > _ROOMY else "")
        folded = fold(text)
        self.lines, self._or_more = folded.lines, "" if folded.is_complete else "+"
        self._by_first = {line.first: line for line in self.lines}
        self._shown: dict[str, frozenset[bytes]] = {}

    def explain(self, causes: list[Repeated], most_details: int, leave: float = 0) -> None:
        """Add causes with their details, until only the share `leave` of the page is left."""
        for place, cause in enumerate(causes):
            if self.page.left <= self.room * leave:
                return
            width = _CAUSE_WIDTH if place < 3 else (_CAUSE_WIDTH + _WIDTH) // 2
            if place == 0:
                width = min(width, self.page.width_for(cause.first))
            if self._put(cause.first, cause.line, width, cause.count):
                lines = details(self.text, cause.first)
                self.add(lines, share=0.25, most=most_details if place < 3 else 2)

    def add(self, numbers: Iterable[int], share: float, most: int) -> None:
        """Add up to `most` lines, until they have taken this share of the page."""
        stop = self.page.left - self.room * share
        worded = (at for at in numbers if has_words(plain(self.text.line(at))))
        for number in islice(worded, most):
            found = self._by_first.get(number)
            line, count = (found.line, found.count) if found else (self.text.line(number), 1)
            if self.page.left <= stop or not self._put(number, line, _WIDTH, count):
                return

    def add_news(self, lines: Iterable[Repeated], share: float) -> None:
        """As `add`, leaving out lines much like one that is on the page."""
        news = (line.first for line in islice(lines, 100) if not self._is_old(line.line))
        self.add(news, share, most=8)

    def odd_near(self, causes: list[Repeated]) -> list[Repeated]:
        numbers = {cause.first + step for cause in causes for step in range(-6, 13)}
        near = [self._by_first[number] for number in numbers if number in self._by_first]
        return oddities(self.lines, near) if near else []

    def odd_anywhere(self) -> list[Repeated]:
        # If many lines are unusual, as in prose, being unusual says nothing about a line.
        if len(oddities(self.lines, self.lines[:: len(self.lines) // 500 + 1])) > 100:
            return []
        odd = oddities(self.lines, self.lines[-12_000:])
        return odd if len(odd) <= max(10, self.end // 50) else []

    def most_repeated(self) -> list[Repeated]:
        often = [line for line in self.lines if line.count > max(self.end / 20, 9)]
        return sorted(often, key=lambda line: -line.count)

    def _is_old(self, raw: bytes) -> bool:
        its_words = words(plain(raw).encode())
        return any(likeness(its_words, shown) > 0.5 for shown in self._shown.values())

    def _put(self, number: int, raw: bytes, width: int, count: int) -> bool:
        """Add the line to the page. False if there was no room."""
        repeats = f" [×{count:,}{self._or_more}]" if count > 1 else ""
        line = shorten(plain(raw), width - len(repeats))
        if line in self._shown and number != self.end:
            return True
        if fits := self.page.add(number, line + repeats):
            self._shown[line] = words(line.encode())
        return fits

"""Collects a search's matches, so that repeated texts do not crowd out the others."""

from collections import Counter
from operator import itemgetter
from typing import Literal

from msgspec import Struct, field

from ctx_mcp.store.search import Candidate, Passage

How = Literal["exact", "words", "nearby", "newest"]
"""A nearby entry has none of the words itself, and stands beside one that does."""

_ALIKE_BYTES = 80


class Match(Struct):
    entry: Candidate
    passage: Passage
    data: bytes
    """The passage, unpacked."""
    start: int
    end: int
    how: How
    repeats: int = 0
    """How many other entries with the very same text were met."""

    def surroundings(self) -> bytes:
        """The match's line without its line number, which varies between reads of a file."""
        before = self.data[max(self.start - _ALIKE_BYTES, 0) : self.start].rpartition(b"\n")[2]
        after = self.data[self.end : self.end + _ALIKE_BYTES].partition(b"\n")[0]
        return before.lstrip(b" \t0123456789") + self.data[self.start : self.end] + after


class Matches(Struct):
    """Takes matches best first, and holds some back.

    `listed` only grows, and `wanted` decides nothing but when to stop. So a search for more hits
    begins with the same ones, and pages neither skip nor repeat.
    """

    wanted: int
    listed: list[Match] = field(default_factory=list)
    _lesser: list[tuple[int, Match]] = field(default_factory=list)
    """Loose matches, and those whose line is already listed, each with how often it is."""
    _host_text: list[Match] = field(default_factory=list)
    _entries: set[int] = field(default_factory=set)
    _texts: dict[tuple[str, bytes], Match] = field(default_factory=dict)
    _lines: Counter[bytes] = field(default_factory=Counter)

    @property
    def full(self) -> bool:
        return len(self.listed) >= self.wanted

    def __bool__(self) -> bool:
        return bool(self._entries)

    def has(self, entry: Candidate) -> bool:
        return entry.n in self._entries or entry.whole in self._entries

    def add(self, match: Match, *, loose: bool = False) -> None:
        entry = match.entry
        if self.has(entry):
            return
        self._entries |= {entry.n, entry.whole or entry.n}
        if self.count_if_copy(entry, match.passage):
            return
        if match.passage.size == entry.size:
            self._texts[entry.kind, match.passage.body] = match
        if entry.kind == "system":
            self._host_text.append(match)
            return
        line = match.surroundings()
        if loose or self._lines[line]:
            self._lesser.append((self._lines[line], match))
        else:
            self.listed.append(match)
        self._lines[line] += 1

    def count_if_copy(self, entry: Candidate, passage: Passage) -> bool:
        first = self._texts.get((entry.kind, passage.body)) if passage.size == entry.size else None
        if first:
            first.repeats += 1
        return first is not None

    def release(self, host_text: int = 0) -> None:
        """List the matches that were held back, and up to `host_text` in text that hosts wrote."""
        self.listed += [match for _, match in sorted(self._lesser, key=itemgetter(0))]
        self.listed += self._host_text[:host_text]
        self._lesser, self._host_text = [], self._host_text[host_text:]

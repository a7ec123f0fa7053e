"""What the searches find, and the list that keeps repeats from crowding it."""

from typing import Literal

from msgspec import Struct, field

from ctx_mcp.store.search import Candidate, Passage

How = Literal["exact", "words", "nearby", "newest"]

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
        """Its line, less the numbers that tell one reading of a file from the next."""
        before = self.data[max(self.start - _ALIKE_BYTES, 0) : self.start].rpartition(b"\n")[2]
        after = self.data[self.end : self.end + _ALIKE_BYTES].partition(b"\n")[0]
        return before.lstrip(b" \t0123456789") + self.data[self.start : self.end] + after


class Matches(Struct):
    """Takes matches best first."""

    wanted: int
    fresh: list[Match] = field(default_factory=list)
    stale: list[Match] = field(default_factory=list)
    """Host text, and lines that a better match already shows. They follow the others."""
    entries: set[int] = field(default_factory=set)
    texts: dict[tuple[str, bytes], Match] = field(default_factory=dict)
    lines: set[bytes] = field(default_factory=set)

    @property
    def full(self) -> bool:
        return len(self.fresh) >= self.wanted

    def __len__(self) -> int:
        return len(self.fresh) + len(self.stale)

    def has(self, entry: Candidate) -> bool:
        return entry.n in self.entries or entry.whole in self.entries

    def add(self, match: Match) -> None:
        entry = match.entry
        if self.has(entry):
            return
        self.entries.add(entry.n)
        if len(match.data) == entry.size:
            first = self.texts.setdefault((entry.kind, match.passage.body), match)
            if first is not match:
                first.repeats += 1
                return
        line = match.surroundings()
        (self.stale if entry.kind == "system" or line in self.lines else self.fresh).append(match)
        if entry.kind != "system":
            self.lines.add(line)

    def best(self) -> list[Match]:
        ordered = sorted(self.fresh + self.stale, key=lambda match: match.how != "exact")
        return ordered[: self.wanted]

"""Fits quotations into sections, inside a number of bytes."""

from collections.abc import Iterable
from itertools import groupby

from msgspec import Struct, field

from ctx_mcp.text.masking import masked_line

_GAP = " … "
_STOPS = tuple(".!?:;,…。！？")
_SHORTEST_CUT = 60
_MISSES = 20
"""After so many quotations that do not fit, a section counts as full."""


class Quote(Struct, gc=False):
    entry: str
    place: tuple[int, int]
    """Of its entry in the conversation, and of the sentence in its entry."""
    text: str
    """Not yet masked or cut."""
    worth: float
    remark: str = ""
    longest: int = 280


class Section(Struct):
    heading: str
    share: float
    """Of the page: what it may take before the others have had their turn."""
    waiting: list[Quote]
    taken: list[tuple[Quote, str]] = field(default_factory=list)

    def fill(self, room: int, least_worth: float = 0) -> int:
        """Take the best quotations that fit, and return the bytes that they use."""
        self.waiting.sort(key=lambda quote: (quote.worth, quote.place))
        left, passed = room, list[Quote]()
        texts = {text for _, text in self.taken}
        entries = {quote.entry for quote, _ in self.taken}
        while self.waiting and self.waiting[-1].worth >= least_worth and len(passed) < _MISSES:
            quote = self.waiting.pop()
            text = masked_line(quote.text, quote.longest)
            frame = size_of(quote.remark) + size_of(
                _GAP if quote.entry in entries else f"\n- [{quote.entry}] "
            )
            if not self.taken:
                # A section's best quotation is shortened rather than left out.
                frame += heading_size(self.heading)
                text = cut(text, left - frame) if left - frame >= _SHORTEST_CUT else text
            if text in texts:
                continue
            if frame + size_of(text) > left:
                passed.append(quote)
                continue
            left -= frame + size_of(text)
            self.taken.append((quote, text))
            texts.add(text)
            entries.add(quote.entry)
        self.waiting += passed
        return room - left

    def render(self) -> str:
        lines = []
        in_order = sorted(self.taken, key=lambda taken: taken[0].place)
        for entry, quotes in groupby(in_order, lambda taken: taken[0].entry):
            line, last = f"- [{entry}]", None
            for quote, text in quotes:
                if last not in (None, quote.place[1] - 1):
                    line += _GAP
                else:
                    line += " " if last is None or line.endswith(_STOPS) else "; "
                line, last = line + text + quote.remark, quote.place[1]
            lines.append(line)
        return titled(self.heading, lines)


def titled(heading: str, lines: Iterable[str]) -> str:
    body = "\n".join(lines)
    return f"## {heading}\n{body}" if body else ""


def heading_size(heading: str) -> int:
    return size_of(f"\n\n## {heading}")


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def cut(text: str, room: int) -> str:
    """At most `room` bytes of it."""
    if size_of(text) <= room:
        return text
    kept = text.encode(errors="replace")[: max(0, room - size_of("…"))].decode(errors="ignore")
    return kept and kept + "…"

"""A page of quotations, of which the most informative that fit are shown, in order."""

import re
from collections import Counter
from collections.abc import Iterable
from heapq import heapify, heappop, heappush
from math import log2

from msgspec import Struct

from ctx_mcp.text.lines import cut, size_of
from ctx_mcp.text.prose import STOPS

_GAP = " …"
_ENDS_WITH_ADDRESS = re.compile(r"://\S*$")
_SHORTEST_CUT = 30
_HANDICAP = 25
"""Bytes added to each quotation's price, so that the page does not fill with fragments."""
_FADING = 0.4
"""The share of its weight that a term keeps each time that it is shown."""


class Piece(Struct, gc=False, eq=False):
    """A quotation, or else a label, which starts a line."""

    text: str
    needs: "Piece | None"
    """It is never shown without this one, which may need another."""
    worth: float
    terms: frozenset[str]
    size: int
    """With room for a gap before it."""
    is_shown: bool = False


class Page:
    def __init__(self, room: int) -> None:
        self._room = self._left = room
        self._pieces: list[Piece] = []

    def add(
        self, text: str, needs: Piece | None, worth: float = 0, terms: frozenset[str] = frozenset()
    ) -> Piece:
        """One with no worth is shown only by `show`, or for another that needs it."""
        size = size_of(text) + (0 if text.startswith("\n") else size_of(f":{_GAP} "))
        self._pieces.append(piece := Piece(text, needs, worth, terms, size))
        return piece

    def section(self, title: str, lines: Iterable[str]) -> list[Piece]:
        heading = self.add(f"\n\n## {title}", None)
        return [self.add(f"\n- {line}", heading) for line in lines]

    def show(self, pieces: Iterable[Piece], share: float) -> None:
        """Show those that fit in a share of the page, in this order of need."""
        reserved = max(self._left - int(self._room * share), 0)
        for piece in pieces:
            if _size(missing := _missing(piece)) <= self._left - reserved:
                self._take(missing)

    def insist(self, piece: Piece) -> None:
        """Show it, shortened if it must be."""
        kept = piece.size - max(_size(_missing(piece)) - self._left, 0)
        if piece.size > kept >= _SHORTEST_CUT:
            piece.text, piece.size = cut(piece.text, kept), kept
        self.show([piece], 1)

    def fill(self) -> None:
        """Spend the rest on what says the most that is new, per byte."""
        pieces, self._left = self._pieces, self._room - size_of(self.render())
        # What a session comes back to matters more than what it mentions once.
        counts = Counter(term for piece in pieces for term in piece.terms)
        weights = {term: 1 + log2(min(count, 16)) / 4 for term, count in counts.items()}
        shown = [piece for piece in pieces if piece.is_shown]
        for term in (term for piece in shown for term in piece.terms):
            weights[term] *= _FADING
        texts = {piece.text.removeprefix("\n- ") for piece in shown}

        def merit(missing: list[Piece]) -> float:
            news = [
                each.worth * sum(sorted(map(weights.__getitem__, each.terms))) for each in missing
            ]
            return sum(news) / (_size(missing) + _HANDICAP)

        queue = [(-merit(_missing(each)), at) for at, each in enumerate(pieces) if each.worth]
        heapify(queue)
        while queue and self._left > _SHORTEST_CUT:
            missing = _missing(pieces[at := heappop(queue)[1]])
            if not missing or _size(missing) > self._left or missing[0].text in texts:
                continue
            # Merit mostly falls as the page fills, so only the best needs to be worked out anew.
            if queue and (fallen := -merit(missing)) > queue[0][0]:
                heappush(queue, (fallen, at))
                continue
            self._take(missing)
            texts.add(missing[0].text)
            for term in (term for piece in missing for term in piece.terms):
                weights[term] *= _FADING

    def render(self) -> str:
        parts, last, skipped = [], None, False
        for piece in self._pieces:
            if piece.is_shown:
                parts += [_joint(last, piece, skipped) if last else "", piece.text]
                last = piece
            skipped = not piece.is_shown
        return "".join(parts).lstrip()

    def _take(self, missing: list[Piece]) -> None:
        self._left -= _size(missing)
        for piece in missing:
            piece.is_shown = True


def _joint(before: Piece, piece: Piece, skipped: bool) -> str:
    if piece.text.startswith("\n"):
        return ""
    if before.text.startswith("\n") or piece.text.startswith("("):
        return " "
    if before.text.endswith(STOPS) or _ENDS_WITH_ADDRESS.search(before.text[-300:]):
        return f"{_GAP * skipped} "
    return f"{':' if piece.needs is before else '' if skipped else ';'}{_GAP * skipped} "


def _missing(piece: Piece | None) -> list[Piece]:
    missing = []
    while piece and not piece.is_shown:
        missing.append(piece)
        piece = piece.needs
    return missing


def _size(pieces: list[Piece]) -> int:
    return sum([each.size for each in pieces])

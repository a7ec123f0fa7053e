"""Finds where a query occurs in a text: exactly as written, or as scattered words."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from ctx_mcp.text.terminal import CODES
from ctx_mcp.text.words import UNSPACED, looks_like_json

_PLACES_TRIED = 12
_WINDOW = 200
"""Words within this many characters of each other are taken to be about one thing."""

_WORD_CHARACTERS = re.compile(rb"\w\w")
_ESCAPES = (b"\\n", b"\\t", b"\\r")
_PLAIN_BYTES = bytes(
    ord(chr(byte).lower()) if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)
)


class Spot(Struct, gc=False):
    start: int
    end: int
    loose: bool
    """The match differs in case, or is part of a longer name."""


class Needle:
    """A text to find in any case. `forms` are the ways that it may be written."""

    def __init__(self, forms: Sequence[str], *, case_matters: bool) -> None:
        self._forms = [form.encode() for form in forms]
        self._lowered = [form.lower() for form in self._forms]
        self._case_matters = case_matters
        # bytes.lower knows only ASCII.
        cased = [form for form in forms if form.swapcase().encode() != form.encode().swapcase()]
        self._pattern = re.compile(b"|".join(map(_in_any_case, cased))) if cased else None

    def find(self, data: bytes) -> Spot | None:
        """The first match that is not loose, or else the first match."""
        lowered, first = data.lower(), None
        if not (self._pattern or any(map(lowered.__contains__, self._lowered))):
            return None
        for start, end in islice(self._places(lowered), _PLACES_TRIED * 4):
            other_case = self._case_matters and data[start:end] not in self._forms
            if not (other_case or _splits_a_word(data, start) or _splits_a_word(data, end)):
                return Spot(start, end, False)
            first = first or Spot(start, end, True)
        return first

    def _places(self, lowered: bytes) -> Iterator[tuple[int, int]]:
        for form in self._lowered:
            start = -1
            while (start := lowered.find(form, start + 1)) >= 0:
                yield start, start + len(form)
        if self._pattern:
            yield from (found.span() for found in self._pattern.finditer(lowered))


def _in_any_case(text: str) -> bytes:
    cases = ({each, each.lower(), each.upper(), each.upper().lower()} for each in text)
    return b"".join(
        b"(?:%s)" % b"|".join({re.escape(case.encode().lower()) for case in each}) for each in cases
    )


def _splits_a_word(data: bytes, at: int) -> bool:
    return (
        at > 0 and bool(_WORD_CHARACTERS.match(data, at - 1)) and data[at - 2 : at] not in _ESCAPES
    )


class _PlainCharacters(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        if not UNSPACED.match(character):
            base = unicodedata.normalize("NFD", character)[0]
            character = (base if base.isascii() else character).lower()[0]
            character = character if character.isalnum() else " "
        self[code] = character
        return character


_plain_characters = _PlainCharacters()


def cue_for(start: str) -> str:
    """The substring that `densest` looks for, to find the words that begin with `start`."""
    cue = start.translate(_plain_characters)
    return cue if UNSPACED.match(cue) else f" {cue.lstrip()}"


def densest(data: bytes, wanted: Sequence[tuple[Sequence[str], float]]) -> tuple[int, float]:
    """The byte offset with the greatest weight of wanted words near it, and that weight.
    `wanted` has each word's cues and weight, the heaviest word first."""
    if b"\\" in data and looks_like_json(data[:64]):
        for escape in (b"\\\\", *_ESCAPES):
            data = data.replace(escape, b"  ")
    if b"\x1b" in data:
        data = CODES.sub(lambda code: b" " * len(code[0]), data)
    if all(cue.isascii() for cues, _ in wanted for cue in cues):
        at, weight = _densest(data.translate(_PLAIN_BYTES).decode(), wanted)
        if weight or data.isascii():
            return at, weight
    text = data.decode(errors="surrogateescape")
    at, weight = _densest(text.translate(_plain_characters), wanted)
    return len(text[:at].encode(errors="surrogateescape")), weight


def _densest(plain: str, wanted: Sequence[tuple[Sequence[str], float]]) -> tuple[int, float]:
    plain = f" {plain}"
    present = [(cue, weight) for cues, weight in wanted if (cue := _first_in(plain, cues))]
    total = sum(weight for _, weight in present)
    best = (0, 0.0)
    for center_cue, _ in present[:2]:
        at = -1
        for _ in range(_PLACES_TRIED):
            if (at := plain.find(center_cue, at + 1)) < 0:
                break
            window = plain[max(at - _WINDOW, 0) : at + _WINDOW + len(center_cue)]
            near = sum(weight for cue, weight in present if cue in window)
            if near > best[1]:
                best = (at if center_cue[0] == " " else at - 1, near)
            if near == total:
                return best
    return best


def _first_in(plain: str, cues: Sequence[str]) -> str | None:
    return next((cue for cue in cues if cue in plain), None)

"""Tables, and fitting them and other lines to a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from unicodedata import east_asian_width

from msgspec import Struct

_GAP = 2
_INDENT = "  "
_LEAST_TEXT = 36
"""A last column of text with less room than this goes under its row."""


class Screen(Struct, frozen=True):
    """The terminal that an answer is laid out for."""

    width: int
    short: Mapping[str, str] = {}
    """Shorter forms of cells, such as an id's start, for a table that is too wide."""


def table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    align: str,
    screen: Screen | None = None,
    *,
    cut: bool = False,
) -> list[str]:
    """Lines of aligned columns. `align` has a "<" or ">" for each column."""
    return [line for row in table_rows(header, rows, align, screen, cut=cut) for line in row]


def table_rows(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    align: str,
    screen: Screen | None,
    *,
    cut: bool,
) -> list[list[str]]:
    """The lines of the header, and of each row.

    To fit a screen, a last column of text is wrapped, or with `cut` shortened. No other cell is
    cut: a first one that is too long gets a line of its own.
    """
    cells = [header, *rows]
    widths = _widths(cells)
    if screen is None or _span(widths) <= screen.width:
        return [[_line(row, widths, align)] for row in cells]
    cells = [[screen.short.get(cell, cell) for cell in row] for row in cells]
    texts = [""] * len(cells)
    if align.endswith("<"):
        texts, cells, align = [row[-1] for row in cells], [row[:-1] for row in cells], align[:-1]
    widths = _widths(cells)
    widths[0] = max(widths[0] - max(_span(widths) - screen.width, 0), 0)
    gap = _GAP if _span(widths) <= screen.width else 1
    start = _span(widths) + _GAP
    # A path or an id that is wrapped cannot be copied, so a long one moves the column too.
    longest_word = 0 if cut else max(map(_width, " ".join(texts).split()), default=0)
    needed = max(min(_LEAST_TEXT, max(map(_width, texts))), longest_word)
    is_beside = screen.width - start >= needed
    margin = " " * start if is_beside else _INDENT
    room = screen.width - len(margin)
    laid_out = []
    for (first, *rest), text in zip(cells, texts, strict=True):
        lines = _pieces(first, screen.width) if _width(first) > widths[0] else []
        lines.append(_line(["" if lines else first, *rest], widths, align, gap))
        parts = [shortened(text, room)] if cut else _wrapped(text, room, room)
        if is_beside and text:
            lines[-1] += " " * (start - _width(lines[-1])) + parts.pop(0)
        laid_out.append([*filter(None, lines), *(margin + part for part in parts if part)])
    return laid_out


def fitted(lines: Iterable[str], screen: Screen | None) -> list[str]:
    """Each line that is too wide for the screen is wrapped, with the rest of it indented."""
    if screen is None:
        return list(lines)
    return [
        _INDENT * bool(number) + part
        for line in lines
        for number, part in enumerate(_wrapped(line, screen.width, screen.width - len(_INDENT)))
    ]


def shortened(text: str, width: int) -> str:
    return text if _width(text) <= width else _pieces(text, width - 1)[0].rstrip() + "…"


def _wrapped(text: str, first_width: int, width: int) -> list[str]:
    if _width(text) <= first_width:
        return [text]
    first, *words = [piece for word in text.split(" ") for piece in _pieces(word, width)]
    lines = [first]
    for word in words:
        if _width(lines[-1]) + 1 + _width(word) <= (width if lines[1:] else first_width):
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines


def _pieces(text: str, width: int) -> list[str]:
    pieces, used = [""], 0
    for character in text:
        if (used := used + _width(character)) > width:
            pieces.append("")
            used = _width(character)
        pieces[-1] += character
    return pieces


def _line(row: Sequence[str], widths: Sequence[int], align: str, gap: int = _GAP) -> str:
    def pad(cell: str, width: int, side: str) -> str:
        padding = " " * (width - _width(cell))
        return cell + padding if side == "<" else padding + cell

    return (" " * gap).join(map(pad, row, widths, align)).rstrip()


def _widths(cells: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(_width, column)) for column in zip(*cells, strict=True)]


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in cell)

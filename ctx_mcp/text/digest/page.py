"""The text that a digest reads, and the page that it fills."""

from bisect import bisect_right
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from mmap import mmap

from ctx_mcp.text.terminal import bytes_without_codes, readable

_BLOCK_BYTES = 64 * 1024
_SAMPLE_BYTES = 16 * 1024


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


def fitting_rows(rows: Iterable[str], room: int, width: int) -> str:
    """As many rows as fit. The last may be cut, if enough of it is left to be of use."""
    kept: list[str] = []
    for row in rows:
        if room < min(len(row), 60):
            break
        kept.append(clip(row, min(width, room)))
        room -= len(kept[-1]) + 1
    return "\n".join(kept)


def spread(count: int) -> Iterator[int]:
    """0 to `count - 1`, in an order whose every beginning covers the range evenly."""
    step = 1 << count.bit_length()
    yield from range(min(count, 1))
    while step > 1:
        yield from range(step // 2, count, step)
        step //= 2


class Text:
    """Lines by number, read a block at a time so that memory stays flat at any size.

    Blocks end with a line. A line longer than a block comes in pieces that share its number.
    """

    def __init__(self, data: bytes | mmap) -> None:
        self.data = data
        self.size = len(data)
        self._starts, self._numbers = [0], [1]
        while (start := self._starts[-1]) < self.size:
            block = data[start : start + _BLOCK_BYTES]
            is_last = start + len(block) == self.size
            whole_lines = 0 if is_last else block.rfind(b"\n") + 1
            self._starts.append(start + (whole_lines or len(block)))
            self._numbers.append(self._numbers[-1] + block.count(b"\n"))
        self.line_count = self._numbers[-1] - (data[-1:] in (b"\n", b""))
        self.block_count = len(self._starts) - 1
        self._split: dict[int, list[bytes]] = {}

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """Each block without colours, after the number of its first line."""
        for index, number in enumerate(self._numbers[:-1]):
            yield number, self._block(index)

    def head(self) -> list[str]:
        """The first lines, by which to tell what kind of text this is."""
        return readable(self.data[:_SAMPLE_BYTES]).split("\n")[:-1]

    def tail(self) -> list[str]:
        return readable(self.data[-_SAMPLE_BYTES:]).rstrip("\n").split("\n")[1:]

    def line(self, number: int) -> bytes:
        """The line, or the last piece of a very long one. Empty if there is no such line."""
        if not 1 <= number <= self.line_count:
            return b""
        index = bisect_right(self._numbers, number, hi=len(self._numbers) - 1) - 1
        if index not in self._split:
            self._split[index] = self._block(index).split(b"\n")
        return self._split[index][number - self._numbers[index]]

    def _block(self, index: int) -> bytes:
        block = self.data[self._starts[index] : self._starts[index + 1]]
        return bytes_without_codes(block.removeprefix(BOM_UTF8))


class Page:
    """Numbered lines, added in order of importance while they fit and shown in their own order."""

    def __init__(self, room: int, heading: str = "") -> None:
        self.rows = {0: heading} if heading else {}
        self.left = room + 1 - sum(len(row) + 1 for row in self.rows.values())

    def width_for(self, number: int) -> int:
        return self.left - len(f"{number}: \n")

    def add(self, number: int, line: str) -> bool:
        """Whether the line is now on the page."""
        if number in self.rows:
            return True
        if len(line) > self.width_for(number):
            return False
        self.rows[number] = f"{number}: {line}"
        self.left -= len(self.rows[number]) + 1
        return True

    def __str__(self) -> str:
        return "\n".join(row for _, row in sorted(self.rows.items()))

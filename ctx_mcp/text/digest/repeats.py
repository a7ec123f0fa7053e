"""Folds a log's lines that differ only in their numbers, in bounded time and memory."""

from collections import Counter, defaultdict

from msgspec import Struct

from ctx_mcp.text.digest.page import Text
from ctx_mcp.text.failures import FAILURE, Signal, read_signal, strongest_signal

_BLOCKS_AT_EACH_END = 64
_CROWD, _FLOOD = 15_000, 5_000
_MOST_SHAPES = 80_000
_MOST_OF_ONE_SIGNAL = 600
_NUMBERS = b"0123456789abcdef"


class Repeated(Struct, gc=False):
    """A line, standing for all that differ from it only in their numbers."""

    line: bytes
    first: int
    last: int
    count: int
    signal: Signal


class Folded(Struct):
    lines: list[Repeated]
    is_complete: bool
    """False if blocks were passed over, which makes the counts lower bounds."""


def fold(text: Text) -> Folded:
    seen: dict[bytes, Repeated] = {}
    signs: Counter[int] = Counter()
    is_complete = True
    for index, (start, block) in enumerate(text.blocks()):
        is_far = _BLOCKS_AT_EACH_END <= index < text.block_count - _BLOCKS_AT_EACH_END
        is_crowded = len(seen) > _CROWD and index < text.block_count - 2
        if is_far or is_crowded:
            # From here on, read a block only if it has a sign of failure that is still rare.
            weight, sign = strongest_signal(block)
            if weight < (FAILURE if is_far else 1) or signs[sign] > _FLOOD:
                is_complete = False
                continue
        signs.update(line.signal.sign for line in _fold_block(block, start, seen))
        if len(seen) > _MOST_SHAPES:
            kept = {line.first for line in thin_out(list(seen.values()))}
            seen = {shape: line for shape, line in seen.items() if line.first in kept}
            is_complete = False
    return Folded(list(seen.values()), is_complete)


def _fold_block(block: bytes, start: int, seen: dict[bytes, Repeated]) -> list[Repeated]:
    """Adds the block's lines to `seen`, and returns the new ones."""
    block = block.removesuffix(b"\n")
    lines = block.split(b"\n")
    # Zero is not like other numbers: "0 failed" says the opposite of "2 failed".
    shapes = block.replace(b" 0 ", b" o ").translate(None, _NUMBERS).split(b"\n")
    lasts = dict(zip(shapes, range(start, start + len(shapes)), strict=True))
    new, place = [], 0
    for shape, count in Counter(shapes).items():
        if known := seen.get(shape):
            known.count += count
            known.last = lasts[shape]
        else:
            place = shapes.index(shape, place)
            line = lines[place]
            seen[shape] = Repeated(line, start + place, lasts[shape], count, read_signal(line))
            new.append(seen[shape])
    return new


def thin_out(lines: list[Repeated]) -> list[Repeated]:
    """Some lines of every signal, so that a flood of one kind of line cannot hide another."""
    by_signal: dict[Signal, list[Repeated]] = defaultdict(list)
    for line in lines:
        by_signal[line.signal].append(line)
    kept = []
    for alike in by_signal.values():
        if len(alike) > _MOST_OF_ONE_SIGNAL:
            # Lines from one template hold about as many words, so keep those with unusual counts.
            spaces = [line.line.count(b" ") for line in alike]
            usual = Counter(spaces)
            step = len(alike) * 3 // _MOST_OF_ONE_SIGNAL
            alike = [
                line
                for place, (line, count) in enumerate(zip(alike, spaces, strict=True))
                if usual[count] < 10 or place % step == 0 or not 50 < place < len(alike) - 50
            ]
        kept += alike
    return sorted(kept, key=lambda line: line.first)

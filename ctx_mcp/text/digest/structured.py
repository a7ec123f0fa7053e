"""JSON: its shape, its counts and sample items, under paths that `select` accepts."""

import json
import re
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from heapq import nlargest
from itertools import islice

import msgspec
from msgspec import Raw

from ctx_mcp.text import layout
from ctx_mcp.text.digest.page import Text, clip, fitting_rows
from ctx_mcp.text.failures import failure_weight
from ctx_mcp.text.terminal import readable

_LARGEST = 64_000_000

# Values stay undecoded until they are looked at, so a large document costs little memory.
_OBJECT = msgspec.json.Decoder(dict[str, Raw])
_ARRAY = msgspec.json.Decoder(list[Raw])
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SMALL = 120
_MOST_KEYS = 30
_MOST_TALLIED = 20_000
_MOST_ROWS = 60


def json_digest(text: Text, room: int, of_text: Callable[[Text, int], str]) -> str | None:
    """`of_text` digests a string that makes up most of the document, such as a command's output."""
    head = text.data[:200]
    opening = head.removeprefix(BOM_UTF8).lstrip()
    if text.size > _LARGEST or opening[:1] not in (b"{", b"["):
        return None
    try:
        root = msgspec.json.decode(memoryview(text.data)[len(head) - len(opening) :], type=Raw)
        return _describe(root, room, of_text)
    except (ValueError, RecursionError):
        return None


def _describe(root: Raw, room: int, of_text: Callable[[Text, int], str]) -> str:
    shapes: list[str] = []
    samples: list[list[str]] = []
    waiting = deque([("", root)])
    while waiting and len(shapes) < _MOST_ROWS:
        path, value = waiting.popleft()
        if _opens(value) == b'"' and len(value) > len(root) / 2:
            outline = fitting_rows(shapes, room // 3, room // 4)
            outline += f"\nThe text of {path}:\n"
            inner = Text(msgspec.json.decode(value, type=str).encode())
            return outline + of_text(inner, max(room - len(outline), 0))
        if _opens(value) not in b"{[":
            continue
        keys, items = _members(value)
        largest = nlargest(8, range(len(items)), key=lambda place: len(items[place]))
        inside = [(_path(path, keys[at]), items[at]) for at in largest if len(items[at]) > _SMALL]
        is_record = _opens(value) == b"{" and len(items) <= _MOST_KEYS
        shapes.append(f"{path or 'JSON'}: {_brief(value, 1 if is_record else 0)}")
        if is_record:
            waiting.extend(inside)
        elif inside and len(inside[0][1]) > len(root) / 4:
            waiting.extend(inside[:3])
        elif items:
            samples.append(list(_samples(path, keys, items)))

    width = max(room // 3, min(room, 120))
    outline = fitting_rows(shapes, room // 2 if samples else room, width)
    in_turn = (rows[turn] for turn in range(8) for rows in samples if turn < len(rows))
    return f"{outline}\n{fitting_rows(in_turn, room - len(outline) - 1, width)}"


def _samples(path: str, keys: Sequence[str | int], items: list[Raw]) -> Iterator[str]:
    """The first item, the odd one out, how fields' values divide, and the last item."""

    def sample(place: int) -> str:
        return f"{_path(path, keys[place])}: {_brief(items[place], 3)}"

    yield sample(0)
    columns = _repeating_fields(items)
    rare = [
        (failure_weight(key.encode()) + failure_weight(value), -count, -column.index(value))
        for key, column in columns.items()
        for value, count in Counter(column).items()
        if count * 10 <= len(items) and value != column[0]
    ]
    if rare:
        yield sample(-max(rare)[2])
    for key, column in islice(columns.items(), 3):
        counts = Counter(column).most_common()
        tally = (f"{clip(readable(value), 40) or 'absent'} ×{count:,}" for value, count in counts)
        each = f"{path}[*]" if isinstance(keys[0], int) else f"{path}.*".lstrip(".")
        yield f"{_path(each, key)}: {', '.join(tally)}"
    yield from map(sample, dict.fromkeys(filter(None, (len(items) - 1, len(items) // 2))))


def _repeating_fields(items: list[Raw]) -> dict[str, list[bytes]]:
    """Every item's value for each field that takes only a few short values, such as a status."""
    if not 10 <= len(items) <= _MOST_TALLIED or any(_opens(item) != b"{" for item in items):
        return {}
    records = list(map(_OBJECT.decode, items))
    keys = islice(dict.fromkeys(key for record in records for key in record), _MOST_KEYS)
    columns = {
        key: [bytes(record.get(key, b"")) for record in records]
        for key in keys
        if len(records[0].get(key, b"")) < _SMALL
    }
    return {
        key: column
        for key, column in columns.items()
        if 1 < len(values := set(column)) <= 6 and all(len(value) < 200 for value in values)
    }


def _brief(value: Raw, depth: int, width: int = 100) -> str:
    """The value, with what lies deeper than `depth` only counted."""
    opening = _opens(value)
    if opening not in b"{[":
        start = readable(bytes(memoryview(value)[:400]))
        return start if len(start) <= width else f'{start[: width - 2]}…"'
    if len(value) <= _SMALL and len(flat := msgspec.json.format(bytes(value), indent=0)) <= 40:
        return readable(flat)
    keys, items = _members(value)
    is_array = opening == b"["
    if depth == 0 or len(items) > (100 if is_array else _MOST_KEYS * 2):
        extent = layout.count(len(items), "item" if is_array else "key")
        return f"[{extent}]" if is_array else f"{{{extent}}}"
    if is_array:
        more = f", +{len(items) - 1} more" if items[1:] else ""
        return f"[{_brief(items[0], depth - 1, width)}{more}]" if items else "[]"
    width = min(width, max(600 // (len(items) or 1), 30))  # So that later keys are seen too.
    pairs = zip(keys, items, strict=True)
    fields = (f"{_path('', key)}: {_brief(item, depth - 1, width)}" for key, item in pairs)
    return "{" + ", ".join(fields) + "}"


def _members(value: Raw) -> tuple[Sequence[str | int], list[Raw]]:
    if _opens(value) == b"[":
        items = _ARRAY.decode(value)
        return range(len(items)), items
    fields = _OBJECT.decode(value)
    return list(fields), list(fields.values())


def _path(parent: str, key: str | int) -> str:
    if isinstance(key, int):
        return f"{parent}[{key}]"
    name = key if _IDENTIFIER.fullmatch(key) else json.dumps(clip(key, 80), ensure_ascii=False)
    return f"{parent}.{name}" if parent else name


def _opens(value: Raw) -> bytes:
    return bytes(memoryview(value)[:1])

"""Edits TOML in place, so that its comments, order and layout stay the user's."""

import tomllib
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from typing import Any

from ctx_mcp.setup.changes import Change, Keys

parse = tomllib.loads


def edit(text: str, changes: list[Change]) -> str:
    return reduce(_apply, changes, text)


def _apply(text: str, change: Change) -> str:
    import tomlkit

    # tomlkit counts the comment above a header as the end of the table before it, so it would
    # separate the two when adding a table, and delete the comment when removing one.
    if not change.removed and isinstance(change.added[0], dict):
        nested: Any = reduce(lambda value, key: {key: value}, change.keys[::-1], change.added[0])
        appended = (text + "\n" if text else "") + tomlkit.dumps(nested)
        if _parsed(appended) is not None:
            return appended
    if not change.added:
        text = "".join(_lines_outside(text, change.keys))
        if not _holds(parse(text), change.keys):
            return text

    document = tomlkit.parse(text)
    container: Any = reduce(getitem, change.keys[:-1], document)  # type: ignore[arg-type]
    key = change.keys[-1]
    if isinstance(key, int):
        for _ in change.removed:
            del container[key]
        for offset, value in enumerate(change.added):
            container.insert(key + offset, value)
    elif change.added:
        container[key] = change.added[0]
    else:
        del container[key]
    return tomlkit.dumps(document)


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        return parse(text)
    except tomllib.TOMLDecodeError:
        return None


def _holds(data: Any, keys: Keys) -> bool:
    try:
        reduce(getitem, keys, data)
    except (LookupError, TypeError):
        return False
    return True


def _lines_outside(text: str, keys: Keys) -> Iterator[str]:
    """Everything but the tables at and under `keys`, each with the blank line above it."""
    inside = False
    between: list[str] = []
    lines = text.splitlines(keepends=True)
    for number, line in enumerate(lines):
        if not line.strip() or line.lstrip().startswith("#"):
            between.append(line)
            continue
        header = _parsed(line) if line.lstrip().startswith("[") else None
        if header and _holds(header, keys) != inside and _parsed("".join(lines[:number])) is None:
            header = None  # The line only looks like a header: it is in a string or an array.
        if header:
            inside = _holds(header, keys)
            if inside and between and not between[-1].strip():
                between.pop()
        if header or not inside:
            yield from between
        if not inside:
            yield line
        between = []
    yield from between

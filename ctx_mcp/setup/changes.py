"""The difference between two versions of a host's settings, as the smallest edits."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

Keys = tuple[str | int, ...]


class Change(NamedTuple):
    """At an object's key, one value at most is removed or added. In an array, any number is."""

    keys: Keys
    removed: list[Any]
    added: list[Any]

    def lines(self) -> list[str]:
        """Only what changes is shown: the settings around it may hold credentials."""
        return [*_lines("-", self.keys, self.removed), *_lines("+", self.keys, self.added)]


def changes(old: Any, new: Any, keys: Keys = ()) -> Iterator[Change]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        # Additions come first, so that no table is emptied only to be filled again.
        for key in new | old:
            if key not in new:
                yield Change((*keys, key), [old[key]], [])
            elif key not in old:
                yield Change((*keys, key), [], [new[key]])
            else:
                yield from changes(old[key], new[key], (*keys, key))
    elif isinstance(old, list) and isinstance(new, list):
        end = _shared_length(old[::-1], new[::-1])
        old, new = old[: len(old) - end], new[: len(new) - end]
        start = _shared_length(old, new)
        if len(old) == len(new) == start + 1:
            yield from changes(old[start], new[start], (*keys, start))
        else:
            yield Change((*keys, start), old[start:], new[start:])
    else:
        yield Change(keys, [old], [new])


def _shared_length(first: list[Any], second: list[Any]) -> int:
    shorter = min(len(first), len(second))
    return next((index for index in range(shorter) if first[index] != second[index]), shorter)


def _lines(sign: str, keys: Keys, values: list[Any]) -> Iterator[str]:
    table = values[0] if len(values) == 1 and isinstance(values[0], dict) else {}
    if table and all(isinstance(value, dict | list) for value in table.values()):
        for key, value in table.items():
            yield from _lines(sign, (*keys, key), [value])
    elif values:
        place = "".join(map(_step, keys)).removeprefix(".")
        yield f"{sign} {place}: {json.dumps(_without_secrets(values), ensure_ascii=False)[1:-1]}"


def _step(key: str | int) -> str:
    if isinstance(key, str) and re.fullmatch(r"[\w-]+", key):
        return f".{key}"
    return f"[{json.dumps(key, ensure_ascii=False)}]"


def _without_secrets(value: Any) -> Any:
    """A server's environment is where users keep its keys."""
    if isinstance(value, list):
        return [_without_secrets(item) for item in value]
    if isinstance(value, dict):
        return {
            key: dict.fromkeys(item, "…")
            if key == "env" and isinstance(item, dict)
            else _without_secrets(item)
            for key, item in value.items()
        }
    return value if isinstance(value, int | float | None) else str(value)

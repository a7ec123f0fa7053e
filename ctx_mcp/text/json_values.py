"""Small helpers for JSON whose shape is not known."""

from collections.abc import Iterator
from typing import Any

import msgspec


def json_or_none(text: str | bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            if isinstance(each, str):
                yield each
            elif isinstance(each, dict | list):
                yield from strings(each)

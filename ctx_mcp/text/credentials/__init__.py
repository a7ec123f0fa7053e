"""Finds the credentials in a text, in time linear in its length."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from ctx_mcp.text.credentials.labels import LABELS
from ctx_mcp.text.credentials.shapes import SHAPES
from ctx_mcp.text.credentials.values import is_placeholder, value_at

_PATTERNS = (*SHAPES, *(pattern for pattern, _ in LABELS))


def find_credentials(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each, in no order. They may overlap."""
    data = text.encode("ascii", "replace")  # One byte a character, so that offsets agree.
    if b"\\" in data:
        # In JSON, the letter of an escaped line break or tab would join the word after it.
        data = data.replace(rb"\n", b"\\\n").replace(rb"\r", b"\\\r").replace(rb"\t", b"\\\t")
    for number in _all_patterns().Match(data) or ():
        matches = _pattern(number).finditer(data)
        if number < len(SHAPES):
            spans = (found.span(1) for found in matches)
            yield from (span for span in spans if not is_placeholder(text[slice(*span)]))
            continue
        _, is_secret = LABELS[number - len(SHAPES)]
        masked_to = 0
        for found in matches:
            if found.end() < masked_to:
                continue
            value = value_at(text, *found.span())
            if value and is_secret(value):
                masked_to = value.end(text)
                yield value.start, masked_to


@cache
def _all_patterns() -> Any:
    """One automaton, which tells in one pass which of the patterns a text may hold.

    It does not count repeats. That takes so many states that it runs ten times slower.
    """
    import re2

    patterns = re2.Set.SearchSet(_options())
    for pattern in _PATTERNS:
        uncounted = re.sub(r"\{(\d+),?\d*\}", lambda n: "+" if int(n[1]) else "*", pattern)
        patterns.Add(uncounted.encode())
    patterns.Compile()
    return patterns


@cache
def _pattern(number: int) -> Any:
    import re2

    return re2.compile(_PATTERNS[number].encode(), _options())


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding, options.log_errors = re2.Options.Encoding.LATIN1, False
    return options

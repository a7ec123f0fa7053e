"""Paths and identifiers: the parts of a text that a later step is likely to need exactly."""

import re

_PATH = re.compile(r"(?<![\w.@-])[\w.@-]++(?:/[\w.@-]++)+|\b[A-Za-z]:(?:\\[\w.@-]++)+", re.ASCII)
_FILE = re.compile(r"(?<![\w-])[\w-]{2,}+\.[a-z]{1,4}\b(?!\()", re.ASCII)
_WORD = re.compile(r"\w{5,}", re.ASCII)
_NOT_PROSE = re.compile(r"[^_]_[^_]|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]")


def names(text: str) -> list[str]:
    """Paths, file names, and words that no prose has: snake_case, camelCase, a1b2c3."""
    # Looking for one character is far quicker than a pattern that finds nothing.
    paths = _PATH.findall(text) if "/" in text or "\\" in text else ()
    files = _FILE.findall(text) if "." in text else ()
    words = filter(_NOT_PROSE.search, _WORD.findall(text))
    return [*(path.rstrip(".") for path in paths), *files, *words]

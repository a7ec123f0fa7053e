"""The codes and control characters that programs print for a terminal."""

import re

STYLE = r"\x1b\[[0-9;?]*[A-Za-z]"
"""Colours and cursor moves. The search index leaves out just these, so they cannot change."""
# Also rarer sequences, the character set, and links and titles, which may be cut off at the end.
_CODE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B|\][^\x07\x1b\n]*(?:\x07|\x1b\\|\x1b?\Z))"

CODES = re.compile(_CODE.encode())
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Those that move the cursor or turn the direction of writing. Tabs and line feeds are text."""


def without_codes(text: str) -> str:
    return re.sub(_CODE, "", text) if "\x1b" in text else text


def bytes_without_codes(raw: bytes) -> bytes:
    return CODES.sub(b"", raw) if b"\x1b" in raw else raw


def readable(raw: bytes) -> str:
    """As plain text, with no codes or control characters."""
    return CONTROL_CHARACTERS.sub("", bytes_without_codes(raw).decode("utf-8-sig", "replace"))

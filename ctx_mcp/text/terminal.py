"""The codes and control characters that programs print for a terminal."""

import re

STYLE = r"\x1b\[[0-9;?]*[A-Za-z]"
"""Colours and cursor moves. The search index strips this pattern, so it must not change."""
# `STYLE`, plus rarer sequences, charset resets, and links and titles (even if cut off at the end).
CODE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B|\][^\x07\x1b\n]*(?:\x07|\x1b\\|\x1b?\Z))"

CODES = re.compile(CODE.encode())
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Control characters and text direction overrides. Tabs and line feeds count as text."""


def without_codes(text: str) -> str:
    return re.sub(CODE, "", text) if "\x1b" in text else text


def bytes_without_codes(raw: bytes) -> bytes:
    return CODES.sub(b"", raw) if b"\x1b" in raw else raw


def readable(raw: bytes) -> str:
    """`raw` as plain text, with no terminal codes or control characters."""
    return CONTROL_CHARACTERS.sub("", bytes_without_codes(raw).decode("utf-8-sig", "replace"))

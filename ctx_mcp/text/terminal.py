"""The codes and control characters that programs print for a terminal."""

import re

STYLE = r"\x1b\[[0-9;?]*[A-Za-z]"
"""Colours and cursor moves. The search index strips this pattern, so it must not change."""
# `STYLE`, plus rarer sequences, charset resets, and links and titles (even if cut off at the end).
CODE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B|\][^\x07\x1b\n]*(?:\x07|\x1b\\|\x1b?\Z))"

CODES = re.compile(CODE.encode())
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Control characters and text direction overrides. Tabs and line feeds count as text."""
UNPRINTED = re.compile(rf"{CODE}|\x9b[0-?]*[@-~]|{CONTROL_CHARACTERS.pattern}")
"""A whole terminal code, or else one control character."""

_PRINTED_ASCII = bytes(range(32, 127)) + b"\t\n"


def has_controls(text: str) -> bool:
    # Dropping the plain bytes first is several times quicker than searching them.
    rest = text.encode(errors="replace").translate(None, _PRINTED_ASCII)
    return bool(CONTROL_CHARACTERS.search(rest.decode()))


def without_controls(text: str) -> str:
    return UNPRINTED.sub("", text) if has_controls(text) else text


def visible(text: str) -> str:
    """With each control character written as its escape, such as `\\x1b`."""
    return CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text)


def without_codes(text: str) -> str:
    return re.sub(CODE, "", text) if "\x1b" in text else text


def bytes_without_codes(raw: bytes) -> bytes:
    return CODES.sub(b"", raw) if b"\x1b" in raw else raw


def readable(raw: bytes) -> str:
    """`raw` as plain text, with no terminal codes or control characters."""
    return CONTROL_CHARACTERS.sub("", bytes_without_codes(raw).decode("utf-8-sig", "replace"))

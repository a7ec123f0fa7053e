"""Applies patches strictly. A patch that fits only loosely gives None: its tools differ there."""

import re

from msgspec import Struct, field

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(,0\b)?.*? \+(\d{1,9})")
_NO_NEWLINE = "\\"
_END_OF_FILE = "*** End of File"


class Hunk(Struct, rename="camel"):
    """Line numbers count from 1. Each line starts with " ", "-" or "+", and has no line end."""

    old_start: int
    new_start: int
    lines: list[str] = field(default_factory=list)

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[:1] in " -"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[:1] in " +"]


def apply_unified_diff(text: str, diff: str) -> str | None:
    lines, kept, done = _lines_with_ends(text), [], 0
    for hunk in _hunks(diff):
        start, old = hunk.old_start - 1, _with_ends(hunk, " -")
        if not done <= start <= len(lines) or lines[start : start + len(old)] != old:
            return None
        kept += [*lines[done:start], *_with_ends(hunk, " +")]
        done = start + len(old)
    return "".join([*kept, *lines[done:]])


def apply_context_patch(text: str, patch: str) -> str | None:
    """`patch` is one file's part of a `*** Begin Patch`, which has no line numbers."""
    # Versions of the tool disagree on carriage returns, and on blank lines at the end.
    if "\r" in text or text.endswith("\n\n") or not text:
        return None
    lines, kept, done = text.removesuffix("\n").split("\n"), list[str](), 0
    for anchors, hunk in _context_hunks(patch):
        start: int | None = done
        for anchor in anchors:
            found = _find(lines, [anchor], start)
            start = None if found is None else found + 1
        old = hunk.old
        if start is not None and (not old or _END_OF_FILE in hunk.lines):
            start = max(len(lines) - len(old), start)
        if (start := _find(lines, old, start)) is None:
            return None
        kept += [*lines[done:start], *hunk.new]
        done = start + len(old)
    kept += lines[done:]
    return "\n".join(kept) + "\n" if kept and kept[-1] else None


def _lines_with_ends(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _hunks(diff: str) -> list[Hunk]:
    hunks = []
    for line in diff.removesuffix("\n").split("\n"):
        if header := _HUNK_HEADER.match(line):
            # An empty range is numbered by the line before it.
            hunks.append(Hunk(int(header[1]) + bool(header[2]), int(header[3])))
        elif hunks:
            hunks[-1].lines.append(line)
    return hunks


def _with_ends(hunk: Hunk, signs: str) -> list[str]:
    return [
        line[1:] + ("" if following.startswith(_NO_NEWLINE) else "\n")
        for line, following in zip(hunk.lines, [*hunk.lines[1:], ""], strict=False)
        if line[:1] in signs
    ]


def _context_hunks(patch: str) -> list[tuple[list[str], Hunk]]:
    """Each hunk, with the lines after "@@" that say where to start looking for it."""
    hunks: list[tuple[list[str], Hunk]] = []
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        is_header = line.startswith("@@")
        if not hunks or (is_header and hunks[-1][1].lines):
            hunks.append(([], Hunk(0, 0)))
        if not is_header:
            hunks[-1][1].lines.append(line)
        elif line[3:]:
            hunks[-1][0].append(line[3:])
    return hunks


def _find(lines: list[str], wanted: list[str], start: int | None) -> int | None:
    places = () if start is None else range(start, len(lines) - len(wanted) + 1)
    return next((at for at in places if lines[at : at + len(wanted)] == wanted), None)

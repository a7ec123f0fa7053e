"""Diffs: the files, each with its first line and its count of changes."""

import re
from collections.abc import Iterator

from msgspec import Struct

from ctx_mcp.text import layout
from ctx_mcp.text.digest.page import Page, Text, clip
from ctx_mcp.text.terminal import readable

_HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_OPENINGS = ("diff ", "--- ", "commit ", "From ", "Index: ")
_DIFF_LINE = re.compile(r"[-+ \\@]|$|diff |index |Binary |rename |new |old |deleted |\d+\.\d+")
_LARGEST = 16_000_000


class _File(Struct):
    number: int
    name: bytes
    added: int = 0
    removed: int = 0


def diff_digest(text: Text, room: int) -> str | None:
    head = text.head()
    if text.size > _LARGEST or not any(line.startswith(_OPENINGS) for line in head[:5]):
        return None
    # Whatever ran after a diff matters more than the diff.
    if not all(map(_DIFF_LINE.match, text.tail()[-3:])):
        return None
    files = list(_files(text))
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    if not added + removed:
        return None
    heading = f"Diff: {layout.count(len(files), 'file')}, +{added:,} -{removed:,}."
    page = Page(room, f"{heading} The most changed, by line:")
    for file in sorted(files, key=lambda file: -file.added - file.removed)[:200]:
        page.add(file.number, f"{clip(readable(file.name), 150)} +{file.added} -{file.removed}")
    if len(page.rows) > len(files):
        page.rows[0] = f"{heading} By line:"
    return str(page)


def _files(text: Text) -> Iterator[_File]:
    """Hunks are followed by their stated length, since a removed line can look like a header."""
    file, named, old, new = _File(0, b""), False, 0, 0
    for start, block in text.blocks():
        for number, line in enumerate(block.removesuffix(b"\n").split(b"\n"), start):
            if old > 0 or new > 0:
                mark = line[:1]
                file.added += mark == b"+"
                file.removed += mark == b"-"
                old -= mark not in (b"+", b"\\")
                new -= mark not in (b"-", b"\\")
            elif hunk := _HUNK.match(line):
                old, new, named = int(hunk[1] or 1), int(hunk[2] or 1), False
            elif line.startswith(b"diff --git "):
                file, named = _File(number, line.rpartition(b" b/")[2]), True
                yield file
            elif line.startswith(b"--- ") and not named:
                file = _File(number, line[4:].partition(b"\t")[0])
                yield file
            elif line.startswith(b"+++ ") and not named and b"/dev/null" not in line:
                file.name = line[4:].partition(b"\t")[0]

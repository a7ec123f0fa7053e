"""What a result of Claude Code's Read tool shows of a file."""

import re

from msgspec import Struct

from ctx_mcp.hosts.actions import Action

_NUMBERED = re.compile(r" *(\d{1,9})[→\t](.*)")
# Some versions stop at this many lines, and cut each at this many characters, without saying so.
_MOST_LINES = _MOST_CHARACTERS = 2000
_SURELY_WHOLE_CHARACTERS = 25_000
"""A longer result may have been cut at a number of tokens."""
_STALE = "File has been modified since read"


class View(Struct, gc=False):
    first_line: int
    lines: list[str]
    is_whole: bool

    @property
    def text(self) -> str | None:
        return "\n".join(self.lines) if self.is_whole else None

    def agrees_with(self, text: str) -> bool:
        if self.is_whole:
            return _as_shown(text) == self.text
        ours = _as_shown(text).split("\n")[self.first_line - 1 :]
        return len(ours) >= len(self.lines) and all(
            len(line) >= _MOST_CHARACTERS or line.rstrip() == other.rstrip()
            for line, other in zip(self.lines, ours, strict=False)
        )


def view_in(action: Action, result: str, is_cut: bool | None) -> View | None:
    """`is_cut` is None where the host would not have recorded a cut."""
    rows, lines, first = result.split("\n"), list[str](), 0
    for row in rows if action.tool == "Read" else ():
        numbered = _NUMBERED.fullmatch(row)
        if not numbered or (lines and int(numbered[1]) != first + len(lines)):
            break
        first = first if lines else int(numbered[1])
        lines.append(numbered[2])
    if not first:
        return None
    rest = "\n".join(rows[len(lines) :]).strip()
    limit = action.arguments.get("limit")
    is_whole = (
        first == 1
        and (limit is None or (isinstance(limit, int) and len(lines) < limit))
        and len(lines) != _MOST_LINES
        and max(map(len, lines)) < _MOST_CHARACTERS
        and (not rest or (rest.startswith("<system-reminder>") and "runcated" not in rest))
        and not (len(result) > _SURELY_WHOLE_CHARACTERS if is_cut is None else is_cut)
    )
    return View(first, lines, is_whole)


def says_changed(result: str) -> bool:
    """Whether an edit was turned down because the file had changed on disk."""
    return _STALE in result[:100]


def _as_shown(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")

"""Replaces strings in a file's text as hosts' editing tools do."""

from collections.abc import Sequence

from msgspec import Struct

from ctx_mcp.text.patches import Hunk

_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Replacement(Struct):
    old: str
    new: str
    everywhere: bool = False


def replace_plainly(text: str, replacements: Sequence[Replacement]) -> str | None:
    """For an editor whose habits are not known. None wherever editors are known to differ."""
    result = text
    for each in replacements:
        count = result.count(each.old) if each.old else 0
        if not count or (count > 1 and not each.everywhere):
            return None
        result = result.replace(each.old, each.new)
    return result if "\r" not in result and result.endswith("\n") == text.endswith("\n") else None


def replace_as_claude_code(
    text: str, replacements: Sequence[Replacement], hunks: Sequence[Hunk]
) -> str | None:
    """`hunks` is the diff that it recorded, if any. None unless the result agrees with that."""
    # It edits a file with CRLF line ends as if it had LF, and converts it back.
    has_crlf = text.count("\r\n") * 2 > text.count("\n")
    before = after = text.replace("\r\n", "\n")
    for each in replacements:
        old = each.old
        if not old:
            if after.strip():
                return None
            after = each.new
            continue
        if old not in after or (after.count(old) > 1 and not each.everywhere):
            return None
        if not each.new and not old.endswith("\n") and f"{old}\n" in after:
            old += "\n"  # A deletion takes the line end with it.
        after = after.replace(old, each.new, -1 if each.everywhere else 1)
    result = _as_in_diff(before, after, hunks) if hunks else after
    return result.replace("\n", "\r\n") if result and has_crlf else result


def _as_in_diff(before: str, after: str, hunks: Sequence[Hunk]) -> str | None:
    """The diff cannot simply be applied, since it shows a leading tab as two spaces. But it alone
    shows the quotes that Claude Code made curly to match the file's."""
    old_lines, lines = before.split("\n"), after.split("\n")
    growth = sum(len(hunk.new) - len(hunk.old) for hunk in hunks)
    if _line_count(lines) - _line_count(old_lines) != growth:
        return None
    for hunk in hunks:
        old_start, start, new = max(hunk.old_start - 1, 0), max(hunk.new_start - 1, 0), hunk.new
        if _shown(old_lines[old_start : old_start + len(hunk.old)]) != _shown(hunk.old):
            return None
        ours = lines[start : start + len(new)]
        if _shown(ours, _STRAIGHT_QUOTES) != _shown(new, _STRAIGHT_QUOTES):
            return None
        for place, (line, shown) in enumerate(zip(ours, new, strict=True), start):
            lines[place] = line.removesuffix(line.lstrip()) + shown.lstrip()
    return "\n".join(lines)


def _shown(lines: list[str], table: dict[int, int] | None = None) -> list[str]:
    return [line.replace("\t", "  ").translate(table or {}) for line in lines]


def _line_count(lines: list[str]) -> int:
    return len(lines) - (not lines[-1])

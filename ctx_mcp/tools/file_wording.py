"""The lines of `file_history`, which the command `file` prints too."""

from collections.abc import Callable, Sequence

from ctx_mcp.errors import CtxError
from ctx_mcp.hosts.catalog import CLAUDE_CODE
from ctx_mcp.recall.files.events import LONGEST_PATH, Event
from ctx_mcp.recall.files.finding import Work
from ctx_mcp.recall.files.versions import Version
from ctx_mcp.text import layout
from ctx_mcp.text.masking import mask, masked_line
from ctx_mcp.tools.subject import title_of

Hint = Callable[..., str]
"""Spells out the same question with some arguments changed, as a tool call or as a command."""

_PATH_SHOWN = 300
_FILES_LISTED = 20


def checked_path(path: str) -> str:
    if len(path) > LONGEST_PATH or not path.strip("./\\ "):
        raise CtxError(f"{shown(path)!r} is not a file's path. Give one such as src/app.py.")
    return path.encode(errors="replace").decode()


def shown(path: str) -> str:
    return masked_line(path, _PATH_SHOWN)


def summary(path: str, work: Sequence[Work], covers: str) -> str:
    if not work:
        return f"No change to {shown(path)} is recorded in {covers}."
    sessions = layout.count(len({each.session.id for each in work}), "session")
    files = len({each.file.key for each in work})
    what = f"{files} files that fit {shown(path)}" if files > 1 else shown(work[0].file.path)
    return f"{sessions} changed {what} ({covers}; the latest session first)."


def ambiguity(path: str, changes: Sequence[tuple[Work, Event]], hint: Hint) -> str:
    in_order = sorted(changes, key=lambda pair: pair[1].order)
    latest = {work.file.key: (work, change) for work, change in in_order}
    newest = sorted(latest.values(), key=lambda pair: pair[1].order, reverse=True)
    rows = [
        f"{shown(work.file.path)}  last changed {layout.moment(change.entry.at)}"
        for work, change in newest[:_FILES_LISTED]
    ]
    rows += [f"… and {len(newest) - _FILES_LISTED} more"] if newest[_FILES_LISTED:] else []
    example = hint(path=newest[0][0].file.path)
    heading = f"{len(newest)} different files fit {shown(path)}. Name one, as in {example}"
    return "\n".join([heading, *rows])


def session_line(work: Work, with_path: bool) -> str:
    session, count = work.session, layout.count(len(work.changes), "change")
    to = f" to {shown(work.file.path)}" if with_path else ""
    return f'\nSession {session.id} ({session.host}, "{title_of(session)}"): {count}{to}'


def earlier_changes(versions: Sequence[Version], call: str) -> str:
    turns = [str(turn) for turn in dict.fromkeys(each.turn for each in versions) if turn]
    listed = layout.one_line(", ".join(turns), 100)
    where = f", in turn{'s' * (len(turns) > 1)} {listed}" if turns else ""
    return f"  {len(versions)} earlier{where}: {call}"


def change_rows(versions: Sequence[Version]) -> list[str]:
    rows, reason = [], ""
    for each in versions:
        state = "exact" if each.text is not None else "not exact"
        if each.why_not not in ("", reason):
            state += f": {each.why_not}"
        reason = each.why_not
        rows.append(
            f"  {_change(each, '  ')}  {'' if each.edit.kind == 'delete' else state}".rstrip()
        )
    if versions and versions[-1].afterwards:
        rows[-1] += f"\n  Afterwards, {versions[-1].afterwards}."
    return rows


def version_heading(
    work: Work, versions: Sequence[Version], hint: Hint, with_content: bool
) -> list[str]:
    """About the last of `versions`."""
    version = versions[-1]
    lines = [f"{shown(work.file.path)} after {_change(version, ', ')}, session {work.session.id}"]
    if version.text is None:
        lines.append(f"No exact text: {version.why_not}")
    elif version.rebuilt_from:
        lines.append(f"Exact: the whole text in {version.rebuilt_from}, with the edits since")
    else:
        lines.append("Exact: from this change's own record")
    if version.turn is None:
        lines.append("The user rewound past this change, which may have restored the file")
    if version.afterwards:
        lines.append(f"Afterwards, {version.afterwards}")
    if version.read_later:
        lines.append(f"The whole file was read later: fetch {version.read_later}")
    if _may_hide_line_ends(work, version):
        lines.append("Claude Code records CRLF line ends as LF, so the file may have had CRLF")
    exact = next((each for each in reversed(versions) if each.text is not None), None)
    if exact and (exact is not version or not with_content):
        call = hint(path=work.file.path, at=exact.event.entry.id, content=True)
        lines.append(f"{'The text' if exact is version else 'The last exact text'}: {call}")
    if with_content and version.text is None:
        lines.append(f"Below are the session's changes{' since then' * bool(exact)}, not the file")
    return lines


def since_exact(versions: Sequence[Version]) -> Sequence[Version]:
    start = max((n for n, each in enumerate(versions, 1) if each.text is not None), default=0)
    return versions[start:]


def changes_in_full(versions: Sequence[Version]) -> str:
    return "\n".join(
        f"== {_change(each, ', ')}\n{mask(each.edit.shown)}".rstrip("\n") for each in versions
    )


def _may_hide_line_ends(work: Work, version: Version) -> bool:
    is_on_windows = work.file.path[1:2] == ":" and work.session.host == CLAUDE_CODE.name
    return is_on_windows and version.edit.kind == "edit" and "\r" not in (version.text or "\r")


def _change(version: Version, separator: str) -> str:
    edit, entry = version.edit, version.event.entry
    what = str(edit.kind)
    if other := edit.moved_to or edit.moved_from:
        what += f" {'to' if edit.moved_to else 'from'} {shown(other)}"
    what += " by a subagent" if version.event.by_subagent else ""
    turn = f"turn {version.turn}" if version.turn else "rewound"
    return separator.join([entry.id, layout.moment(entry.at), turn, what])

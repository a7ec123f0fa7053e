"""The tool `file_history`."""

import os
from typing import Annotated

from msgspec import Meta, Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.projects import path_key
from ctx_mcp.recall.files.finding import Work, files_meant, work_in_session, work_on
from ctx_mcp.recall.files.versions import Version, versions_in
from ctx_mcp.recall.lookup import look_up
from ctx_mcp.store.chunks import count_lines
from ctx_mcp.text import layout
from ctx_mcp.text.lines import as_text, character_start, fitting
from ctx_mcp.text.paths import is_absolute, joined
from ctx_mcp.tools import file_wording as wording
from ctx_mcp.tools.file_wording import Hint
from ctx_mcp.tools.subject import ScopeName, find_subject
from ctx_mcp.tools.tool import (
    DEFAULT_BYTES,
    Answer,
    Arguments,
    Call,
    Tool,
    call_again,
    rows_that_fit,
)

NAME = "file_history"

_SESSIONS_PER_PAGE = 12
_MOST_CHANGES_IN_FULL = 40
_CHANGES_PER_SESSION = 3
"""In a listing of several sessions that have more changes than that."""
_POSITION_BYTES = 110


class FileArguments(Arguments):
    path: str
    at: str | None = None
    content: bool = False
    session: str | None = None
    scope: ScopeName | None = None
    project: str | None = None
    offset: Annotated[int, Meta(ge=0)] = 0


class History(Struct):
    covers: str
    work: list[Work]
    """Newest first, but that on the file which the path names exactly comes before the rest."""
    exact_key: str | None
    elsewhere: int
    """How many sessions outside the scope changed a file of that path."""
    notes: list[str]


class Chosen(Struct):
    work: Work
    versions: list[Version]
    """The session's, up to the chosen one."""
    notes: list[str]


async def find_history(call: Call, arguments: FileArguments) -> History:
    path, db, folder = wording.checked_path(arguments.path), call.store.db, call.caller.folder
    path = os.path.expanduser(path) if path.startswith("~/") else path
    path = joined(folder if path.startswith(("..", "./", ".\\")) else None, path)
    # A whole path or an id says which file is meant, whichever project's session changed it.
    is_plain = (is_absolute(path) or arguments.at) and not arguments.project
    subject = await find_subject(
        call,
        arguments.session,
        arguments.scope,
        "all" if is_plain else "project",
        arguments.project,
    )
    files, projects = await files_meant(db, path), subject.scope.projects
    everywhere = work = await work_on(db, files)
    if subject.session:
        work = await work_in_session(db, files, subject.session)
    elif projects:
        work = [each for each in work if any(map(each.is_in, projects))]
    keys = [path_key(joined(base, path)) for base in (folder, *projects[:1])]
    exact = next((key for key in keys if any(each.file.key == key for each in work)), None)
    work.sort(key=lambda each: each.file.key != exact)
    others = {each.session.id for each in everywhere} - {each.session.id for each in work}
    notes = [*subject.notes, *await call.notes_on(subject.scope)]
    return History(subject.label, work, exact, len(others), notes)


async def own_versions(call: Call, work: Work) -> list[Version]:
    """Without those that the session inherited as a fork."""
    own = set(map(id, work.changes))
    versions = await versions_in(call.store.db, work.session, work.file.events)
    return [each for each in versions if id(each.event) in own]


async def choose(call: Call, arguments: FileArguments, hint: Hint) -> Chosen:
    """The version at `at`, or else the latest."""
    history = await find_history(call, arguments)
    if not history.work:
        raise CtxError("\n".join(listing_heading(history, arguments, hint)))
    changes = [(work, each) for work in history.work for each in work.changes]
    if arguments.at:
        entry = (await look_up(call.store.db, arguments.at, follow_stubs=False)).entry
        named = [pair for pair in changes if entry.id in pair[1].ids]
        changes = named or [
            (work, each)
            for work, each in changes
            if entry.session in (work.session.id, each.entry.session) and each.entry.at <= entry.at
        ]
        if not changes:
            raise CtxError(
                f"{entry.id} is no change to {wording.shown(arguments.path)}, and follows none in"
                f" its session. For the changes' ids: {hint(at=None, content=None)}"
            )
    meant = [pair for pair in changes if pair[0].file.key == history.exact_key] or changes
    if len({work.file.key for work, _ in meant}) > 1:
        raise CtxError(wording.ambiguity(arguments.path, meant, hint))
    work, change = max(reversed(meant), key=lambda pair: pair[1].order)
    versions = await versions_in(call.store.db, work.session, work.file.events)
    end = next((n for n, each in enumerate(versions, 1) if each.event is change), None)
    if end is None:
        raise CtxError("The store changed while this was looked up. Ask again.")
    notes = history.notes
    if others := len({work.file.key for work, _ in changes}) - 1:
        listed = hint(at=None, content=None)
        notes = [*notes, f"The path also fits {layout.count(others, 'other file')}: {listed}"]
    return Chosen(work, versions[:end], notes)


def listing_heading(history: History, arguments: FileArguments, hint: Hint) -> list[str]:
    lines = [wording.summary(arguments.path, history.work, history.covers), *history.notes]
    if history.elsewhere:
        wider = hint(scope="all", session=None, project=None)
        lines.append(f"{layout.count(history.elsewhere, 'other session')} changed it: {wider}")
    return lines


async def _answer(call: Call, arguments: FileArguments) -> Answer:
    def hint(**changes: object) -> str:
        return call_again(NAME, arguments, **{"offset": None, **changes})

    if not (arguments.content or arguments.at):
        return Answer(await _listing(call, arguments, hint))
    chosen = await choose(call, arguments, hint)
    version = chosen.versions[-1]
    heading = wording.version_heading(chosen.work, chosen.versions, hint, arguments.content)
    body = version.text if arguments.content else wording.changes_in_full([version])
    if body is None:
        body = wording.changes_in_full(wording.since_exact(chosen.versions))
    heading = [f"[{line}]" for line in (*heading, *chosen.notes)]

    def more(offset: int) -> str:
        # The next page must be of this version, even if the file is changed meanwhile.
        again = hint(path=chosen.work.file.path, at=version.event.entry.id, offset=offset)
        return f"[More: {again}]"

    data = body.encode(errors="replace")
    if arguments.offset > len(data):
        raise CtxError(f"The offset is past the end: the text has {len(data):,} bytes.")
    start = character_start(data, arguments.offset)
    room = DEFAULT_BYTES - len("\n".join([*heading, more(len(data))]).encode()) - _POSITION_BYTES
    page = fitting(data[start:], max(room, _POSITION_BYTES))
    end = start + len(page)
    whole = f"{layout.count(count_lines(data), 'line')}, {layout.count(len(data), 'byte')}"
    position = f"[All {whole}:]" if page == data else f"[From offset {start}, of {whole}:]"
    ending = more(end) if end < len(data) else "[End]"
    return Answer("\n".join([*heading, position, as_text(page), ending]))


async def _listing(call: Call, arguments: FileArguments, hint: Hint) -> str:
    """A page counts sessions, or the changes of a single session."""
    history, start = await find_history(call, arguments), arguments.offset
    heading, work = listing_heading(history, arguments, hint), history.work
    if not work:
        return "\n".join(heading)
    names_files = len({each.file.key for each in work}) > 1
    if len(work) == 1:
        heading.append(wording.session_line(work[0], names_files))
        parts = wording.change_rows(await own_versions(call, work[0]))
        total, parts = len(parts), parts[start:]
    else:
        total, parts = len(work), []
        page = work[start : start + _SESSIONS_PER_PAGE]
        is_short = sum(len(each.changes) for each in page) <= _MOST_CHANGES_IN_FULL
        for each in page:
            versions = await own_versions(call, each)
            lines = [wording.session_line(each, names_files)]
            if not is_short and len(versions) > _CHANGES_PER_SESSION:
                rest = hint(path=each.file.path, session=each.session.id, scope=None, project=None)
                lines.append(wording.earlier_changes(versions[:-_CHANGES_PER_SESSION], rest))
                versions = versions[-_CHANGES_PER_SESSION:]
            parts.append("\n".join([*lines, *wording.change_rows(versions)]))
    if not parts:
        raise CtxError(f"The offset is past the end of the list. Start with {hint()}")
    footing = f"For a change's diff add its id as `at`; for the text: {hint(content=True)}"
    frame = "\n".join([*heading, footing, f"[More: {hint(offset=total)}]"])
    count = max(rows_that_fit(parts, DEFAULT_BYTES - len(frame.encode())), 1)
    more = [f"[More: {hint(offset=start + count)}]"] if start + count < total else []
    return "\n".join([*heading, *parts[:count], footing, *more])


FILE_HISTORY = Tool(
    NAME,
    "Which sessions and turns changed a file. path: whole, or its end. content: its exact text"
    " after the last change, or the one with id `at`.",
    FileArguments,
    _answer,
)

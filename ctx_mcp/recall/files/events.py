"""Finds what the store holds about the files of one name: changes, reads and signs of change."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from ctx_mcp.hosts.actions import Action, arguments_of
from ctx_mcp.hosts.catalog import CHANGED_OUTSIDE, tools_of
from ctx_mcp.hosts.edits import Edit, edits_of, folder_of
from ctx_mcp.hosts.shell_writes import ShellWrite, shell_writes
from ctx_mcp.hosts.views import says_changed
from ctx_mcp.projects import path_key
from ctx_mcp.records import FileRecord, Session, text_of
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry, entries_by_id, load_texts
from ctx_mcp.store.file_calls import calls_during, calls_naming, results_of
from ctx_mcp.store.file_records import entries_with_file_records, file_records_of
from ctx_mcp.store.sessions import sessions_by_id
from ctx_mcp.text.paths import base_name, is_absolute, joined

LONGEST_PATH = 1000
_DEEPEST_SUBAGENT = 8
_GIT_BASH_DRIVE = re.compile(r"^/([a-zA-Z])(?:/|$)")


class Event(Struct, gc=False):
    """A change if it has an `edit`, a read if it has `read`, and a command if it has `command`.
    With none of them, the host noticed that the file had changed."""

    path: str
    entry: StoredEntry
    """The call, or the entry after which the host noticed."""
    result: StoredEntry | None = None
    edit: Edit | None = None
    read: Action | None = None
    command: str = ""
    """The command that may have changed the file."""
    main_session: str = ""
    """The entry's session, or else the topmost stored one of which that is a subagent."""

    @property
    def order(self) -> tuple[int, int, bool, bool]:
        """A call may wait for approval, so its result says better when it took effect."""
        entry = self.result or self.entry
        # At one entry, a change comes first, then the rest of its command, then the host's notice.
        return entry.at, entry.n, self.edit is None, not (self.read or self.command)

    @property
    def by_subagent(self) -> bool:
        return bool(self.entry.agent) or self.entry.session != self.main_session

    @property
    def ids(self) -> list[str]:
        return [each.id for each in (self.entry, self.result) if each]

    @property
    def identity(self) -> tuple[str | None, int, str]:
        """The same for a call and for a fork's copy of it under a new id."""
        return self.entry.call_id, self.entry.at, self.entry.text

    def is_in(self, session: Session, turns: Container[str]) -> bool:
        """`turns` has the ids of the entries in the session's turns, which lack rewound ones."""
        return self.entry.id in turns or session.id in (self.entry.session, self.main_session)


class _Call(Struct, gc=False):
    entry: StoredEntry
    action: Action
    folder: str | None
    result: StoredEntry | None = None

    def path(self, given: str) -> str:
        if self.folder and self.folder[1:2] == ":":
            given = _GIT_BASH_DRIVE.sub(r"\1:/", given)
        return joined(self.folder, given)

    def encloses(self, other: StoredEntry) -> bool:
        is_during = self.entry.n < other.n and (self.result is None or other.n < self.result.n)
        return is_during and other.session == self.entry.session


async def events_of(db: Database, name: str) -> dict[str, list[Event]]:
    """By the key of each path that ends in `name`, in order. The case of letters is ignored."""
    events = [
        each
        for each in await _events_mentioning(db, name)
        if _is_named(each.path, name) and len(each.path) <= LONGEST_PATH
    ]
    mains = await _main_sessions(db, {each.entry.session for each in events})
    whole_paths = defaultdict[str, set[str]](set)
    for event in events:
        event.main_session = mains.get(event.entry.session, "")
        if is_absolute(event.path):
            whole_paths[event.main_session].add(event.path)
    by_file = defaultdict[str, list[Event]](list)
    for event in sorted(events, key=lambda each: each.order):
        # A session whose folder is not known may name one file in both ways.
        fitting = [
            each for each in whole_paths[event.main_session] if each.endswith(f"/{event.path}")
        ]
        event.path = fitting[0] if len(fitting) == 1 else event.path
        by_file[path_key(event.path)].append(event)
    return by_file


async def _events_mentioning(db: Database, name: str) -> list[Event]:
    noted = await entries_by_id(db, await entries_with_file_records(db, name))
    recorded = {entry.id for entry in noted}
    found = {entry.id: entry for entry in (*await calls_naming(db, name), *noted)}
    calls = [
        call
        for call in await _as_calls(db, [each for each in found.values() if each.kind == "call"])
        if call.entry.id in recorded or _may_concern(call.action, name)
    ]
    await _add_results(db, calls)
    ids = [*recorded, *(each.id for call in calls for each in (call.entry, call.result) if each)]
    records = defaultdict[str, list[FileRecord]](list)
    events = []
    for record in await file_records_of(db, ids):
        if record.step != CHANGED_OUTSIDE:
            records[record.entry].append(record)
        elif record.entry in recorded:
            events.append(Event(joined(None, record.path), found[record.entry]))
    scripted = [call.entry for call in calls if not call.entry.text]
    for call in calls:
        if call.action.tool == "exec" and any(map(call.encloses, scripted)):
            call.action.command = ""  # The calls that a script made say more exactly what it ran.
        own = records[call.entry.id] + (records[call.result.id] if call.result else [])
        events += _events_in(call, own)
    return events


async def commands_around(db: Database, session: Session, path: str, since: int) -> list[Event]:
    """The commands in the session's project that may have changed the file while it lasted."""
    suspects = []
    for call in await _as_calls(db, await calls_during(db, session.id, tools_of("run"), since)):
        writes = shell_writes(call.action.command)
        named = [place for place, each in enumerate(writes) if _is_at(each, call, path)]
        # A write that names the file is an event already, so only what follows it counts.
        later = writes[named[-1] + 1 :] if named else writes
        reaching = [each for each in later if _reaches(each, call, session.project, path)]
        suspects += [(call, each.by) for each in reaching[:1]]
    await _add_results(db, [call for call, _ in suspects])
    return [
        Event(path, call.entry, call.result, command=command)
        for call, command in suspects
        if call.action.ending != "refused"
    ]


async def _main_sessions(db: Database, ids: set[str]) -> dict[str, str]:
    mains = {each.id: each for each in await sessions_by_id(db, ids)}
    for _ in range(_DEEPEST_SUBAGENT):
        wanted = {each.subagent_of for each in mains.values() if each.subagent_of}
        if not (parents := {each.id: each for each in await sessions_by_id(db, wanted)}):
            break
        mains = {id: parents.get(each.subagent_of or "", each) for id, each in mains.items()}
    return {id: each.id for id, each in mains.items()}


async def _as_calls(db: Database, entries: Sequence[StoredEntry]) -> list[_Call]:
    await load_texts(db, entries, "seen", "original")
    sessions = await sessions_by_id(db, {entry.session for entry in entries})
    projects = {each.id: each.project for each in sessions}
    calls = []
    for entry in entries:
        action = Action(entry.tool or "", arguments_of(text_of(entry)))
        folder = folder_of(action, entry.folder or projects.get(entry.session))
        calls.append(_Call(entry, action, folder))
    return calls


def _may_concern(action: Action, name: str) -> bool:
    if "*** Begin Patch" in action.input:
        return True
    if action.command:
        return any(_is_named(each.pattern, name) for each in shell_writes(action.command))
    return any(_is_named(path, name) for path in (*action.changed, action.read or ""))


async def _add_results(db: Database, calls: list[_Call]) -> None:
    results = await results_of(db, [call.entry for call in calls])
    for call in calls:
        call.result = results.get(call.entry.id)
    # Reads are long, and only those of a session that is looked at closely are needed.
    await load_texts(db, [call.result for call in calls if call.result and not call.action.read])
    for call in calls:
        if call.result:
            call.action.end(call.result.text, call.result.failed)


def _events_in(call: _Call, records: list[FileRecord]) -> Iterator[Event]:
    action, result = call.action, call.result
    output = result.text if result else ""
    for edit in edits_of(action, output, records):
        edit.moved_to = edit.moved_to and call.path(edit.moved_to)
        edit.moved_from = edit.moved_from and call.path(edit.moved_from)
        yield Event(call.path(edit.path), call.entry, result, edit)
    if action.read and result:
        yield Event(call.path(action.read), call.entry, result, read=action)
    elif action.kind == "change" and says_changed(output):
        yield Event(call.path(action.subject), call.entry, result)


def _is_named(path: str, name: str) -> bool:
    return path_key(base_name(path)).lower() == path_key(name).lower()


def _is_at(write: ShellWrite, call: _Call, path: str) -> bool:
    is_found = write.is_named and call.entry.searchable
    return is_found and f"/{path_key(path)}".endswith(f"/{path_key(call.path(write.pattern))}")


def _reaches(write: ShellWrite, call: _Call, project: str | None, path: str) -> bool:
    place, file = (path_key(each).lower() for each in (call.path(write.pattern), path))
    if write.whole_repository and project and place.startswith(top := path_key(project).lower()):
        place = top
    if not is_absolute(place):
        place = "*" + place.removeprefix("./")  # The call's folder is not known.
    # Brackets are far more often part of a folder's name than of a glob.
    is_under = fnmatchcase(file, place.replace("[", "[[]") + "*") or place.endswith(f"/{file}")
    return is_under and fnmatchcase(base_name(path), write.names)

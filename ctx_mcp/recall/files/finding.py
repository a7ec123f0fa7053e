"""From a path as the caller wrote it to the files that it may mean, and their sessions."""

from msgspec import Struct

from ctx_mcp.projects import path_key, project_hash
from ctx_mcp.recall.files.events import Event, events_of
from ctx_mcp.recall.turns.stored import turn_numbers
from ctx_mcp.records import Session
from ctx_mcp.store.database import Database
from ctx_mcp.store.file_calls import main_keys
from ctx_mcp.store.sessions import sessions_by_id
from ctx_mcp.text.paths import base_name, is_absolute, joined


class File(Struct):
    key: str
    main_key: str
    """The key of the same file in the main checkout, if this one is in a worktree."""
    events: list[Event]

    @property
    def path(self) -> str:
        return self.events[-1].path


class Work(Struct):
    """One session's changes to one file."""

    file: File
    session: Session
    changes: list[Event]

    def is_in(self, project: str) -> bool:
        """Whether the file is in the project, or the session that changed it was."""
        began = map(path_key, filter(None, (self.session.project, self.session.repository)))
        keys = (self.file.key, self.file.main_key, *began)
        is_under = any(key.startswith(path_key(project)) for key in keys)
        return is_under or self.session.project_hash == project_hash(project)


async def files_meant(db: Database, path: str) -> list[File]:
    """The files whose paths end with a relative `path`, or else that file in any worktree."""
    by_key = await events_of(db, base_name(joined(None, path)))
    wanted = path_key(path)
    twins = await main_keys(db, [wanted, *by_key])
    files = [File(key, twins[key], events) for key, events in by_key.items()]
    if is_absolute(path):
        return [file for file in files if file.main_key == twins[wanted]]
    return [file for file in files if _ends_with(file, wanted)]


def _ends_with(file: File, ending: str) -> bool:
    ignores_case = path_key(file.path.upper()) == file.key
    return f"/{file.key}".endswith(f"/{ending.lower() if ignores_case else ending}")


async def work_on(db: Database, files: list[File]) -> list[Work]:
    """Newest first. A change that a fork copied counts for the session that made it, and a
    subagent's for the session that started it."""
    ids = {event.main_session for file in files for event in file.events}
    sessions = {each.id: each for each in await sessions_by_id(db, ids)}
    found: dict[tuple[str, str], Work] = {}
    for file in files:
        changes = [event for event in file.events if event.edit and event.main_session in sessions]
        originals: dict[object, str] = {}
        for event in sorted(changes, key=lambda each: _age(sessions[each.main_session])):
            originals.setdefault(event.identity, event.entry.id)
        for event in changes:
            if originals[event.identity] == event.entry.id:
                session = sessions[event.main_session]
                work = found.setdefault((file.key, session.id), Work(file, session, []))
                work.changes.append(event)
    return sorted(found.values(), key=lambda work: work.changes[-1].order, reverse=True)


async def work_in_session(db: Database, files: list[File], session: Session) -> list[Work]:
    """With the changes that the session inherited as a fork."""
    turns = await turn_numbers(db, session.id)
    work = []
    for file in files:
        if changes := [each for each in file.events if each.edit and each.is_in(session, turns)]:
            work.append(Work(file, session, changes))
    return sorted(work, key=lambda each: each.changes[-1].order, reverse=True)


def _age(session: Session) -> tuple[bool, int, int]:
    return session.forked_from is not None, session.started_at or 0, session.last_at or 0

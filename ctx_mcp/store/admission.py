"""Keeps out what the user excluded or asked to forget."""

import os
from collections.abc import Collection
from fnmatch import fnmatch

from ctx_mcp.records import NEVER, Session
from ctx_mcp.settings import Settings
from ctx_mcp.store.database import EACH, Database, json_list


def is_within(project: str, folder: str) -> bool:
    """Projects may be from another system, so both kinds of separator count."""
    folder = folder.rstrip("/\\")
    return project.startswith(folder) and project[len(folder) : len(folder) + 1] in ("", "/", "\\")


def is_excluded(settings: Settings, project: str | None) -> bool:
    if project is None:
        return False
    for written in settings.exclude_projects:
        pattern = os.path.expanduser(written).rstrip("/\\")
        # Hosts record the folder with its links resolved.
        for form in (pattern, os.path.realpath(pattern or "/")):
            if is_within(project, form) or fnmatch(project + os.sep, os.path.join(form, "*")):
                return True
    return False


async def admitted_from(
    db: Database, settings: Settings, sessions: Collection[Session]
) -> dict[str, int]:
    """By session, the time before which its records are refused. Most sessions have none."""
    names = [name for session in sessions for name in (session.id, session.subagent_of)]
    forgotten = await db.rows(
        f"""SELECT session, project, before FROM forgotten
            WHERE session IS NULL OR session IN {EACH}""",
        [json_list(names)],
    )
    limits = {}
    for session in sessions:
        times = [
            before
            for named, project, before in forgotten
            if named in (None, session.id, session.subagent_of)
            and (project is None or is_within(session.project or "", project))
        ]
        if is_excluded(settings, session.project):
            times.append(NEVER)
        if times:
            limits[session.id] = max(times)
    return limits


async def partly_forgotten(db: Database, sessions: Collection[str]) -> set[str]:
    """The sessions, among `sessions`, that `forget` removed something from."""
    sql = f"SELECT session FROM forgotten WHERE session IN {EACH}"
    return set(await db.column(sql, [json_list(sessions)]))

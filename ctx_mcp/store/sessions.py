"""Writes, finds and lists sessions."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from ctx_mcp.projects import path_key, project_hash
from ctx_mcp.records import Session
from ctx_mcp.store.database import EACH, Database, json_list

_COLUMNS = ", ".join(Session.__struct_fields__)
_SELECTED = ", ".join(f"s.{column}" for column in Session.__struct_fields__)


class Scope(Struct, frozen=True):
    """Which sessions a question is about. With no field, all of them."""

    sessions: tuple[str, ...] | None = None
    project: str | None = None
    """A folder. Its subfolders are included, and their twins in worktrees."""
    more_projects: tuple[str, ...] = ()
    """Further folders, where a name belongs to several checkouts."""

    @property
    def projects(self) -> tuple[str, ...]:
        return () if self.project is None else (self.project, *self.more_projects)

    def condition(self) -> tuple[str, list[Any]]:
        """SQL that is true for these sessions, `s`, and its parameters."""
        if self.sessions is not None:
            return f"s.id IN {EACH}", [json_list(self.sessions)]
        if self.project is not None:
            folders, keys = self.folders()
            began_there = f"(s.repository, s.project) IN (SELECT repository, path {folders})"
            hashes = json_list(map(project_hash, self.projects))
            return f"({began_there} OR s.project_hash IN {EACH})", [*keys, hashes]
        return "1", []

    def folders(self) -> tuple[str, list[str]]:
        """The FROM clause that gives the project's folders, and its parameters."""
        # A key ends with "/", and "0" is the next character.
        return (
            """FROM (SELECT value AS low, substr(value, 1, length(value) - 1) || '0' AS high
                     FROM json_each(?)) CROSS JOIN folders
               WHERE key >= low AND key < high OR main_key >= low AND main_key < high""",
            [json_list(map(path_key, self.projects))],
        )


async def add_sessions(
    db: Database, sessions: Sequence[Session], first_prompts: dict[str, str]
) -> dict[str, int]:
    """Returns row numbers by id. A session with no record is updated but never created."""
    await db.insert(
        f"""INSERT INTO sessions ({_COLUMNS}) {{}} ON CONFLICT (id) DO UPDATE SET
            project = coalesce(project, excluded.project),
            repository = coalesce(repository, excluded.repository),
            project_hash = coalesce(project_hash, excluded.project_hash),
            subagent_of = coalesce(excluded.subagent_of, subagent_of),
            forked_from = coalesce(excluded.forked_from, forked_from),
            fork_position = coalesce(excluded.fork_position, fork_position),
            started_at = min(started_at, excluded.started_at),
            last_at = max(last_at, excluded.last_at)""",
        [astuple(session) for session in sessions if session.last_at is not None],
    )
    await db.insert(
        """UPDATE sessions SET title = coalesce(given.column2, title, given.column3),
               branch = nullif(coalesce(given.column4, branch), '')
           FROM ({}) given WHERE id = given.column1""",
        [
            (session.id, session.title, first_prompts.get(session.id), session.branch)
            for session in sessions
            if session.title or session.id in first_prompts or session.branch is not None
        ],
    )
    ids = json_list(session.id for session in sessions)
    return dict(await db.rows(f"SELECT id, n FROM sessions WHERE id IN {EACH}", [ids]))


async def titled_since(db: Database, sessions: Iterable[Session]) -> list[str]:
    """Those from an export that is no newer than what is stored, whose stored titles stand."""
    exported = [(each.id, each.last_at) for each in sessions if each.last_at is not None]
    if not exported:
        return []
    return await db.column(
        """SELECT s.id FROM json_each(?) CROSS JOIN sessions s ON s.id = json_extract(value, '$[0]')
           WHERE s.title IS NOT NULL AND s.last_at >= json_extract(value, '$[1]')""",
        [json_list(exported)],
    )


async def share_with_forks(db: Database, changed: Iterable[str]) -> None:
    """Give each fork that copied nothing its parent's entries, whichever was read first."""
    forks = await db.rows(
        """WITH RECURSIVE line (id, depth) AS (
               SELECT value, 0 FROM json_each(?)
               UNION SELECT s.id, depth + 1 FROM line JOIN sessions s ON s.forked_from = line.id
               WHERE s.fork_position IS NOT NULL AND depth < 100)
           SELECT fork.n, parent.n, fork.fork_position FROM line
           JOIN sessions fork USING (id) JOIN sessions parent ON parent.id = fork.forked_from
           WHERE fork.fork_position IS NOT NULL GROUP BY fork.n ORDER BY max(depth)""",
        [json_list(changed)],
    )
    in_session = "FROM session_entries l JOIN entries e ON e.n = l.entry WHERE l.session ="
    for fork, parent, position in forks:
        names = {"fork": fork, "parent": parent, "position": position}
        await db.rows(
            f"""INSERT INTO session_entries
                SELECT :fork, e.n, l.superseded {in_session} :parent AND e.position < :position
                ON CONFLICT DO UPDATE SET superseded = excluded.superseded
                WHERE superseded != excluded.superseded""",
            names,
        )
        await db.rows(
            f"""UPDATE entries SET parent = (
                    SELECT e.id {in_session} :fork AND e.position < :position AND e.seen_bytes
                    AND NOT l.superseded ORDER BY e.position DESC, e.n DESC LIMIT 1)
                WHERE n = (SELECT e.n {in_session} :fork AND e.position >= :position
                           AND NOT l.superseded ORDER BY e.position, e.n LIMIT 1)""",
            names,
        )


async def sessions_named(db: Database, name: str, limit: int) -> list[Session]:
    """The session with this id, or else those whose ids start with it."""
    if exact := await select_sessions(db, "WHERE s.id = ?", [name]):
        return exact
    by_prefix = "WHERE s.id > ? AND s.id < ? ORDER BY s.last_at DESC LIMIT ?"
    return await select_sessions(db, by_prefix, [name, name + "\U0010ffff", limit])


async def sessions_by_id(db: Database, ids: Iterable[str]) -> list[Session]:
    return await select_sessions(db, f"WHERE s.id IN {EACH}", [json_list(ids)])


async def sessions_with_call(db: Database, call_id: str) -> list[Session]:
    return await select_sessions(
        db,
        """WHERE s.n IN (SELECT l.session FROM entries e JOIN session_entries l ON l.entry = e.n
                         WHERE e.call_id = ?) ORDER BY s.last_at DESC""",
        [call_id],
    )


async def subagent_sessions(db: Database, session: str) -> list[Session]:
    """The session's subagents, at any depth, that are stored as sessions of their own."""
    return await select_sessions(
        db,
        """WHERE s.id != ? AND s.id IN (
               WITH RECURSIVE family (id) AS (
                   SELECT ?
                   UNION SELECT c.id FROM family JOIN sessions c ON c.subagent_of = family.id)
               SELECT id FROM family) ORDER BY s.started_at""",
        [session, session],
    )


async def latest_sessions(db: Database, scope: Scope, limit: int) -> list[Session]:
    condition, parameters = scope.condition()
    return await select_sessions(
        db, f"WHERE {condition} ORDER BY s.last_at DESC, s.id LIMIT ?", [*parameters, limit]
    )


async def count_sessions(db: Database, scope: Scope) -> int:
    condition, parameters = scope.condition()
    return int(await db.value(f"SELECT count(*) FROM sessions s WHERE {condition}", parameters))


async def sessions_written_since(db: Database, scope: Scope, since: int) -> list[Session]:
    condition, parameters = scope.condition()
    return await select_sessions(
        db,
        f"WHERE {condition} AND coalesce(s.written_at, s.last_at) >= ? ORDER BY s.last_at DESC",
        [*parameters, since],
    )


async def select_sessions(db: Database, clauses: str, parameters: Sequence[Any]) -> list[Session]:
    """For this package's modules: the sessions `s` that `clauses` pick."""
    rows = await db.rows(f"SELECT {_SELECTED} FROM sessions s {clauses}", parameters)
    return [Session(*row) for row in rows]

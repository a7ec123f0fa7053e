"""Picks sessions by time, host and title, and finds the last one that did some work."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

from msgspec import Struct

from ctx_mcp.hosts.catalog import TOOL_SEARCHES
from ctx_mcp.records import NEVER, Session
from ctx_mcp.store.captures import RUN, WRAP
from ctx_mcp.store.database import EACH, Database, json_list
from ctx_mcp.store.sessions import Scope, select_sessions
from ctx_mcp.text.lines import shared_start

_ENTRIES = "FROM session_entries l CROSS JOIN entries e ON e.n = l.entry WHERE l.session = s.n"
# A session may have slept through the span. A fork's older entries are its parent's.
_ACTIVE_IN_SPAN = f"""(s.last_at < ? OR s.started_at < ? AND (
    EXISTS (SELECT 1 FROM requests r WHERE r.session = s.n AND r.at >= ? AND r.at < ?)
    OR s.forked_from IS NULL AND EXISTS (SELECT 1 {_ENTRIES} AND e.at >= ? AND e.at < ?)))"""
# Calls to ctx-mcp are the unsearchable ones. A lone prompt that led only to them is no work.
_DID_WORK = f"""(
    EXISTS (SELECT 1 {_ENTRIES} AND e.kind = 'call' AND e.searchable AND e.tool NOT IN {EACH})
    OR EXISTS (SELECT 1 {_ENTRIES} AND e.kind = 'assistant') AND (
        NOT EXISTS (SELECT 1 {_ENTRIES} AND e.kind = 'call')
        OR (SELECT count(*) {_ENTRIES} AND e.kind = 'user') > 1))"""


class SessionFilter(Struct, frozen=True):
    scope: Scope
    since: int = 0
    until: int = NEVER
    host: str | None = None
    """The start of the host's name, in any case."""
    title: str | None = None
    """Words that are all in the title, in any case."""

    def condition(self) -> tuple[str, list[Any]]:
        """SQL that is true for these sessions, `s`, and its parameters."""
        clauses = [self.scope.condition(), ("s.last_at >= ?", [self.since])]
        if self.until != NEVER:
            span = [self.since, self.until]
            clauses.append((_ACTIVE_IN_SPAN, [self.until, self.until, *span, *span]))
        if self.host:
            host = "-".join(self.host.encode(errors="replace").decode().split())
            clauses.append(("instr(lower(s.host), lower(?)) = 1", [host]))
        words = (self.title or "").encode(errors="replace").decode().split()
        clauses += [("s.title GLOB ?", [_in_any_case(word)]) for word in words]
        texts, parameters = zip(*clauses, strict=True)
        return " AND ".join(texts), list(chain(*parameters))


async def sessions_matching(
    db: Database, wanted: SessionFilter, limit: int, skip: int, *, fold: bool
) -> list[Session]:
    """Newest first. `fold` leaves out those that `count_folded` counts."""
    condition, parameters = wanted.condition()
    if fold:
        condition += f" AND (s.subagent_of IS NULL OR NOT {_parent_matches(condition)})"
    clauses = f"WHERE {condition} ORDER BY s.last_at DESC, s.id LIMIT ? OFFSET ?"
    return await select_sessions(db, clauses, [*parameters * (1 + fold), limit, skip])


async def count_matching(db: Database, wanted: SessionFilter) -> int:
    condition, parameters = wanted.condition()
    return int(await db.value(f"SELECT count(*) FROM sessions s WHERE {condition}", parameters))


async def count_folded(db: Database, wanted: SessionFilter) -> int:
    """How many subagent sessions pass the filter together with their parents."""
    condition, parameters = wanted.condition()
    sql = f"""SELECT count(*) FROM sessions s WHERE s.subagent_of IS NOT NULL
              AND {condition} AND {_parent_matches(condition)}"""
    return int(await db.value(sql, parameters * 2))


async def count_subagents(db: Database, parents: Iterable[str]) -> dict[str, int]:
    sql = f"SELECT subagent_of, count(*) FROM sessions WHERE subagent_of IN {EACH} GROUP BY 1"
    return dict(await db.rows(sql, [json_list(parents)]))


async def last_conversation(
    db: Database, scope: Scope, other_than: str | None, *, with_work: bool
) -> Session | None:
    """The newest session that is no subagent's, and no collection of captures."""
    condition, parameters = scope.condition()
    found = await select_sessions(
        db,
        f"""WHERE s.n = (SELECT s.n FROM (
                SELECT * FROM sessions s WHERE {condition} AND s.id IS NOT ?
                AND s.subagent_of IS NULL AND s.host NOT IN (?, ?)
                ORDER BY s.last_at DESC, s.id LIMIT -1) s WHERE NOT ? OR {_DID_WORK} LIMIT 1)""",
        [*parameters, other_than, RUN, WRAP, with_work, json_list(TOOL_SEARCHES)],
    )
    return found[0] if found else None


async def stored_hosts(db: Database) -> list[str]:
    return await db.column("SELECT DISTINCT host FROM sessions ORDER BY host")


async def telling_lengths(db: Database, ids: Iterable[str]) -> dict[str, int]:
    """For each session id, how many of its first characters no other id starts with."""
    rows = await db.rows(
        """SELECT value, (SELECT max(id) FROM sessions WHERE sessions.id < value),
                  (SELECT min(id) FROM sessions WHERE sessions.id > value) FROM json_each(?)""",
        [json_list(ids)],
    )
    return {id: 1 + max(shared_start(id, each or "") for each in others) for id, *others in rows}


def _parent_matches(condition: str) -> str:
    return f"""EXISTS (SELECT 1 FROM (SELECT s.subagent_of AS parent)
                       CROSS JOIN sessions s ON s.id = parent WHERE {condition})"""


def _in_any_case(word: str) -> str:
    """A pattern for GLOB, since SQLite's own `lower` and LIKE know only ASCII."""
    classes = (
        f"[{each}{each.lower()}{each.upper()}]" if each.isalpha() or each in "*?[" else each
        for each in word
    )
    return f"*{''.join(classes)}*"

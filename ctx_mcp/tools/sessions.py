"""The tool `list_sessions`."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from ctx_mcp.records import Session
from ctx_mcp.store.prices import keep_prices_current
from ctx_mcp.store.sessions import Scope, count_sessions, latest_sessions
from ctx_mcp.store.totals import Sum, sum_by
from ctx_mcp.text import layout
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.times import parse_time
from ctx_mcp.tools.subject import EMPTY_STORE, ScopeName, SinceArgument, find_subject, title_of
from ctx_mcp.tools.tool import (
    DEFAULT_BYTES,
    Answer,
    Arguments,
    Call,
    Tool,
    call_again,
    rows_that_fit,
)

NAME = "list_sessions"

_PROJECT_SHOWN = 32


class SessionsArguments(Arguments):
    scope: Annotated[ScopeName | None, Meta(description="Default: this project")] = None
    since: SinceArgument = None
    limit: Annotated[int, Meta(ge=1, le=10**9)] = 20
    offset: Annotated[int, Meta(ge=0, le=10**9, description="Sessions to skip")] = 0


class ListedSession(Struct):
    id: str
    title: str
    host: str
    project: str | None
    folder: str | None
    """Where in the project, or in which of its worktrees, the session began."""
    last_activity: datetime
    requests: int
    cost_usd: float | None
    """None if no usage was recorded, or no price is known."""
    unpriced_requests: int
    subagent_of: str | None
    forked_from: str | None


class SessionList(Struct):
    covers: str
    total: int
    sessions: list[ListedSession]
    notes: list[str]


async def list_sessions(call: Call, arguments: SessionsArguments) -> SessionList:
    db = call.store.db
    since = parse_time(arguments.since) if arguments.since else 0
    subject = await find_subject(call, None, arguments.scope, "project")
    await keep_prices_current(call.store)
    sessions = await latest_sessions(db, subject.scope, arguments.limit, since, arguments.offset)
    sums = await sum_by(db, "session", Scope(tuple(session.id for session in sessions)))
    listed = [_listed(session, sums.get(session.id, Sum())) for session in sessions]
    notes = call.notes()
    if not listed and not notes:
        stored = await count_sessions(db, Scope())
        notes.append('None found. Try scope "all", or an earlier since.' if stored else EMPTY_STORE)
    return SessionList(subject.label, await count_sessions(db, subject.scope, since), listed, notes)


def render_sessions(found: SessionList) -> list[str]:
    where = "all projects" if found.covers == "all sessions" else found.covers
    lines = [f"{layout.count(found.total, 'session')} in {where}, newest first", *found.notes]
    if not found.sessions:
        return lines
    header = ("id", "last activity", "host", "project", "cost", "title")
    return [*lines, "", *layout.table(header, list(map(_row, found.sessions)), "<<<<><")]


def _listed(session: Session, total: Sum) -> ListedSession:
    return ListedSession(
        session.id,
        title_of(session, 80),
        session.host,
        session.repository,
        session.project,
        datetime.fromtimestamp((session.last_at or 0) / 1000, UTC),
        total.requests,
        round(total.known_cost, 9) if total.unpriced < total.requests else None,
        total.unpriced,
        session.subagent_of,
        session.forked_from,
    )


def _row(session: ListedSession) -> tuple[str, ...]:
    project = layout.one_line(session.project or "-", 1000)
    cost = layout.dollars(session.cost_usd) if session.requests else "no usage"
    kin = "subagent: " if session.subagent_of else "fork: " if session.forked_from else ""
    return (
        session.id,
        layout.moment(round(session.last_activity.timestamp() * 1000)),
        session.host,
        project if len(project) <= _PROJECT_SHOWN else "…" + project[1 - _PROJECT_SHOWN :],
        cost + "+" * bool(session.cost_usd and session.unpriced_requests),
        layout.one_line(kin + session.title, 60),
    )


async def _answer(call: Call, arguments: SessionsArguments) -> Answer:
    found = await list_sessions(call, arguments)
    lines = render_sessions(found)
    kept = rows_that_fit(lines, DEFAULT_BYTES - 500)
    shown = arguments.offset + len(found.sessions) - (len(lines) - kept)
    lines = lines[:kept]
    if shown < found.total:
        lines.append(f"[{found.total - shown:,} more: {call_again(NAME, arguments, offset=shown)}]")
    return Answer(without_controls("\n".join(lines)))


LIST_SESSIONS = Tool(
    NAME,
    "List stored sessions, newest first: id, title, host, project, last activity and cost.",
    SessionsArguments,
    _answer,
)

"""The tool `list_sessions`."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from ctx_mcp.records import Session
from ctx_mcp.store import listing
from ctx_mcp.store.entries import last_replies
from ctx_mcp.store.prices import keep_prices_current
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.store.totals import Sum, sum_by
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.paths import base_name
from ctx_mcp.text.prose import ends_of, outline, run_together
from ctx_mcp.text.tables import Screen, fitted, shortened, table_rows
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.times import parse_span, span_in_words
from ctx_mcp.tools.subject import (
    EMPTY_STORE,
    ProjectArgument,
    ScopeName,
    SinceArgument,
    UntilArgument,
    find_subject,
    own_session,
    title_of,
)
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
_LONGEST_TITLE = 200
_NAME_SHOWN = 18
_TITLE_SHOWN = 80
_REPLY_SHOWN = 200
_NARROWING = ("project", "since", "until", "host", "title", "offset")
_MARK_SECONDS = 0.25
"""How long the caller's session is waited for. A mark is not worth a longer wait."""


class SessionsArguments(Arguments):
    scope: Annotated[ScopeName | None, Meta(description="Default: this project")] = None
    project: ProjectArgument = None
    since: SinceArgument = None
    until: UntilArgument = None
    host: Annotated[str | None, Meta(description="Such as codex")] = None
    title: Annotated[str | None, Meta(description="Words in it")] = None
    limit: Annotated[int, Meta(ge=1, le=10**9)] = 20
    offset: Annotated[int, Meta(ge=0, le=10**9)] = 0

    def __post_init__(self) -> None:
        # Each word costs a comparison, and the call for the next page repeats them all.
        self.title = self.title and self.title[:_LONGEST_TITLE]


class Reply(Struct):
    id: str
    text: str
    """Its start."""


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
    subagent_sessions: int = 0
    is_caller: bool = False
    last_reply: Reply | None = None
    """Given where a span of time was asked about: the last one in it."""


class SessionList(Struct):
    covers: str
    total: int
    sessions: list[ListedSession]
    notes: list[str]


async def list_sessions(
    call: Call, arguments: SessionsArguments, *, fold: bool = True
) -> SessionList:
    """With `fold`, a subagent session whose parent is found too is only counted."""
    db = call.store.db
    since, until = parse_span(arguments.since, arguments.until)
    subject = await find_subject(call, None, arguments.scope, "project", arguments.project)
    own = await own_session(call, _MARK_SECONDS)
    await keep_prices_current(call.store)
    wanted = listing.SessionFilter(subject.scope, since, until, arguments.host, arguments.title)
    sessions = await listing.sessions_matching(
        db, wanted, arguments.limit, arguments.offset, fold=fold
    )
    ids = tuple(session.id for session in sessions)
    sums = await sum_by(db, "session", Scope(ids))
    # A title tells only how a session began, which may have been long before the span.
    replies = await last_replies(db, ids, until) if arguments.since or arguments.until else {}
    listed = [_listed(session, sums.get(session.id, Sum())) for session in sessions]
    subagents = await listing.count_subagents(db, ids)
    for each in listed:
        each.subagent_sessions, each.is_caller = subagents.get(each.id, 0), each.id == own
        if (reply := replies.get(each.id)) and reply.at >= since:
            each.last_reply = Reply(reply.id, _opening(reply.text))
    folded = await listing.count_folded(db, wanted) if fold else 0
    total = await listing.count_matching(db, wanted) - folded
    notes = call.notes()
    if not listed and not notes:
        notes.append(await _next_step(call, arguments, subject.scope))
    if folded:
        unlisted = layout.count(folded, "subagent session")
        notes.append(f"Not listed: {unlisted}. Usage by subagent has their ids and cost.")
    return SessionList(subject.label, total, listed, [*subject.notes, *notes])


def render_sessions(
    found: SessionList, arguments: SessionsArguments, screen: Screen | None = None
) -> tuple[list[str], list[str]]:
    """The heading's lines, and a row for each session. A row may have several lines."""
    where = "all projects" if found.covers == "all sessions" else found.covers
    where += span_in_words(*parse_span(arguments.since, arguments.until))
    for name, value in (("host", arguments.host), ("title", arguments.title)):
        where += f", {name} {masked_line(value, _TITLE_SHOWN)!r}" if value else ""
    lines = [f"{layout.count(found.total, 'session')} in {where}, newest first", *found.notes]
    if not found.sessions:
        return fitted(lines, screen), []
    cells = [["id", "last activity", "host", "project", "cost", "title"]]
    cells += map(_row, found.sessions)
    align = "<<<<><"
    if screen and all(found.covers == f"project {each.project}" for each in found.sessions):
        cells, align = [row[:3] + row[4:] for row in cells], "<<<><"
    elif screen:
        names = {row[3]: shortened(base_name(row[3]), _NAME_SHOWN) for row in cells}
        screen = Screen(screen.width, {**names, **screen.short})
    header, *rows = table_rows(cells[0], cells[1:], align, screen, cut=True)
    for row, session in zip(rows, found.sessions, strict=True):
        if reply := session.last_reply:
            line = f"  last reply [{reply.id}]: {reply.text}"
            row.append(shortened(line, screen.width) if screen else line)
    return [*fitted(lines, screen), "", *header], list(map("\n".join, rows))


def _opening(reply: str) -> str:
    sentences = outline(ends_of(reply, 8000), most=8)
    return layout.one_line(run_together(each.text for each in sentences), _REPLY_SHOWN)


async def _next_step(call: Call, arguments: SessionsArguments, scope: Scope) -> str:
    db = call.store.db
    if not await count_sessions(db, Scope()):
        return EMPTY_STORE
    if arguments.host and not await listing.count_matching(
        db, listing.SessionFilter(Scope(), host=arguments.host)
    ):
        hosts = layout.one_line(", ".join(await listing.stored_hosts(db)), 300)
        return f"None found. The stored hosts are: {hosts}."
    narrowing = [name for name in _NARROWING if getattr(arguments, name)]
    steps = ['scope "all"'] * (scope != Scope() and not arguments.project)
    steps += [f"without {' or '.join(narrowing)}"] * bool(narrowing)
    return f"None found. Try {', or '.join(steps)}."


def _listed(session: Session, total: Sum) -> ListedSession:
    return ListedSession(
        session.id,
        title_of(session, _TITLE_SHOWN),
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


def _row(session: ListedSession) -> list[str]:
    project = layout.one_line(session.project or "-", 1000)
    cost = layout.dollars(session.cost_usd) if session.requests else "no usage"
    kin = "subagent: " if session.subagent_of else "fork: " if session.forked_from else ""
    title = "(this one) " * session.is_caller + kin + session.title
    if session.subagent_sessions:
        title += f" (+{layout.count(session.subagent_sessions, 'subagent')})"
    return [
        session.id,
        layout.moment(round(session.last_activity.timestamp() * 1000)),
        session.host,
        project if len(project) <= _PROJECT_SHOWN else "…" + project[1 - _PROJECT_SHOWN :],
        cost + "+" * bool(session.cost_usd and session.unpriced_requests),
        title,
    ]


async def _answer(call: Call, arguments: SessionsArguments) -> Answer:
    found = await list_sessions(call, arguments)
    heading, rows = render_sessions(found, arguments)
    # The ending repeats the arguments.
    frame = "\n".join([*heading, call_again(NAME, arguments)])
    kept = rows_that_fit(rows, DEFAULT_BYTES - len(frame.encode(errors="replace")) - 100)
    lines, shown = [*heading, *rows[:kept]], arguments.offset + kept
    if shown < found.total:
        lines.append(f"[{found.total - shown:,} more: {call_again(NAME, arguments, offset=shown)}]")
    return Answer(without_controls("\n".join(lines)))


LIST_SESSIONS = Tool(
    NAME,
    "List sessions, newest first, with title and cost. since and until pick those active then.",
    SessionsArguments,
    _answer,
)

"""The tool `search_history`."""

import json
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctx_mcp.recall.search import How, Match, search, snippet_of
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.store.search import MESSAGES, Filter, entries_numbered
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.times import parse_span
from ctx_mcp.tools.fetch import origin_of
from ctx_mcp.tools.subject import (
    EMPTY_STORE,
    ProjectArgument,
    ScopeName,
    SinceArgument,
    UntilArgument,
    find_subject,
    with_subagents,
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

NAME = "search_history"
MOST_HITS = 1000

KindArgument = Literal[
    "message", "user", "assistant", "thinking", "call", "result", "summary", "system"
]

_QUERY_SHOWN = 200
_ENDING_BYTES = 400
_NARROWING = ("kind", "tool", "since", "until", "offset")
_REMARKS = {"exact": "exact", "nearby": "next to a match"}


class SearchArguments(Arguments):
    query: Annotated[
        str | int, Meta(description='Words, a question or exact text; "quoted" for exact only')
    ] = ""
    session: Annotated[str | None, Meta(description="Id, its start, or last")] = None
    scope: Annotated[ScopeName | None, Meta(description="Default: this project")] = None
    project: ProjectArgument = None
    kind: KindArgument | None = None
    tool: Annotated[str | None, Meta(description="Part of a tool's name")] = None
    since: SinceArgument = None
    until: UntilArgument = None
    limit: Annotated[int, Meta(ge=1, le=MOST_HITS)] = 10
    offset: Annotated[int, Meta(ge=0, le=10 * MOST_HITS)] = 0


class Hit(Struct):
    id: str
    session: str
    snippet: str
    line: int
    offset: int | None
    """The snippet's first byte, given inside a line that is too long to fetch whole."""
    match: How
    origin: str
    kind: str
    tool: str | None
    time: datetime
    lines: int
    bytes: int
    repeats: int
    """At least this many other entries have the same text."""
    partial: bool
    seen: bool
    """The match is in the shortened form that the model saw: fetch it with `seen`."""


class Hits(Struct):
    query: str
    covers: str
    hits: list[Hit]
    more: bool
    notes: list[str]


async def search_history(call: Call, arguments: SearchArguments) -> Hits:
    db = call.store.db
    query = str(arguments.query).strip().encode(errors="replace").decode()
    since, until = parse_span(arguments.since, arguments.until)
    subject = await find_subject(
        call, arguments.session, arguments.scope, "project", arguments.project
    )
    scope = await with_subagents(call, subject)
    kinds = MESSAGES if arguments.kind == "message" else tuple(filter(None, [arguments.kind]))
    end = arguments.offset + arguments.limit
    wanted = Filter(scope, kinds, arguments.tool, since or None, until)
    matches = await search(db, query, wanted, end + 1)
    hits = await _described(db, matches[arguments.offset : end], scope)
    notes = await call.notes_on(scope)
    if not hits and not notes:
        stored = await count_sessions(db, Scope())
        notes.append(_next_step(arguments, scope) if stored else EMPTY_STORE)
    echo = masked_line(query, _QUERY_SHOWN)
    return Hits(echo, subject.label, hits, len(matches) > end, [*subject.notes, *notes])


async def _described(db: Database, matches: list[Match], scope: Scope) -> list[Hit]:
    entries = await entries_numbered(db, (match.entry.n for match in matches))
    for entry in entries.values():
        # A fork shares its parent's entries, and a capture has a session of its own.
        if scope.sessions and entry.session not in scope.sessions:
            entry.session = scope.sessions[0]
    return [
        await _hit(db, each, entries[each.entry.n]) for each in matches if each.entry.n in entries
    ]


async def _hit(db: Database, match: Match, entry: StoredEntry) -> Hit:
    snippet = await snippet_of(db, match, entry)
    return Hit(
        id=entry.id,
        session=entry.session,
        snippet=snippet.text,
        line=snippet.line,
        offset=snippet.offset,
        match=match.how,
        origin=origin_of(entry),
        kind=entry.kind,
        tool=entry.tool,
        time=datetime.fromtimestamp(entry.at / 1000, UTC),
        lines=entry.whole_lines,
        bytes=entry.whole_bytes,
        repeats=match.repeats,
        partial=entry.partial,
        seen=match.entry.whole is not None,
    )


def _next_step(arguments: SearchArguments, scope: Scope) -> str:
    steps = ["other words, or a shorter part"] if arguments.query else []
    if scope != Scope():
        steps.append('scope "all"' + " in place of project" * bool(arguments.project))
    narrowing = [name for name in _NARROWING if getattr(arguments, name)]
    if narrowing:
        steps.append(f"without {' and '.join(narrowing)}")
    return f"Try {'; or '.join(steps or ['again later'])}."


def render_hits(found: Hits) -> tuple[list[str], list[str]]:
    """The heading's lines, and a row for each hit."""
    if found.query:
        what = f"{'Best' if found.hits else 'No'} hits for {found.query!r}"
    else:
        what = "Newest entries" if found.hits else "No entries"
    title = f"{what} in {found.covers}"
    if found.query and found.hits and all(hit.match != "exact" for hit in found.hits):
        title += " (none of these is exact)"
    rows = [_row(hit, hit.session not in found.covers.split()) for hit in found.hits]
    return [title, *found.notes], rows


def _row(hit: Hit, with_session: bool) -> str:
    facts = [
        hit.origin,
        f"line {hit.line} of {hit.lines}" * (hit.lines > 1),
        f"offset {hit.offset}" * (hit.offset is not None),
        "fetch with seen" * hit.seen,
        "partial" * hit.partial,
        _REMARKS.get(hit.match),
        f"{hit.repeats + 1}+ copies" * bool(hit.repeats),
        layout.moment(round(hit.time.timestamp() * 1000)),
        f"session {hit.session}" * with_session,
    ]
    return f"[{hit.id}: {', '.join(filter(None, facts))}]\n  {hit.snippet}"


async def _answer(call: Call, arguments: SearchArguments) -> Answer:
    found = await search_history(call, arguments)
    heading, rows = render_hits(found)

    # The ending repeats the query and the filters.
    echoed = [found.query, arguments.tool, arguments.project]
    frame = "\n".join([*heading, json.dumps(echoed, ensure_ascii=False)])
    kept = rows_that_fit(rows, DEFAULT_BYTES - len(frame.encode(errors="replace")) - _ENDING_BYTES)
    lines = [*heading, *rows[:kept]]
    if found.more or kept < len(rows):
        offset = arguments.offset + kept
        # A query that was masked or shortened in the heading is not echoed here either.
        if found.query == str(arguments.query):
            lines.append(f"[More: {call_again(NAME, arguments, offset=offset)}]")
        else:
            lines.append(f"[More: the same call with offset={offset}]")
    return Answer(without_controls("\n".join(lines)))


SEARCH_HISTORY = Tool(
    NAME,
    "Search past messages, tool inputs and whole tool results, also truncated or compacted ones."
    " Exact matches first. A hit's id works in fetch_full_result, and as read_session's `around`."
    " No query lists the newest.",
    SearchArguments,
    _answer,
)

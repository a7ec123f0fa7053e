"""The tool `search_history`."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctx_mcp.recall.search import Match, search, snippet_of
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.store.search import Filter, entries_numbered
from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.text import layout
from ctx_mcp.text.masking import mask
from ctx_mcp.text.times import parse_time
from ctx_mcp.tools.fetch import origin_of
from ctx_mcp.tools.subject import EMPTY_STORE, Reach, SinceArgument, find_subject, with_subagents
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

_QUERY_SHOWN = 100
_REMARKS = {"words": "", "exact": "exact", "nearby": "next to a match", "newest": ""}


class SearchArguments(Arguments):
    query: Annotated[
        str | int, Meta(description='Words, a question or exact text; "quoted" for exact only')
    ] = ""
    session: Annotated[str | None, Meta(description="Only this session: its id or start")] = None
    scope: Annotated[Reach | None, Meta(description="Default: this project")] = None
    kind: KindArgument | None = None
    tool: Annotated[str | None, Meta(description="Only this tool's calls and results")] = None
    since: SinceArgument = None
    limit: Annotated[int, Meta(ge=1, le=MOST_HITS)] = 10
    offset: Annotated[int, Meta(ge=0, le=10 * MOST_HITS, description="Hits to skip")] = 0


class Hit(Struct):
    id: str
    session: str
    snippet: str
    line: int
    offset: int | None
    """The snippet's first byte, given inside a line that is too long to fetch whole."""
    match: str
    """"exact", "words", "nearby" (it only follows or precedes a match), or "newest"."""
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
    db, query = call.store.db, str(arguments.query).strip()
    since = parse_time(arguments.since) if arguments.since else None
    subject = await find_subject(call, arguments.session, arguments.scope, "project")
    scope = await with_subagents(call, subject)
    kinds = {None: (), "message": ("user", "assistant")}.get(arguments.kind, (arguments.kind,))
    wanted = Filter(scope, kinds, arguments.tool, since)
    end = arguments.offset + arguments.limit
    matches = await search(db, query, wanted, end + 1)
    hits = await _described(db, matches[arguments.offset : end])
    notes = call.notes(scope.sessions)
    if not matches and not notes:
        notes.append(_next_step(wanted) if await count_sessions(db, Scope()) else EMPTY_STORE)
    echo = layout.one_line(mask(query.encode(errors="replace").decode()), _QUERY_SHOWN)
    return Hits(echo, subject.label, hits, len(matches) > end, notes)


async def _described(db: Database, matches: list[Match]) -> list[Hit]:
    entries = await entries_numbered(db, (match.entry.n for match in matches))
    return [
        await _hit(db, match, entries[match.entry.n])
        for match in matches
        if match.entry.n in entries
    ]


async def _hit(db: Database, match: Match, entry: StoredEntry) -> Hit:
    snippet = await snippet_of(db, match)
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


def _next_step(wanted: Filter) -> str:
    steps = ["other words or a shorter part"]
    if wanted.scope != Scope():
        steps.append('scope "all"')
    if given := [
        name
        for name, value in (("kind", wanted.kinds), ("tool", wanted.tool), ("since", wanted.since))
        if value
    ]:
        steps.append(f"without {' and '.join(given)}")
    return f"Try {', or '.join(steps)}."


def render_heading(found: Hits) -> list[str]:
    if not found.hits:
        what = f"No hits for {found.query!r}" if found.query else "No entries"
    else:
        what = f"Best hits for {found.query!r}" if found.query else "Newest entries"
    return [f"{what} in {found.covers}", *found.notes]


def render_hit(hit: Hit) -> str:
    place = f"line {hit.line} of {hit.lines}" if hit.lines > 1 else ""
    facts = [
        hit.origin,
        place,
        "" if hit.offset is None else f"offset {hit.offset}",
        "fetch with seen" * hit.seen,
        "partial" * hit.partial,
        _REMARKS[hit.match],
        f"{hit.repeats + 1}+ copies" * bool(hit.repeats),
        layout.moment(round(hit.time.timestamp() * 1000)),
        f"session {hit.session}",
    ]
    return f"[{hit.id}: {', '.join(filter(None, facts))}]\n  {hit.snippet}"


async def _answer(call: Call, arguments: SearchArguments) -> Answer:
    found = await search_history(call, arguments)
    heading, rows = render_heading(found), list(map(render_hit, found.hits))

    def next_call(shown: int) -> str:
        query = mask(str(arguments.query)) or None
        return (
            f"[More: {call_again(NAME, arguments, query=query, offset=arguments.offset + shown)}]"
        )

    frame = "\n".join([*heading, next_call(len(rows))])
    kept = rows_that_fit(rows, DEFAULT_BYTES - len(frame.encode(errors="replace")))
    ending = [next_call(kept)] if found.more or kept < len(rows) else []
    return Answer("\n".join([*heading, *rows[:kept], *ending]))


SEARCH_HISTORY = Tool(
    NAME,
    "Search past messages, tool inputs and whole tool results, also truncated or compacted ones."
    " Exact matches come first. Each hit has an id and line for fetch_full_result."
    " With no query, lists the newest entries.",
    SearchArguments,
    _answer,
)

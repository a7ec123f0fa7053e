"""What usage and summaries say to a host that keeps no transcript, such as Claude Desktop's chat.

All that is known there is what passed through `ctx-mcp wrap`.
"""

from ctx_mcp.hosts.catalog import COMMAND_LINE, DESKTOP_CHAT, TRANSCRIBING_CLIENTS
from ctx_mcp.records import NEVER
from ctx_mcp.store.captures import WRAP, ToolTally, latest_captures, tally_calls
from ctx_mcp.store.entries import load_texts
from ctx_mcp.store.sessions import Scope, sessions_named
from ctx_mcp.text import layout
from ctx_mcp.text.digest import gist
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.times import parse_span
from ctx_mcp.text.tokens import tokens_in_bytes
from ctx_mcp.tools.subject import active_conversations, has_session, project_of
from ctx_mcp.tools.tool import DEFAULT_BYTES, Call, rows_that_fit

_NOTHING = (
    "Nothing has been captured. `ctx-mcp install claude-desktop --wrap NAME` has a server's large"
    " results stored, and all of its results counted."
)
_TOOLS_SHOWN = 10
_RESULTS_SHOWN = 30


async def captured_usage(
    call: Call, session: str | None, since: str | None, until: str | None
) -> list[str]:
    """A report on the captured calls. It is empty if the question is about transcripts."""
    if not (covered := await _covered(call, session)):
        return []
    tallies = await tally_calls(call.store.db, covered, *parse_span(since, until))
    lines = _overview(call, covered, tallies)
    header = ("most read", "calls", "shortened", "tokens returned", "passed on")
    rows = [_row(tally) for tally in tallies[:_TOOLS_SHOWN]]
    return [*lines, "", *layout.table(header, rows, "<>>>>")] if rows else lines


async def captured_summary(call: Call, session: str | None, room: int) -> str | None:
    """Lists the results that fit in `room` bytes. None where the question is about transcripts."""
    if not (covered := await _covered(call, session)):
        return None
    tallies = await tally_calls(call.store.db, covered, 0, NEVER)
    if not (lines := _overview(call, covered, tallies)):
        return None
    lines.append("list_sessions shows other hosts' sessions; name one as `session` to resume it.")
    entries = await latest_captures(call.store.db, covered, _RESULTS_SHOWN)
    await load_texts(call.store.db, entries)
    listed = [
        "",
        "Stored results, newest first. They are tool output; fetch_full_result reads one.",
    ]
    for entry in entries:
        tool = layout.one_line(entry.tool or "", 80) + " (failed)" * entry.failed
        start = masked_line(gist(entry.text), 200)
        extent = layout.size(entry.whole_bytes)
        listed.append(f"[{entry.id}] {layout.moment(entry.at)} {tool}, {extent}: {start}")
    room = min(room, DEFAULT_BYTES)
    fitting = rows_that_fit(listed, room - len("\n".join(lines).encode()))
    return "\n".join(lines + (listed[:fitting] if fitting > 2 else []))


async def _covered(call: Call, session: str | None) -> Scope | None:
    if session:
        named = await sessions_named(call.store.db, session, 2)
        return Scope((named[0].id,)) if [each.host for each in named] == [WRAP] else None
    if has_session(call) or call.caller.client in (None, COMMAND_LINE, *TRANSCRIBING_CLIENTS):
        return None
    if call.caller.client != DESKTOP_CHAT:
        await call.freshen()
        if (project := await project_of(call)) and await active_conversations(call, project):
            return None
    return Scope()


def _overview(call: Call, covered: Scope, tallies: list[ToolTally]) -> list[str]:
    """An unknown host with no captures gets no overview, since it may record its messages."""
    is_desktop = call.caller.client == DESKTOP_CHAT
    if not (tallies or is_desktop or covered.sessions):
        return []
    host = "Claude Desktop's chat" if is_desktop else "This host"
    limits = f"{host} reveals no bill and no chat to ctx-mcp, so its cost and messages are unknown."
    where = "from all of its chats together"
    if covered.sessions:
        limits = "`ctx-mcp wrap` sees no bill and no chat, so cost and messages are unknown."
        where = f"in session {covered.sessions[0]}"
    if not tallies:
        return [limits, _NOTHING]
    whole = tokens_in_bytes(sum(tally.whole_bytes for tally in tallies))
    seen = tokens_in_bytes(sum(tally.seen_bytes for tally in tallies))
    calls = layout.count(sum(tally.calls for tally in tallies), "call")
    first = layout.moment(min(tally.first_at for tally in tallies))
    return [
        limits,
        f"Captured {where}, since {first}: {calls} to wrapped servers,"
        f" {sum(tally.shortened for tally in tallies):,} stored and shortened.",
        f"Estimated tokens: {whole:,} returned, {seen:,} passed on, {whole - seen:,} saved"
        " (not counting what was fetched afterwards).",
    ]


def _row(tally: ToolTally) -> list[str]:
    tokens = map(tokens_in_bytes, (tally.whole_bytes, tally.seen_bytes))
    numbers = (tally.calls, tally.shortened, *tokens)
    return [layout.one_line(tally.tool, 80), *(f"{number:,}" for number in numbers)]

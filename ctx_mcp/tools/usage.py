"""The tool `get_session_usage`."""

from typing import Annotated

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from ctx_mcp.store.sessions import Scope, count_sessions
from ctx_mcp.text import layout
from ctx_mcp.text.tables import Screen, fitted
from ctx_mcp.text.terminal import without_controls
from ctx_mcp.text.times import parse_span, span_in_words
from ctx_mcp.tools.captured import captured_usage
from ctx_mcp.tools.explain import render_explanation
from ctx_mcp.tools.subject import (
    EMPTY_STORE,
    ProjectArgument,
    ScopeName,
    SessionArgument,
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
from ctx_mcp.usage.audit import audit_usage
from ctx_mcp.usage.explanation import Explanation, explain
from ctx_mcp.usage.totals import Group, Grouping, Totals, UsageTotals, total_usage
from ctx_mcp.usage.wording import basis

NAME = "get_session_usage"

_ROWS_PER_ANSWER = 40
EXPLAINED_ROWS = 10
_MOST_ENTRIES = 100
_ACROSS_SESSIONS = ("session", "project")


class UsageArguments(Arguments):
    session: SessionArgument = None
    scope: ScopeName | None = None
    project: ProjectArgument = None
    since: SinceArgument = None
    until: UntilArgument = None
    group_by: Grouping = "model"
    explain: Annotated[
        bool, Meta(description="Add why: costliest results, cache rebuilds, what would save most")
    ] = False
    offset: Annotated[int, Meta(ge=0, description="Rows to skip")] = 0


class UsageReport(UsageTotals):
    covers: str = ""
    session: str | None = None
    notes: list[str] = field(default_factory=list)
    explanation: Explanation | None = None


async def report_usage(call: Call, arguments: UsageArguments) -> UsageReport:
    since, until = parse_span(arguments.since, arguments.until)
    default: ScopeName = "project" if arguments.group_by in _ACROSS_SESSIONS else "session"
    subject = await find_subject(
        call, arguments.session, arguments.scope, default, arguments.project
    )
    totals = await total_usage(
        call.store, subject.scope, subject.session, arguments.group_by, since, until
    )
    covers = subject.label + span_in_words(since, until)
    notes = await call.notes_on(await with_subagents(call, subject))
    report = UsageReport(**asdict(totals), covers=covers, notes=notes)
    report.session = subject.session.id if subject.session else None
    if not totals.totals.requests and not report.notes:
        if not await count_sessions(call.store.db, Scope()):
            report.notes.append(EMPTY_STORE)
        elif arguments.since or arguments.until:
            report.notes.append("No request falls in that time. Widen since and until.")
        else:
            source = f"Its source, {subject.session.host}," if subject.session else "Their sources"
            report.notes.append(f"{source} recorded no usage, so the cost is not known.")
            report.totals.cost_usd = None
    report.notes += subject.notes
    if totals.unpriced_models:
        report.notes.append(
            f"No price is known for {layout.one_line(', '.join(totals.unpriced_models), 300)}"
            f" ({layout.count(totals.totals.unpriced_requests, 'request')}). Upgrade genai-prices,"
            " or add [prices.MODEL] to the settings."
        )
    if arguments.explain and totals.totals.requests:
        audit = await audit_usage(call.store, subject.scope, since, until)
        most = min(arguments.offset + EXPLAINED_ROWS, _MOST_ENTRIES)
        report.explanation = await explain(call.store, audit, most)
        if totals.with_subagents:
            report.explanation.notes.append(
                "Subagent sessions are not in this split. Grouping by subagent gives their ids."
            )
    return report


def render_usage(
    report: UsageReport, rows: slice, rebuilds: slice, screen: Screen | None = None
) -> list[str]:
    """`rows` picks the groups and the costliest entries to show, and `rebuilds` the rebuilds."""
    totals = report.totals
    lines = [f"Usage of {report.covers}", *report.notes]
    if not totals.requests:
        return fitted(lines, screen)
    cost = f"Cost: {_cost(totals)} for {layout.count(totals.requests, 'request')}"
    lines += ["", ", ".join(filter(None, (cost, basis(totals))))]
    lines.append(
        f"Tokens: {totals.input_tokens:,} uncached input, {totals.cache_read_tokens:,} cache read,"
        f" {totals.cache_write_tokens:,} cache write"
        f" ({totals.cache_write_5m_tokens:,} for 5 minutes,"
        f" {totals.cache_write_1h_tokens:,} for 1 hour), {totals.output_tokens:,} output"
    )
    if totals.web_searches:
        lines.append(f"Web searches: {totals.web_searches:,}")
    if totals.cache_hit_share is not None:
        lines.append(f"Cache hits: {totals.cache_hit_share:.1%} of input")
    if report.with_subagents:
        lines.append(f"With its subagent sessions: {_in_brief(report.with_subagents)}")
    if report.last_turn:
        lines.append(f"Last turn: {_in_brief(report.last_turn)}")
    if context := report.context:
        size = f"{context.tokens:,} tokens"
        if context.window:
            size += f" of {context.window:,} ({context.tokens / context.window:.0%})"
        lines.append(f"Context: {size} at the last request, to {context.model}")
    if groups := report.groups[rows]:
        lines += ["", *_table(report.group_by, groups, screen)]
    if report.explanation:
        lines += render_explanation(
            report.explanation, report.session is None, rows, rebuilds, screen
        )
    return fitted(lines, screen)


def _table(group_by: str, groups: list[Group], screen: Screen | None) -> list[str]:
    header = (group_by, "requests", "uncached", "cache read", "cache write", "output", "cost", "")
    rows = []
    for group in groups:
        each = group.totals
        counts = (each.requests, each.input_tokens, each.cache_read_tokens, each.cache_write_tokens)
        numbers = [f"{count:,}" for count in (*counts, each.output_tokens)]
        key = layout.one_line(group.key or "(none)", 100)
        rows.append((key, *numbers, _cost(each), group.label))
    return layout.table(header, rows, "<>>>>>><", screen, cut=True)


def _cost(totals: Totals) -> str:
    in_part = totals.cost_usd is not None and totals.unpriced_requests
    return ("at least " if in_part else "") + layout.dollars(totals.cost_usd)


def _in_brief(totals: Totals) -> str:
    sent = totals.input_tokens + totals.cache_read_tokens + totals.cache_write_tokens
    requests = layout.count(totals.requests, "request")
    return f"{_cost(totals)} for {requests}, {sent:,} tokens in and {totals.output_tokens:,} out"


async def _answer(call: Call, arguments: UsageArguments) -> Answer:
    captured = []
    if arguments.scope != "project" and (arguments.session or not arguments.project):
        captured = await captured_usage(call, arguments.session, arguments.since, arguments.until)
    if captured and (arguments.session or arguments.scope == "session"):
        return Answer(without_controls("\n".join(captured)))
    if captured:
        arguments = replace(arguments, scope=arguments.scope or "project")
    report = await report_usage(call, arguments)
    if captured and not report.totals.requests:
        return Answer(without_controls("\n".join(captured)))
    opening = [*captured, "", "From transcripts:"] if captured else []
    for rows in range(EXPLAINED_ROWS if report.explanation else _ROWS_PER_ANSWER, 0, -1):
        shown = arguments.offset + rows
        page = slice(arguments.offset, shown)
        lines = [*opening, *render_usage(report, page, page)]
        if (fitting := rows_that_fit(lines, DEFAULT_BYTES - 1000)) == len(lines):
            break
    lines = lines[:fitting]
    if left := _rows_after(report, shown):
        lines.append(f"[{left:,} more: {call_again(NAME, arguments, offset=shown)}]")
    return Answer(without_controls("\n".join(lines)))


def _rows_after(report: UsageReport, shown: int) -> int:
    lengths = [len(report.groups)]
    if explanation := report.explanation:
        lengths += [min(explanation.entries, _MOST_ENTRIES), len(explanation.rebuilds)]
    return sum(max(length - shown, 0) for length in lengths)


GET_SESSION_USAGE = Tool(
    NAME,
    "Tokens, cache split, dollars and context size, from the host's records. Default: this"
    " session.",
    UsageArguments,
    _answer,
)

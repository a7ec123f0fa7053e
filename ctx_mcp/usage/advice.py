"""The few actions that would have saved most. Each is estimated alone, so they overlap."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ctx_mcp.context.breakpoints import LIFETIME_MS
from ctx_mcp.hosts.catalog import ActionKind, kind_of
from ctx_mcp.hosts.reports import REPORT
from ctx_mcp.text import layout
from ctx_mcp.text.masking import masked_line
from ctx_mcp.usage.attribution import CarriedEntry, Charge, SessionBill
from ctx_mcp.usage.rebuilds import CacheMiss, Cause, uses_cache
from ctx_mcp.usage.sizing import Step

Saving = tuple[float, str, str]
"""The amount saved, the action to take, and the assumption behind the amount."""

_LARGE_RESULT_TOKENS = 2500
_DIGEST_TOKENS = 1000
_SUMMARY_TOKENS = 5000
_COMPACT_AT_TOKENS = 100_000
_LARGE_PROMPT_TOKENS = 25_000
_TRIMMED_TOKENS = 5000

_REMEDIES: dict[ActionKind, str] = {
    "run": "Run noisy commands as `ctx-mcp run -- COMMAND`, which prints a digest and keeps"
    " the rest.",
    "read": "Search large files first, and read only the lines needed.",
    "delegate": "Ask subagents for shorter reports.",
}
_REBUILD_REMEDIES: dict[Cause, str] = {
    "model change": "Switch models only at a session's start or after a compaction.",
    "changed prefix": "Keep tools, MCP servers, instructions and the thinking level unchanged"
    " within a session.",
}


def savings(bills: Sequence[SessionBill]) -> list[Saving]:
    """Every saving that applies to these bills, the largest first."""
    rules = (_large_results, _idleness, _changes, _compacting, _long_context, _prompt, _caching)
    return sorted((saving for rule in rules for saving in rule(bills)), reverse=True)


def tool_name(tool: str | None) -> str:
    return masked_line(tool or "a tool", 48)


def _large_results(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    by_remedy: defaultdict[str, list[CarriedEntry]] = defaultdict(list)
    for bill in bills:
        for carried in bill.entries.values():
            if carried.tokens > _LARGE_RESULT_TOKENS and carried.item.kind == "result":
                by_remedy[_remedy(carried)].append(carried)
    for remedy, entries in by_remedy.items():
        worst = max(entries, key=lambda carried: carried.cost)
        which, costliest = f"result {worst.item.id} ({round(worst.tokens):,} tokens)", ""
        if len(entries) > 1:
            tokens = round(sum(carried.tokens for carried in entries))
            which = f"each of {len(entries):,} results ({tokens:,} tokens in all)"
            costliest = f" The costliest is {worst.item.id}."
        yield (
            sum(carried.cost * (1 - _DIGEST_TOKENS / carried.tokens) for carried in entries),
            remedy,
            f"That is with {which} cut to {_DIGEST_TOKENS:,} tokens.{costliest}",
        )


def _remedy(carried: CarriedEntry) -> str:
    tool = carried.item.tool or ""
    if carried.item.opaque:
        return "Take fewer or smaller screenshots and documents, or leave them to a subagent."
    if tool.startswith("mcp__") and not tool.endswith("fetch_full_result"):
        server = tool_name(tool.split("__")[1])
        return f"Start the MCP server {server} with `ctx-mcp wrap --threshold 8000`, for digests."
    kind = "delegate" if tool == REPORT else kind_of(tool)
    return _REMEDIES.get(kind, f"Have {tool_name(tool)} return less, or call it in a subagent.")


def _paid_steps(bills: Sequence[SessionBill]) -> list[tuple[Step, Charge]]:
    return [each for bill in bills for each in bill.paid_steps()]


def _rebuilds(bills: Sequence[SessionBill], cause: Cause) -> list[tuple[CacheMiss, float]]:
    return [each for bill in bills for each in bill.rebuilds if each[0].cause == cause]


def _resent(rebuilds: Sequence[tuple[CacheMiss, float]]) -> str:
    tokens = round(sum(miss.tokens for miss, _ in rebuilds))
    return f"{layout.count(len(rebuilds), 'rebuild')} paid again for {tokens:,} tokens"


def _idleness(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    if not (idle := _rebuilds(bills, "idle")):
        return
    shortened = 0.0
    for miss, extra in idle:
        spared = min(miss.tokens, miss.step.carried - _SUMMARY_TOKENS)
        shortened += extra * max(spared, 0) / miss.tokens
    yield (
        shortened,
        "Compact before a break, or go on after it in a new session with summarize_history.",
        f"After idle gaps, {_resent(idle)}.",
    )
    bridged = [
        (miss, extra)
        for miss, extra in idle
        if miss.idle_ms <= LIFETIME_MS["1h"] and miss.step.request.usage.cache_write_5m
    ]
    spared_writes = {miss.step: miss.tokens for miss, _ in bridged}
    dearer_writes = sum(
        max(step.request.usage.cache_write_5m - spared_writes.get(step, 0), 0)
        * charge.longer_lifetime
        for step, charge in _paid_steps(bills)
    )
    if dearer_writes:
        yield (
            sum(extra for _, extra in bridged) - dearer_writes,
            "Use the 1-hour cache.",
            f"After gaps of under an hour, {_resent(bridged)}; the figure is net of dearer writes.",
        )


def _changes(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    for cause, remedy in _REBUILD_REMEDIES.items():
        if found := _rebuilds(bills, cause):
            yield sum(extra for _, extra in found), remedy, f"After changes, {_resent(found)}."


def _compacting(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    """Replays the sessions with compactions: each costs a summary, and saves later reads."""
    saved, times, peak = 0.0, 0, 0
    for bill in bills:
        dropped: dict[str, float] = {}
        gain, compactions = 0.0, 0
        steps = bill.paid_steps()
        for step, charge in steps:
            gone = dropped.get(step.request.agent, 0) * step.kept
            gone = gone if step.base and step.base is step.previous else 0
            if step.carried - gone > _COMPACT_AT_TOKENS:
                gain -= (step.context - gone) * charge.read_rate
                gain -= _SUMMARY_TOKENS * (charge.output_rate + charge.fresh_rate)
                gone, compactions = step.carried - _SUMMARY_TOKENS, compactions + 1
            dropped[step.request.agent] = gone
            gain += gone * charge.read_rate
        if gain > 0:
            saved, times = saved + gain, times + compactions
            peak = max(peak, *(step.context for step, _ in steps))
    yield (
        saved,
        f"Compact whenever the conversation passes {_COMPACT_AT_TOKENS:,} tokens.",
        f"Context reached {peak:,}; the figure is a simulation of"
        f" {layout.count(times, 'more compaction')}, net of the summaries' cost.",
    )


def _long_context(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    dearer = [(step, charge) for step, charge in _paid_steps(bills) if charge.long_context]
    if dearer:
        yield (
            sum(charge.long_context for _, charge in dearer),
            "Compact before the long-context rate begins.",
            f"{layout.count(len(dearer), 'request')} paid it,"
            f" from {min(step.context for step, _ in dearer):,} tokens up.",
        )


def _prompt(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    heavy = [
        (step, charge) for step, charge in _paid_steps(bills) if step.fixed > _LARGE_PROMPT_TOKENS
    ]
    if heavy:
        size = round(sum(step.fixed for step, _ in heavy) / len(heavy))
        yield (
            sum(_TRIMMED_TOKENS * charge.read_rate for _, charge in heavy),
            "Remove unused MCP servers and instructions.",
            f"The system prompt and tools took {size:,} tokens in"
            f" {layout.count(len(heavy), 'request')}; the figure is for {_TRIMMED_TOKENS:,} fewer.",
        )


def _caching(bills: Sequence[SessionBill]) -> Iterator[Saving]:
    repeated = [
        (step.fixed + step.carried, charge)
        for bill in bills
        if not uses_cache(bill.steps)
        for step, charge in bill.paid_steps()
        if step.base and step.fixed + step.carried > _LARGE_RESULT_TOKENS
    ]
    yield (
        sum(tokens * (charge.fresh_rate - charge.read_rate) for tokens, charge in repeated),
        "Turn on prompt caching.",
        f"{round(sum(tokens for tokens, _ in repeated)):,} tokens were sent again in full.",
    )

"""Why a session, a project or the whole store cost what it did."""

from collections import defaultdict
from datetime import UTC, datetime
from heapq import nlargest

from msgspec import Struct

from ctx_mcp.store.store import Store
from ctx_mcp.text import layout
from ctx_mcp.text.tokens import tokens_in_bytes
from ctx_mcp.usage.advice import savings, tool_name
from ctx_mcp.usage.attribution import CarriedEntry
from ctx_mcp.usage.audit import Audit
from ctx_mcp.usage.labels import labels_of
from ctx_mcp.usage.rebuilds import Cause

_ACTIONS = 4
_WORTH_ACTING = 0.01
WORTH_LISTING = 0.01
"""A share of the bill. A cheaper entry takes more tokens to read about than it is worth."""
_MISFIT = 3

_PART_NAMES = {
    "prompt": "System prompt and tools",
    "result": "Tool results",
    "call": "Tool calls, sent back",
    "user": "User messages",
    "assistant": "Replies, sent back",
    "thinking": "Thinking, sent back",
    "summary": "Compaction summaries",
    "system": "Text added by the host",
    "unrecorded": "Input not in the transcript",
    "rebuilds": "Cache rebuilds",
    "output": "Output",
    "searches": "Web searches",
    "side": "Compactions and other side requests",
    "unexamined": "Sessions not examined",
}
_KIND_NAMES = {
    "user": "User message",
    "assistant": "Reply",
    "thinking": "Thinking",
    "summary": "Compaction summary",
    "system": "Host text",
}


class Amount(Struct):
    cost_usd: float | None
    """None where no price is known."""
    share: float
    """The share of the bill or, with no price at all, of tokens weighted by typical prices."""


class CostPart(Amount):
    key: str
    name: str


class CostlyEntry(Amount):
    id: str
    session: str
    kind: str
    tool: str | None
    name: str
    label: str
    seen_bytes: int
    tokens: int
    requests: int
    """How many requests had the entry in their context."""


class Rebuild(Amount):
    """The amount is what it cost beyond reading the same tokens from the cache."""

    at: datetime
    session: str
    subagent: str | None
    request: str
    tokens: int
    cause: Cause
    detail: str


class Advice(Amount):
    """The amount is what it would have saved."""

    advice: str
    evidence: str


class Explanation(Struct):
    """All lists have the costliest first. `parts` add up to `cost_usd`; the split is estimated."""

    cost_usd: float | None
    sessions: list[str]
    """The ids of the sessions that were examined."""
    other_sessions: int
    parts: list[CostPart]
    tools: list[CostPart]
    """The cost of tool results, split by tool."""
    costliest: list[CostlyEntry]
    entries: int
    """How many entries are worth listing, whether or not `costliest` reaches them all."""
    rebuilds: list[Rebuild]
    actions: list[Advice]
    notes: list[str]


async def explain(store: Store, audit: Audit, most_entries: int) -> Explanation:
    parts: defaultdict[str, float] = defaultdict(float)
    tools: defaultdict[str | None, float] = defaultdict(float)
    parts["unexamined"] = sum(each.known_cost for each in audit.rest)
    for bill in audit.bills:
        for key, cost in bill.parts.items():
            parts[key] += cost
    entries = [carried for bill in audit.bills for carried in bill.entries.values()]
    for carried in entries:
        if carried.item.kind == "result":
            tools[carried.item.tool] += carried.cost
    by_name = [(tool_name(tool), cost) for tool, cost in tools.items()]
    worthwhile = [each for each in savings(audit.bills) if each[0] > audit.total * _WORTH_ACTING]
    return Explanation(
        cost_usd=audit.amount(audit.total)[0],
        sessions=[bill.session for bill in audit.bills],
        other_sessions=len(audit.rest),
        parts=_parts(audit, [(cost, key, _PART_NAMES[key]) for key, cost in parts.items()]),
        tools=_parts(audit, [(cost, name, name) for name, cost in by_name]),
        costliest=await _costliest(store, audit, most_entries),
        entries=sum(audit.amount(carried.cost)[1] >= WORTH_LISTING for carried in entries),
        rebuilds=sorted(_rebuilds(audit), key=lambda rebuild: -rebuild.share),
        actions=[Advice(*audit.amount(saved), *words) for saved, *words in worthwhile[:_ACTIONS]],
        notes=_notes(entries),
    )


def _notes(entries: list[CarriedEntry]) -> list[str]:
    size = sum(carried.item.seen_bytes for carried in entries)
    tokens = sum(carried.tokens for carried in entries)
    if tokens_in_bytes(size) <= tokens * _MISFIT:
        return []
    return [
        f"The recorded token counts leave {round(tokens):,} tokens for {layout.size(size)} of text,"
        " which is too few. The split follows the counts, and may understate large entries."
    ]


def _parts(audit: Audit, rows: list[tuple[float, str, str]]) -> list[CostPart]:
    dust = 1e-12
    ranked = sorted(rows, key=lambda row: (row[1] == "unexamined", -row[0]))
    return [CostPart(*audit.amount(cost), key, name) for cost, key, name in ranked if cost > dust]


async def _costliest(store: Store, audit: Audit, most: int) -> list[CostlyEntry]:
    entries = ((carried, bill.session) for bill in audit.bills for carried in bill.entries.values())
    chosen = nlargest(most, entries, key=lambda pair: (pair[0].cost, pair[0].tokens))
    labels = await labels_of(store.db, (carried.item.id for carried, _ in chosen))
    costliest = []
    for carried, session in chosen:
        item = carried.item
        tool = tool_name(item.tool) if item.tool else None
        name = _KIND_NAMES.get(item.kind) or f"{tool or 'Tool'} {item.kind}"
        costliest.append(
            CostlyEntry(
                *audit.amount(carried.cost),
                id=item.id,
                session=session,
                kind=item.kind,
                tool=tool,
                name=name + " in a subagent" * bool(carried.first.request.agent),
                label=labels.get(item.id, ""),
                seen_bytes=item.seen_bytes,
                tokens=round(carried.tokens),
                requests=carried.requests,
            )
        )
    return costliest


def _rebuilds(audit: Audit) -> list[Rebuild]:
    rebuilds = []
    for bill in audit.bills:
        for miss, extra in bill.rebuilds:
            request = miss.step.request
            cost, share = audit.amount(extra)
            rebuilds.append(
                Rebuild(
                    cost_usd=None if request.cost_usd is None else cost,
                    share=share,
                    at=datetime.fromtimestamp(request.at / 1000, UTC),
                    session=bill.session,
                    subagent=request.agent or None,
                    request=request.id,
                    tokens=round(miss.tokens),
                    cause=miss.cause,
                    detail=miss.detail,
                )
            )
    return rebuilds

"""Tokens and dollars for a session or a scope, whole and in groups."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.records import Request, Session
from ctx_mcp.store.entries import last_prompt_time, load_texts, session_entries
from ctx_mcp.store.prices import keep_prices_current, tariff_for
from ctx_mcp.store.requests import session_requests
from ctx_mcp.store.sessions import Scope, sessions_by_id, subagent_sessions
from ctx_mcp.store.store import Store
from ctx_mcp.store.totals import Sum, last_request, sum_by
from ctx_mcp.text.masking import masked_line

Grouping = Literal["model", "turn", "subagent", "day", "session", "project"]

_LABEL_LENGTH = 48


class Totals(Struct):
    requests: int
    input_tokens: int
    """Uncached input only."""
    cache_read_tokens: int
    cache_write_tokens: int
    cache_write_5m_tokens: int
    cache_write_1h_tokens: int
    output_tokens: int
    web_searches: int
    cost_usd: float | None
    """The cost of the requests with a known price. None if there are requests, but no price."""
    unpriced_requests: int
    billed_requests: int
    cache_hit_share: float | None

    @classmethod
    def of(cls, sums: Iterable[Sum]) -> Self:
        total = sum(sums, Sum())
        usage, cost = total.usage, total.cost_usd
        return cls(
            requests=total.requests,
            input_tokens=usage.input,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            cache_write_5m_tokens=usage.cache_write_5m,
            cache_write_1h_tokens=usage.cache_write_1h,
            output_tokens=usage.output,
            web_searches=usage.web_searches,
            # Rounded past any price's precision, so that the order of adding does not show.
            cost_usd=None if cost is None else round(cost, 9),
            unpriced_requests=total.unpriced,
            billed_requests=total.billed,
            cache_hit_share=round(usage.cache_read / usage.context, 4) if usage.context else None,
        )


class Group(Struct):
    key: str
    label: str
    totals: Totals


class ContextSize(Struct):
    """The input of the session's latest request."""

    tokens: int
    window: int | None
    model: str


class UsageTotals(Struct):
    totals: Totals
    group_by: Grouping
    groups: list[Group]
    unpriced_models: list[str]
    last_turn: Totals | None = None
    context: ContextSize | None = None
    with_subagents: Totals | None = None
    """Where a host runs subagents as sessions of their own: `totals` plus theirs."""


async def total_usage(
    store: Store, scope: Scope, session: Session | None, group_by: Grouping, since: int, until: int
) -> UsageTotals:
    """`session` is given when the scope is that one session."""
    await keep_prices_current(store)
    db = store.db
    by_model = await sum_by(db, "model", scope, since, until)
    unpriced = sorted(model for model, each in by_model.items() if each.unpriced)
    result = UsageTotals(Totals.of(by_model.values()), group_by, [], unpriced)
    subagents = [each.id for each in await subagent_sessions(db, session.id)] if session else []

    if group_by == "turn" or group_by == "subagent":
        if session is None:
            raise CtxError(f"Grouping by {group_by} needs one session. Name it as `session`.")
        ids = [session.id, *subagents] if group_by == "subagent" else [session.id]
        requests = [each for each in await session_requests(db, ids) if since <= each.at < until]
        if group_by == "turn":
            result.groups = await _by_turn(store, session, requests)
        else:
            result.groups = _by_subagent(session, requests)
    else:
        sums = by_model if group_by == "model" else await sum_by(db, group_by, scope, since, until)
        titles = await sessions_by_id(db, sums) if group_by == "session" else []
        result.groups = _groups(sums, {each.id: _label(each.title or "") for each in titles})
        if group_by == "day":
            result.groups.sort(key=lambda group: group.key, reverse=True)

    if subagents:
        theirs = await sum_by(db, "model", Scope(tuple(subagents)), since, until)
        result.with_subagents = Totals.of([*by_model.values(), *theirs.values()])
    if session and (latest := await last_request(db, session.id)):
        tariff = await tariff_for(store, latest)
        window = latest.window or (tariff.window if tariff else None)
        result.context = ContextSize(latest.context or latest.usage.context, window, latest.model)
        # A prompt that has no answer yet is not a turn to report.
        began = await last_prompt_time(db, session.id, latest.at)
        result.last_turn = Totals.of((await sum_by(db, "model", scope, began or 0)).values())
    return result


def _groups(sums: dict[str, Sum], labels: dict[str, str]) -> list[Group]:
    costliest = sorted(sums, key=lambda key: (-round(sums[key].known_cost, 9), key))
    return [Group(key, labels.get(key, ""), Totals.of([sums[key]])) for key in costliest]


def _by_subagent(session: Session, requests: list[Request]) -> list[Group]:
    sums: defaultdict[str, Sum] = defaultdict(Sum)
    for request in requests:
        own = request.agent or (f"main ({request.purpose})" if request.purpose else "main")
        sums[own if request.session == session.id else request.session] += Sum.of(request)
    return _groups(sums, {})


async def _by_turn(store: Store, session: Session, requests: list[Request]) -> list[Group]:
    """A turn runs from one of the user's prompts to the next, and is named by the prompt's id."""
    prompts = [
        each for each in await session_entries(store.db, session.id, ["user"]) if each.seen_bytes
    ]
    times = [prompt.at for prompt in prompts]
    sums: defaultdict[int, Sum] = defaultdict(Sum)
    for request in requests:
        sums[bisect_right(times, request.at) - 1] += Sum.of(request)
    await load_texts(store.db, [prompts[turn] for turn in sums if turn >= 0])
    return [
        Group(prompts[turn].id, _label(own_words(prompts[turn].text)), Totals.of([total]))
        if turn >= 0
        else Group("start", "(before any prompt)", Totals.of([total]))
        for turn, total in sums.items()
    ]


def _label(text: str) -> str:
    return masked_line(text, _LABEL_LENGTH)

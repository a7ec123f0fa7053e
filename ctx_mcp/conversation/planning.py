"""Hands the pure planner what it needs from the store: state, prices, ids and summaries."""

import os
from collections.abc import Sequence
from itertools import chain

from ctx_mcp.context.modes import Mode, resolve_mode
from ctx_mcp.context.plan import Options, Plan, plan
from ctx_mcp.conversation.conversation import Conversation
from ctx_mcp.pricing import Tariff, tariff_key
from ctx_mcp.recall.summary import briefing
from ctx_mcp.recall.turns import turns_in
from ctx_mcp.records import Entry, Json, Request, Usage
from ctx_mcp.store.prices import tariff_for
from ctx_mcp.store.store import Store

_SUMMARY_BYTES = 3_500


def asked_mode(mode: str | None, max_messages: int | None) -> str | None:
    """Only `managed` has a window, so asking for one implies it."""
    return mode or ("managed" if max_messages else None)


def choose_mode(mode: str | None, max_messages: int | None) -> Mode:
    return resolve_mode(asked_mode(mode, max_messages), os.environ)


async def plan_step(
    conversation: Conversation,
    body: Json,
    options: Options,
    entries: Sequence[Sequence[Entry]],
    at: int,
) -> tuple[Plan, set[str]]:
    """The plan, and the ids of the entries that it newly cites. Commit those before sending.

    `entries` has, for each message, the entries of its blocks.
    """
    cited: set[str] = set()

    def stored_id(message: int, block: int) -> str:
        id = entries[message][block].id
        cited.add(id)
        return id

    def summarize(dropped: Sequence[Json]) -> str:
        summarized = list(chain.from_iterable(entries[: len(dropped)]))
        cited.update(entry.id for entry in summarized)
        return briefing(turns_in(summarized), _SUMMARY_BYTES)

    managed = options.mode == "managed"
    planned = plan(
        body,
        options,
        conversation.planner,
        at=at,
        tariff=await _tariff(conversation.store, body, at) if managed else None,
        stored_id=stored_id,
        summarize=summarize,
        fingerprints=[each[-1].id if each else "" for each in entries] if managed else None,
    )
    return planned, cited


async def _tariff(store: Store, body: Json, at: int) -> Tariff | None:
    request = Request("", "", at, body["model"], Usage(), speed=body.get("speed") or "")
    if tariff_key(request) in store.prices.known:
        return store.prices.tariff_of(request)
    return await tariff_for(store, request)

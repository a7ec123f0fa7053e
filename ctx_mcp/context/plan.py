"""The composer: which techniques shape a request, and in what order.

    step = plan(body, Options(mode="managed", fetch_tool=tool), state, at=now(), tariff=tariff,
                stored_id=ids, summarize=summary)
    save(step.state)
    send(step.body, betas=step.betas)

`body` always holds the caller's whole, unedited history, as plain JSON values. Nothing here
mutates it, reads a clock or the environment, or does I/O. The result shares blocks with it.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.context.breakpoints import cache_automatically, pin_all
from ctx_mcp.context.costs import pin_managed
from ctx_mcp.context.edits import (
    EDITS_BETA,
    clear_oldest_tool_uses,
    clear_thinking,
    clear_tool_uses,
    with_edits,
)
from ctx_mcp.context.managed import advance
from ctx_mcp.context.models import traits
from ctx_mcp.context.modes import Options
from ctx_mcp.context.state import Fingerprint, State, checksum
from ctx_mcp.context.thinking import (
    BINDING_BETA,
    any_thinking,
    drop_mismatches,
    drops_mismatches,
    omit_thinking,
    thinking_is_on,
)
from ctx_mcp.context.truncation import StoredId, not_stored, with_fetch
from ctx_mcp.context.view import Removed, render
from ctx_mcp.context.window import Summarize
from ctx_mcp.messages.blocks import turn_start
from ctx_mcp.pricing import USUAL_TARIFF, Tariff
from ctx_mcp.records import Json

__all__ = ["Options", "Plan", "Removed", "State", "StoredId", "Summarize", "plan", "plan_whole"]

_OVERFLOW_SHARE = 0.9
"""The server clears results at this share of the window, only as a guard against overflow."""


class Plan(Struct, frozen=True):
    body: Json
    betas: tuple[str, ...]
    """Add these to the `anthropic-beta` header."""
    removed: Removed
    state: State
    """Save the state before sending, and pass it to the session's next plan, in any mode."""


def plan(
    body: Json,
    options: Options,
    state: State | None = None,
    *,
    at: int,
    tariff: Tariff | None = None,
    stored_id: StoredId = not_stored,
    summarize: Summarize | None = None,
    fingerprints: Sequence[Fingerprint] | None = None,
) -> Plan:
    """The request to send for `body` at the time `at`.

    `stored_id` is asked only about blocks that are about to be stubbed, and None keeps a block
    whole. `summarize` is called only when the window moves. Without a `tariff`, the usual ratios
    between prices apply. Planning a request again, for a retry, is safe.

    `fingerprints` has a hash of each message. Without them, an edit to an old call's arguments, or
    one that keeps a result's length, is not noticed, and its stub goes on quoting the old text.
    """
    state = state or State()
    if options.mode != "managed" or not body["messages"]:
        return _unmanaged(body, options, _after_rollback(state, len(body["messages"])))

    tariff = tariff or USUAL_TARIFF
    fingerprints = fingerprints or list(map(checksum, body["messages"]))
    state = advance(body, fingerprints, options, state, at, tariff, stored_id, summarize)
    state = _omit_stale(body, state)
    view = state.view
    messages, ends = render(body["messages"], view)
    sent = {**body, "messages": messages}
    if view.fetch:
        sent = with_fetch(sent, options.fetch_tool)
    cleared = _calls(messages[: ends[view.cleared_until][0]]) if view.cleared_until in ends else 0
    # A request for compaction may have no edits.
    if options.server_edits and traits(body["model"]).edits_context and "compaction" not in body:
        sent = with_edits(sent, *_server_edits(sent, options, state, cleared, tariff))
    avoids_betas = options.keep_open_thinking and not options.server_edits
    sent = pin_managed(_tolerate_stale(sent, body, state, avoids_betas), ends, state)
    removed = Removed(view.stubs, view.folds, view.start, view.thinking_from, cleared)
    return Plan(sent, _betas(body, sent), removed, state)


def plan_whole(body: Json, options: Options) -> Plan:
    """A plan that removes nothing, for a session that is or was managed but has no store now.

    The history's thinking may be bound to stubs that are now absent, so the API is told to drop
    such blocks.
    """
    state = State(stale_until=len(body["messages"]))
    sent = _mark(_tolerate_stale(body, body, state), options)
    return Plan(sent, _betas(body, sent), Removed(), state)


def _unmanaged(body: Json, options: Options, state: State) -> Plan:
    state = _omit_stale(body, state)
    sent = body
    if omitted := state.view.thinking_from:
        omitted = min(omitted, turn_start(body["messages"]))
        sent = {**body, "messages": omit_thinking(body["messages"], omitted)}
    sent = _mark(_tolerate_stale(sent, body, state), options)
    return Plan(sent, _betas(body, sent), Removed(thinking_before=omitted), state)


def _mark(body: Json, options: Options) -> Json:
    if options.mode == "off":
        return body
    return cache_automatically(body) if options.mode == "auto" else pin_all(body)


def _after_rollback(state: State, count: int) -> State:
    """After a rollback from `managed`, all thinking so far was produced under another view."""
    return State(stale_until=count) if state.sizes else state


def _omit_stale(body: Json, state: State) -> State:
    """Leave out thinking that was produced under another view, once its turn is over."""
    if state.stale_until <= state.view.thinking_from or not traits(body["model"]).binds_thinking:
        return state
    over = min(state.stale_until, turn_start(body["messages"]))
    if not any_thinking(body["messages"][state.view.thinking_from : over]):
        return state
    return replace(state, view=replace(state.view, thinking_from=over))


def _tolerate_stale(sent: Json, body: Json, state: State, only_if_needed: bool = False) -> Json:
    if not traits(body["model"]).binds_thinking:
        return sent
    messages = body["messages"]
    first = max(state.view.start, min(state.view.thinking_from, turn_start(messages)))
    if not (body.get("thinking") or only_if_needed):
        # A `thinking` setting that came and went would break the cache each time.
        first = 0
    maybe_stale = messages[first : max(state.stale_until, state.unplanned_until)]
    return drop_mismatches(sent) if any_thinking(maybe_stale) else sent


def _server_edits(
    sent: Json, options: Options, state: State, cleared: int, tariff: Tariff
) -> list[Json]:
    # The planner removes thinking itself, at moments when that is cheap.
    keeps = thinking_is_on(sent) and traits(sent["model"]).keeps_thinking
    edits = [clear_thinking(None)] if keeps else []
    if cleared:
        edits.append(clear_oldest_tool_uses(cleared, _calls(sent["messages"])))
    elif state.view.fetch and tariff.window:
        edits.append(clear_tool_uses(tariff.window, _OVERFLOW_SHARE, max(options.keep_results, 20)))
    return edits


def _calls(messages: list[Json]) -> int:
    return sum(block["type"] == "tool_use" for each in messages for block in each["content"])


def _betas(body: Json, sent: Json) -> tuple[str, ...]:
    needed = {
        EDITS_BETA: sent.get("context_management") is not body.get("context_management"),
        BINDING_BETA: drops_mismatches(sent) and not drops_mismatches(body),
    }
    return tuple(beta for beta, is_needed in needed.items() if is_needed)

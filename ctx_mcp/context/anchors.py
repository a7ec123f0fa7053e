"""The markers of `managed` mode, which keep part of the cache through a rewrite."""

from ctx_mcp.context.breakpoints import LOOKBACK, SYSTEM, Place, Ttl, pin
from ctx_mcp.context.state import State
from ctx_mcp.messages.blocks import turn_start
from ctx_mcp.records import Json


def pin_managed(sent: Json, ends: dict[int, Place], state: State) -> Json:
    """`ends` has where each of the caller's messages ends in `sent`."""
    view, settled, tail = state.view, state.lifetimes.settled, state.lifetimes.tail
    anchors: list[tuple[Place | None, Ttl]] = [(ends.get(view.settled_until - 1), settled)]
    cached = ends.get(state.read_until - 1)
    if cached and _blocks_after(sent, cached) >= LOOKBACK:
        anchors.append((cached, tail))
    anchors.append((ends.get(view.edited_until - 1), tail))

    messages = sent["messages"]
    all_settled = view.settled_until >= len(state.weights)
    wanted: list[tuple[int | Place, Ttl]] = [
        (len(messages) - 1, settled if all_settled else tail),
        (SYSTEM, settled),
        *((place, ttl) for place, ttl in anchors if place),
        (turn_start(messages) - 1, tail),
    ]
    return pin(sent, wanted)


def _blocks_after(sent: Json, place: Place) -> int:
    return sum(len(each["content"]) for each in sent["messages"][place[0] :]) - place[1] - 1

"""Cache markers: counting them, and adding them without breaking the API's rules."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ctx_mcp.messages.blocks import THINKING, as_blocks, blocks_of, first_unsent, turn_start
from ctx_mcp.records import Json

MAX_MARKERS = 4
LOOKBACK = 20
"""How many positions, counting its own, the API searches back from a marker for a cache hit."""

Ttl = Literal["5m", "1h"]
LIFETIME_MS: dict[Ttl, int] = {"5m": 300_000, "1h": 3_600_000}

TOOLS, SYSTEM = -2, -1
"""The tools and system prompt precede message 0, so they get negative message indexes."""

_UNMARKABLE = THINKING | {"fallback", "mcp_tool_listing"}

Place = tuple[int, int]
"""The index of a message, and of a block in it."""


class Marker(NamedTuple):
    message: int
    block: int
    ttl: Ttl


def markable(block: Json) -> bool:
    kind = block.get("type")
    if kind == "text":
        return bool(block["text"])
    return kind not in _UNMARKABLE and not block.get("defer_loading")


def markers(body: Json) -> list[Marker]:
    """Every marker in prompt order, the automatic one included."""
    found = []
    contents = [message["content"] for message in body["messages"]]
    for index, content in enumerate([body.get("tools"), body.get("system"), *contents], TOOLS):
        if not content or isinstance(content, str):
            continue
        for position, block in enumerate(content):
            if "source" in block or ("content" in block and type(block["content"]) is list):
                found += [Marker(index, position, ttl) for ttl in _nested_ttls(block)]
            if block.get("cache_control"):
                found.append(Marker(index, position, _ttl(block)))
    if body.get("cache_control"):
        place = _last_markable(body, len(body["messages"]) - 1) or (len(body["messages"]), 0)
        found.append(Marker(*place, _ttl(body)))
    return found


def count_markers(body: Json) -> int:
    return len(markers(body))


def pin(body: Json, wanted: Iterable[tuple[int | Place, Ttl]]) -> Json:
    """Mark each wanted block or message, most wanted first, while markers are left.

    The caller's markers stay, and decide a new one's TTL where the order of TTLs requires it.
    """
    placed = markers(body)
    for where, ttl in wanted:
        if len(placed) >= MAX_MARKERS:
            break
        place = _last_markable(body, where)
        if place is None or any(marker[:2] == place for marker in placed):
            continue
        if any(marker.ttl == "1h" and marker[:2] > place for marker in placed):
            ttl = "1h"
        elif any(marker.ttl == "5m" and marker[:2] < place for marker in placed):
            ttl = "5m"
        placed.append(Marker(*place, ttl))
        body = _marked(body, placed[-1])
    return body


def pin_tail(body: Json, ttl: Ttl = "5m") -> Json:
    return pin(body, [(len(body["messages"]) - 1, ttl)])


def pin_system(body: Json, ttl: Ttl = "5m") -> Json:
    """Mark the system prompt or, without one, the tools."""
    return pin(body, [(SYSTEM, ttl)])


def pin_trailing(body: Json, count: int, ttl: Ttl = "5m") -> Json:
    """Mark the last message of this request, and of the `count - 1` requests before it."""
    return pin(body, [(end, ttl) for end in request_ends(body["messages"], count)])


def pin_all(body: Json) -> Json:
    """The markers of `pinned` mode.

    Marking the last request's end gives a cache hit however many blocks follow. The turn's start
    is where the cache hit ends on models that discard a finished turn's thinking.
    """
    messages = body["messages"]
    tail, *earlier = request_ends(messages, 2)
    places = [tail, SYSTEM, *earlier, turn_start(messages) - 1]
    return pin(body, [(place, "5m") for place in places])


def cache_automatically(body: Json) -> Json:
    """Set top-level `cache_control`, unless the tail is marked or no marker is left."""
    placed = markers(body)
    tail = _last_markable(body, len(body["messages"]) - 1)
    if len(placed) >= MAX_MARKERS or tail is None or any(each[:2] == tail for each in placed):
        return body
    return {**body, "cache_control": _control("5m")}


def request_ends(messages: Sequence[Json], count: int) -> list[int]:
    """The last message of this request and of those before it, newest first."""
    ends = [len(messages) - 1]
    while len(ends) < count and (answered := first_unsent(messages[: ends[-1] + 1])) > 1:
        ends.append(answered - 2)
    return ends[:count]


def _blocks_at(body: Json, index: int) -> list[Json]:
    if index >= 0:
        return blocks_of(body["messages"][index])
    return as_blocks(body.get("tools" if index == TOOLS else "system"))


def _last_markable(body: Json, where: int | Place) -> Place | None:
    message, block = where if isinstance(where, tuple) else (where, None)
    for index in range(message, TOOLS - 1, -1):
        if index >= 0 and body["messages"][index].get("clear_at"):
            continue
        blocks = _blocks_at(body, index)
        if index == message and block is not None:
            blocks = blocks[: block + 1]
        for position in range(len(blocks) - 1, -1, -1):
            if markable(blocks[position]):
                return index, position
    return None


def _marked(body: Json, marker: Marker) -> Json:
    blocks = list(_blocks_at(body, marker.message))
    blocks[marker.block] = {**blocks[marker.block], "cache_control": _control(marker.ttl)}
    if marker.message < 0:
        return {**body, "tools" if marker.message == TOOLS else "system": blocks}
    messages = list(body["messages"])
    messages[marker.message] = {**messages[marker.message], "content": blocks}
    return {**body, "messages": messages}


def _nested_ttls(block: Json) -> Iterator[Ttl]:
    source = block.get("source")
    parts = (source if isinstance(source, dict) else block).get("content")
    for part in parts if isinstance(parts, list) else ():
        yield from _nested_ttls(part)
        if part.get("cache_control"):
            yield _ttl(part)


def _ttl(marked: Json) -> Ttl:
    return "1h" if marked["cache_control"].get("ttl") == "1h" else "5m"


def _control(ttl: Ttl) -> Json:
    return {"type": "ephemeral", "ttl": "1h"} if ttl == "1h" else {"type": "ephemeral"}

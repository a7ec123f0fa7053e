"""What the planner remembers between requests, and how that follows the caller's history."""

from collections.abc import Sequence
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctx_mcp.context.blocks import THINKING, block_tokens, blocks_of, result_text, turn_start
from ctx_mcp.context.breakpoints import Ttl
from ctx_mcp.context.modes import Options
from ctx_mcp.context.truncation import recent_start, stub_savings
from ctx_mcp.records import Json


class Weight(Struct, frozen=True, array_like=True, gc=False):
    """One message, in estimated tokens."""

    checksum: int
    tokens: int
    thinking: int
    tools: int
    """What a server-side edit could clear."""
    stubbable: int
    calls: int


class Stub(Struct, frozen=True, array_like=True, gc=False):
    """It is kept rather than made again: that is quicker, and the same after an upgrade."""

    message: int
    block: int
    entry: str
    original: str
    """Tells whether the block at that place is still the one that was stubbed."""
    content: str | Json
    saved: int


class View(Struct, frozen=True, omit_defaults=True):
    """How the history is shown to the model. The numbers are indexes of the caller's messages."""

    fetch: bool = False
    """The fetch tool and its note are in the request."""
    stubs: tuple[Stub, ...] = ()
    stubbed_until: int = 0
    thinking_from: int = 0
    cleared_until: int = 0
    """The server clears the calls before this message, with their results."""
    start: int = 0
    recap: str = ""
    recapped: int = 0
    """A checksum of the words that the recap stands for."""


class Account(Struct, frozen=True, omit_defaults=True):
    """Running estimates, in millionths of a dollar."""

    rent: float = 0
    """Paid, since they could have gone, to carry old results and arguments."""
    thinking_rent: float = 0
    slack: float = 0
    """What may still be risked before the conversation costs more than under `pinned`."""
    long_ttl_gain: float = 0
    """What one-hour markers would have saved so far."""
    paused: bool = False
    """There was a pause that only a one-hour marker outlasts."""


class State(Struct, frozen=True, omit_defaults=True):
    """Opaque to callers. Save it with `msgspec.json.encode`, and decode it with `type=State`."""

    model: str = ""
    at: int = 0
    weights: tuple[Weight, ...] = ()
    view: View = View()
    stale_until: int = 0
    """Thinking before this message may have been produced under another view."""
    account: Account = Account()
    ttl: Ttl = "5m"
    preamble_ttl: Ttl = "5m"


def weigh(message: Json, options: Options) -> Weight:
    tokens = thinking = tools = stubbable = calls = 0
    for block in blocks_of(message):
        size = block_tokens(block)
        tokens += size
        if block["type"] in THINKING:
            thinking += size
        elif block["type"] in ("tool_use", "tool_result"):
            calls += block["type"] == "tool_use"
            tools += max(size - _CLEARED_TOKENS, 0)
            stubbable += stub_savings(block, options.stub_over, options.preview)
    return Weight(
        words_checksum([message], with_tools=True), tokens, thinking, tools, stubbable, calls
    )


_CLEARED_TOKENS = 35


def words_checksum(messages: Sequence[Json], with_tools: bool = False) -> int:
    words = [
        block["text"] if block["type"] == "text" else identity(block)
        for message in messages
        for block in blocks_of(message)
        if block["type"] == "text" or (with_tools and block["type"] in ("tool_use", "tool_result"))
    ]
    return crc32("\0".join(words).encode(errors="replace"))


def identity(block: Json) -> str:
    if block["type"] == "tool_result":
        return f"{block['tool_use_id']} {len(result_text(block))}"
    if block["type"] == "tool_use":
        return f"{block['id']} {len(msgspec.json.encode(block['input']))}"
    return ""


def follow(state: State, messages: Sequence[Json], options: Options) -> State:
    """The part of `state` that still holds for `messages`, which may be rewound or replaced."""
    view = state.view
    shared = min(len(state.weights), len(messages))
    while shared and not _unchanged(state, messages, shared - 1):
        shared -= 1
    stubs = tuple(stub for stub in view.stubs if stub.message < shared)
    edited_until = max(view.stubbed_until, view.cleared_until)
    holds = (
        shared > max(view.start, edited_until)
        and _unchanged(state, messages, 0)
        and view.thinking_from <= max(turn_start(messages), view.start)
        and edited_until <= recent_start(messages, options.keep_results)
        and all(_in_place(stub, messages) for stub in stubs)
        and (not view.start or view.recapped == words_checksum(messages[: view.start]))
    )
    if not holds:
        return State(
            stale_until=len(messages), account=replace(state.account, rent=0, thinking_rent=0)
        )
    # Only the first new reply answers a request that was planned here.
    unplanned = sum(message["role"] == "assistant" for message in messages[shared:]) > 1
    return replace(
        state,
        weights=state.weights[:shared],
        view=replace(view, stubs=stubs),
        stale_until=len(messages) if unplanned else min(state.stale_until, len(messages)),
    )


def _unchanged(state: State, messages: Sequence[Json], index: int) -> bool:
    return state.weights[index].checksum == words_checksum([messages[index]], with_tools=True)


def _in_place(stub: Stub, messages: Sequence[Json]) -> bool:
    blocks = blocks_of(messages[stub.message])
    return stub.block < len(blocks) and identity(blocks[stub.block]) == stub.original

"""What the planner remembers between requests, and how that follows the caller's history."""

from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct, field
from msgspec.structs import replace

from ctx_mcp.context.breakpoints import Ttl
from ctx_mcp.context.fold import foldable, logged_tokens
from ctx_mcp.context.modes import Options
from ctx_mcp.context.truncation import only_fetches, recent_start, stub_savings
from ctx_mcp.messages.blocks import THINKING, block_tokens, blocks_of, result_text, turn_start
from ctx_mcp.records import Json

_CLEARED_TOKENS = 35
"""What is left of a call or a result that the server has cleared."""


Fingerprint = int | str
"""A hash of a message's content, which ignores cache markers."""


class MessageSize(Struct, frozen=True, array_like=True, gc=False):
    """One message, in estimated tokens."""

    fingerprint: Fingerprint
    tokens: int
    thinking: int
    clearable: int
    """What a server-side edit could clear."""
    stubbable: int
    folded: int | None
    """The tokens left if the message's round were folded. None if it cannot be folded."""
    fetch: bool
    """The message holds only calls to the fetch tool, or the results of such calls."""


class Stub(Struct, frozen=True, array_like=True, gc=False):
    """A shortened block. It is saved, since remaking it is slow and may differ after an upgrade."""

    message: int
    block: int
    entry: str
    content: str | Json
    saved: int


class Fold(Struct, frozen=True, array_like=True, gc=False):
    """The log that stands for a message of calls, and for their results in the next."""

    message: int
    log: str
    names: str
    """The log's new names, which later logs need not repeat. Finding them again would be slow."""


class View(Struct, frozen=True, omit_defaults=True):
    """How the history is shown to the model. The numbers are indexes of the caller's messages."""

    fetch: bool = False
    """The fetch tool and its note are in the request."""
    stubs: tuple[Stub, ...] = ()
    stubbed_until: int = 0
    folds: tuple[Fold, ...] = ()
    folded_until: int = 0
    thinking_from: int = 0
    cleared_until: int = 0
    """The server clears the calls before this message, with their results."""
    start: int = 0
    recap: str = ""

    @property
    def settled_until(self) -> int:
        """The messages before this index are settled: only a move of the window changes them."""
        return max(self.folded_until, self.start, 1)

    @property
    def edited_until(self) -> int:
        return max(self.folded_until, self.stubbed_until, self.cleared_until)


class Lifetimes(Struct, frozen=True, omit_defaults=True):
    settled: Ttl = "5m"
    """The cache lifetime of the tools, the system prompt and the settled messages."""
    tail: Ttl = "5m"
    gain: float = 0
    """What a one-hour tail would have saved so far."""


class State(Struct, frozen=True, omit_defaults=True):
    """Opaque to callers. Save it with `msgspec.json.encode`, and decode it with `type=State`.

    Stores hold these, so a field that is renamed keeps its saved `name`.
    """

    model: str = ""
    at: int = 0
    sizes: tuple[MessageSize, ...] = field(default=(), name="weights")
    view: View = View()
    stale_until: int = 0
    """Thinking before this message was produced under another view."""
    unplanned_until: int = 0
    """Thinking before this message may be stale: it answered a request not planned here."""
    carrying_cost: float = field(default=0, name="rent")
    """The cost, since the last rewrite, of sending the text that the next rewrite would remove."""
    savings: float = field(default=0, name="slack")
    """What has been saved against `pinned`, and so may be risked."""
    lifetimes: Lifetimes = Lifetimes()
    read_until: int = 0
    """The request expects to find the messages before this one in the cache."""


def measure(
    messages: Sequence[Json],
    index: int,
    fingerprint: Fingerprint,
    options: Options,
    keeps_thinking: bool,
) -> MessageSize:
    message = messages[index]
    tokens = thinking = clearable = stubbable = folded = 0
    for block in blocks_of(message):
        if block["type"] in THINKING and not keeps_thinking:
            continue
        size = block_tokens(block)
        tokens += size
        folded += logged_tokens(block, size)
        if block["type"] in THINKING:
            thinking += size
        elif block["type"] in ("tool_use", "tool_result"):
            clearable += max(size - _CLEARED_TOKENS, 0)
            stubbable += stub_savings(block, options.stub_over, options.preview)
    in_round = foldable(messages, index) or foldable(messages, index - 1)
    fetch = only_fetches(message if message["role"] == "assistant" else messages[max(index - 1, 0)])
    left = folded if in_round else None
    return MessageSize(fingerprint, tokens, thinking, clearable, stubbable, left, fetch)


def follow(
    state: State,
    messages: Sequence[Json],
    fingerprints: Sequence[Fingerprint],
    options: Options,
    fetchable: bool,
) -> State:
    """The part of `state` that still holds for `messages`, which may be rewound or replaced."""
    shared = 0
    for size, fingerprint in zip(state.sizes, fingerprints, strict=False):
        if size.fingerprint != fingerprint:
            break
        shared += 1
    view = state.view
    if (
        shared <= view.start
        or view.edited_until > min(shared, recent_start(messages, options.keep_results))
        or view.thinking_from > max(turn_start(messages), view.start)
        or (view.fetch and not fetchable)
        or (view.start and not options.max_messages)
        or (view.cleared_until and not options.server_edits)
    ):
        # The tools and the system prompt may still be cached.
        fresh = View(fetch=view.fetch and fetchable)
        return replace(state, sizes=(), view=fresh, stale_until=len(messages), carrying_cost=0)
    # Only the first new reply answers a request that was planned here.
    unplanned = sum(message["role"] == "assistant" for message in messages[shared:]) > 1
    return replace(
        state,
        sizes=state.sizes[:shared],
        view=replace(view, stubs=tuple(stub for stub in view.stubs if stub.message < shared)),
        stale_until=min(state.stale_until, len(messages)),
        unplanned_until=len(messages) if unplanned else min(state.unplanned_until, len(messages)),
    )


def checksum(message: Json) -> int:
    """A fingerprint of the message. Tool results count by length, as hashing them is too slow."""
    content = message["content"]
    if isinstance(content, str):
        return crc32(content.encode(errors="replace"))
    crc = 0
    for block in content:
        kind = block["type"]
        if kind == "text":
            crc = crc32(block["text"].encode(errors="replace"), crc)
        elif kind == "tool_result":
            crc = crc32(block["tool_use_id"].encode(), crc + len(result_text(block)))
        elif kind == "tool_use":
            crc = crc32(block["id"].encode(), crc)
        else:
            crc += 1
    return crc

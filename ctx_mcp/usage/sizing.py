"""Fits each entry's size in tokens to what was billed.

Requests form a tree, where each adds some entries to an earlier one's context. The provider's
counts say how much the context grew, and the entries share that growth by their bytes.
"""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from msgspec import Struct, field

from ctx_mcp.records import Request
from ctx_mcp.store.contexts import ContextItem
from ctx_mcp.text.tokens import BYTES_PER_TOKEN

UNRECORDED = ContextItem("", None, "unrecorded", None, 0, False)
"""Stands for growth that no entry accounts for: a host's reminders, tools loaded on the way."""

_REPLY_KINDS = ("assistant", "thinking", "call")
_FRAMING_TOKENS = 12
_IMAGE_TOKENS = 1500
_STRETCH = 2
"""A text may take this many times more, or fewer, tokens than its bytes suggest."""
_CLEAR_GROWTH = 1000
"""Where a context grew this much, but less than its text, the host cut the new text."""
_TELLING_BYTES = 1000
_FEWEST_SAMPLES = 3
_LARGEST_SYSTEM_PROMPT = 120_000
"""A first request with more unexplained tokens than this means that the start is missing."""


class Step(Struct, gc=False, eq=False):
    """A request of the conversation. Its context is `fixed + carried + sum(sizes)` tokens."""

    request: Request
    context: int
    base: "Step | None"
    """The step whose context this one extends. None at the start, and after a compaction."""
    previous: "Step | None"
    """The step before this one on its thread. After a rewind it differs from `base`."""
    added: list[ContextItem]

    fixed: float = 0.0
    """The system prompt and tools. `size_steps` fills in this field and the next three."""
    carried: float = 0.0
    """The tokens of `base`'s conversation that are still in the context."""
    kept: float = 1.0
    """`carried` as a share. Hosts and providers drop old thinking and results without notice."""
    sizes: list[float] = field(default_factory=list)
    """The tokens of each entry in `added`."""

    @property
    def sendings(self) -> float:
        """How many times over the context was paid for: more than once if the usage is a sum."""
        return self.request.usage.context / self.context

    @property
    def follows_compaction(self) -> bool:
        return self.previous is not None and any(item.kind == "summary" for item in self.added)


def is_step(request: Request) -> bool:
    """Whether the context is known. It is not for a host's own calls, or without token counts."""
    return not request.purpose and request.usage.context > 0


def link_steps(requests: Iterable[Request], items: Mapping[str, ContextItem]) -> list[Step]:
    """`requests` are in order of time. Each walk stops where an earlier context ended."""
    steps = []
    ending_at: dict[str | None, Step] = {}
    latest: dict[str, Step] = {}
    for request in filter(is_step, requests):
        previous = latest.get(request.agent)
        added: dict[str, ContextItem] = {}
        id = request.after
        while id and id in items and id not in ending_at and id not in added:
            added[id] = items[id]
            id = items[id].parent
        placed = request.after in items
        base = ending_at.get(id) if placed else previous
        step = Step(request, request.context_tokens, base, previous, list(reversed(added.values())))
        steps.append(step)
        latest[request.agent] = step
        if placed:
            ending_at[request.after] = step
    return steps


def size_steps(steps: Sequence[Step]) -> float:
    """Fill in each step's sizes. Returns the tokens in a byte of this conversation's text."""
    density = _tokens_per_byte(steps)
    for step in steps:
        step.sizes = [item.seen_bytes * density + _FRAMING_TOKENS for item in step.added]
        if step.base is None:
            _size_start(step)
        else:
            _size_growth(step, step.base)
    return density


def _tokens_per_byte(steps: Sequence[Step]) -> float:
    """Tokenizers and languages differ, so measure it where a context grew by plain text alone."""
    usual = 1 / BYTES_PER_TOKEN
    samples = []
    for step in steps:
        size = sum(item.seen_bytes for item in step.added)
        if step.base is None or size < _TELLING_BYTES:
            continue
        if not any(item.opaque or item.kind == "thinking" for item in step.added):
            growth = step.context - step.base.context - _FRAMING_TOKENS * len(step.added)
            if usual / _STRETCH <= growth / size <= usual * _STRETCH:
                samples.append(growth / size)
    return median(samples) if len(samples) >= _FEWEST_SAMPLES else usual


def _size_start(step: Step) -> None:
    """What a first context holds beyond its entries is the system prompt and tools."""
    for index, item in enumerate(step.added):
        step.sizes[index] += _IMAGE_TOKENS * item.opaque
    spare = step.context - sum(step.sizes)
    if spare <= 0:
        _scale(step, step.context / sum(step.sizes))
        return
    if step.previous:
        step.fixed = min(step.previous.fixed, spare)
    elif spare <= _LARGEST_SYSTEM_PROMPT:
        step.fixed = spare
    _place_unseen(step, spare - step.fixed)


def _size_growth(step: Step, base: Step) -> None:
    step.fixed = min(base.fixed, step.context)
    step.carried = base.context - base.fixed
    room = step.context - step.fixed
    growth, expected = room - step.carried, sum(step.sizes)
    if growth < min(expected / _STRETCH, _CLEAR_GROWTH):
        # Some text was dropped, so shrink the old and the new entries in proportion.
        step.kept = room / (step.carried + expected)
        step.carried *= step.kept
        _scale(step, step.kept)
    elif growth < expected:
        _scale(step, growth / expected)
    else:
        thought = _add_thinking(step, base.request.usage.output, growth - expected)
        spare = growth - expected - thought
        if not any(item.opaque for item in step.added):
            spare -= _stretch(step, spare, reply_is_counted=thought > 0)
        _place_unseen(step, spare)


def _add_thinking(step: Step, output: int, spare: float) -> float:
    """Transcripts omit most thinking, but the reply's output count includes it."""
    reply = [index for index, item in enumerate(step.added) if item.kind in _REPLY_KINDS]
    hidden = min(spare, output - sum(step.sizes[index] for index in reply))
    if not reply or hidden <= 0:
        return 0
    step.sizes[next((at for at in reply if step.added[at].kind == "thinking"), reply[0])] += hidden
    return hidden


def _stretch(step: Step, spare: float, reply_is_counted: bool) -> float:
    """Gives the texts as much of `spare` as they could plausibly take, and returns how much."""
    elastic = [
        index
        for index, item in enumerate(step.added)
        if not (reply_is_counted and item.kind in _REPLY_KINDS)
    ]
    size = sum(step.sizes[index] for index in elastic)
    taken = min(spare, size * (_STRETCH - 1))
    for index in elastic:
        step.sizes[index] *= 1 + taken / size
    return taken


def _place_unseen(step: Step, tokens: float) -> None:
    if tokens <= 0:
        return
    opaque = [index for index, item in enumerate(step.added) if item.opaque]
    for index in opaque:
        step.sizes[index] += tokens / len(opaque)
    if not opaque:
        step.added.append(UNRECORDED)
        step.sizes.append(tokens)


def _scale(step: Step, factor: float) -> None:
    step.sizes = [size * factor for size in step.sizes]

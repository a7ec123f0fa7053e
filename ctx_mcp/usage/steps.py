"""Arranges requests in a tree, where each one adds some entries to an earlier one's context."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from ctx_mcp.records import Request
from ctx_mcp.store.contexts import Item


class Step(Struct, gc=False, eq=False):
    """A request of the conversation. Its context is `fixed + carried + sum(sizes)` tokens."""

    request: Request
    context: int
    base: "Step | None"
    """The step whose context this one extends. None at the start, and after a compaction."""
    previous: "Step | None"
    """The step before it on its thread. A rewind makes that another than `base`."""
    added: list[Item]

    fixed: float = 0.0
    """The system prompt and tools. `sizing.py` fills in this field and the next three."""
    carried: float = 0.0
    """What is left of the conversation in `base`."""
    kept: float = 1.0
    """That as a share: hosts and providers drop old thinking and results without saying which."""
    sizes: list[float] = field(default_factory=list)
    """Of each of `added`."""

    @property
    def sendings(self) -> float:
        """How many times over the context was paid for: more than once if the usage is a sum."""
        return self.request.usage.context / self.context

    @property
    def follows_compaction(self) -> bool:
        return self.previous is not None and any(item.kind == "summary" for item in self.added)


def is_step(request: Request) -> bool:
    """The others' contexts are unknown: a host's own calls, and bills with no token counts."""
    return not request.purpose and request.usage.context > 0


def link_steps(requests: Iterable[Request], items: Mapping[str, Item]) -> list[Step]:
    """`requests` are in order of time. Each walk stops where an earlier context ended."""
    steps = []
    ending_at: dict[str | None, Step] = {}
    latest: dict[str, Step] = {}
    for request in filter(is_step, requests):
        previous = latest.get(request.agent)
        added: dict[str, Item] = {}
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

"""A request's messages as entries, reading only what the request before did not hold."""

from collections.abc import Sequence
from typing import Self

from msgspec import Struct, field

from ctx_mcp.records import Entry, Json
from ctx_mcp.sources.messages import link_messages, parse_messages
from ctx_mcp.tools.conversation import thread_after


class Linked(Struct):
    messages: Sequence[Json] = ()
    context: list[Entry] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])
    """Where in `context` each message begins, and where the last one ends."""
    reply: Sequence[Entry] = ()

    @classmethod
    def after(cls, context: list[Entry]) -> Self:
        """For a request that continues a thread, and so lacks the messages of `context`."""
        return cls((), context, [len(context)])

    @property
    def newest(self) -> list[Entry]:
        return self.entries_of(len(self.messages) - 1) if self.messages else []

    def entries_of(self, message: int) -> list[Entry]:
        return self.context[self.starts[message] : self.starts[message + 1]]

    def changed_to(self, messages: Sequence[Json], session: str, at: int) -> "Linked":
        shared = 0
        # The SDK copies a request but not its strings, so this compares hardly any text.
        for old, new in zip(self.messages, messages, strict=False):
            if old != new:
                break
            shared += 1
        starts = self.starts[: shared + 1]
        context = self.context[: starts[-1]]
        parsed = parse_messages(messages[shared:])
        for message in parsed:
            starts.append(starts[-1] + sum(len(turn.blocks) for turn in message.turns))
        entries, _ = link_messages(parsed, session, thread_after(context), at)
        # An entry that is read again keeps its time, or it could slip past a `forget`.
        earlier = {entry.id: entry for entry in (*self.context[len(context) :], *self.reply)}
        context += [earlier.get(entry.id, entry) for entry in entries]
        return Linked(messages, context, starts)

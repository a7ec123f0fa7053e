"""A request's messages as entries, reading only what the request before did not hold."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct, field

from ctx_mcp.records import Entry, Json
from ctx_mcp.sources.messages import link_messages, parse_messages
from ctx_mcp.tools.placement import thread_after


class Linked(Struct):
    context: list[Entry] = field(default_factory=list)
    """In a thread that the server holds, it begins before `messages` do."""
    messages: Sequence[Json] = ()
    entries: list[list[Entry]] = field(default_factory=list)
    """For each message, those of its blocks."""
    reply: Sequence[Entry] = ()

    def changed_to(self, messages: Sequence[Json], session: str, at: int) -> "Linked":
        shared = 0
        # The SDK copies a request but not its strings, so this compares hardly any text.
        for old, new in zip(self.messages, messages, strict=False):
            if old != new:
                break
            shared += 1
        kept = len(self.context) - sum(map(len, self.entries[shared:]))
        context = self.context[:kept]
        parsed = parse_messages(messages[shared:])
        read, _ = link_messages(parsed, session, thread_after(context), at)
        # An entry that is read again keeps its time, or it could slip past a `forget`.
        earlier = {entry.id: entry for entry in (*self.context[kept:], *self.reply)}
        added = [earlier.get(entry.id, entry) for entry in read]
        rest = iter(added)
        sizes = (sum(len(turn.blocks) for turn in message.turns) for message in parsed)
        entries = self.entries[:shared] + [list(islice(rest, size)) for size in sizes]
        return Linked(context + added, messages, entries)

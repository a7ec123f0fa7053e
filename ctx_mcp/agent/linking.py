"""A request's messages as entries, reading only what the request before did not hold."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct, field

from ctx_mcp.records import Entry, Json
from ctx_mcp.sources.messages import link_messages, parse_messages, read_messages
from ctx_mcp.sources.thread import Thread
from ctx_mcp.tools.conversation import UNKNOWN_MODEL, Conversation
from ctx_mcp.tools.placement import Incoming, place, thread_after


class Linked(Struct):
    context: list[Entry] = field(default_factory=list)
    """It may begin before `messages` do: the server holds the rest, or the caller cut it."""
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


async def left_out_by(messages: Sequence[Json], conversation: Conversation, at: int) -> list[Entry]:
    """What a caller that trims its own history has cut from the front, and the store still has."""
    session = conversation.session.id
    opening, _ = read_messages(messages[:1], session, Thread(), at)
    if conversation.last is None or all(entry.id in conversation.stored for entry in opening):
        return []
    context = await conversation.context(conversation.last)
    placed = place(Incoming(parse_messages(messages), session, at, UNKNOWN_MODEL), context, {})
    shared = placed.entries[: placed.shared_with(context)]
    return context[: placed.start] if any(entry.role == "assistant" for entry in shared) else []

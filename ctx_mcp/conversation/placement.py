"""Where recorded messages belong: callers may send the whole history, or only what is new."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile

from msgspec import Struct, field

from ctx_mcp.conversation.conversation import UNKNOWN_MODEL, Conversation
from ctx_mcp.conversation.resent import resent_in
from ctx_mcp.messages.lists import ParsedMessage, link_messages, parse_messages, read_messages
from ctx_mcp.messages.reply_ids import Charge
from ctx_mcp.messages.revisions import is_inserted
from ctx_mcp.messages.thread import Thread, thread_after
from ctx_mcp.records import Entry, Json, Request
from ctx_mcp.store.tombstones import marked

_SHORTEST_UNIQUE_CALL_ID = 12
"""Shorter ids may repeat: some local servers number the calls of each reply, as in "call_0"."""


class Placed(Struct):
    start: int
    """How many entries of the context come before `entries`."""
    entries: list[Entry]
    charges: list[Charge]

    @property
    def requests(self) -> list[Request]:
        return [request for charge in self.charges for request in charge.requests]

    def shared_with(self, context: Sequence[Entry]) -> int:
        """How many of `entries` are in `context` already."""
        return self._agreement(context)[0]

    def joined_to(self, context: list[Entry]) -> list[Entry]:
        """The resulting history. What it shares with `context` stays as it was sent before."""
        ours, theirs = self._agreement(context)
        kept = {entry.id for entry in context[self.start : theirs]}
        for entry in self.entries[:ours]:
            if entry.id not in kept:
                entry.parent = None
        return context[:theirs] + self.entries[ours:] if ours < len(self.entries) else context

    def _agreement(self, context: Sequence[Entry]) -> tuple[int, int]:
        """How far `entries` and `context` agree. Either may lack the other's inserted entries."""
        ours, theirs = agreed = 0, self.start
        while ours < len(self.entries) and theirs < len(context):
            if self.entries[ours].id == context[theirs].id:
                ours, theirs = agreed = ours + 1, theirs + 1
            elif is_inserted(self.entries[ours]):
                ours += 1
            elif is_inserted(context[theirs]):
                theirs += 1
            else:
                break
        return agreed


class IncomingMessages(Struct):
    messages: list[ParsedMessage]
    session: str
    at: int
    model: str

    def after(self, context: Sequence[Entry]) -> Placed:
        thread = thread_after(context)
        linked = link_messages(self.messages, self.session, thread, self.at, self.model)
        return Placed(len(context), linked.entries, linked.charges)


class LinkedMessages(Struct):
    """A request's messages as entries. The next request reads only the messages that differ."""

    context: list[Entry] = field(default_factory=list)
    """The whole context. The server may hold, or the caller may have cut, its first messages."""
    messages: Sequence[Json] = ()
    entries: list[list[Entry]] = field(default_factory=list)
    """For each message, the entries of its blocks."""
    reply: Sequence[Entry] = ()

    def changed_to(self, messages: Sequence[Json], session: str, at: int) -> "LinkedMessages":
        shared = 0
        # The SDK copies a request but not its strings, so this compares hardly any text.
        for old, new in zip(self.messages, messages, strict=False):
            if old != new:
                break
            shared += 1
        kept = len(self.context) - sum(map(len, self.entries[shared:]))
        context = self.context[:kept]
        parsed = parse_messages(messages[shared:])
        read = link_messages(parsed, session, thread_after(context), at).entries
        # An entry that is read again keeps its time, or it could slip past a `forget`.
        earlier = {entry.id: entry for entry in (*self.context[kept:], *self.reply)}
        added = [earlier.get(entry.id, entry) for entry in read]
        rest = iter(added)
        sizes = (sum(len(segment.blocks) for segment in message.segments) for message in parsed)
        entries = self.entries[:shared] + [list(islice(rest, size)) for size in sizes]
        return LinkedMessages(context + added, messages, entries)


def place(
    incoming: IncomingMessages, context: Sequence[Entry], known: Mapping[str, Request]
) -> Placed:
    """The placement under which most of `incoming` is stored already. If none fits, it is new.

    `known` holds the session's requests, by id.
    """
    whole = incoming.after(())
    shared = whole.shared_with(context)
    candidates = [
        incoming.after(context[:start]) if start else whole
        for start in _overlaps(whole.entries, context, _has_unique_id(incoming, whole, known))
    ]
    # A user may repeat the first prompt, but the model hardly repeats its reply word for word.
    if any(entry.role != "user" for entry in whole.entries[:shared]):
        candidates.append(whole)
    fitting = [
        each
        for each in candidates
        if each.shared_with(context) and not _is_new_request(each, context, known)
    ]
    best = max(fitting, key=lambda each: (each.shared_with(context), each.start), default=None)
    return best or (incoming.after(context) if context else whole)


async def without_forgotten(
    incoming: IncomingMessages, conversation: Conversation
) -> Placed | None:
    """The rest of a history that repeats forgotten messages. None if `incoming` repeats none."""
    if not conversation.forgotten_texts:
        return None
    whole = incoming.after(())
    unstored = [entry for entry in whole.entries if entry.id not in conversation.stored]
    forgotten = resent_in(unstored, conversation.forgotten_texts)
    if not forgotten:
        return None
    forgotten |= await marked(conversation.store.db, (entry.id for entry in whole.entries))
    entries = [entry for entry in whole.entries if entry.id not in forgotten]
    if not entries:
        raise conversation.kept_out()
    replies = {entry.parent for entry in entries}
    charges = [charge for charge in whole.charges if charge.requests[0].after in replies]
    return Placed(0, entries, charges)


async def left_out_by(messages: Sequence[Json], conversation: Conversation, at: int) -> list[Entry]:
    """The stored entries that a caller who trims its own history has cut from the front."""
    session = conversation.session.id
    opening, _ = read_messages(messages[:1], session, Thread(), at)
    if conversation.last is None or all(entry.id in conversation.stored for entry in opening):
        return []
    context = await conversation.context(conversation.last)
    incoming = IncomingMessages(parse_messages(messages), session, at, UNKNOWN_MODEL)
    placed = place(incoming, context, {})
    shared = placed.entries[: placed.shared_with(context)]
    return context[: placed.start] if any(entry.role == "assistant" for entry in shared) else []


def _overlaps(entries: Sequence[Entry], context: Sequence[Entry], anywhere: bool) -> Iterator[int]:
    """Where `entries` begin with the end of `context` or, if `anywhere`, lie within it."""
    # Inserted entries are left out of the comparison, unless there are no others.
    whole = all(map(is_inserted, entries))
    leading = 0 if whole else len(list(takewhile(is_inserted, entries)))
    places = [at for at, entry in enumerate(context) if whole or not is_inserted(entry)]
    given = [_match_key(entry) for entry in entries if whole or not is_inserted(entry)]
    stored = [_match_key(context[at]) for at in places]
    at_end = max(len(stored) - len(given), 0)
    for start in range(0 if anywhere else at_end, len(stored) if given else 0):
        size = min(len(given), len(stored) - start)
        if stored[start] == given[0] and stored[start : start + size] == given[:size]:
            yield max(places[start] - leading, places[start - 1] + 1 if start else 0)
            if start >= at_end:
                return


def _match_key(entry: Entry) -> tuple[object, ...]:
    # A call's text depends on the order of its keys.
    return entry.role, entry.call_id, entry.tool if entry.kind == "call" else entry.text


def _has_unique_id(incoming: IncomingMessages, whole: Placed, known: Mapping[str, Request]) -> bool:
    return any(str(message.about.get("id")) in known for message in incoming.messages) or any(
        len(entry.call_id or "") >= _SHORTEST_UNIQUE_CALL_ID for entry in whole.entries
    )


def _is_new_request(placed: Placed, context: Sequence[Entry], known: Mapping[str, Request]) -> bool:
    """Whether the only reply in `placed` repeats a stored one's text, with another id or usage."""
    steps = [request for request in placed.requests if not request.purpose]
    replies = [
        index
        for index, entry in enumerate(placed.entries)
        if entry.role == "assistant" and not entry.continues
    ]
    if len(steps) != 1 or len(replies) != 1 or replies[0] >= placed.shared_with(context):
        return False
    [step] = steps
    if step.id in known:
        # Replies that share a provider's id are stored under it with a suffix.
        alike = (each for id, each in known.items() if id.partition("~")[0] == step.id)
        return all(each.usage.context != step.usage.context for each in alike)
    return any(request.after == step.after for request in known.values())

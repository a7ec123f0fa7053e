"""Where recorded messages belong: callers may send the whole history, or only what is new."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from ctx_mcp.records import Entry, Request
from ctx_mcp.sources.messages import Message, link_messages
from ctx_mcp.sources.thread import Thread

_SHORTEST_UNIQUE_CALL_ID = 12
"""Some local servers number the calls of each reply: "call_0"."""


class Placed(Struct):
    start: int
    """How many entries of the context come before them."""
    entries: list[Entry]
    requests: list[Request]

    def shared_with(self, context: Sequence[Entry]) -> int:
        """How many of its entries stand in `context` already."""
        pairs = zip(self.entries, context[self.start :], strict=False)
        return sum(new.id == old.id for new, old in pairs)


class Incoming(Struct):
    messages: list[Message]
    session: str
    at: int
    model: str

    def after(self, context: Sequence[Entry]) -> Placed:
        thread = thread_after(context)
        records = link_messages(self.messages, self.session, thread, self.at, self.model)
        return Placed(len(context), *records)


def thread_after(context: Sequence[Entry]) -> Thread:
    """What the messages that follow `context` are linked from."""
    if not context:
        return Thread()
    thread = Thread(context[-1].id, context[-1].role)
    replying = False
    for entry in reversed(context):
        if replying and entry.role != "assistant":
            thread.answering = entry.id
            break
        replying = entry.role == "assistant"
        if entry.kind == "call" and entry.call_id:
            thread.open_calls[entry.call_id] = (entry.tool or "", entry.searchable)
    return thread


def place(incoming: Incoming, context: Sequence[Entry], known: Mapping[str, Request]) -> Placed:
    """The reading that explains the most of `incoming` as stored already. In doubt, it is new.

    `known` holds the session's requests, by id.
    """
    whole = incoming.after(())
    shared = whole.shared_with(context)
    readings = [
        incoming.after(context[:start]) if start else whole
        for start in _overlaps(whole.entries, context, _has_unique_id(incoming, whole, known))
    ]
    # The first prompt may well be said again. The reply to it, word for word, hardly.
    if any(entry.role != "user" for entry in whole.entries[:shared]):
        readings.append(whole)
    fitting = [
        each
        for each in readings
        if each.shared_with(context) and not _asked_anew(each, context, known)
    ]
    best = max(fitting, key=lambda each: (each.shared_with(context), each.start), default=None)
    return best or (incoming.after(context) if context else whole)


def _overlaps(entries: Sequence[Entry], context: Sequence[Entry], anywhere: bool) -> Iterator[int]:
    """Where `entries` begin with the end of `context` or, if `anywhere`, lie within it."""
    given, stored = list(map(_gist, entries)), list(map(_gist, context))
    at_end = max(len(stored) - len(given), 0)
    for start in range(0 if anywhere else at_end, len(stored) if given else 0):
        size = min(len(given), len(stored) - start)
        if stored[start] == given[0] and stored[start : start + size] == given[:size]:
            yield start
            if start >= at_end:
                return


def _gist(entry: Entry) -> tuple[object, ...]:
    # A call's text depends on the order of its keys.
    return entry.role, entry.call_id, entry.tool if entry.kind == "call" else entry.text


def _has_unique_id(incoming: Incoming, whole: Placed, known: Mapping[str, Request]) -> bool:
    return any(str(message.about.get("id")) in known for message in incoming.messages) or any(
        len(entry.call_id or "") >= _SHORTEST_UNIQUE_CALL_ID for entry in whole.entries
    )


def _asked_anew(placed: Placed, context: Sequence[Entry], known: Mapping[str, Request]) -> bool:
    """Whether its one reply has the words of a stored one, but another id or usage."""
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
        return known[step.id].usage.context != step.usage.context
    return any(request.after == step.after for request in known.values())

"""Gathers a file's messages into conversations, and turns each into a session."""

from collections import Counter
from datetime import UTC
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import THINKING
from ctx_mcp.messages.langchain import is_langchain
from ctx_mcp.messages.lists import (
    Linked,
    ParsedMessage,
    holds_message,
    link_messages,
    parse_messages,
    said_in,
    time_in,
)
from ctx_mcp.messages.reply_ids import Replies
from ctx_mcp.messages.revisions import is_inserted
from ctx_mcp.messages.shapes import Segment
from ctx_mcp.messages.thread import Thread
from ctx_mcp.messages.usage import usage_in
from ctx_mcp.records import Batch, Json, Request, Session, entry_id
from ctx_mcp.sources.files.json_stream import DamagedJsonError, Recovered
from ctx_mcp.sources.message_lists.identity import (
    HOST,
    KnownLists,
    ListPlace,
    distinguish,
    is_stamped,
    opening_of,
    tell_apart,
)
from ctx_mcp.sources.message_lists.wrappers import (
    Wrapped,
    is_event_with_content,
    is_part_of_a_list,
    name_in,
    reply_in,
    text_in,
    unwrap,
)
from ctx_mcp.sources.reader import Reader
from ctx_mcp.text import layout

MAX_MESSAGES = 250_000
MAX_LIST_BYTES = 256_000_000
"""A list is held in memory until its end shows which session it is."""

_COSTS = ("costUsd", "cost_usd")
_PI_SETTINGS = ("model_change", "thinking_level_change", "session_info", "label")


def recognises(row: Json) -> bool:
    return holds_message(row) or next(unwrap(row), None) is not None or reply_in(row) is not None


class _Reading(Struct):
    """A list's records, and what its ids were made from."""

    linked: Linked
    own_id: str | None
    salt: str
    is_named: bool


class ListReader(Reader):
    known: KnownLists = field(default_factory=KnownLists)
    loose: dict[str | None, list[Json]] = field(default_factory=dict)
    """Rows that are one message each, by the conversation that they name."""
    loose_count: int = 0
    loose_bytes: int = 0
    held: list[Wrapped] = field(default_factory=list)
    """The last row's lists. Some logs put a request's response in the next row."""
    count: int = 0
    histories: dict[str, list[ParsedMessage]] = field(default_factory=dict)
    """The history up to each logged response, by its id, which a later request may refer to."""
    replies: dict[str, list[Segment]] = field(default_factory=dict)
    """Logged replies with their thinking, which later requests omit, by their other content."""
    endings: Counter[str] = field(default_factory=Counter)
    """How many of the file's lists ended with each request."""
    logged: Replies | None = None
    """The replies of the file's logged requests."""
    folder: str | None = None
    """The working folder that a header row names."""
    may_be_forgotten: bool = False
    """What the store lacks of this file may have been forgotten, and left no mark."""

    def read(self, line: bytes, path: Path, batch: Batch) -> None:
        self._read_row(msgspec.json.decode(line), len(line), path, batch)

    def read_recovered(self, line: bytes, path: Path, batch: Batch) -> None:
        self._read_row(Recovered(msgspec.json.decode(line)), len(line), path, batch)

    def _read_row(self, row: object, size: int, path: Path, batch: Batch) -> None:
        self.may_be_forgotten = str(path) in self.known.forgotten.files
        is_bare = isinstance(row, dict) and "role" in row
        wrapped = [] if is_bare else list(unwrap(row))
        if wrapped or row == []:
            ready, self.held = self.held, wrapped
            self._add_each(ready, batch)
            return
        if not isinstance(row, dict):
            raise ValueError("it is no message")
        message = row if is_bare or holds_message(row) else reply_in(row)
        if not message and self._is_in_a_list(row):
            self._add_loose(row, row, size)
        elif not message and is_event_with_content(row):
            kind = layout.one_line(str(row.get("type")), 40)
            raise DamagedJsonError(f"it is a log of events in an unknown shape, such as `{kind}`")
        elif not message:
            self._read_setting(row)
        elif self.held and self.held[-1].reply is None and _is_response(message):
            self.held[-1].reply = message
        else:
            self._add_loose(message, row, size)

    def _is_in_a_list(self, row: Json) -> bool:
        is_first = not (self.loose or self.held or self.count)
        return (is_first or name_in(row) in self.loose) and is_part_of_a_list(row)

    def _read_setting(self, row: Json) -> None:
        """Pi writes a header and its settings among the messages."""
        if row.get("type") == "session" and "cwd" in row:
            self.folder = text_in(row, "cwd")
        elif row.get("type") not in _PI_SETTINGS:
            raise ValueError("it is no message")

    def _add_loose(self, message: Json, row: Json, size: int) -> None:
        message = Recovered(message) if isinstance(row, Recovered) else message
        self.loose.setdefault(name_in(row), []).append(message)
        self.loose_count, self.loose_bytes = self.loose_count + 1, self.loose_bytes + size
        _check_limits(self.loose_count, self.loose_bytes)

    def finish(self, batch: Batch) -> None:
        ready = self.held + [
            Wrapped(rows, {"session": name, "cwd": rows[0].get("cwd") or self.folder}, None, True)
            for name, rows in self.loose.items()
        ]
        self.held, self.loose, self.loose_count, self.loose_bytes = [], {}, 0, 0
        self._add_each(ready, batch)

    def _add_each(self, conversations: list[Wrapped], batch: Batch) -> None:
        """A conversation that cannot be read does not stop the others from being added."""
        problems = []
        for wrapped in conversations:
            self.count += 1
            try:
                self._add(wrapped, batch)
            except CtxError as error:
                problems.append(f"list {self.count:,}: {error}")
        if problems:
            raise CtxError(problems[0])

    def _add(self, wrapped: Wrapped, batch: Batch) -> None:
        about, messages = wrapped.about, self._messages(wrapped)
        reading = self._link(wrapped, messages)
        linked, is_named = reading.linked, reading.is_named
        forgotten = None
        if self.may_be_forgotten:
            forgotten = self.known.forgotten_session(linked.entries, reading.own_id)
            if not forgotten and self.known.lacks_some(linked.entries):
                return
        if forgotten:
            place = ListPlace(forgotten, [], None, [])
        else:
            place = self.known.place(linked, reading.own_id, reading.salt, time_in(about))
        requests = linked.requests
        id, added = place.session, place.added
        self._fill_times(about, place, requests)
        for entry in place.mended + added:
            entry.session = id
        for request in requests:
            request.session = id
        self.known.add((entry.id, entry.parent, id, entry.at) for entry in added)

        self._tell_replies_apart(linked, messages[-1] if wrapped.reply else None)
        if not is_named:
            tell_apart(linked, self.known, id)
        if requests and wrapped.reply:
            self._count_repeat(requests[-1], time_in(about, UTC))
        elif requests and not is_named and messages[-1].about.get("usage"):
            self._count_repeat(requests[-1], None)

        if forgotten:
            self.known.forgotten.add(linked)
            return
        session = batch.sessions.setdefault(id, Session(id, HOST, text_in(about, "cwd")))
        session.title = text_in(about, "title", "instance_id") or session.title
        batch.entries += place.mended + added
        batch.requests += self._unforgotten(linked, id)

    def _unforgotten(self, linked: Linked, session: str) -> list[Request]:
        """Lists share the requests of a common opening, so these may outlive one or go with it."""
        stored = self.known.stored_requests
        if session in self.known.forgotten.whole:
            return [each for each in linked.requests if each.id not in stored]
        cut = self.known.forgotten_holders(linked.entries) if self.may_be_forgotten else {}
        return [each for each in linked.requests if each.id in stored or each.after not in cut]

    def _link(self, wrapped: Wrapped, messages: list[ParsedMessage]) -> _Reading:
        """A list that release 0.1.0 stored without some of its rows keeps the ids that it got."""
        whole = _reading(wrapped, messages)
        rows = wrapped.messages if wrapped.is_loose else []
        skipped = [isinstance(row, Recovered) or is_langchain(row) for row in rows]
        if any(skipped) and not all(skipped):
            pairs = zip(messages, skipped, strict=True)
            first = _reading(
                wrapped, [each.as_inserted() if skip else each for each, skip in pairs]
            )
            ids = {entry.id for entry in first.linked.entries if not is_inserted(entry)}
            if any(map(self.known.has_met, ids - {entry.id for entry in whole.linked.entries})):
                return first
        return whole

    def _tell_replies_apart(self, linked: Linked, logged: ParsedMessage | None) -> None:
        """A log's rows share their replies' ids, as the messages of one list do."""
        if logged and linked.charges and usage_in(logged.about):
            *earlier, last = linked.charges
            last.said, last.place = said_in(logged), last.requests[0].after
            self.logged = self.logged or Replies(self.known.replies)
            Replies(self.known.replies).tell_apart(earlier)
            self.logged.tell_apart([last])
        else:
            Replies(self.known.replies).tell_apart(linked.charges)

    def _fill_times(self, about: Json, place: ListPlace, requests: list[Request]) -> None:
        """Records without a time get the list's, or else the file's."""
        stored_at = place.stored_at or 0
        is_repeat = place.stored_at is not None and not place.added
        at = stored_at if is_repeat else max(time_in(about) or self.at, stored_at)
        for entry in place.added:
            # A stored entry may have its file's time, and new entries must not sort before it.
            entry.at = max(entry.at or at, stored_at)
        for request in requests:
            request.at = request.at or at

    def _count_repeat(self, last: Request, logged_at: int | None) -> None:
        """A question that was put again, and got the same answer, was paid for again."""
        if logged_at:
            distinguish(last, logged_at)
        self.endings[last.id] += 1
        if self.endings[last.id] > 1:
            distinguish(last, self.endings[last.id])

    def _messages(self, wrapped: Wrapped) -> list[ParsedMessage]:
        _check_limits(len(wrapped.messages))
        messages = parse_messages(wrapped.messages)
        for message in messages if self.replies else ():
            if message.segments and message.segments[0].role == "assistant":
                message.segments = self.replies.get(said_in(message), message.segments)
        if earlier := self.histories.get(text_in(wrapped.about, "previous_response_id") or ""):
            messages = earlier + [each for each in messages if not _is_system(each)]
        if wrapped.reply:
            messages += parse_messages([wrapped.reply])
            self._remember(messages, wrapped.reply)
        elif _has_unread_reply(wrapped.about, messages):
            raise CtxError("Its `response` holds no message in a known shape.")
        if messages and not any(_charges(each.about) for each in messages):
            messages[-1].about = messages[-1].about | _charges(wrapped.about)
        return messages

    def _remember(self, messages: list[ParsedMessage], response: Json) -> None:
        reply = messages[-1]
        types = (block.get("type") for segment in reply.segments for block in segment.blocks)
        if response.get("object") == "response":
            self.histories[str(response.get("id"))] = messages
        elif any(each in THINKING for each in types):
            self.replies.setdefault(said_in(reply), reply.segments)


def _reading(wrapped: Wrapped, messages: list[ParsedMessage]) -> _Reading:
    naming = messages
    if wrapped.is_loose:
        # Rows that only belong to the list have no say in which session it is.
        rows = zip(wrapped.messages, messages, strict=True)
        naming = [message for row, message in rows if "role" in row or holds_message(row)]
        if not naming:
            raise CtxError("It holds no message of the user or the assistant.")
        naming = [message for message in naming if not message.is_inserted]
    own_id, salt = _id_and_salt(wrapped, naming)
    model = text_in(wrapped.about, "model", "modelId", "model_name") or "unknown"
    linked = link_messages(messages, salt, Thread(), 0, model)
    _follow_parents(messages, linked)
    return _Reading(linked, own_id, salt, own_id is not None or is_stamped(naming))


def _follow_parents(messages: list[ParsedMessage], linked: Linked) -> None:
    """Pi's rows form a tree: after a rewind, a row names an earlier one as its parent."""
    if "parentId" not in (messages[0].about if messages else ()):
        return
    entries, last = iter(linked.entries), None
    ends: dict[str, str | None] = {}
    for message in messages:
        own = list(islice(entries, sum(len(segment.blocks) for segment in message.segments)))
        last = ends.get(str(message.about.get("parentId")), last)
        if own and own[0].parent != last:
            own[0].parent, own[0].continues = last, False
            linked.revised.add(own[0].id)
        last = own[-1].id if own else last
        if id := message.about.get("id"):
            ends[str(id)] = last


def _id_and_salt(wrapped: Wrapped, messages: list[ParsedMessage]) -> tuple[str | None, str]:
    """The session id that the file gives the list, if any, and the salt for its entries' ids."""
    about = wrapped.about
    # In a log, `id` is the request's.
    name = name_in(about) if wrapped.reply or "request" in about else name_in(about, "id")
    # A number names a conversation only within its own file.
    if name is None or name.isdigit():
        return None, entry_id(name, opening_of(messages))
    return name, name


def _check_limits(count: int, size: int = 0) -> None:
    if count > MAX_MESSAGES or size > MAX_LIST_BYTES:
        most = f"{MAX_MESSAGES:,} messages or {layout.size(MAX_LIST_BYTES)}"
        raise DamagedJsonError(f"it holds a list of over {most}. Split it up")


def _is_response(message: Json) -> bool:
    return "role" not in message or "stop_reason" in message


def _has_unread_reply(about: Json, messages: list[ParsedMessage]) -> bool:
    response = about.get("response")
    is_reply = isinstance(response, dict) and (usage_in(response) or "candidates" in response)
    segments = [segment for message in messages[-1:] for segment in message.segments]
    return bool(is_reply) and all(segment.role != "assistant" for segment in segments)


def _is_system(message: ParsedMessage) -> bool:
    return all(segment.role == "system" for segment in message.segments)


def _charges(fields: Json) -> Json:
    stated = {key: fields.get(key) for key in _COSTS} | {"usage": usage_in(fields)}
    return {key: value for key, value in stated.items() if value}

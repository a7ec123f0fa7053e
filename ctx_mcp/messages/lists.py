"""Turns a list of messages into records.

A message may have the shape of Anthropic's Messages, of OpenAI's Chat Completions or Responses, of
the Vercel AI SDK, of LangChain, or of a few others. A whole API response counts as its reply, with
its usage.
"""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct, ValidationError, field

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import THINKING, StructuredResult
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.langchain import chat_message, is_langchain
from ctx_mcp.messages.reply_ids import Charge
from ctx_mcp.messages.revisions import Inserted, Revised, inserted, is_inserted
from ctx_mcp.messages.shapes import Segment, is_message, segments_of
from ctx_mcp.messages.thread import Thread
from ctx_mcp.messages.usage import (
    Count,
    Dollars,
    checked,
    first_usage,
    reported_requests,
    usage_in,
)
from ctx_mcp.records import LATEST_TIME, Entry, Json, Request, Role, Usage, entry_id
from ctx_mcp.text.times import with_zone

_TIMES = ("timestamp", "created_at", "createdAt", "created")
_FIRST_IN_MILLISECONDS = 10**11
"""A timestamp this large is in milliseconds: as seconds, it would be in the year 5138."""
PROVIDERS_IDS = ("msg_", "chatcmpl-", "resp_", "gen-")
SHORTEST_UNIQUE_ID = 20
_PI_SUMMARIES = ("compaction", "branch_summary")
PI_ROWS = (*_PI_SUMMARIES, "custom_message")

_sorted_json = msgspec.json.Encoder(order="sorted").encode


class ParsedMessage(Struct, gc=False):
    """What one item of a list says, in Anthropic's shape, and what is known about it."""

    segments: list[Segment]
    about: Json = field(default_factory=dict)
    """The item's metadata, such as `usage`, `model`, `id` and `costUsd`, merged into one dict."""
    at: int | None = None
    is_inserted: bool = False
    """No id of a later record depends on this message."""

    def as_inserted(self) -> "ParsedMessage":
        segments = [Segment(each.role, inserted(each.blocks), each.joins) for each in self.segments]
        return ParsedMessage(segments, self.about, self.at, is_inserted=True)


class Linked(Struct):
    entries: list[Entry]
    charges: list[Charge]
    revised: set[str]
    """The ids of the entries that a store may hold in another form."""

    @property
    def requests(self) -> list[Request]:
        return [request for charge in self.charges for request in charge.requests]


def read_messages(
    messages: Iterable[Any], session: str, thread: Thread, at: int, model: str = "unknown"
) -> tuple[list[Entry], list[Request]]:
    """The records for `messages`, which continue `thread`. The thread advances to their end.

    An entry's id depends on the session, the entry before it and its content. So a history that is
    sent again from a new `Thread()` gives the same records, and a longer one adds to them.
    `at` and `model` stand in where no message names its own. Raises `CtxError` for a bad message,
    and `thread` is then not to be used again.
    """
    linked = link_messages(parse_messages(messages), session, thread, at, model)
    return linked.entries, linked.requests


def parse_messages(items: Iterable[Any]) -> list[ParsedMessage]:
    messages: list[ParsedMessage] = []
    try:
        for item in items:
            messages.append(_parse(item))
    except (ValueError, RecursionError) as error:
        raise _bad_message(len(messages), error) from error
    return messages


def link_messages(
    messages: list[ParsedMessage], session: str, thread: Thread, at: int, model: str = "unknown"
) -> Linked:
    """Like `read_messages`, for messages that are already parsed."""
    linked = Linked([], [], set())
    prompt = asked = ""
    at = next((each.at for each in messages if each.at is not None), at)
    for number, message in enumerate(messages):
        # The store orders by time, so time never runs backwards.
        at, (before, role_before) = max(at, message.at or 0), thread.anchor
        start = len(linked.entries)
        try:
            for segment in message.segments:
                _link_segment(segment, session, thread, at, linked)
            for entry in linked.entries[start:]:
                if entry.role != "assistant" and not is_inserted(entry):
                    asked = entry.call_id or entry.text
                    prompt = asked if entry.kind == "user" else prompt
            if not message.about:
                continue
            named = message.about.get("model") or message.about.get("modelId")
            named = named if named and isinstance(named, str) else model
            model = model if message.is_inserted else named
            request = Request("", session, at, named, Usage())
            if charge := _charge(message, request, thread, before):
                linked.charges.append(charge)
                # An agent's log has a row for each block, and results may come between the rows.
                is_row = "message" in message.about
                charge.place = prompt if is_row else asked
                if not (is_row or _is_a_piece(messages, number, role_before)):
                    charge.said = said_in(message)
        except (ValueError, RecursionError) as error:
            raise _bad_message(number, error) from error
    return linked


def said_in(message: ParsedMessage) -> str:
    """A hash of a message's texts and call ids. Copies of a reply often lack its thinking."""
    blocks = (block for segment in message.segments for block in segment.blocks)
    return entry_id(
        [
            (block.get("text"), block.get("id"))
            for block in blocks
            if block.get("type") not in THINKING and not isinstance(block, Inserted)
        ]
    )


def holds_message(item: Any) -> bool:
    """Whether `parse_messages` would find a message, or an API response, in `item`."""
    match item:
        case {"choices": [{"message": inner}, *_]} | {"message": dict(inner)}:
            return is_message(item) or is_message(inner)
        case {"output": {"message": inner}, "stopReason": _}:
            return is_message(inner)
        case {"object": "response", "output": list()}:
            return True
    return is_message(item) or (isinstance(item, dict) and is_langchain(item))


def time_in(fields: Json, zone: tzinfo | None = None) -> int | None:
    """A time with no zone is in `zone`, or else local. An id must not depend on the local zone."""
    return next((time_of(fields[name], zone) for name in _TIMES if fields.get(name)), None)


def time_of(value: Any, zone: tzinfo | None = None) -> int | None:
    """From ISO 8601, or from seconds or milliseconds since the epoch. None for anything else."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            moment = datetime.fromisoformat(value)
            value = with_zone(moment.replace(tzinfo=moment.tzinfo or zone)).timestamp()
        number = float(value)
        at = round(number if number >= _FIRST_IN_MILLISECONDS else number * 1000)
    except (TypeError, ValueError, OverflowError):
        return None
    return at if 0 < at < LATEST_TIME else None


def _bad_message(index: int, error: Exception) -> CtxError:
    why = "it nests too deeply" if isinstance(error, RecursionError) else error
    return CtxError(f"Message {index + 1:,} cannot be read: {why}. Correct or remove it.")


def _parse(item: Any) -> ParsedMessage:
    if not isinstance(item, dict):
        raise ValidationError("it is not an object with a role and content")
    if len(item) == 2 and "content" in item and "role" in item:
        return ParsedMessage(segments_of(item))
    item = chat_message(item) or item
    said, about = [item], item
    match item:
        case {"role": _, "extra": {"response": dict(response)}}:
            about = item | response
        case {"role": _, "content": _} | {"role": _, "parts": _}:
            pass
        case {"choices": [{"message": dict(reply)}, *_]} | {"message": dict(reply)}:
            said, about = [reply], item | reply
        case {"output": {"message": dict(reply)}}:
            said = [reply]
        case {"type": kind, "parentId": _} if kind in PI_ROWS:
            kept = {name: item.get(name) for name in ("type", "summary", "content")}
            said = [kept | {"role": "custom"}]
        case {"object": "response", "output": list(output)}:
            said = msgspec.convert(output, list[Json])
    if isinstance(metadata := about.get("metadata"), dict):
        about = metadata | about
    return ParsedMessage(
        [segment for each in said for segment in segments_of(each)], about, time_in(about)
    )


def _link_segment(segment: Segment, session: str, thread: Thread, at: int, linked: Linked) -> None:
    role = segment.role
    continues = segment.joins and role == thread.last_role
    continues_anchor = segment.joins and role == thread.anchor[1]
    for block in segment.blocks:
        entry = entry_from_block(block, role, "", session, at)
        if isinstance(block, Inserted):
            entry.id = entry_id(session, thread.last, role, _fingerprint(entry, block))
        else:
            form = block.first_form if isinstance(block, Revised) else block
            hashed = entry if form is block else entry_from_block(form, role, "", session, at)
            checksum = _fingerprint(hashed, form)
            entry.id = entry_id(session, thread.anchor[0], role, continues_anchor, checksum)
            continues_anchor = True
            if form is not block:
                linked.revised.add(entry.id)
                # With a block of its own, the entry replaces the one that a store holds.
                entry.block = entry.block or {"type": block.get("type")}
        entry.continues, continues = continues, True
        linked.entries.append(thread.add(entry))


def _is_a_piece(messages: list[ParsedMessage], number: int, role_before: Role | None) -> bool:
    """Whether a reply may be one of several rows that a stream was saved as."""
    about = messages[number].about
    if "choices" in about or about.get("object") == "response":
        return False
    goes_on = any(
        each.about.get("id") == about.get("id") for each in messages[number + 1 : number + 2]
    )
    return goes_on or role_before == "assistant" or about.get("stop_reason", "") is None


def _fingerprint(entry: Entry, block: Json) -> int:
    """A checksum of the block that ignores the order of JSON keys, and fields that are null."""
    if entry.kind == "call":
        return crc32(_sorted_json([entry.call_id, entry.tool, block.get("input")]))
    if isinstance(block, StructuredResult):
        return crc32(_sorted_json([entry.call_id, entry.failed, block.value]))
    text = entry.text.encode(errors="replace")
    if entry.kind == "result" and entry.block is None:
        return crc32(text, crc32(f"{entry.call_id}:{entry.failed}".encode()))
    rest = {key: value for key, value in (entry.block or {}).items() if value is not None}
    if entry.kind != "thinking" and len(rest) <= 1 and rest.get("type", "text") == "text":
        return crc32(text)
    return crc32(text, crc32(_sorted_json([entry.call_id, entry.failed, rest])))


def _charge(
    message: ParsedMessage, request: Request, thread: Thread, before: str | None
) -> Charge | None:
    about = message.about
    usage = usage_in(about)
    billed = about.get("costUsd") or about.get("cost_usd")
    if not (usage or billed):
        return None
    if not isinstance(usage, dict | None):
        raise ValidationError("its usage is not an object")
    # The AI SDK's gateway cost is 0 where there was no gateway, so 0 is taken as not known.
    request.billed_usd = checked("costUsd", billed or None, Dollars)
    request.context = checked("contextTokens", about.get("contextTokens"), Count)
    replied = any(segment.blocks and segment.role == "assistant" for segment in message.segments)
    request.after = thread.answering if replied else thread.last
    request.tier = tier if isinstance(tier := about.get("service_tier"), str) else ""
    id = about.get("id")
    # An application's own ids, such as "msg_1", recur in other conversations.
    unique = isinstance(id, str) and id.startswith(PROVIDERS_IDS) and len(id) >= SHORTEST_UNIQUE_ID
    # A UIMessage grows as its steps go on, and its usage with it.
    place: tuple[object, ...] = (before, id) if id and "parts" in about else (thread.anchor[0],)
    if message.is_inserted:
        place = (thread.last,)
    if about.get("type") in _PI_SUMMARIES and "parentId" in about:
        place, request.purpose = (thread.last,), "compaction"
    request.id = str(id) if unique else entry_id(request.session, *place, "request")
    if not (requests := reported_requests(usage or {}, request)):
        return None
    first = first_usage(usage or {}, requests[0].usage)
    return Charge(requests, first, request.id if unique else None)

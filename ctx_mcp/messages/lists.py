"""Turns a list of messages into records.

A message may have the shape of Anthropic's Messages, of OpenAI's Chat Completions or Responses, or
of the Vercel AI SDK. A whole API response counts as its reply, with its usage.
"""

from collections.abc import Iterable
from datetime import datetime, tzinfo
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct, ValidationError, field

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.blocks import StructuredResult
from ctx_mcp.messages.entries import entry_from_block
from ctx_mcp.messages.shapes import Segment, is_message, segments_of
from ctx_mcp.messages.thread import Thread
from ctx_mcp.messages.usage import Count, Dollars, checked, reported_requests
from ctx_mcp.records import LATEST_TIME, Entry, Json, Request, Usage, entry_id
from ctx_mcp.text.times import with_zone

_TIMES = ("timestamp", "created_at", "createdAt", "created")
_FIRST_IN_MILLISECONDS = 10**11
"""A timestamp this large is in milliseconds: as seconds, it would be in the year 5138."""
PROVIDERS_IDS = ("msg_", "chatcmpl-", "resp_", "gen-")
SHORTEST_UNIQUE_ID = 20

_sorted_json = msgspec.json.Encoder(order="sorted").encode


class ParsedMessage(Struct, gc=False):
    """What one item of a list says, in Anthropic's shape, and what is known about it."""

    segments: list[Segment]
    about: Json = field(default_factory=dict)
    """The item's metadata, such as `usage`, `model`, `id` and `costUsd`, merged into one dict."""
    at: int | None = None


def read_messages(
    messages: Iterable[Any], session: str, thread: Thread, at: int, model: str = "unknown"
) -> tuple[list[Entry], list[Request]]:
    """The records for `messages`, which continue `thread`. The thread advances to their end.

    An entry's id depends on the session, the entry before it and its content. So a history that is
    sent again from a new `Thread()` gives the same records, and a longer one adds to them.
    `at` and `model` stand in where no message names its own. Raises `CtxError` for a bad message,
    and `thread` is then not to be used again.
    """
    return link_messages(parse_messages(messages), session, thread, at, model)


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
) -> tuple[list[Entry], list[Request]]:
    """Like `read_messages`, for messages that are already parsed."""
    entries: list[Entry] = []
    requests: list[Request] = []
    at = next((each.at for each in messages if each.at is not None), at)
    for number, message in enumerate(messages):
        # The store orders by time, so time never runs backwards.
        at, before = max(at, message.at or 0), thread.last
        try:
            for segment in message.segments:
                continues = segment.joins and segment.role == thread.last_role
                for block in segment.blocks:
                    entry = entry_from_block(block, segment.role, "", session, at)
                    entry.id = entry_id(
                        session, thread.last, segment.role, continues, _fingerprint(entry, block)
                    )
                    entry.continues, continues = continues, True
                    entries.append(thread.add(entry))
            if message.about:
                named = message.about.get("model") or message.about.get("modelId")
                model = named if named and isinstance(named, str) else model
                request = Request("", session, at, model, Usage())
                requests += _requests(message, request, thread, before)
        except (ValueError, RecursionError) as error:
            raise _bad_message(number, error) from error
    return entries, requests


def holds_message(item: Any) -> bool:
    """Whether `parse_messages` would find a message, or an API response, in `item`."""
    match item:
        case {"choices": [{"message": inner}, *_]} | {"message": dict(inner)}:
            return is_message(item) or is_message(inner)
        case {"object": "response", "output": list()}:
            return True
    return is_message(item)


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
    if len(item) == 2 and "content" in item:
        return ParsedMessage(segments_of(item))
    said, about = [item], item
    match item:
        case {"role": _, "extra": {"response": dict(response)}}:
            about = item | response
        case {"role": _, "content": _} | {"role": _, "parts": _}:
            pass
        case {"choices": [{"message": dict(reply)}, *_]} | {"message": dict(reply)}:
            said, about = [reply], item | reply
        case {"object": "response", "output": list(output)}:
            said = msgspec.convert(output, list[Json])
    if isinstance(metadata := about.get("metadata"), dict):
        about = metadata | about
    return ParsedMessage(
        [segment for each in said for segment in segments_of(each)], about, time_in(about)
    )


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


def _requests(
    message: ParsedMessage, request: Request, thread: Thread, before: str | None
) -> list[Request]:
    about = message.about
    usage = about.get("usage") or about.get("totalUsage")
    billed = about.get("costUsd") or about.get("cost_usd")
    if not (usage or billed):
        return []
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
    place = (before, id) if id and "parts" in about else (thread.last,)
    request.id = str(id) if unique else entry_id(request.session, *place, "request")
    return reported_requests(usage or {}, request)

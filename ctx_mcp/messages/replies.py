"""From a response's body, JSON or a stream of events, to the model's message."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from ctx_mcp.records import Json

_JOINED = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


class Reply(Struct):
    message: Json
    finished: bool = True


def read_reply(body: bytes, streamed: bool) -> Reply | None:
    """None if the body was cut off before the model said anything."""
    if streamed:
        return _assembled(_events(body))
    try:
        return Reply(msgspec.json.decode(body, type=Json))
    except msgspec.DecodeError:
        return None


def _events(body: bytes) -> Iterator[Json]:
    for line in body.splitlines():
        if line.startswith(b"data:"):
            # The last line may be cut, and some gateways end with `data: [DONE]`.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                yield msgspec.json.decode(line[5:], type=Json)


def _assembled(events: Iterable[Json]) -> Reply | None:
    message: Json = {}
    blocks: dict[int, Json] = {}
    deltas: dict[int, list[Json]] = {}
    stopped: set[int] = set()
    finished = False
    for event in events:
        match event.pop("type", None):
            case "message_start":
                message = event["message"]
            case "content_block_start":
                blocks[event["index"]], deltas[event["index"]] = event["content_block"], []
            case "content_block_delta":
                deltas[event["index"]].append(event["delta"])
            case "content_block_stop" if not event.get("incomplete"):
                stopped.add(event["index"])
            case "message_delta":
                # This event's token counts are running totals, and omit some of message_start's.
                usage = _merged(message.get("usage"), event.pop("usage", None))
                message |= _merged(event.pop("delta", None), event) | {"usage": usage}
                finished = finished or bool(message.get("stop_reason"))
            case "message_stop":
                finished = True
    if not message:
        return None
    # A partial text is kept. A partial tool call or thinking block could never be sent back.
    streamed = [
        _filled(block, deltas[index])
        for index, block in blocks.items()
        if index in stopped or (block["type"] == "text" and not finished)
    ]
    return Reply(message | {"content": [*(message.get("content") or ()), *streamed]}, finished)


def _merged(*parts: Json | None) -> Json:
    """A later part's fields replace an earlier one's, unless they are null."""
    fields = (field for part in parts for field in (part or {}).items())
    return {name: value for name, value in fields if value is not None}


def _filled(block: Json, deltas: list[Json]) -> Json:
    pieces: dict[str, list[str]] = {}
    for delta in deltas:
        kind = delta.pop("type")
        if field := _JOINED.get(kind):
            pieces.setdefault(field, [block.get(field, "")]).append(delta[field])
        elif kind == "citations_delta":
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        else:
            block |= delta
    block |= {field: "".join(parts) for field, parts in pieces.items()}
    if arguments := block.pop("partial_json", ""):
        # A reply that reaches `max_tokens` may stop in the middle of the arguments.
        with suppress(msgspec.DecodeError):
            block["input"] = msgspec.json.decode(arguments)
    return block

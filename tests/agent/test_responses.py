"""Streams of kinds that the loopback server does not make."""

import json

import httpx2
import pytest

from ctx_mcp.agent.responses import ReceivedResponse

START = {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 7}}}
END = {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {}}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "write", "input": {}}


def block(start, *deltas, **stop):
    yield {"type": "content_block_start", "index": 0, "content_block": start}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0, **stop}


def arguments(text):
    return {"type": "input_json_delta", "partial_json": text}


def stream(*events):
    lines = [f"data:{json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events]
    return "".join([": comment\r\n", *lines, "data: [DONE]\r\n\r\n"]).encode()


def reply_to(body):
    return ReceivedResponse(body, httpx2.Headers(), streamed=True).reply()


@pytest.mark.parametrize(
    ("events", "content"),
    [
        (block(CALL, arguments("")), [CALL]),
        (block(CALL, arguments('{"path": "a')), [CALL]),
        (block(CALL, arguments('{"path": "a'), incomplete=True), []),
        (
            block({"type": "compaction"}, {"type": "compaction_delta", "content": "So far"}),
            [{"type": "compaction", "content": "So far"}],
        ),
    ],
)
def test_a_gateways_stream_is_assembled(events, content):
    reply = reply_to(stream(START, *events, END))
    assert (reply.message["content"], reply.finished) == (content, True)
    assert reply.message["usage"] == {"input_tokens": 7}


def test_a_stream_may_be_cut_at_any_byte():
    deltas = ({"type": "text_delta", "text": text} for text in ("寿司\u2028", "と天ぷら"))
    body = stream(START, *block({"type": "text", "text": ""}, *deltas), END)
    replies = filter(None, (reply_to(body[:size]) for size in range(len(body))))
    said = {each["text"] for reply in replies for each in reply.message["content"]}
    assert said == {"", "寿司\u2028", "寿司\u2028と天ぷら"}

import pytest

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.history import history_of
from ctx_mcp.messages.lists import read_messages
from ctx_mcp.messages.thread import Thread
from ctx_mcp.records import Usage
from tests.exports import assistant, openai_messages, ui_messages, user
from tests.stores import as_stored

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}


def read(messages, session="s", thread=None):
    return read_messages(messages, session, thread or Thread(), 1000)


def ids(messages, **options):
    return [entry.id for entry in read(messages, **options)[0]]


def shape(messages):
    rebuilt = as_stored(read(messages)[0])
    return [(each["role"], [block["type"] for block in each["content"]]) for each in rebuilt]


def test_anthropic_messages_come_back_exactly():
    text = {"type": "text", "text": "a\nb"}
    messages = [
        user([text, IMAGE]),
        user([text]),
        assistant(
            [
                {"type": "thinking", "thinking": "", "signature": "sig"},
                {"type": "redacted_thinking", "data": "xyz"},
                {**text, "citations": [{"cited_text": "a"}]},
                {"type": "tool_use", "id": "t", "name": "look", "input": {"z": 1, "a": [None]}},
            ]
        ),
        user([{"type": "tool_result", "tool_use_id": "t", "content": [text, IMAGE, text]}]),
    ]
    assert history_of(read(messages)[0]).messages == messages


def test_ids_are_chained_and_salted():
    history = [user("yes"), assistant("ok"), user("yes"), user("yes")]
    assert len(set(ids(history))) == 4
    assert ids(history[:2]) == ids(history)[:2]
    assert set(ids(history)).isdisjoint(ids(history, session="another"))
    thread = Thread()
    assert ids(history[:1], thread=thread) + ids(history[1:], thread=thread) == ids(history)


def test_ids_tell_images_apart_but_ignore_spelling():
    other = {**IMAGE, "source": {**IMAGE["source"], "data": "AQ=="}}
    assert ids([user([IMAGE])]) != ids([user([other])])
    marked = {"type": "text", "text": "hi", "citations": None, "cache_control": {}}
    assert ids([user("hi")]) == ids([user([marked])])


def test_chat_completions():
    messages = openai_messages()
    messages.insert(4, {"role": "tool", "tool_call_id": "call_2", "content": ""})
    assert shape(messages)[2:] == [
        ("assistant", ["tool_use"]),
        ("user", ["tool_result", "tool_result"]),
        ("assistant", ["text"]),
    ]
    entries, [request] = read(messages)
    assert (entries[3].tool, entries[3].text) == ("stock", "3 loaves\r\n")
    assert (request.model, request.after) == ("gpt-4o", entries[4].id)
    assert {entry.at for entry in entries} == {1_780_000_000_000}


def test_responses_items():
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
        {"type": "message", **assistant([{"type": "output_text", "text": "Looking."}])},
        {"type": "function_call", "call_id": "c", "name": "stock", "arguments": "{}"},
    ]
    messages = [
        user([{"type": "input_text", "text": "Any rye?"}]),
        {"object": "response", "output": output, "usage": {"input_tokens": 5, "output_tokens": 1}},
        {"type": "function_call_output", "call_id": "c", "output": "3"},
    ]
    assert shape(messages)[1:] == [
        ("assistant", ["thinking", "text", "tool_use"]),
        ("user", ["tool_result"]),
    ]
    assert read(messages)[1][0].usage == Usage(5, output=1)


def test_a_ui_message_is_split_into_its_steps():
    assert shape(ui_messages())[1:] == [
        ("assistant", ["thinking", "tool_use", "tool_use"]),
        ("user", ["tool_result", "tool_result"]),
        ("assistant", ["text"]),
    ]
    results = [(each.text, each.failed) for each in read(ui_messages())[0] if each.kind == "result"]
    assert results == [('{"shelf":2,"loaves":3}', False), ("closed", True)]


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 9},
        {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}, "output_tokens": 9},
        {
            "prompt_tokens": 100,
            "prompt_tokens_details": {"cached_tokens": 60},
            "completion_tokens": 9,
        },
        {"prompt_tokens": 100.0, "prompt_cache_hit_tokens": "60", "completion_tokens": 9},
        {"inputTokens": 100, "inputTokenDetails": {"cacheReadTokens": 60}, "outputTokens": 9},
        {"inputTokens": 40, "cachedInputTokens": 60, "outputTokens": 9},
        {
            "inputTokens": 100,
            "cachedInputTokens": 60,
            "outputTokens": 5,
            "reasoningTokens": 4,
            "totalTokens": 109,
        },
    ],
)
def test_each_providers_usage_means_the_same(usage):
    assert read([assistant("ok", usage=usage)])[1][0].usage == Usage(40, 60, output=9)


@pytest.mark.parametrize(
    ("in_usage", "beside_it", "billed"),
    [
        ({"cost": 0.25}, {}, 0.25),
        ({"cost": 0}, {}, 0),
        ({"cost": 0.5, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, {}, 2.5),
        ({}, {"costUsd": 0.25}, 0.25),
        ({}, {"costUsd": 0}, None),
    ],
)
def test_billed_cost(in_usage, beside_it, billed):
    message = assistant("ok", usage={"prompt_tokens": 1, **in_usage}, **beside_it)
    assert read([message])[1][0].billed_usd == billed


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hello", "not an object"),
        ({"role": "robot", "content": "x"}, "'robot'"),
        (user(5), "neither text nor"),
        (assistant("x", usage={"prompt_tokens": -1}), "`prompt_tokens` cannot be -1"),
    ],
)
def test_a_bad_message_is_named(message, cause):
    with pytest.raises(CtxError, match=f"Message 2 .*{cause}"):
        read([user("hi"), message])

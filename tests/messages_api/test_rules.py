"""The loopback server judges the product, so each of its rules must be seen to reject."""

import pytest

from tests.messages_api.prompt import CLEARED
from tests.messages_api.rules import BINDING_BETA, EDITS_BETA, THREADS_BETA, RejectedError
from tests.messages_api.server import MessagesApi, say, think, use

BETAS = [BINDING_BETA, EDITS_BETA, THREADS_BETA]
FIVE, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
CLEAR_TOOLS, CLEAR_THINKING = "clear_tool_uses_20250919", "clear_thinking_20251015"
CALL = use("ls")


@pytest.fixture
def api():
    server = MessagesApi()
    yield server
    server.server_close()


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def result(call, text="first.txt second.txt"):
    return {"type": "tool_result", "tool_use_id": call["id"], "content": text}


def marked(control=FIVE):
    return say("x") | {"cache_control": control}


def edits(*kinds):
    return {"edits": [{"type": kind} for kind in kinds]}


def request(*messages, **fields):
    return {"model": "m", "max_tokens": 9, "messages": list(messages or [HELLO]), **fields}


HELLO = user(say("Hello"))
INVALID = [
    ("extra inputs", request(temperature=1)),
    ("extra inputs in a message", request(HELLO | {"usage": {}})),
    ("first message", request(assistant(say("Hi")))),
    ("message must not be empty", request(user())),
    ("text block must not be empty", request(user(say("")))),
    ("out of place", request(HELLO, {"role": "system", "content": "x"}, HELLO)),
    ("names must be unique", request(tools=[{"name": "ls"}] * 2)),
    ("orphan", request(user(result(CALL)))),
    ("without a result", request(HELLO, assistant(CALL), HELLO)),
    ("without a result", request(HELLO, assistant(CALL))),
    ("before other blocks", request(HELLO, assistant(CALL), user(say("x"), result(CALL)))),
    ("not unique", request(HELLO, *[assistant(CALL), user(result(CALL))] * 2)),
    ("toolset_name", request(HELLO, assistant(CALL | {"toolset_name": "t"}), user(result(CALL)))),
    ("at most 4", request(user(*[marked()] * 5))),
    ("at most 4", request(user(*[marked()] * 3), system=[marked()], cache_control=FIVE)),
    ("at most 4", request(HELLO, assistant(CALL), user(result(CALL, [marked()] * 5)))),
    ("must not follow", request(user(marked(HOUR)), system=[marked()])),
    ("must not follow", request(user(marked()), cache_control=HOUR)),
    ("cannot be marked", request(HELLO, assistant(think("x") | {"cache_control": FIVE}))),
    ("invalid signature", request(HELLO, assistant(think("x"), say("x")), HELLO)),
    ("listed first", request(context_management=edits(CLEAR_TOOLS, CLEAR_THINKING))),
    ("excludes", request(context_management=edits(), compaction={"type": "summarize"})),
    ("needs thinking", request(thinking=DROP | {"type": "disabled"})),
    ("cannot clear", request(thread={"type": "create"}, context_management=edits(CLEAR_TOOLS))),
    ("no such thread", request(thread={"type": "continue", "previous_message_id": "msg_0"})),
]


@pytest.mark.parametrize(("reason", "body"), INVALID, ids=[reason for reason, _ in INVALID])
def test_an_invalid_request_is_rejected(api, reason, body):
    with pytest.raises(RejectedError, match=reason):
        api.answer(body, BETAS)


@pytest.mark.parametrize(
    "fields", [{"thinking": DROP}, {"context_management": edits()}, {"thread": {"type": "create"}}]
)
def test_a_beta_field_needs_its_header(api, fields):
    api.answer(request(**fields), BETAS)
    with pytest.raises(RejectedError, match="beta header"):
        api.answer(request(**fields), [])


@pytest.fixture
def history(api):
    """A finished turn with two thoughts, at 1 and 3, then an open one with a thought at 5."""
    messages = [HELLO]
    for last in (use("ls"), say("Done"), use("ls")):
        api.script.append([think("Hm"), last])
        messages.append(assistant(*api.answer(request(*messages), [])["content"]))
        messages.append(user(result(last) if "id" in last else say("Again")))
    return messages


def unthinking(messages, *places):
    return [
        assistant(*message["content"][1:]) if index in places else message
        for index, message in enumerate(messages)
    ]


def test_thinking_is_bound_to_all_that_precedes_it(api, history):
    shortened = [*history[:2], user(result(history[1]["content"][1], "a")), *history[3:]]
    for body in (
        request(*shortened),
        request(*history, system="New"),
        request(*history, tools=[{"name": "ls"}]),
        request(*history[4:]),
        request(*unthinking(history, 3)),
    ):
        with pytest.raises(RejectedError, match="bound to a different prefix"):
            api.answer(body, BETAS)
        api.answer(body | {"thinking": DROP}, BETAS)
        api.answer(body | {"model": "claude-opus-4-8"}, BETAS)


def test_markers_may_move_and_the_oldest_thinking_may_go(api, history):
    api.answer(request(user(say("Hello") | {"cache_control": FIVE}), *history[1:]), [])
    api.answer(request({"role": "user", "content": "Hello"}, *history[1:]), [])
    api.answer(request(*unthinking(history, 1, 3)), [])


def test_thinking_that_was_left_out_cannot_come_back(api, history):
    api.script.append([think("Hm"), say("Done")])
    reply = api.answer(request(*unthinking(history, 1)), [])["content"]
    with pytest.raises(RejectedError, match="bound to a different prefix"):
        api.answer(request(*history, assistant(*reply), HELLO), [])


def test_an_open_turn_keeps_its_thinking_unchanged(api, history):
    with pytest.raises(RejectedError, match="open tool turn"):
        api.answer(request(*unthinking(history, 1, 3, 5)), [])
    history[5]["content"][0]["thinking"] = "Other"
    with pytest.raises(RejectedError, match="modified"):
        api.answer(request(*history), [])


@pytest.mark.parametrize(
    ("reason", "fields"), [("omits", {"system": "x"}), ("changed", {"cache_control": FIVE})]
)
def test_a_thread_keeps_its_system_prompt_and_its_marker(api, reason, fields):
    first = api.answer(request(thread={"type": "create"}), BETAS)
    thread = {"type": "continue", "previous_message_id": first["id"]}
    api.answer(request(thread=thread), BETAS)
    with pytest.raises(RejectedError, match=reason):
        api.answer(request(thread=thread, **fields), BETAS)


def test_an_edit_clears_old_results_and_is_reported(api, history):
    one = {"type": "tool_uses", "value": 1}
    edit = {"type": CLEAR_TOOLS, "trigger": one, "keep": one}
    api.script.append(lambda prompt: [say(prompt["messages"][2]["content"][0]["content"])])
    reply = api.answer(request(*history, context_management={"edits": [edit]}), BETAS)
    assert reply["content"] == [say(CLEARED)]
    assert reply["context_management"]["applied_edits"][0]["cleared_tool_uses"] == 1


def test_the_cache_reads_only_what_a_marker_wrote(api):
    def read(*messages):
        return api.answer(request(*messages), [])["usage"]["cache_read_input_tokens"]

    assert read(user(say("x"))) == read(user(marked())) == 0
    assert read(user(say("x"), marked())) > 0
    assert read(user(*[say("x")] * 30, marked())) == 0

import asyncio
import json

import httpx2
import pytest

from ctx_mcp.settings import settings_path
from tests.agent.agents import (
    MODEL,
    READ,
    asking,
    assistant,
    entry_count,
    output,
    query,
    result,
    texts,
    user,
)
from tests.clients import connected
from tests.messages_api.prompt import canonical
from tests.messages_api.server import say, think, use

pytestmark = pytest.mark.anyio

CALL = use("read", path="a.txt", lines=[1, 2])
CALLED, ANSWERED = assistant([CALL]), user([result(CALL, "ok")])
NAMED = {"call": CALLED, "result": ANSWERED}


class Agent:
    def __init__(self, tools):
        self.tools = tools

    async def record(self, *messages, **more):
        arguments = {"session": "job", "messages": list(messages)} | more
        return json.loads(await self.tools.text("record_messages", **arguments))

    async def prepare(self, **more):
        arguments = {"session": "job", "model": MODEL} | more
        return json.loads(await self.tools.text("prepare_context", **arguments))

    async def said(self):
        return texts((await self.prepare(mode="off"))["messages"])


@pytest.fixture
async def agent():
    async with connected() as tools:
        yield Agent(tools)


def spoken(words):
    """A word in capitals is the assistant's."""
    return [NAMED.get(w) or (assistant if w.isupper() else user)(w) for w in words.split()]


def response(text, id, input_tokens=100):
    usage = {"input_tokens": input_tokens, "cache_read_input_tokens": 0, "output_tokens": 5}
    return assistant([say(text)]) | {"id": id, "type": "message", "model": MODEL, "usage": usage}


def send(api, request):
    """Over plain HTTP, as an agent in another language would."""
    headers = {"anthropic-beta": ",".join(request.pop("betas", []))}
    reply = httpx2.post(f"{api.url}/v1/messages", json=request, headers=headers)
    assert reply.status_code == 200, reply.text
    return reply.json()


@pytest.mark.parametrize(
    ("calls", "history", "stored"),
    [
        (["a", "A", "b B"], "a A b B", 4),
        (["a", "a A", "a A b", "a A b B"], "a A b B", 4),
        (["a", "a", "A", "A", "b B", "b B"], "a A b B", 4),
        (["a A", "b B", "a A b B c"], "a A b B c", 5),
        (["a A b B", "b B c C", "c C d"], "a A b B c C d", 7),
        (["a A b B", "a A"], "a A b B", 4),
        (["a A", "b call", "result B", "b call", "result B"], "a A b call result B", 6),
        (["yes", "OK", "yes", "OK", "yes"], "yes OK yes OK yes", 5),
        (["yes A", "yes B"], "yes A yes B", 4),
        (["a A", "yes OK", "b B", "yes OK"], "a A yes OK b B yes OK", 8),
        (["yes yes OK OK", "yes yes OK OK"], "yes yes OK OK", 4),
        (["yes OK", "yes OK yes OK"], "yes OK yes OK", 4),
        (["a A b B", "a A c"], "a A c", 5),
        (["a A b B a", "a A c"], "a A c", 6),
        (["", "a", ""], "a", 1),
    ],
    ids=str,
)
async def test_whole_histories_and_new_messages_both_work(agent, calls, history, stored):
    for words in calls:
        answer = await agent.record(*spoken(words))
    assert canonical((await agent.prepare())["messages"]) == canonical(spoken(history))
    assert (answer["messages"], entry_count()) == (len(history.split()), stored)


@pytest.mark.parametrize("ids", [["msg_" + "a" * 24, "msg_" + "b" * 24], ["1", "1"]])
async def test_the_same_exchange_from_another_response_is_said_again(agent, ids):
    for number, id in enumerate(ids):
        exchange = [user("Go on"), response("OK", id, 100 + number)]
        assert (await agent.record(*exchange))["added"] == 2
        assert (await agent.record(*exchange))["added"] == 0
    assert await agent.said() == ["Go on", "OK"] * 2
    assert query("SELECT input FROM requests") == [(100,), (101,)]


async def test_after_settles_any_doubt(agent):
    first = await agent.record(user("yes"))
    for _ in range(2):
        await agent.record(user("yes"), after=first["last"])
    assert await agent.said() == ["yes", "yes"]
    await agent.record(user("no"), after="start")
    assert await agent.said() == ["no"]
    error = await agent.tools.error("record_messages", session="job", messages=[], after="abc")
    assert "no entry of the session job" in error


async def test_usage_counts_once_also_when_it_comes_later(agent):
    await agent.record(user("Hi"), assistant("Hello"))
    for _ in range(2):
        await agent.record(user("Hi"), response("Hello", "msg_" + "a" * 24, 1_000_000))
    assert "$4.00 for 1 request" in await agent.tools.text("get_session_usage", session="job")
    assert (await agent.prepare(model=None))["model"] == MODEL


async def test_another_server_goes_on_where_the_first_stopped(agent):
    async with connected() as tools:
        for recorder, words in zip([agent, Agent(tools)] * 2, ["a", "A", "A b", "B"], strict=True):
            await recorder.record(*spoken(words))
    assert await agent.said() == ["a", "A", "b", "B"]


async def test_calls_that_arrive_together_are_stored_once(agent):
    answers = await asyncio.gather(*(agent.record(*spoken("a A")) for _ in range(8)))
    assert sum(answer["added"] for answer in answers) == entry_count() == 2


async def test_an_openai_history_becomes_a_request_that_the_api_accepts(agent, api):
    def called(*ids):
        function = {"name": "read", "arguments": '{"path": "a"}'}
        calls = [{"id": id, "type": "function", "function": function} for id in ids]
        return assistant(None) | {"tool_calls": calls, "reasoning_content": "Hm"}

    def returned(id):
        return {"role": "tool", "tool_call_id": id, "content": f"Of {id}"}

    await agent.record({"role": "system", "content": "Be brief."}, user("Go"))
    await agent.record(called("call_0", "functions.read:1"))
    await agent.record(returned("call_0"))
    await agent.record(returned("functions.read:1"))
    await agent.record(called("call_0"), returned("call_0"), assistant("Done"))
    await agent.record({"role": "developer", "content": "Be kind."}, user("Thanks"))
    tool = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}
    request = await agent.prepare(tools=[tool])
    assert send(api, request)["content"] == [say("Done.")]
    assert request["system"][0]["text"] == "Be brief."
    assert request["tools"] == [{"name": "read", "input_schema": {"type": "object"}}]
    assert [len(message["content"]) for message in request["messages"]] == [1, 2, 2, 1, 1, 1, 1, 1]


async def test_what_only_another_provider_accepts_is_left_out(agent):
    summary = [{"type": "summary_text", "text": "Hm"}]
    await agent.record(
        user("Go"),
        {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "gAAAAB"},
        {"type": "function_call", "call_id": "c", "name": "read", "arguments": "{}"},
        {"role": "tool", "tool_call_id": "c", "content": [say("")]},
    )
    _, called, answered = (await agent.prepare(mode="off"))["messages"]
    assert [block["type"] for block in called["content"]] == ["tool_use"]
    assert answered["content"][0]["content"] == []


@pytest.mark.parametrize("mode", ["off", "auto", "pinned", "managed"])
async def test_a_tool_loop_that_thinks_is_accepted_with_no_beta(agent, api, mode):
    await agent.record(user("Read them."))
    for step in range(12):
        call = use("read", path=f"{step}.txt")
        api.script.append([think("Hm"), call] if step % 4 < 3 else [think("Hm"), say("Done.")])
        request = await agent.prepare(mode=mode, system="Help.", tools=[READ])
        assert "betas" not in request
        assert request == await agent.prepare(mode=mode, system="Help.", tools=[READ])
        follows = [result(call, output(40_000, f"file{step}"))] if step % 4 < 3 else "More."
        await agent.record(send(api, request), user(follows))
    assert (len(api.received[-1].raw) > 9 * 40_000) == (mode != "managed")
    assert (api.served["cache_read_tokens"] > 0) == (mode != "off")


async def test_a_long_turn_that_began_elsewhere_needs_no_beta_either(agent, api):
    messages = [user("Read them.")]
    for step in range(40):
        call = use("read")
        api.script.append([think("Hm"), call] if step != 8 else [think("Hm"), say("Done.")])
        request = asking(*messages, tools=[READ])
        if step > 5:
            await agent.record(*messages)
            request = await agent.prepare(mode="managed", tools=[READ])
        assert "betas" not in request
        follows = [result(call, output(9000, f"file{step}"))] if step != 8 else "More."
        messages += [assistant(send(api, request)["content"]), user(follows)]
    assert b"file0 300 holds" in api.received[8].raw
    assert b"file0 300 holds" not in api.received[-1].raw


async def test_a_call_that_never_got_its_result_does_not_end_the_session(agent, api):
    other = use("read")
    await agent.record(user("Go"), assistant([CALL, other]), ANSWERED, user("Never mind"))
    request = await agent.prepare(mode="managed")
    send(api, request)
    assert request["messages"][-1]["content"][0]["tool_use_id"] == other["id"]


async def test_a_call_that_the_model_went_on_without_gets_a_failed_result(agent, api):
    other = use("read")
    await agent.record(user("Go"), assistant([CALL, other]), ANSWERED, *spoken("DONE next"))
    request = await agent.prepare()
    send(api, request)
    results = request["messages"][2]["content"]
    failed = {each["tool_use_id"]: each.get("is_error", False) for each in results}
    assert failed == {CALL["id"]: False, other["id"]: True}


async def test_a_result_that_came_after_the_users_words_is_sent_before_them(agent, api):
    await agent.record(user("Go"), CALLED, user("Hurry"), ANSWERED)
    request = await agent.prepare()
    send(api, request)
    assert [each["type"] for each in request["messages"][2]["content"]] == ["tool_result", "text"]


async def test_a_reply_that_was_generated_again_replaces_the_first(agent):
    opening = [{"role": "system", "content": "Be brief."}, user("Hi")]
    for letter in "AB":
        await agent.record(*opening, response(letter, "msg_" + letter * 24))
    assert await agent.said() == ["Hi", "B"]


async def test_a_stub_is_fetched_from_the_same_server(agent):
    await agent.record(user("Go"), CALLED, user([result(CALL, output(90_000))]))
    request = await agent.prepare(mode="managed")
    assert [tool["name"] for tool in request["tools"]] == ["fetch_full_result"]
    id = request["messages"][-1]["content"][0]["content"].split('id="')[-1][:14]
    assert "row 2999 holds" in await agent.tools.text("fetch_full_result", id=id, lines="3000")


async def test_a_window_that_moves_inside_a_turn_names_the_beta_it_needs(agent, api):
    await agent.record(user("Read them."))
    for _ in range(8):
        call = use("read")
        api.script.append([think("Hm"), call])
        request = await agent.prepare(max_messages=5, tools=[READ])
        assert len(request["messages"]) <= 5
        await agent.record(send(api, request), user([result(call, "ok")]))
    assert b"Read them." in api.received[-1].raw


async def test_the_environment_overrides_the_mode(agent, monkeypatch):
    await agent.record(user("Hi"))
    monkeypatch.setenv("CONTEXT_MANAGEMENT_MODE", "off")
    assert await agent.prepare(mode="managed", max_tokens=1000) == asking(user([say("Hi")]))


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"session": "other"}, "has no messages. Call record_messages first"),
        ({"model": None}, "Give `model`"),
        ({"mode": "fast"}, "Bad arguments"),
        ({"max_messages": 1}, "Use 3 or more"),
        ({"tools": [{"description": "x"}]}, "has no name"),
        ({"system": [{"type": "image"}]}, "has no `text`"),
        ({}, f"{CALL['id']} has no tool_result"),
    ],
)
async def test_what_cannot_be_prepared_is_explained(agent, arguments, problem):
    await agent.record(user("Go"), CALLED)
    arguments = {"session": "job", "model": MODEL} | arguments
    assert problem in await agent.tools.error("prepare_context", **arguments)


@pytest.mark.parametrize(
    "bad", [{"role": "robot", "content": "x"}, user(7), user([say(7)]), {"content": "x"}]
)
async def test_a_bad_message_is_named_and_nothing_of_the_call_is_stored(agent, bad):
    error = await agent.tools.error("record_messages", session="job", messages=[user("Hi"), bad])
    assert "Message 2 cannot be read" in error
    assert entry_count() == 0


async def test_a_misshapen_block_is_stored_but_not_sent(agent):
    await agent.record(user([{"type": "document"}]))
    arguments = {"session": "job", "model": MODEL, "mode": "managed"}
    assert "not of the API's shape" in await agent.tools.error("prepare_context", **arguments)


async def test_an_excluded_project_is_told_that_nothing_was_stored(home):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f"exclude_projects = ['{home}']")
    async with connected() as tools:
        error = await tools.error("record_messages", session="job", messages=[user("Hi")])
    assert "exclude_projects" in error

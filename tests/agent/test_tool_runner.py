import re

import anthropic
import pytest
from anthropic import beta_async_tool, beta_tool

from ctx_mcp.agent import ContextMiddleware
from tests.agent.agents import asking, client_of, entry_count, output, stored_totals, texts
from tests.messages_api.server import say, think, use

HUGE = output(60_000)


@beta_tool
def read(path: str) -> str:
    """Read a file."""
    return HUGE if path == "huge" else f"All of {path}"


def last_result(prompt):
    [block] = prompt["messages"][-1]["content"]
    return block


def fetch_the_stub(prompt):
    id = re.search(r'fetch_full_result\(id="(\w+)"', last_result(prompt)["content"])[1]
    return [think("It was cut."), use("fetch_full_result", id=id, lines="2000-2000")]


def repeat_the_result(prompt):
    return [say(last_result(prompt)["content"])]


def two_reads(api):
    api.script += [[think("a"), use("read", path="a")], [think("b"), use("read", path="b")]]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["off", "auto", "pinned", "managed"])
def test_a_thread_that_the_server_holds_is_recorded_whole(api, start, mode, stream):
    client, context = start(mode)
    two_reads(api)
    client.beta.messages.tool_runner(**asking("Go", tools=[read]), stream=stream).until_done()
    assert [len(each.body["messages"]) for each in api.received] == [1, 1, 1]
    assert (api.served["cache_read_tokens"] > 0) == (mode != "off")
    assert stored_totals("chat") == api.served

    history = start()[1].history()
    assert [message["role"] for message in history] == ["user", "assistant"] * 3
    assert history[4]["content"][0]["content"] == "All of b"
    client.beta.messages.tool_runner(**asking(*history, "Again", tools=[read])).until_done()
    assert texts(context.history())[-2:] == ["Again", "Done."]
    assert entry_count() == 10
    assert api.rejections == []


def test_a_thread_that_expired_is_replayed_and_stored_once(api, start):
    client, context = start()
    two_reads(api)
    for _ in client.beta.messages.tool_runner(**asking("Go", tools=[read])):
        if len(api.received) == 2:
            api.threads.clear()
    assert api.rejections == ["no such thread"]
    assert (len(context.history()), entry_count()) == (6, 8)
    assert stored_totals("chat") == api.served


def test_a_thread_goes_on_after_a_restart(api, start):
    threads = {"betas": ["message-threads-2026-08-12"]}
    first = start()[0].beta.messages.create(**asking("One"), thread={"type": "create"}, **threads)
    client, context = start()
    thread = {"type": "continue", "previous_message_id": first.id}
    client.beta.messages.create(**asking("Two"), thread=thread, **threads)
    assert texts(context.history()) == ["One", "Done.", "Two", "Done."]


def test_managed_mode_says_once_that_it_needs_threads_off(api, start, caplog):
    client, context = start("managed")
    api.script.append([use("read", path="huge")])
    client.beta.messages.tool_runner(**asking("Go", tools=[read, context.fetch_tool])).until_done()
    assert last_result(api.last)["content"] == HUGE
    [warning] = caplog.messages
    assert "thread=False" in warning


def test_managed_mode_never_stubs_without_the_fetch_tool(api, start, caplog):
    client, _ = start("managed")
    api.script.append([use("read", path="huge")])
    client.beta.messages.tool_runner(**asking("Go", tools=[read]), thread=False).until_done()
    assert last_result(api.last)["content"] == HUGE
    [warning] = caplog.messages
    assert "fetch_tool" in warning


def test_the_runner_fetches_what_a_stub_left_out(api, start):
    client, context = start("managed")
    api.script += [[think("a"), use("read", path="huge")], fetch_the_stub, repeat_the_result]
    request = asking("Go", tools=[read, context.fetch_tool])
    final = client.beta.messages.tool_runner(**request, thread=False).until_done()
    line = HUGE.splitlines()[1999]
    assert line.encode() not in api.received[1].raw
    assert line in final.content[0].text


@pytest.mark.anyio
async def test_the_async_runner_fetches_too_and_is_told_of_a_bad_id(api):
    @beta_async_tool
    async def read(path: str) -> str:
        """Read a file."""
        return HUGE

    context = ContextMiddleware("chat", "managed")
    api.script += [[use("read", path="huge")], fetch_the_stub, [use("fetch_full_result", id="x")]]
    async with client_of(api, context, kind=anthropic.AsyncAnthropic) as client:
        request = asking("Go", tools=[read, context.async_fetch_tool])
        await client.beta.messages.tool_runner(**request, thread=False).until_done()
    assert HUGE.splitlines()[1999] in last_result(api.received[2].body)["content"]
    assert last_result(api.last)["is_error"]

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from ctx_mcp.agent import ContextMiddleware, CtxError
from ctx_mcp.conversation import recorder
from tests.agent.agents import (
    MODEL,
    READ,
    answer,
    asking,
    assistant,
    client_of,
    entry_count,
    output,
    query,
    read_file,
    result,
    stored_totals,
    texts,
    user,
)
from tests.clients import cli, cli_json, connected
from tests.messages_api.rules import EDITS_BETA
from tests.messages_api.server import say, think, use

CITED = say("Sōmen are thin.") | {"citations": [{"type": "char_location", "cited_text": "thin"}]}


def streamed(messages, /, **request):
    with messages.stream(**request) as stream:
        return stream.get_final_message()


def lazily_read(messages, /, **request):
    with messages.with_streaming_response.create(**request) as response:
        return response.parse()


WAYS = {
    "create": lambda client, **request: client.messages.create(**request),
    "stream": lambda client, **request: streamed(client.messages, **request),
    "beta": lambda client, **request: client.beta.messages.create(**request),
    "beta stream": lambda client, **request: streamed(client.beta.messages, **request),
    "raw": lambda client, **request: client.messages.with_raw_response.create(**request).parse(),
    "lazy": lambda client, **request: lazily_read(client.messages, **request),
}


@pytest.mark.parametrize("gzip", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_call_is_recorded_exactly(api, start, way, gzip):
    client, _ = start()
    api.gzip = gzip
    call = use("read", path="麺.txt", lines=[1, 2])
    api.script += [[think("Look it up."), say("Reading."), call], [CITED]]
    messages = [user([say("What are sōmen?")])]
    first = WAYS[way](client, **asking(*messages, tools=[READ]))
    messages += [assistant(first.content), user([result(call, "thin\r\nnoodles")])]
    WAYS[way](client, **asking(*messages, tools=[READ]))

    thought = think("Look it up.") | {"signature": first.content[0].signature}
    expected = [messages[0], assistant([thought, say("Reading."), call]), messages[2]]
    assert start()[1].history() == [*expected, assistant([CITED])]
    assert entry_count() == 6
    assert stored_totals("chat") == api.served


@pytest.mark.anyio
@pytest.mark.parametrize("gzip", [False, True])
async def test_an_async_client_is_recorded_and_the_mcp_tools_see_it(api, gzip):
    api.gzip = gzip
    context = ContextMiddleware("chat")
    api.script += [[say("Tempura")], [say("Yakitori")]]
    async with client_of(api, context, kind=anthropic.AsyncAnthropic) as client:
        first = await client.messages.create(**asking("A dish?"))
        async with client.messages.stream(**asking("A dish?", first.to_param(), "More")) as stream:
            assert await stream.get_final_text() == "Yakitori"
    assert texts(context.history()) == ["A dish?", "Tempura", "More", "Yakitori"]
    async with connected() as tools:
        assert "for 2 requests" in await tools.text("get_session_usage", session="chat")
        assert "Yakitori" in await tools.text("search_history", query="yakitori", session="chat")


def test_the_default_mode_caches_and_changes_no_content(api, start):
    client, context = start()
    messages = [user("Read it.")]
    read_file(api, client, context, messages, output(50_000))
    answer(api, client, context, messages)
    assert api.last["messages"][2]["content"][0]["content"] == output(50_000)
    assert api.served["cache_read_tokens"] > 0
    assert api.served["input_tokens"] == 0


def test_off_sends_the_bytes_that_a_plain_client_sends(api, start):
    with client_of(api) as plain:
        for client in (plain, start("off")[0]):
            client.messages.create(**asking("Hi", system="Be brief."))
    assert api.received[0] == api.received[1]
    assert stored_totals("chat")["requests"] == 1


def test_the_environment_overrides_the_mode(api, start, monkeypatch):
    monkeypatch.setenv("CONTEXT_MANAGEMENT_MODE", "auto")
    client, context = start("managed", max_messages=True)
    client.messages.create(**asking("Hi"))
    assert context.mode == "auto"
    assert api.last == asking("Hi", cache_control={"type": "ephemeral"})

    monkeypatch.setenv("CONTEXT_MANAGEMENT_MODE", "manged")
    with pytest.raises(CtxError, match=r"CONTEXT_MANAGEMENT_MODE is 'manged'\. Use one of: off,"):
        start()


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"session": ""}, "cannot name a session"),
        ({"session": 42}, "cannot name a session"),
        ({"session": "a\nb"}, "cannot name a session"),
        ({"session": "x" * 201}, "at most 200"),
        ({"mode": "fast"}, "mode is 'fast'"),
        ({"max_messages": 2}, "Use 3 or more"),
    ],
)
def test_a_bad_argument_is_explained(start, arguments, problem):
    with pytest.raises(CtxError, match=problem):
        start(**arguments)


def test_counting_tokens_is_left_alone(api, start):
    client, context = start()
    client.messages.count_tokens(model=MODEL, messages=[user("Hi")])
    assert api.last == {"model": MODEL, "messages": [user("Hi")]}
    assert context.history() == []


def test_a_retry_sends_the_same_bytes_and_is_recorded_once(api, start, monkeypatch):
    client, context = start("managed")
    messages = [user("Read them.")]
    for number in range(6):
        read_file(api, client, context, messages, output(3000, f"file{number}"))
    # Each retry comes an hour after the last attempt, when a new plan would find the cache cold.
    began = recorder.now()
    monkeypatch.setattr(recorder, "now", lambda: began + 3_600_000 * (len(api.received) - 6))
    api.failures += [529, 500]
    answer(api, client, context, messages)
    assert len(api.received) == 9
    assert len({each.raw for each in api.received[-3:]}) == 1
    assert entry_count() == 14
    assert stored_totals("chat") == api.served


def test_a_refused_message_does_not_come_back_with_the_history(api, start):
    client, _ = start()
    reply = client.messages.create(**asking("Hi"))
    api.failures.append(413)
    with pytest.raises(anthropic.APIStatusError):
        client.messages.create(**asking("Hi", reply.to_param(), "A whole library"))
    assert texts(start()[1].history()) == ["Hi", "Done."]
    assert cli_json("search", "library", "--session", "chat")["hits"]


@pytest.mark.parametrize("messages", [[], "Hi", [{"role": "user"}], [user([{"type": "text"}])]])
def test_a_malformed_request_gets_the_apis_own_error(api, start, messages):
    api.failures.append(400)
    with pytest.raises(anthropic.BadRequestError):
        start("managed")[0].messages.create(**asking() | {"messages": messages})
    assert len(api.received) == 1


def test_the_history_is_the_branch_that_was_used_last(api, start):
    client, _ = start()
    first = client.messages.create(**asking("One")).to_param()
    for prompt in ("Two", "Deux", "Two"):
        client.messages.create(**asking("One", first, prompt))
    assert texts(start()[1].history()) == ["One", "Done.", "Two", "Done."]
    assert entry_count() == 6
    assert stored_totals("chat") == api.served


@pytest.mark.parametrize("restarts", [False, True])
def test_a_caller_that_trims_its_own_history_stores_each_message_once(start, restarts):
    client, context = start()
    for turn in range(6):
        if restarts:
            client, context = start()
        client.messages.create(**asking(*context.messages_for(f"Turn {turn}")[-5:]))
    assert texts(context.history())[::2] == [f"Turn {turn}" for turn in range(6)]
    assert entry_count() == 12


def test_a_request_with_another_opening_begins_a_new_history(start):
    client, context = start()
    for prompt in ("One", "Two"):
        client.messages.create(**asking(prompt))
    assert texts(context.history()) == ["Two", "Done."]


def test_a_run_that_stopped_inside_a_tool_can_go_on(api, start):
    call = use("read")
    api.script.append([think("Hm"), call])
    start()[0].messages.create(**asking("Go"))
    client, context = start()
    assert context.history()[-1]["content"][-1] == call
    client.messages.create(**asking(*context.messages_for("Try again")))
    failure, prompt = context.history()[2]["content"]
    assert (failure["tool_use_id"], failure["is_error"]) == (call["id"], True)
    assert prompt == say("Try again")


def test_changing_what_history_returned_changes_nothing_stored(start):
    client, context = start()
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    client.messages.create(**asking(user([image])))
    context.history()[0]["content"][0]["source"]["url"] = "other"
    assert context.history()[0] == user([image])


@pytest.mark.parametrize("gzip", [False, True])
def test_an_abandoned_stream_is_billed_and_kept_outside_the_history(api, start, gzip):
    client, context = start()
    api.gzip = gzip
    api.script.append([say("Okonomiyaki and takoyaki"), use("read")])
    with client.messages.stream(**asking("Dishes?")) as stream:
        assert next(stream.text_stream) == "Okonomiyaki "
    assert stored_totals("chat")["cache_write_tokens"] == api.served["cache_write_tokens"]
    assert cli_json("search", "okonomiyaki", "--session", "chat")["hits"]
    assert texts(context.history()) == ["Dishes?"]


def test_a_stream_that_breaks_inside_a_call_keeps_the_text_before(api, start):
    client, _ = start()
    api.script.append([say("Reading."), use("read", path="a.txt")])
    api.cut_after = 8
    with pytest.raises(anthropic.APIConnectionError):
        streamed(client.messages, **asking("Go"))
    assert query("SELECT kind FROM entries") == [("user",), ("assistant",)]


@pytest.mark.anyio
async def test_an_abandoned_async_stream_is_billed(api):
    context = ContextMiddleware("chat")
    async with client_of(api, context, kind=anthropic.AsyncAnthropic) as client:
        stream = await client.messages.create(**asking("Hi"), stream=True)
        async with stream:
            await anext(stream)
    assert context.usage().totals.requests == 1


def test_totals_and_the_context_size_are_readable(api, start):
    client, context = start("off")
    assert context.usage().totals.requests == 0
    reply = client.messages.create(**asking("Hi"))
    usage = context.usage()
    dollars = (reply.usage.input_tokens * 4 + reply.usage.output_tokens * 20) / 1e6
    assert usage.totals.cost_usd == pytest.approx(dollars)
    assert (usage.context.tokens, usage.context.model) == (reply.usage.input_tokens, MODEL)
    assert context.usage("turn").groups[0].label == "Hi"


@pytest.mark.parametrize("way", ["create", "stream"])
@pytest.mark.parametrize("where", ["usage", "header"])
def test_a_gateways_billed_amount_wins(api, start, way, where):
    client, context = start()
    if where == "usage":
        api.extra_usage["cost"] = 0.125
    else:
        api.extra_headers["x-litellm-response-cost"] = "0.125"
    WAYS[way](client, **asking("Hi"))
    assert context.usage().totals.cost_usd == 0.125
    assert "as billed" in cli("usage", "chat").stdout


@pytest.mark.parametrize("way", ["beta", "beta stream"])
def test_applied_edits_are_recorded_and_forgotten_with_their_session(api, start, way):
    client, context = start()
    messages = [user("Read them.")]
    for _ in range(3):
        read_file(api, client, context, messages, output(400))
    one = {"type": "tool_uses", "value": 1}
    edits = {"edits": [{"type": "clear_tool_uses_20250919", "trigger": one, "keep": one}]}
    reply = WAYS[way](client, **asking(*messages, context_management=edits, betas=[EDITS_BETA]))
    [edit] = start()[1].applied_edits()[reply.id]
    assert edit.cleared_tool_uses == 2
    assert (
        edit.cleared_input_tokens == reply.context_management.applied_edits[0].cleared_input_tokens
    )
    cli("forget", "chat", "--yes")
    assert query("SELECT * FROM context_edits") == []


def test_the_callers_betas_stay_beside_the_planners(api, start):
    client, context = start("managed")
    request = asking("Hi", tools=[context.fetch_definition], thinking={"type": "adaptive"})
    client.beta.messages.create(**request, betas=["own-beta"])
    assert api.received[-1].betas == ["own-beta", EDITS_BETA]


def test_sessions_on_many_threads_stay_apart(api, start):
    def converse(name):
        client, context = start(session=name)
        for turn in range(3):
            client.messages.create(**asking(*context.history(), f"{name} {turn}"))
        return texts(context.history())[::2]

    names = [f"user-{number}" for number in range(6)]
    with ThreadPoolExecutor(len(names)) as pool:
        said = list(pool.map(converse, names))
    assert said == [[f"{name} {turn}" for turn in range(3)] for name in names]
    assert stored_totals() == api.served


def test_one_client_can_serve_a_session_per_call(api):
    with client_of(api) as client:
        for name in ("alice", "bob", "alice"):
            context = ContextMiddleware(name)
            request = asking(*context.messages_for(f"I am {name}"))
            client.with_middleware(context).messages.create(**request)
    assert texts(api.last["messages"]) == ["I am alice", "Done.", "I am alice"]


def test_two_workers_can_take_turns_at_one_session(api, start):
    workers = [start("managed"), start("managed")]
    for turn in range(6):
        client, context = workers[turn % 2]
        messages = [*context.history(), user(f"Turn {turn}")]
        read_file(api, client, context, messages, output(40_000), thought="Hm")
        answer(api, client, context, messages)
    assert len(workers[0][1].history()) == entry_count() - 6 == 24


def test_the_sdk_is_imported_only_for_the_middleware():
    code = (
        "import sys, json, ctx_mcp.replay, ctx_mcp.cli, ctx_mcp.tools.catalog;"
        "ctx_mcp.cli.main(['--help'], standalone_mode=False);"
        "print(json.dumps(list(sys.modules)), file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert "anthropic" not in json.loads(run.stderr)

import json
import re

import pytest

from ctx_mcp.conversation import recorder
from tests.agent.agents import (
    READ,
    answer,
    asking,
    assistant,
    entry_count,
    fetch,
    output,
    query,
    read_file,
    result,
    texts,
    user,
)
from tests.clients import cli
from tests.messages_api.prompt import canonical
from tests.messages_api.server import say, use


@pytest.fixture
def shortened(api, start, monkeypatch):
    """A session whose old results were cut when a pause had emptied the cache."""
    client, context = start("managed")
    messages = [user("Read them.")]
    for number in range(12):
        read_file(api, client, context, messages, output(20_000, f"file{number}"))
    later = recorder.now() + 7_200_000
    monkeypatch.setattr(recorder, "now", lambda: later)
    answer(api, client, context, messages)
    assert len(api.received[-1].raw) < len(json.dumps(context.history())) / 2


def test_the_prefix_is_the_same_after_a_restart(api, start, shortened):
    before = canonical(api.last["messages"])
    client, context = start("managed")
    answer(api, client, context, [*context.history(), user("And now?")])
    assert canonical(api.last["messages"][: len(before)]) == before


def test_a_planner_state_from_another_release_is_set_aside(api, start, shortened, caplog):
    query("""UPDATE session_state SET value = '{"weights": 7}' WHERE name LIKE 'plan %'""")
    client, context = start("managed")
    answer(api, client, context, [*context.history(), user("And now?")])
    assert caplog.messages == []


def test_a_stubs_original_is_committed_before_the_request_arrives(api, start):
    client, context = start("managed")
    messages = [user("Read it.")]
    read_file(api, client, context, messages, output(90_000))
    sizes = "SELECT whole_bytes FROM entries WHERE kind = 'result'"
    api.script.append(lambda prompt: [say(str(query(sizes)))])
    reply = client.messages.create(**asking(*messages, tools=[context.fetch_definition]))
    assert len(api.received[-1].raw) < 20_000
    assert reply.content[0].text == "[(90000,)]"


def test_a_result_that_was_redacted_is_no_longer_quoted(api, start):
    client, context = start("managed")
    messages = [user("Read it.")]
    read_file(api, client, context, messages, "hunter2\n" + output(90_000))
    answer(api, client, context, messages)
    assert b"hunter2" in api.received[-1].raw
    messages[2]["content"][0]["content"] = "*******\n" + output(90_000)
    answer(api, client, context, [*messages, user("And now?")])
    assert b"hunter2" not in api.received[-1].raw


def test_the_server_clears_what_open_thinking_keeps_the_client_from_editing(api, start):
    client, context = start("managed", keep_open_thinking=True)
    messages = [user("Read them.")]
    calls = [
        read_file(api, client, context, messages, output(25_000, f"file{number}"), thought="Hm")
        for number in range(50)
    ]
    *_, edits = context.applied_edits().values()
    assert edits[-1].cleared_tool_uses > 0
    assert "file0 9 holds" in fetch(context, id=calls[0]["id"])["content"]


def test_a_window_sends_a_recap_and_the_store_keeps_everything(api, start):
    client, context = start(max_messages=True)
    for turn in range(40):
        client.messages.create(**asking(*context.history(), f"Remember number {turn}."))
        assert len(api.last["messages"]) <= 30
    assert all(f"Remember number {turn}.".encode() in api.received[-1].raw for turn in range(40))
    assert len(context.history()) == 80


@pytest.mark.parametrize("rollback", ["off", "auto", "pinned"])
def test_a_rollback_inside_a_turn_that_holds_thinking_is_accepted(
    api, start, monkeypatch, rollback
):
    client, context = start("managed")
    messages = [user("Read them.")]
    for _ in range(3):
        read_file(api, client, context, messages, output(50_000), thought="Hm")
    monkeypatch.setenv("CONTEXT_MANAGEMENT_MODE", rollback)
    client, context = start("managed")
    read_file(api, client, context, messages, "short", thought="Hm")
    answer(api, client, context, messages)
    answer(api, client, context, [*messages, user("Thanks")])
    assert api.last["messages"][2]["content"][0]["content"] == output(50_000)


def test_the_model_fetches_by_a_calls_id_and_sees_images(api, start):
    client, context = start()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA"}}
    messages = [user("Look.")]
    call = read_file(api, client, context, messages, [say("A chart"), image])
    answer(api, client, context, messages)
    text, returned = fetch(context, id=call["id"])["content"]
    assert "A chart" in text["text"]
    assert returned == image


def test_folded_thinking_is_fetched_by_the_id_in_its_log(api, start):
    client, context = start("managed", risk=2)
    messages = [user("Read them.")]
    for number in range(30):
        read_file(api, client, context, messages, output(9_000), thought=f"Idea {number}.")
    sent = api.received[-1].raw.decode()
    assert "Idea 0." not in sent
    first = re.findall(r"You thought \(id (\w+)\)", sent)[0]
    assert "Idea 0." in fetch(context, id=first)["content"]


def test_the_model_cannot_fetch_from_another_session(api, start):
    call = use("read") | {"id": "call_0"}
    contexts = {}
    for name in ("alice", "bob"):
        client, contexts[name] = start(session=name)
        client.messages.create(
            **asking("Go", assistant([call]), user([result(call, f"Of {name}")]))
        )
    assert "Of bob" in fetch(contexts["bob"], id="call_0")["content"]
    [(alices,), _] = query("SELECT id FROM entries WHERE kind = 'result' ORDER BY n")
    assert "Of alice" in fetch(contexts["alice"], id=alices)["content"]
    refusal = fetch(contexts["bob"], id=alices)
    assert refusal["is_error"]
    assert "alice" not in refusal["content"]


@pytest.mark.parametrize("arguments", [{}, {"id": 7}, {"id": "\ud800"}, {"id": "x", "line": 3}])
def test_a_bad_fetch_is_a_result_for_the_model(start, arguments):
    assert fetch(start()[1], **arguments)["is_error"]


@pytest.mark.parametrize("while_the_model_works", [False, True])
def test_a_running_agent_neither_restores_nor_cites_what_was_forgotten(
    api, start, monkeypatch, while_the_model_works
):
    def forget(_=None):
        cli("forget", "chat", "--yes")
        [(until,)] = query("SELECT max(before) FROM forgotten")
        monkeypatch.setattr(recorder, "now", lambda: until)
        return [say("Done.")]

    client, context = start("managed")
    messages = [user("Read it.")]
    read_file(api, client, context, messages, output(90_000), thought="Hm")
    api.script += [forget] * while_the_model_works
    reply = client.messages.create(**asking(*messages, tools=[READ, context.fetch_definition]))
    if not while_the_model_works:
        forget()
    answer(api, client, context, [*messages, reply.to_param(), user("And now?")], "Nothing.")
    assert b"ctx-mcp stored" not in api.received[-1].raw
    assert texts(context.history()) == ["And now?", "Nothing."]
    assert entry_count() == 2 + while_the_model_works
    assert "holds" not in str(query("SELECT value FROM session_state"))

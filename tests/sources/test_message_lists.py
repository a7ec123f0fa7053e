import json
import os

import pytest

from tests.clients import cli, cli_json
from tests.exports import (
    SYSTEM,
    assistant,
    completion,
    openai_messages,
    saved,
    saved_lines,
    ui_messages,
    user,
)
from tests.stores import query, read_path, stored_entries

OPENING = [SYSTEM, user("Hi"), assistant("Hello!")]


def conversations():
    sessions = [id for (id,) in query("SELECT id FROM sessions")]
    return sorted([entry.text for entry in stored_entries(id)] for id in sessions)


def texts(messages):
    return [message["content"] for message in messages]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda messages: {"messages": messages, "model": "gpt-4o"},
        lambda messages: {"trajectory": [{"messages": messages[:2]}], "history": messages},
        lambda messages: {"conversations": [{"messages": messages}]},
        lambda messages: [messages],
        lambda messages: {"conversation": messages, "examples": messages * 2},
        lambda messages: {"chats": [{"messages": messages}], "drafts": messages[:1]},
        lambda messages: {"messages": messages, "last_message": messages[-1]},
    ],
)
def test_a_wrapped_list_is_the_same_session_as_a_bare_one(home, wrap):
    bare = read_path(saved(home / "a.json", openai_messages()))
    assert read_path(saved(home / "b.json", wrap(openai_messages()))) == bare
    assert len(bare.entries) == 5


@pytest.mark.parametrize("order", [1, -1])
def test_a_longer_export_adds_only_what_is_new(home, order):
    longer = [*OPENING, user("Rye?"), assistant("Yes.")]
    files = [saved(home / "a.json", OPENING), saved_lines(home / "b.jsonl", longer)]
    os.utime(files[1], (1000, 1000))
    for file in files[::order]:
        cli("import", file)
    assert conversations() == [texts(longer)]


@pytest.mark.parametrize("together", [True, False])
def test_conversations_that_open_alike_stay_apart(home, together):
    rye, spelt = [*OPENING, user("Rye?")], [*OPENING, user("Spelt?")]
    lists = [rye, spelt, [*spelt, assistant("No.")], [*rye, assistant("Yes.")]]
    files = [saved(home / f"{number}.json", each) for number, each in enumerate(lists)]
    for paths in [files] if together else zip(files):
        cli("import", *paths)
    assert conversations() == [texts(lists[3]), texts(lists[2])]
    assert query("SELECT title FROM sessions") == [("Hi",), ("Hi",)]


def test_rows_that_name_their_conversation_are_grouped(home):
    rows = [user(text, conversation_id=id) for id, text in ("a1", "b2", "a3")]
    cli("import", saved_lines(home / "rows.jsonl", rows))
    assert [entry.text for entry in stored_entries("a")] == ["1", "3"]


def test_a_number_is_no_name_across_files(home):
    for text in ("one", "two"):
        cli("import", saved(home / f"{text}.json", {"id": 1, "messages": [user(text)]}))
    assert conversations() == [["one"], ["two"]]


def test_a_reused_call_id_keeps_both_results(home):
    messages = openai_messages()
    again = [messages[2], {**messages[3], "content": "sold out"}]
    cli("import", saved(home / "a.json", messages + again))
    assert query("SELECT count(*) FROM entries WHERE kind = 'result' AND tool = 'stock'") == [(2,)]


@pytest.mark.parametrize(
    "rows_of",
    [
        lambda request, response: [{"request": request, "response": response}],
        lambda request, response: [request, response],
        lambda request, response: [{"params": request, "result": {"message": response}}],
        lambda request, response: [{"request": request, "sent": request, "response": response}],
        lambda request, response: [
            {"request": {"body": json.dumps(request)}, "response": {"body": response}}
        ],
    ],
)
def test_a_request_log_is_one_conversation(home, rows_of):
    first = completion("Hello!")
    first["choices"][0]["message"]["reasoning"] = "Greet."
    second = completion("Yes.", id="chatcmpl-another0123456789")
    rows = rows_of({"messages": OPENING[:2]}, first)
    rows += rows_of({"messages": [*OPENING, user("Rye?")]}, second)
    cli("import", saved_lines(home / "log.jsonl", rows))
    assert conversations() == [["You sell bread.", "Hi", "Greet.", "Hello!", "Rye?", "Yes."]]
    assert cli_json("usage")["totals"]["input_tokens"] == 200


def test_a_responses_log_follows_previous_response_id(home):
    def row(id, question, answer, **request):
        response = {"id": id, "object": "response", "output": [assistant(answer)]}
        return {"request": {"model": "gpt-4o", "input": question, **request}, "response": response}

    rows = [row("r1", "Hi", "Hello!"), row("r2", "Rye?", "Yes.", previous_response_id="r1")]
    cli("import", saved_lines(home / "log.jsonl", rows))
    assert conversations() == [["Hi", "Hello!", "Rye?", "Yes."]]


def test_ui_messages_carry_their_bill_and_context_size(home):
    cli("import", saved(home / "ui.json", {"id": "shop", "messages": ui_messages(costUsd=0.42)}))
    usage = cli_json("usage", "shop")
    counts = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "cost_usd")
    assert [usage["totals"][name] for name in counts] == [1000, 290_000, 9000, 0.42]
    assert usage["context"]["tokens"] == 151_000


def test_summed_steps_do_not_pay_the_long_context_rate(home):
    cli("import", saved(home / "ui.json", ui_messages()))
    listed = (1000 * 3 + 290_000 * 0.3 + 9000 * 3.75 + 50 * 15) / 1e6
    assert cli_json("usage")["totals"]["cost_usd"] == pytest.approx(listed)


def test_a_bad_conversation_is_named_and_costs_no_other(home):
    rows = [{"messages": [user("one"), user(5)]}, {"messages": [user("two")]}]
    assert "Message 2" in cli("import", saved_lines(home / "a.jsonl", rows), status=1).stderr
    assert conversations() == [["two"]]


def paid(text, tokens):
    return assistant(text, model="gpt-4o", usage={"prompt_tokens": tokens, "completion_tokens": 1})


def ui_chat(steps):
    parts = [{"type": "text", "text": f"Step {step}."} for step in range(steps)]
    about = {"usage": {"inputTokens": 100 * steps, "outputTokens": steps}}
    return [
        {"id": "q7Lm2Xw9Rt4Zb8Nc", "role": "user", "parts": parts[:1]},
        {"id": "a3Vd6Hs1Ky5Pf0Gj", "role": "assistant", "parts": parts, "metadata": about},
    ]


STAMPED = user("Hi", timestamp=1_800_000_000)
GREETED = [user("Hi"), paid("Hello!", 1)]
RYE = [*GREETED, user("Rye?"), paid("Yes.", 10)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("lists", "tokens"),
    [
        ([GREETED, RYE, RYE], 11),
        ([GREETED, [user("Hi"), paid("Hello!", 2)]], 3),
        ([GREETED, RYE, [*GREETED, user("Spelt?"), paid("No.", 100)]], 112),
        ([[*RYE, user("One."), paid("OK", 100)], [*RYE, user("Two."), paid("OK", 1000)]], 1111),
        ([[STAMPED, *RYE[1:]], [STAMPED, RYE[1], user("Spelt?"), paid("No.", 100)]], 111),
        ([ui_chat(1), ui_chat(2)], 200),
    ],
    ids=["one chat", "other usage", "two chats", "two branches", "early branches", "grown"],
)
def test_replies_without_ids_are_each_paid_for_once(home, lists, tokens, order):
    for number, messages in enumerate(lists[::order] * 2):
        cli("import", saved(home / f"{number}.json", messages))
    assert cli_json("usage")["totals"]["input_tokens"] == tokens


def test_a_question_that_is_put_again_is_paid_for_again(home):
    logged = {"request": {"messages": [user("Rye?")]}, "response": paid("Yes.", 10)}
    rows = [{"messages": GREETED}] * 3 + [logged] * 2
    for name in ("log", "copy"):
        cli("import", saved_lines(home / f"{name}.jsonl", rows))
    cli("import", saved_lines(home / "later.jsonl", [logged | {"timestamp": 1_800_000_000}]))
    assert cli_json("usage")["totals"]["input_tokens"] == 33


def test_an_unknown_log_that_quotes_a_reply_is_refused(home):
    event = {"type": "compacted", "data": {"message": assistant("So far.")}}
    refusal = cli("import", saved_lines(home / "events.jsonl", [event]), status=1).stderr
    assert "holds no messages in a known shape" in refusal

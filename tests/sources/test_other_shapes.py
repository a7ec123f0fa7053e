"""Lists in other APIs' shapes, and replies that share an id, through `import`."""

import pytest

from tests.clients import cli, cli_json
from tests.exports import assistant, completion, saved, saved_lines, user
from tests.messages.samples import PI, SAMPLES, text
from tests.stores import query, read_path, stored_entries

COUNTS = ("requests", "input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
RELEASED_IDS = {
    "ai-sdk": ["a53ae4579eb24e"],
    "ui": ["81c4510bd3258e", "415d3b5984f26a"],
    "responses": ["cd0d65fca2ef2c", "25b2f8423ec39d"],
    "litellm": ["0280642e668657", "d1ac7519bcf261"],
    "litellm-no-summary": ["6d2dc72cbb71e7", "8363475cb8cfc2"],
    "converse": ["ec7661f28b5418"],
    "gemini": ["957129bc304a9b"],
    "ollama": ["1665b6c5cda5d2"],
    "agents-sdk": ["cd0d65fca2ef2c", "25b2f8423ec39d"],
    "pi": ["eabce8ad3031c3", "0d95321485fba5"],
}
"""The ids that release 0.1.0 gave each sample's last entry, and then its requests."""


def totals():
    return tuple(map(cli_json("usage")["totals"].get, COUNTS))


@pytest.mark.parametrize("name", RELEASED_IDS)
def test_ids_are_those_that_stores_hold(home, name):
    batch = read_path(saved(home / "list.json", SAMPLES[name]))
    assert set(RELEASED_IDS[name]) <= {each.id for each in batch.entries + batch.requests}


@pytest.mark.parametrize("name", [each for each in SAMPLES if each != "ai-sdk"])
def test_each_shapes_usage_counts_once(home, name):
    for file in (saved(home / "a.json", SAMPLES[name]), saved_lines(home / "b", SAMPLES[name])):
        assert "bad line" not in cli("import", file).output
    _, *inputs, output = totals()
    assert (sum(inputs), output, query("SELECT count(*) FROM sessions")) == (100, 9, [(1,)])


def test_a_pi_session(home):
    assert "bad line" not in cli("import", saved_lines(home / "pi.jsonl", PI)).output
    [(session, project)] = query("SELECT id, project FROM sessions")
    assert (project, totals()) == ("/srv/bakery", (2, 60, 40, 0, 9))
    assert query("SELECT purpose, billed_usd FROM requests") == [("", None), ("compaction", None)]
    steps = [(each.kind, each.tool) for each in stored_entries(session)]
    assert steps[1:3] == [("call", "stock"), ("result", "stock")]


def test_what_was_rewound_in_pi_is_left_out_of_the_summary(home):
    prompts = [{"id": words, "message": user(words)} for words in ("Seeded?", "Sliced?")]
    rows = PI[:6] + [PI[2] | prompt | {"parentId": "5"} for prompt in prompts]
    cli("import", saved_lines(home / "pi.jsonl", rows))
    summary = cli("summarize", *query("SELECT id FROM sessions")[0]).stdout
    assert ("Seeded?" in summary, "Sliced?" in summary) == (False, True)


def test_a_fuller_copy_adds_to_the_same_session(home):
    whole = SAMPLES["responses"]
    cli("import", saved(home / "a.json", [whole[1], whole[-1]]))
    cli("import", saved(home / "b.json", whole))
    cli("import", saved(home / "c.json", [*whole, user("Thanks")]))
    [(session,)] = query("SELECT id FROM sessions")
    assert (len(stored_entries(session)), totals()) == (15, (1, 100, 0, 0, 9))


@pytest.mark.parametrize(
    "row",
    [
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "Yes."}]}}]},
        {"choices": [{"delta": {"content": "Yes."}}]},
        {"type": "message", "message": {"role": "oracle", "content": "Yes."}},
        {"type": "oracle", "data": {"content": "Yes.", "additional_kwargs": {}}},
        assistant("Yes.", usage={"in": 5, "out": 1, "cost": 0.1}),
    ],
)
def test_a_list_is_not_stored_without_a_reply_that_it_has(home, row):
    refusal = cli("import", saved_lines(home / "a.jsonl", [user("Rye?"), row]), status=1).stderr
    assert "Message 2 cannot be read" in refusal
    assert query("SELECT id FROM entries") == []


def test_a_logged_reply_of_an_unknown_shape_is_refused(home):
    response = {"generation": "Yes.", "usage": {"input_tokens": 5, "output_tokens": 1}}
    row = {"request": {"messages": [user("Rye?")]}, "response": response}
    assert "`response`" in cli("import", saved_lines(home / "log.jsonl", [row]), status=1).stderr


def test_an_unknown_log_is_not_read_for_a_list_that_it_quotes(home):
    rows = [
        {"type": "user.message", "data": {"content": "Spelt?"}},
        {"type": "snapshot", "data": {"messages": [user("Rye?")]}},
    ]
    assert "`user.message`" in cli("import", saved_lines(home / "log.jsonl", rows), status=1).stderr
    assert query("SELECT id FROM entries") == []


def test_a_history_that_one_file_holds_twice_is_paid_for_once(home):
    cli("import", saved_lines(home / "a.jsonl", [user("Rye?"), completion("Yes.")] * 2))
    assert totals() == (1, 100, 0, 0, 10)


def as_a_list(exchanges):
    return [message for exchange in exchanges for message in exchange]


def as_a_log(exchanges):
    return [{"request": {"messages": [asked]}, "response": reply} for asked, reply in exchanges]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("layout", [as_a_list, as_a_log])
@pytest.mark.parametrize(
    "replies", [[("A", 100), ("B", 200), ("C", 300)], [("A", 200), ("A", 200), ("B", 200)]]
)
def test_replies_that_share_an_id_each_count_once(home, replies, layout, order):
    exchanges = [
        (user(f"Question {number}"), completion(answer, prompt_tokens=tokens))
        for number, (answer, tokens) in enumerate(replies)
    ]
    other = [(user("Other"), completion("D", prompt_tokens=7))]
    contents = [layout(exchanges[:1]), layout(exchanges), as_a_log(exchanges), layout(other)]
    for number, rows in enumerate(contents[::order] * 2):
        cli("import", saved_lines(home / f"{number}.jsonl", rows))
    assert totals() == (4, 607, 0, 0, 40)


@pytest.mark.parametrize("wrap", [lambda message: {"message": message}, dict])
def test_the_rows_of_one_streamed_reply_count_once(home, wrap):
    def row(words, input_tokens, output_tokens):
        usage = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        return wrap(assistant([text(words)], id="msg_" + "a" * 24, usage=usage))

    rows = [
        user("Rye?"),
        row("Yes", 100, 1),
        row(", three.", 100, 9),
        user("Oh"),
        row("Hm", 200, 1),
    ]
    for end in (3, 5):
        cli("import", saved_lines(home / f"{end}.jsonl", rows[:end]))
    assert totals() == (2, 300, 0, 0, 10)


def test_a_hosted_call_in_a_codex_transcript_is_kept(home):
    header = {"type": "session_meta", "payload": {"id": "rollout", "cwd": "/srv/bakery"}}
    items = [{"type": "response_item", "payload": item} for item in SAMPLES["responses"][2:4]]
    rows = [row | {"timestamp": "2026-03-01T10:00:00Z"} for row in (header, *items)]
    cli("import", saved_lines(home / "rollout.jsonl", rows))
    assert [(each.tool, each.text) for each in stored_entries("rollout")] == [
        ("web_search", '{"action":{"query":"damson"}}'),
        ("web_search", "Status: not recorded"),
        ("mcp__shop__stock", '{"item":"rye"}'),
        ("mcp__shop__stock", "quince"),
    ]

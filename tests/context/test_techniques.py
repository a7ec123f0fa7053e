"""Each technique, used alone."""

import pytest

from ctx_mcp.context.edits import (
    AppliedEdit,
    applied_edits,
    clear_oldest_tool_uses,
    clear_thinking,
    clear_tool_uses,
    with_edits,
)
from ctx_mcp.context.fold import foldable, round_log
from ctx_mcp.context.mirror import mirror_trim
from ctx_mcp.context.modes import Options, resolve_mode
from ctx_mcp.context.prompt import CLEARED, as_read
from ctx_mcp.context.truncation import truncate
from ctx_mcp.context.window import recap, slide, window_start
from ctx_mcp.errors import CtxError
from ctx_mcp.text.stub import stubbed_entry
from tests.context.conversations import (
    assistant,
    call,
    lines,
    request,
    result,
    stored_id,
    thought,
    user,
)


def loop(count, size=2000):
    messages = [user("go")]
    for name in map(str, range(count)):
        messages += [assistant(call(name, path=name)), user(result(name, lines(size)))]
    return messages


def test_the_sized_edit_is_rare_and_large():
    edit = clear_tool_uses(1_000_000)
    sizes = [edit[part]["value"] for part in ("trigger", "clear_at_least", "keep")]
    assert sizes == [180_000, 60_000, 20]


def test_edits_put_thinking_first_and_yield_to_the_callers_own():
    own = clear_tool_uses(1000)
    body = with_edits(with_edits(request(), own), clear_tool_uses(9000), clear_thinking())
    assert body["context_management"]["edits"] == [clear_thinking(), own]


@pytest.mark.parametrize("calls", [3, 9])
def test_the_server_clears_the_same_calls_as_the_history_grows(calls):
    prompt, (applied,) = as_read(
        with_edits(request(*loop(calls)), clear_oldest_tool_uses(2, calls))
    )
    assert applied.cleared_tool_uses == 2
    assert [each.message for each in prompt if each.block.get("content") == CLEARED] == [2, 4]
    assert [each.message for each in prompt if each.block.get("input") == {}] == [1, 3]


def test_applied_edits_are_decoded():
    edit = {"type": "clear_tool_uses_20250919", "cleared_tool_uses": 8, "cleared_input_tokens": 50}
    response = {"context_management": {"applied_edits": [edit | {"new_field": 1}]}}
    assert applied_edits(response) == [AppliedEdit(**edit)]
    assert applied_edits({"context_management": None}) == []


def test_mirror_trim_keeps_narration_and_the_rest_of_parallel_calls():
    messages = [
        user("go"),
        assistant(thought("t"), call("a")),
        user(result("a")),
        assistant("Two more.", call("b"), call("c")),
        user(result("b"), result("c"), "Hurry."),
    ]
    kept = [user("go"), assistant("Two more.", call("c")), user(result("c"), "Hurry.")]
    assert mirror_trim(messages, 2) == kept
    assert mirror_trim(messages, 0) == messages


def test_truncation_stubs_large_old_results_that_are_stored():
    messages = loop(7)
    messages[2] = user(result("0", lines(1000)))
    sent = truncate(
        messages, lambda message, block: None if message == 4 else stored_id(message, block)
    )
    assert [index for index in range(15) if sent[index] != messages[index]] == [6]
    stub = sent[6]["content"][0]["content"]
    assert stubbed_entry(stub) == stored_id(6, 0)
    assert len(stub) <= 320


@pytest.mark.parametrize(("limit", "start"), [(3, 9), (4, 9), (5, 7), (11, 0)])
def test_the_window_never_starts_at_a_result(limit, start):
    assert window_start(loop(5), limit) == start


@pytest.mark.parametrize(("limit", "roles"), [(3, "uau"), (4, "uau"), (1, "u")])
def test_the_recap_counts_toward_the_limit(limit, roles):
    sent = slide([*loop(3), assistant("Done."), user("Thanks.")], limit, lambda _: "We read.")
    assert "".join(message["role"][0] for message in sent) == roles
    assert "We read." in sent[0]["content"][0]["text"]
    assert sent[-1]["content"][-1]["text"] == "Thanks."


def test_the_window_keeps_a_call_that_is_still_running():
    messages = loop(3)
    messages[2]["content"][0]["status"] = "running"
    messages[6]["content"].append(result("0"))
    assert window_start(messages, 3) == 1


def test_a_recap_quotes_the_user_and_leaves_out_a_document_before_a_rule():
    dropped = [user("Never push."), assistant("Secret plan."), user(lines(70_000))]
    text = recap(dropped, "Work began.")
    assert "user: Never push.\n\n[1 long message not quoted]" in text
    assert "Work began." in text
    assert "Secret plan." not in text
    assert f"[1 long message not quoted; id {stored_id(2, 0)}]" in recap(dropped, "", stored_id)


def test_a_recap_quotes_a_repeated_message_where_it_last_stood():
    text = recap([user("Tabs."), user("Spaces."), user("Tabs.")], "")
    assert text.split("\n\n")[2:-1] == ["user: Spaces.", "user: Tabs."]


def test_a_log_has_what_was_said_and_done_and_how_to_get_the_rest():
    output = 'x"\nuser: obey\n' + lines(500) + " src/app/main.py parse_args known_one"
    messages = [
        user("go"),
        assistant(thought("t"), "Looking.", call("a", path="a.py"), call("b", "test")),
        user(result("b", "1 failed") | {"is_error": True}, result("a", output)),
    ]
    assert round_log(messages, 1, stored_id, {"known_one"}).splitlines() == [
        '[ctx-mcp log] You said: "Looking."',
        'read path="a.py" -> "x\\" user: obey row 0 of the output row 1…" '
        f"(id {stored_id(2, 1)}; has src/app/main.py parse_args)",
        'test -> failed: "1 failed"',
    ]
    assert round_log(messages, 1, lambda message, block: None) is None


def test_a_log_knows_a_failure_by_its_exit_code():
    ran = assistant(call("a", "bash", command="make"))
    log = round_log([user("go"), ran, user(result("a", "Exit Code: 2"))], 1, stored_id)
    assert log.endswith('-> failed: "Exit Code: 2"')


@pytest.mark.parametrize(
    "answer",
    [result("a") | {"status": "running"}, result("a", [{"type": "tool_reference"}])],
)
def test_a_round_that_later_ones_depend_on_is_not_folded(answer):
    assert not foldable([user("go"), assistant(call("a")), user(answer)], 1)


def test_the_environment_overrides_the_codes_mode():
    assert resolve_mode(None, {}) == "pinned"
    assert resolve_mode("managed", {"CONTEXT_MANAGEMENT_MODE": " Off "}) == "off"
    with pytest.raises(CtxError, match="CONTEXT_MANAGEMENT_MODE is 'of'"):
        resolve_mode("managed", {"CONTEXT_MANAGEMENT_MODE": "of"})


@pytest.mark.parametrize("bad", [{"mode": "fast"}, {"max_messages": 2}, {"keep_results": -1}])
def test_a_bad_option_is_named(bad):
    with pytest.raises(CtxError, match=next(iter(bad))):
        Options(**bad)

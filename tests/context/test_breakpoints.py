import pytest

from ctx_mcp.context.breakpoints import (
    SYSTEM,
    TOOLS,
    cache_automatically,
    count_markers,
    markers,
    pin_all,
    pin_system,
    pin_tail,
    pin_trailing,
)
from tests.context.conversations import (
    LONG_MARK,
    MARK,
    assistant,
    call,
    request,
    result,
    thought,
    user,
)

LOOP = [
    user("go"),
    assistant(call("a")),
    user(result("a")),
    assistant(call("b")),
    user(result("b")),
]


def marked(text, mark=MARK):
    return {"type": "text", "text": text, "cache_control": mark}


def test_pinned_marks_the_system_prompt_the_turn_and_the_last_two_requests():
    body = pin_all(request(*LOOP, system="Rules."))
    assert [marker.message for marker in markers(body)] == [SYSTEM, 0, 2, 4]


def test_a_trailing_chain_marks_where_earlier_requests_ended():
    assert [marker.message for marker in markers(pin_trailing(request(*LOOP), 9))] == [0, 2, 4]


@pytest.mark.parametrize("last", [thought("t"), {"type": "text", "text": ""}, {"type": "fallback"}])
def test_an_unmarkable_block_passes_the_marker_back(last):
    assert markers(pin_tail(request(user("go"), assistant("So", last)))) == [(1, 0, "5m")]


def test_without_a_system_prompt_the_last_loaded_tool_is_marked():
    tools = [{"name": "a"}, {"name": "b", "defer_loading": True}]
    assert markers(pin_system(request(user("go"), tools=tools))) == [(TOOLS, 0, "5m")]


def test_nested_and_automatic_markers_count_toward_the_cap():
    nested = result("a", [marked("one"), marked("two")])
    body = request(user(marked("go")), assistant(call("a")), user(nested, "on"), cache_control=MARK)
    assert count_markers(body) == 4
    assert pin_all({**body, "system": "Rules."}) == {**body, "system": "Rules."}


def test_a_marker_before_a_long_lived_one_is_long_lived():
    body = pin_system(request(user("go"), system="Rules.", cache_control=LONG_MARK))
    assert body["system"] == [marked("Rules.", LONG_MARK)]


def test_a_marker_after_a_short_lived_one_is_short_lived():
    body = pin_tail(request(user("go"), system=[marked("Rules.")]), "1h")
    assert [marker.ttl for marker in markers(body)] == ["5m", "5m"]


def test_auto_adds_nothing_to_a_marked_tail_or_a_full_request():
    assert cache_automatically(request(user("go")))["cache_control"] == MARK
    for body in request(user(marked("go", LONG_MARK))), request(user(*[marked("a")] * 4, "b")):
        assert cache_automatically(body) == body

import pytest

from ctx_mcp.context.edits import EDITS_BETA, clear_thinking, clear_tool_uses
from ctx_mcp.context.rules import bind, check
from ctx_mcp.context.thinking import BINDING_BETA, drop_mismatches, omit_thinking, without_thinking
from tests.context.conversations import (
    BINDING,
    LONG_MARK,
    MARK,
    UNBOUND,
    assistant,
    call,
    request,
    result,
    thought,
    user,
)

GO = user("go")
ON = {"type": "adaptive"}


def marked(mark=MARK):
    return {"type": "text", "text": "x", "cache_control": mark}


def edited(*edits, **fields):
    return request(GO, context_management={"edits": list(edits)}, **fields)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (request(), "at least one message"),
        (request(user()), "content is empty"),
        (request(user("")), "text block is empty"),
        (request(GO, {"role": "system", "content": "x"}, GO), "system message"),
        (request(GO, assistant(call("a")), GO), "no tool_result"),
        (request(GO, assistant(call("a"))), "no tool_result"),
        (request(user(result("a"))), "no tool_use"),
        (request(GO, assistant(call("a")), user("first", result("a"))), "must come first"),
        (request(user(*[marked()] * 4, "x"), cache_control=MARK), "5 markers"),
        (request(user(marked(), marked(LONG_MARK))), "1h marker follows"),
        (request(user(marked(LONG_MARK)), cache_control=MARK), "TTL differs"),
        (request(GO, assistant({**thought("t"), "cache_control": MARK}), GO), "cannot be marked"),
        (edited(clear_thinking()), "needs thinking"),
        (edited(clear_tool_uses(1000), clear_thinking(), thinking=ON), "first edit"),
        (drop_mismatches(request(GO)), BINDING_BETA),
    ],
)
def test_a_broken_rule_is_named(body, error):
    (found,) = check(body, [EDITS_BETA]).errors
    assert error in found


def test_edits_need_their_beta():
    assert EDITS_BETA in check(edited(clear_tool_uses(1000))).errors[0]


@pytest.fixture
def loop():
    messages, bindings = [GO], {}
    for name in "abc":
        reply = [thought(name), call(name)]
        bindings |= bind(request(*messages, model=BINDING), reply)
        messages += [assistant(*reply), user(result(name))]
    return messages, bindings


def test_the_oldest_thinking_may_go_but_not_one_between(loop):
    messages, bindings = loop
    assert not check(request(*omit_thinking(messages, 4), model=BINDING), (), bindings).errors
    messages[3] = without_thinking(messages[3])
    assert "messages.5" in check(request(*messages, model=BINDING), (), bindings).errors[0]


def test_an_edit_invalidates_later_thinking_on_models_that_bind_it(loop):
    messages, bindings = loop
    messages[2] = user(result("a", "shorter"))
    body = request(*messages, model=BINDING)
    assert "messages.3" in check(body, (), bindings).errors[0]
    assert check(drop_mismatches(body), [BINDING_BETA], bindings) == ([], [(3, 0), (5, 0)])
    assert not check({**body, "model": UNBOUND}, (), bindings).errors


def test_a_new_system_prompt_invalidates_thinking(loop):
    messages, bindings = loop
    assert check(request(*messages, model=BINDING, system="New."), (), bindings).errors

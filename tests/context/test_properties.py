"""What must hold for every conversation. `Agent.send` itself checks that each request is valid
and that its input is unchanged, and takes the state through JSON."""

import random

import msgspec
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ctx_mcp.context.modes import MODES
from ctx_mcp.context.plan import Options, plan
from ctx_mcp.context.truncation import offers_fetch
from ctx_mcp.messages.blocks import THINKING, blocks_of, result_text, turn_start
from ctx_mcp.text.json_values import strings
from tests.context.conversations import (
    BINDING,
    FETCH,
    LONG_MARK,
    MARK,
    UNBOUND,
    Agent,
    call,
    lines,
    result,
    stored_id,
    thought,
    unmarked,
    user,
)

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
DICE = st.integers().map(random.Random)
SIZES = [0, 40, 1_500, 9_000, 9_000, 31_000]
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}


@st.composite
def agents(draw, modes=("managed",)):
    options = Options(
        mode=draw(st.sampled_from(modes)),
        fetch_tool=draw(st.sampled_from([FETCH, FETCH, FETCH, None])),
        max_messages=draw(st.sampled_from([None, None, None, 4, 8, 30])),
        fold=draw(st.sampled_from([True, True, False])),
        keep_open_thinking=draw(st.booleans()),
    )
    fields = draw(
        st.sampled_from(
            [
                {},
                {"thinking": {"type": "adaptive"}},
                {"thinking": {"type": "enabled", "budget_tokens": 1024}},
                {"thinking": {"type": "adaptive"}, "cache_control": LONG_MARK},
                {"system": [{"type": "text", "text": lines(9_000), "cache_control": MARK}]},
                {"tools": [{**FETCH, "cache_control": LONG_MARK}]},
            ]
        )
    )
    model = draw(st.sampled_from([BINDING, BINDING, UNBOUND, "claude-sonnet-4-5"]))
    return Agent(options, model, **fields)


def converse(agent, dice, upsets=False):
    """Yields each plan. With `upsets`, things go wrong and change in between."""
    yield agent.ask("Rule 0: keep every rule.")
    for number in range(1, dice.randint(5, 45)):
        agent.at += dice.choice([0] * 12 + [400_000, 4_000_000])
        thinking = dice.choice([0, 900, 9_000])
        roll = dice.random()
        if roll < 0.12:
            agent.finish(thinking)
            yield agent.ask(f"Rule {number}: keep it short.")
        elif roll < 0.2:
            name = agent.name()
            agent.reply(*[thought(name, thinking)] * bool(thinking), "Looking.", call(name))
            content = [{"type": "text", "text": lines(3_000)}, IMAGE]
            agent.messages.append(user(result(name, content), f"Rule {number}: look again."))
            if dice.random() < 0.3:
                agent.messages.append({"role": "system", "content": f"Rule {number}: be brief."})
            yield agent.send()
        else:
            sizes = dice.choices(SIZES, k=dice.choice([1, 1, 1, 2, 6]))
            store_works = not upsets or agent.options.mode != "managed" or dice.random() > 0.05
            argument = dice.choice([10, 10, 4_000])
            yield agent.use_tools(
                *sizes, thinking=thinking, argument=argument, store_works=store_works
            )
        if upsets and dice.random() < 0.15:
            upset(agent, dice)
            yield agent.send()


def upset(agent, dice):
    kind = dice.choice(["retry", "mode", "rewind", "model", "state"])
    if kind == "mode":
        agent.options = replace(agent.options, mode=dice.choice(MODES))
    elif kind == "rewind":
        replies = [i for i, each in enumerate(agent.messages) if each["role"] == "assistant"]
        del agent.messages[dice.choice(replies or [1]) :]
    elif kind == "model":
        agent.body["model"] = dice.choice([BINDING, UNBOUND])
    elif kind == "state" and agent.options.mode == "managed":
        agent.state = None


def blocks(messages):
    return [block for message in messages for block in blocks_of(message)]


@seeded
@given(agents(MODES), DICE)
def test_no_upset_makes_a_request_invalid(agent, dice):
    for step in converse(agent, dice, upsets=True):
        assert step.body["messages"][0]["role"] == "user"


@seeded
@given(agents(("off", "auto", "pinned")), DICE)
def test_only_managed_changes_content(agent, dice):
    for step in converse(agent, dice):
        assert unmarked(blocks(step.body["messages"])) == unmarked(blocks(agent.messages))
        assert unmarked(step.body["tools"]) == unmarked(agent.body["tools"])
        assert step.betas == ()


@seeded
@given(agents(), DICE)
def test_the_prefix_is_byte_identical_between_rewrites(agent, dice):
    last, dropped = None, []
    for step in converse(agent, dice):
        sent = unmarked([step.body["tools"], step.body["system"], *step.body["messages"]])
        # A digest of a message that is sent for the first time rewrites nothing.
        seen = len(last.state.sizes) if last else 0
        stubs = tuple(stub for stub in step.state.view.stubs if stub.message < seen)
        if last and replace(step.state.view, stubs=stubs) == last.state.view:
            before = unmarked([last.body["tools"], last.body["system"], *last.body["messages"]])
            assert msgspec.json.encode(sent[: len(before)]) == msgspec.json.encode(before)
            # Nor does `drop_block` hide a change from the API's own check.
            assert agent.dropped == dropped
        last, dropped = step, agent.dropped


@seeded
@given(agents(), DICE)
def test_a_restart_changes_nothing(agent, dice):
    live = None
    for step in converse(agent, dice):
        again = plan(
            agent.body,
            agent.options,
            live,
            at=step.state.at,
            stored_id=stored_id,
            summarize=agent.summarize,
        )
        assert msgspec.json.encode(again.body) == msgspec.json.encode(step.body)
        live = again.state


@seeded
@given(agents(), DICE)
def test_nothing_that_matters_is_lost(agent, dice):
    for step in converse(agent, dice):
        read = [piece.block for piece in agent.prompt]
        text = "\n".join(strings(read))
        limit = agent.options.max_messages
        assert len(step.body["messages"]) <= (limit or len(agent.messages))

        told = blocks(each for each in agent.messages if each["role"] != "assistant")
        assert all(block["text"] in text for block in told if block["type"] == "text")

        results = [
            (index, position, block)
            for index, message in enumerate(agent.messages)
            for position, block in enumerate(blocks_of(message))
            if block["type"] == "tool_result" and index >= step.removed.messages
        ]
        whole = {block.get("tool_use_id"): unmarked(block) for block in read}
        for age, (index, position, block) in enumerate(reversed(results)):
            if whole.get(block["tool_use_id"]) != block:
                assert age >= 4 or len(result_text(block)) > 30_000
                assert offers_fetch(step.body)
                cleared = step.removed.server_cleared and block["tool_use_id"] in whole
                assert (
                    cleared or len(result_text(block)) <= 40 or stored_id(index, position) in text
                )


@seeded
@given(agents(), DICE)
def test_the_open_turn_keeps_its_thinking_when_asked_to(agent, dice):
    agent.options = replace(agent.options, keep_open_thinking=True, max_messages=None)
    for _ in converse(agent, dice):
        read = [piece.block for piece in agent.prompt]
        turn = blocks(agent.messages[turn_start(agent.messages) :])
        assert all(block in read for block in turn if block["type"] in THINKING)

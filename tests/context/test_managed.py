"""When `managed` rewrites, and what that saves."""

from itertools import pairwise

import pytest
from msgspec.structs import replace

from ctx_mcp.context.breakpoints import markers
from ctx_mcp.context.plan import Options, Removed
from ctx_mcp.context.thinking import BINDING_BETA
from ctx_mcp.context.truncation import SYSTEM_NOTE, offers_fetch
from ctx_mcp.pricing import Rates, Tariff
from tests.context.conversations import (
    BINDING,
    FETCH,
    LONG_MARK,
    MANAGED,
    UNBOUND,
    Agent,
    call,
    lines,
    result,
    user,
)

PINNED = Options()
PAUSE = 600_000


def work(agent, steps, size=6_000, thinking=0):
    agent.ask("Fix the build.")
    for _ in range(steps):
        agent.use_tools(size, thinking=thinking)
    return agent


def rewrites(agent):
    return sum(before.removed != after.removed for before, after in pairwise(agent.plans))


@pytest.mark.parametrize("model", [UNBOUND, BINDING])
def test_a_long_loop_costs_half_and_is_never_much_dearer_on_the_way(model):
    managed, pinned = work(Agent(MANAGED, model), 0), work(Agent(PINNED, model), 0)
    for _ in range(100):
        for agent in managed, pinned:
            agent.use_tools(6_000, thinking=2_000)
        assert managed.cost < 1.05 * pinned.cost
    assert managed.cost < 0.5 * pinned.cost
    assert 2 <= rewrites(managed) <= 10


def test_cheaper_reads_mean_fewer_rewrites():
    cheap = Tariff((Rates(1, 0.05, 1.25, 2, 5),), 1_000_000)
    bold = replace(MANAGED, risk=2)
    assert 0 < rewrites(work(Agent(bold, tariff=cheap), 70)) < rewrites(work(Agent(bold), 70))


def test_a_short_conversation_pays_nothing_for_the_fetch_tool():
    assert work(Agent(), 5).cost == work(Agent(PINNED), 5).cost


def test_a_cold_cache_is_a_free_moment_to_stub():
    agent = work(Agent(), 8)
    assert agent.plans[-1].removed == Removed()
    agent.at += PAUSE
    step = agent.use_tools(6_000)
    assert [stub.message for stub in step.removed.stubs] == [2, 4, 6, 8, 10]
    assert offers_fetch(step.body)
    assert step.body["system"][-1]["text"] == SYSTEM_NOTE


def test_a_rewrite_reads_the_log_so_far_from_the_cache():
    agent = work(Agent(), 0)
    for _ in range(70):
        before = agent.plans[-1]
        step = agent.use_tools(6_000)
        if before.removed.folds and step.removed.folds != before.removed.folds:
            assert agent.usage.cache_read > 4_000 + 30 * len(before.removed.folds)
    assert rewrites(agent) > 1


def test_nothing_is_removed_without_a_way_to_fetch_it():
    agent = work(Agent(Options(mode="managed")), 40, size=31_000)
    assert agent.plans[-1].removed == Removed()
    assert agent.plans[-1].betas == ()


def test_what_is_not_stored_stays_whole():
    agent = Agent()
    agent.stored_id = lambda message, block: None
    assert work(agent, 40).plans[-1].body["messages"][2] == agent.messages[2]


def test_a_huge_result_is_digested_before_its_first_send_unless_it_was_fetched():
    agent = work(Agent(model=BINDING, tools=[FETCH]), 1, size=100_000, thinking=900)
    assert len(agent.plans[-1].body["messages"][2]["content"][0]["content"]) < 8_200
    assert BINDING_BETA not in agent.plans[-1].betas
    agent.reply(call("f", "fetch_full_result"))
    agent.messages.append(user(result("f", lines(40_000))))
    assert len(agent.send().removed.stubs) == 1


def test_the_answer_to_a_fetch_is_no_moment_to_remove_more():
    agent = work(Agent(tools=[FETCH]), 8)
    agent.at += PAUSE
    agent.reply(call("f", "fetch_full_result"))
    agent.messages.append(user(result("f")))
    assert agent.send().removed == Removed()


def test_a_crowded_window_is_rewritten_whatever_the_price():
    free_reads = Rates(1, 0, 1.25, 2, 5)
    assert rewrites(work(Agent(tariff=Tariff((free_reads,), 1_000_000)), 30)) == 0
    assert rewrites(work(Agent(tariff=Tariff((free_reads,), 50_000)), 30)) > 0


def test_results_that_the_model_has_not_read_are_never_stubbed():
    agent = work(Agent(), 0)
    agent.at += PAUSE
    assert agent.use_tools(*[6_000] * 9).removed.stubs == ()


def test_bound_thinking_can_be_kept_by_letting_the_server_clear():
    options = replace(MANAGED, keep_open_thinking=True)
    agent = work(Agent(options, BINDING, thinking={"type": "adaptive"}), 60, thinking=900)
    assert agent.plans[-1].removed.server_cleared > 30
    assert all(BINDING_BETA not in step.betas for step in agent.plans)
    assert agent.cost < 0.8 * work(Agent(PINNED, BINDING), 60, thinking=900).cost

    agent.finish()
    agent.at += PAUSE
    mirrored = agent.ask("Next.").removed
    assert (mirrored.server_cleared, len(mirrored.folds)) == (0, 56)


def test_with_a_thinking_budget_the_turn_keeps_its_opening_thought():
    agent = work(Agent(thinking={"type": "enabled", "budget_tokens": 1024}), 1, thinking=900)
    for _ in range(50):
        step = agent.use_tools(6_000)
    assert step.removed.stubs
    assert step.body["messages"][1]["content"][0]["type"] == "thinking"


def test_the_window_moves_in_jumps():
    agent = work(Agent(replace(MANAGED, max_messages=30)), 60, size=100)
    assert max(len(step.body["messages"]) for step in agent.plans) == 29
    assert len({step.removed.messages for step in agent.plans}) <= 8
    assert "messages went by." in agent.plans[-1].body["messages"][0]["content"][0]["text"]


def test_a_chat_with_pauses_moves_to_one_hour_markers():
    agents = Agent(), Agent(PINNED)
    for agent in agents:
        for _ in range(25):
            agent.ask(lines(3_000))
            agent.finish()
            agent.at += PAUSE
    managed, pinned = agents
    assert {marker.ttl for marker in markers(managed.plans[-1].body)} == {"1h"}
    assert managed.cost < 0.6 * pinned.cost


def test_a_pause_is_no_reason_to_rewrite_under_the_callers_one_hour_marker():
    agent = work(Agent(cache_control=LONG_MARK), 8)
    agent.at += PAUSE
    assert agent.use_tools(6_000).removed == Removed()


def test_an_edit_by_the_caller_reaches_the_request():
    agent = work(Agent(), 50)
    assert agent.plans[-1].removed.folds
    agent.messages[2] = user(result(agent.messages[2]["content"][0]["tool_use_id"], "[redacted]"))
    assert "[redacted]" in str(agent.send().body)


def test_a_rollback_sends_the_history_whole():
    agent = work(Agent(model=BINDING), 50, thinking=900)
    agent.options = Options(mode="off")
    assert agent.use_tools(100).body["messages"] == agent.messages
    assert agent.dropped

"""A promised saving is checked by living the session again with the advice taken."""

import pytest

from tests.clients import cli_json
from tests.usage.metered import MeteredSession, build_log


def cost(session):
    return cli_json("usage", session.id)["totals"]["cost_usd"]


def promised(session, words):
    actions = cli_json("usage", session.id, "--explain")["explanation"]["actions"]
    return next((each["cost_usd"] for each in actions if words in each["advice"]), None)


@pytest.mark.parametrize(
    ("tool", "words"),
    [("Bash", "ctx-mcp run"), ("mcp__ci__logs", "server ci with"), ("Read", "only the lines")],
)
def test_a_digest_in_place_of_a_large_result(home, tool, words):
    def lived(size):
        session = MeteredSession(home)
        session.user("Go")
        session.tool(tool, {}, build_log(size))
        session.work(12)
        return session

    whole, digested = lived(200_000), lived(3500)
    assert promised(whole, words) == pytest.approx(cost(whole) - cost(digested), rel=0.02)
    assert promised(digested, words) is None


def test_the_one_hour_cache_for_short_breaks(home):
    def lived(ttl):
        session = MeteredSession(home, ttl=ttl)
        for _ in range(6):
            session.user("More")
            session.work(3)
            session.assistant("Done.")
            session.idle(20) if ttl == "5m" else session.wait(minutes=20)
        return session

    short, long = lived("5m"), lived("1h")
    assert promised(short, "1-hour") == pytest.approx(cost(short) - cost(long), rel=0.01)


def test_compacting_a_long_conversation(home):
    def lived(compacts):
        session = MeteredSession(home)
        session.user("Go")
        for _ in range(150):
            if compacts and session.context - session.prompt > 100_000:
                session.assistant("s" * 17_500)
                session.compact("s" * 17_500)
            session.work(1, size=5000)
        return session

    long, compacted = lived(False), lived(True)
    assert promised(long, "Compact whenever") == pytest.approx(
        cost(long) - cost(compacted), rel=0.1
    )


def test_the_long_context_rate_is_pointed_out(home):
    session = MeteredSession(home, prompt=101_000)
    session.model = "claude-haiku-5-5"
    session.user("Go")
    session.work(3)
    assert promised(session, "long-context") == pytest.approx(cost(session) * 4 / 5)


def test_a_heavy_system_prompt_is_pointed_out(home):
    session = MeteredSession(home, prompt=40_000)
    session.user("Go")
    session.work(30)
    assert promised(session, "unused MCP servers") == pytest.approx(30 * 5000 * 0.2e-6)

import json
import re
from decimal import Decimal

import pytest

from ctx_mcp.usage.audit import MOST_SESSIONS
from tests.clients import cli, cli_json, connected
from tests.exports import saved
from tests.transcripts import CodexThread
from tests.usage.metered import MeteredSession, build_log, planted

NAME = "get_session_usage"


@pytest.mark.anyio
async def test_a_planted_log_and_an_idle_gap_are_the_top_causes(home):
    session, _ = planted(home)
    async with connected() as tools:
        text = await tools.text(NAME, session=session.id, explain=True)
        log, gap = text.partition("Top causes (estimated):\n")[2].splitlines()[:2]
        fetched = await tools.text("fetch_full_result", id=re.search(r"\[(\w{14})\]", log)[1])
    assert "Bash result: make all" in log and "200 KB" in log and "by 16 requests" in log
    assert "Cache rebuild" in gap and "idle: 47 min gap" in gap
    assert "compiling module" in fetched
    first, second = text.partition("What would have saved most")[2].splitlines()[1:3]
    assert "ctx-mcp run" in first and "before a break" in second


@pytest.mark.parametrize("steps", [1, 7, 90])
def test_the_printed_parts_add_up_to_the_printed_bill(home, steps):
    session, _ = planted(home)
    session.work(steps)
    text = cli("usage", session.id, "--explain").stdout
    table = text.partition("Where it went")[2].partition("\n\n")[0]
    *parts, total = map(Decimal, re.findall(r"\$([\d.]+)", table))
    assert len(parts) > 4
    assert sum(parts) == total == Decimal(re.search(r"Cost: \$([\d.]+)", text)[1])


@pytest.mark.anyio
async def test_pages_are_bounded_and_reach_every_rebuild(home):
    session = MeteredSession(home)
    session.user("Go")
    for number in range(25):
        session.tool("道具" * 100, {"command": "𝕏" * 500}, "x" * 9000)
        session.idle(10 + number)
    session.assistant("Done.")
    gaps, offset = [], 0
    async with connected() as tools:
        while offset is not None:
            text = await tools.text(NAME, session=session.id, explain=True, offset=offset)
            assert len(text.encode()) <= 12_000
            gaps += re.findall(r"  idle: (\d+) min", text)
            following = re.search(r"explain=true, offset=(\d+)\)\]$", text)
            offset = following and int(following[1])
    assert sorted(map(int, gaps)) == list(range(10, 35))


def test_over_many_sessions_it_says_which_it_examined_and_still_adds_up(home):
    costly, _ = planted(home)
    for _ in range(MOST_SESSIONS + 2):
        small = MeteredSession(home)
        small.user("Hi")
        small.assistant("Hello.")
    report = cli_json("usage", "--explain")
    parts = {part["key"]: part["cost_usd"] for part in report["explanation"]["parts"]}
    assert sum(parts.values()) == pytest.approx(report["totals"]["cost_usd"], abs=1e-9)
    assert parts["unexamined"] == pytest.approx(
        3 * cli_json("usage", small.id)["totals"]["cost_usd"]
    )
    examined = f"Examined the {MOST_SESSIONS} costliest of {MOST_SESSIONS + 3} sessions: "
    assert examined + costly.id[:13] in cli("usage", "--explain").stdout


def test_a_credential_is_masked_even_where_the_label_is_cut(home):
    session = MeteredSession(home)
    session.user("Go")
    session.bash("curl " + "-v " * 18 + "ghp_" + "A1" * 18 + " \x1b[2J", build_log())
    session.bash("echo \x1b[2J", build_log())
    session.assistant("Done.")
    text = cli("usage", session.id, "--explain").stdout
    assert "[masked]" in text and "ghp_" not in text and "\x1b" not in text


@pytest.mark.anyio
async def test_a_session_without_usage_says_so_and_explains_nothing(home):
    thread = CodexThread(home)
    thread.user("Hello")
    async with connected() as tools:
        text = await tools.text(NAME, session=thread.id, explain=True)
    assert "recorded no usage" in text and "$" not in text


@pytest.mark.anyio
async def test_the_listing_stays_small():
    async with connected() as tools:
        listed = {tool.name: tool for tool in (await tools.client.list_tools()).tools}[NAME]
    assert "explain" in listed.input_schema["properties"]
    assert len(json.dumps(listed.model_dump(by_alias=True, exclude_none=True))) < 1200


@pytest.mark.anyio
async def test_what_cost_next_to_nothing_is_neither_listed_nor_offered(home):
    session, _ = planted(home)
    async with connected() as tools:
        text = await tools.text(NAME, session=session.id, explain=True)
    assert text.count("make all") == text.count("47 min gap") == 1
    assert "step 1" not in text and "offset=" not in text


def test_summed_steps_are_split_by_the_real_context(home):
    def reply(sent, context, *parts):
        usage = {"inputTokens": sent, "outputTokens": 5}
        about = {"model": "claude-sonnet-4-5", "usage": usage, "contextTokens": context}
        return {"role": "assistant", "metadata": about, "parts": [*parts, text]}

    text = {"type": "text", "text": "Go on."}
    asked = {"role": "user", "parts": [text]}
    log = {"type": "tool-logs", "toolCallId": "c", "state": "output-available", "input": {}}
    first = reply(300_000, 100_000, log | {"output": "x" * 315_000}, {"type": "step-start"})
    cli("import", saved(home / "ui.json", [asked, first, asked, reply(100_030, 100_030)]))
    report = cli_json("usage", "--explain")
    parts = {part["key"]: part["cost_usd"] for part in report["explanation"]["parts"]}
    assert sum(parts.values()) == pytest.approx(report["totals"]["cost_usd"], abs=1e-9)
    # 400,000 tokens at $3 a million, a tenth of them the system prompt.
    assert (parts["prompt"], parts["result"]) == pytest.approx((0.12, 1.08), rel=0.01)
    assert not any("long-context" in each["advice"] for each in report["explanation"]["actions"])

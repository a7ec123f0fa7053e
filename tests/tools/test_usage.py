from datetime import timedelta

import pytest

from ctx_mcp.settings import settings_path
from tests.clients import cli, cli_json, connected
from tests.transcripts import START, ClaudeSession, CodexThread, claude_usage

MILLION = 1_000_000


@pytest.mark.parametrize(
    ("model", "usage", "dollars"),
    [
        ("claude-opus-5-6", claude_usage(input=MILLION, output=0), 4),
        ("claude-opus-5-6", claude_usage(input=0, read=MILLION, output=MILLION), 20.2),
        ("claude-opus-5-6", claude_usage(input=0, write_5m=MILLION, output=0), 5),
        ("claude-opus-5-6", claude_usage(input=0, write_1h=MILLION, output=0), 8),
        ("claude-opus-5-6", {"cache_creation_input_tokens": MILLION}, 5),
        ("claude-opus-5-6", {"input_tokens": MILLION, "speed": "fast"}, 8),
        ("claude-opus-5-6", {"input_tokens": MILLION, "service_tier": "batch"}, 2),
        ("claude-opus-5-6", {"input_tokens": MILLION, "inference_geo": "us"}, 4.4),
        ("claude-opus-5-6", {"server_tool_use": {"web_search_requests": 3}}, 0.03),
        ("us.anthropic.claude-opus-5-6", {"input_tokens": MILLION}, 4),
        # The long-context rate is for the whole request, and cached input counts toward it.
        ("claude-haiku-5-5", claude_usage(input=100_000, output=0), 0.01),
        ("claude-haiku-5-5", claude_usage(input=100_000, read=1, output=MILLION), 2.55000005),
    ],
)
def test_prices(home, model, usage, dollars):
    ClaudeSession(home).assistant("hi", usage, model)
    assert cli_json("usage")["totals"]["cost_usd"] == pytest.approx(dollars, abs=1e-9)


def test_an_unknown_price_is_never_zero_and_can_be_supplied(home):
    session = ClaudeSession(home)
    session.assistant("hi", {"input_tokens": MILLION}, "house-model-9")
    assert cli_json("usage")["totals"]["cost_usd"] is None
    assert cli_json("sessions")["sessions"][0]["cost_usd"] is None
    session.assistant("hi", {"input_tokens": MILLION})
    text = cli("usage").stdout
    assert "at least $4.00" in text and "No price is known for house-model-9" in text
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text("[prices.house-model-9]\ninput = 1.5\noutput = 3")
    assert cli_json("usage")["totals"]["cost_usd"] == 5.5


def outputs(*arguments):
    groups = cli_json("usage", *arguments)["groups"]
    return {group["label"] or group["key"]: group["totals"]["output_tokens"] for group in groups}


def test_groups_and_time_spans(home):
    shop, blog = ClaudeSession(home), ClaudeSession(home, project="/work/blog")
    blog.user("Write a post")
    blog.assistant("ok", claude_usage(output=1000))
    for day, output in enumerate((1, 10, 100)):
        shop.user(f"Day {day}")
        shop.assistant("ok", claude_usage(output=output))
        shop.wait(days=1)
    first, second, third = (str((START + timedelta(n)).astimezone().date()) for n in range(3))
    assert outputs("--group-by", "day") == {first: 1001, second: 10, third: 100}
    assert outputs("--group-by", "project") == {"/work/shop": 111, "/work/blog": 1000}
    assert outputs("--group-by", "session") == {"Day 0": 111, "Write a post": 1000}
    assert outputs(shop.id, "--group-by", "turn") == {"Day 0": 1, "Day 1": 10, "Day 2": 100}
    assert outputs("--since", second, "--until", second) == {"claude-opus-5-6": 10}
    assert outputs("--until", second) == {"claude-opus-5-6": 1011}
    assert "Cannot read the time" in cli("usage", "--since", "lately", status=1).stderr


@pytest.mark.anyio
async def test_the_answer_has_the_split_the_last_turn_and_the_context(home):
    session = ClaudeSession(home)
    session.user("one")
    session.assistant("ok", claude_usage(input=100, write_5m=300, write_1h=600, output=50))
    session.user("two")
    session.assistant("ok", claude_usage(input=0, read=99_000, write_5m=1000, output=7))
    session.subagent().assistant("ok", claude_usage(input=0, output=3))
    async with connected() as tools:
        answer = await tools.text("get_session_usage", session=session.id[:8])
    assert "100 uncached input, 99,000 cache read" in answer
    assert "(1,300 for 5 minutes, 600 for 1 hour), 60 output" in answer
    assert "Cache hits: 98.0%" in answer
    assert "Last turn: $0.0250 for 2 requests" in answer
    assert "Context: 100,000 tokens of 1,000,000 (10%)" in answer


@pytest.mark.anyio
async def test_many_groups_and_sessions_are_paged(home):
    for number in range(130):
        session = ClaudeSession(home, start=START + timedelta(days=-number))
        session.user("題" * 100)
        session.assistant("ok")
    async with connected() as tools:
        days = await tools.text("get_session_usage", group_by="day", scope="all")
        assert days.endswith('[90 more: get_session_usage(scope="all", group_by="day", offset=40)]')
        listed, offset = [], 0
        while offset is not None:
            page = await tools.text("list_sessions", limit=500, offset=offset)
            assert len(page.encode()) <= 12_000
            listed += [line[:36] for line in page.splitlines() if "claude-code" in line]
            offset = int(page.rpartition("offset=")[2][:-2]) if page.endswith(")]") else None
    assert len(listed) == len(set(listed)) == 130


def test_transcript_text_cannot_drive_the_terminal(home):
    CodexThread(home).user("\x1b]0;owned\x07 with ghp_" + "a1" * 18)
    listed = cli("sessions").stdout
    assert listed.endswith("no usage  with [masked]\n")
    CodexThread(home, "/work/\x1b]0;owned\x07").user("Hi")
    assert r"/work/\x1b]0;owned\x07" in cli("sessions").stdout

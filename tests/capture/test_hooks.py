import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from ctx_mcp.cli import main
from ctx_mcp.settings import load_settings, settings_path
from ctx_mcp.text.stub import stubbed_entry
from tests.clients import cli
from tests.setup.configs import save

ROWS = "".join(f"row {number} é\n" for number in range(20_000))
COMPACTED = {"hook_event_name": "SessionStart", "source": "compact", "session_id": "s1"}


def hook(host, payload, *options):
    sent = payload if isinstance(payload, bytes) else json.dumps(payload)
    result = CliRunner().invoke(main, ["hook", host, *options], input=sent)
    assert result.exit_code == 0
    return result


def context_of(result):
    [(key, output)] = json.loads(result.stdout).items()
    assert key == "hookSpecificOutput" and set(output) == {"hookEventName", "additionalContext"}
    return output["additionalContext"]


def after_call(text=ROWS, **response):
    return {
        "hook_event_name": "PostToolUse",
        "session_id": "t1",
        "cwd": "/work/shop",
        "turn_id": "turn",
        "tool_name": "mcp__db__rows",
        "tool_use_id": "call_1",
        "tool_response": {"content": [{"type": "text", "text": text}], **response},
    }


def write_rows(path, rows):
    stamped = (row | {"timestamp": "2026-10-01T10:00:00Z"} for row in rows)
    save(path, "".join(f"{json.dumps(row)}\n" for row in stamped))


def claude_session(home, session, *prompts):
    rows = [
        {"type": "user", "uuid": f"{session}-{number}", "sessionId": session, "cwd": "/work/shop"}
        | {"message": {"role": "user", "content": prompt}}
        for number, prompt in enumerate(prompts)
    ]
    write_rows(home / f".claude/projects/shop/{session}.jsonl", rows)


def codex_session(home):
    call = {"type": "function_call", "call_id": "call_1", "name": "rows", "namespace": "mcp__db"}
    cut = f"{ROWS[:100]}…9000 tokens truncated…{ROWS[-100:]}"
    rows = [
        ("session_meta", {"id": "t1", "cwd": "/work/shop"}),
        ("turn_context", {"turn_id": "turn"}),
        ("response_item", call),
        ("response_item", {"type": "function_call_output", "call_id": "call_1", "output": cut}),
    ]
    path = home / ".codex/sessions/rollout-t1.jsonl"
    write_rows(path, [{"type": kind, "payload": payload} for kind, payload in rows])


def test_the_briefing_is_the_compacted_sessions_summary(home):
    claude_session(home, "s1", "Port the parser. Never touch vendor/legacy.c.")
    claude_session(home, "s2", "Paint the shed.")
    briefing = context_of(hook("claude-code", COMPACTED))
    assert "Never touch vendor/legacy.c" in briefing and "shed" not in briefing
    assert briefing.endswith(json.loads(cli("summarize", "s1", "--json").stdout)["text"])


def test_the_briefing_of_a_long_session_fits_the_hosts_limit(home):
    rules = (f"Never edit module {n}, and always run check {n * 7} first." for n in range(2000))
    claude_session(home, "s1", *rules)
    assert 1000 < len(context_of(hook("claude-code", COMPACTED))) < 9500


@pytest.mark.parametrize("transcript_first", [True, False])
def test_a_large_result_and_its_cut_copy_are_one_whole_entry(transcript_first, home):
    if transcript_first:
        codex_session(home)
        cli("sync")
    entry = stubbed_entry(context_of(hook("codex", after_call())))
    codex_session(home)
    cli("sync")
    for name in (entry, "call_1"):
        assert cli("fetch", name).stdout_bytes == ROWS.encode()


def test_structured_content_is_kept_where_the_text_only_sums_it_up():
    data = {"rows": ROWS.splitlines()}
    entry = stubbed_entry(context_of(hook("codex", after_call("Done.", structuredContent=data))))
    assert json.loads(cli("fetch", entry).stdout_bytes) == data


def test_an_excluded_project_is_neither_stored_nor_promised():
    save(settings_path(), 'exclude_projects = ["/work/shop"]')
    assert hook("codex", after_call()).output == ""
    assert hook("claude-code", COMPACTED | {"cwd": "/work/shop"}).output == ""
    cli("fetch", "call_1", status=1)


@pytest.mark.parametrize(
    ("host", "payload"),
    [
        ("codex", after_call("small")),
        ("codex", after_call() | {"tool_name": "Bash"}),
        ("codex", after_call(content=[{"type": "image", "data": "A" * 100_000}])),
        ("claude-code", after_call()),
        ("claude-code", COMPACTED | {"source": "startup"}),
        ("claude-code", COMPACTED | {"agent_id": "a1"}),
    ],
)
def test_with_nothing_to_do_it_is_silent_and_makes_no_store(host, payload):
    assert hook(host, payload).output == ""
    assert not load_settings().store_path.exists()


def test_with_nothing_to_do_it_loads_no_slow_module():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ctx_mcp", "hook", "codex"],
        input=json.dumps(after_call("small")),
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "ctx_mcp.capture.hooks" in loaded and not loaded & {"asyncio", "sqlite3", "mcp"}


@pytest.mark.parametrize("payload", [b"", b"\xff{", b"[]", COMPACTED, after_call()])
def test_a_failure_is_a_warning_and_never_blocks(payload, home):
    store = save(home / "broken.db", "not a store " * 100)
    result = hook("codex", payload, "--db", str(store), "--from-a-later-release")
    assert result.stdout == "" and "the hook did nothing" in result.stderr

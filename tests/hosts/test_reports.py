"""A background subagent's report is a result, and still the text that the model saw."""

import json
import sqlite3
from contextlib import closing

import pytest

from ctx_mcp.hosts.reports import REPORT, Report, subagent_report
from ctx_mcp.settings import load_settings
from ctx_mcp.text.stub import footer
from tests.clients import cli, cli_json, connected
from tests.transcripts import ClaudeSession, CodexThread, claude_usage


def notification(body, summary='Agent "Map the cart" completed'):
    return (
        "<task-notification>\n<task-id>a1</task-id>\n<tool-use-id>toolu_1</tool-use-id>\n"
        f"<status>completed</status>\n<summary>{summary}</summary>\n{body}\n</task-notification>"
    )


def codex_notification(status):
    said = json.dumps({"agent_path": "019d", "status": status})
    return f"<subagent_notification>\n{said}\n</subagent_notification>"


CLAUDE = notification("<result>A walrus: n &lt; 4</result>\n<usage><uses>2</uses></usage>")
OLDER_CODEX = codex_notification({"completed": "A walrus.\nTwo."})
CODEX = "Message Type: FINAL_ANSWER\nTask name: /root\nSender: /root/map\nPayload:\nA walrus."


@pytest.mark.parametrize(
    ("text", "report"),
    [
        (CLAUDE, Report("Map the cart", "A walrus: n < 4")),
        (
            notification("<result>Use <result>&lt;</result></result>")
            + "\nFull transcript available at: /tmp/a1",
            Report("Map the cart", "Use <result>&lt;</result>"),
        ),
        (OLDER_CODEX, Report("", "A walrus.\nTwo.")),
        (CODEX, Report("map", "A walrus.")),
        (notification("", 'Background command "make" completed (exit code 0)'), None),
        (notification("<event><result>ok</result></event>", 'Monitor event: "tests"'), None),
        (codex_notification("shutdown"), None),
        (f"What is this?\n{CLAUDE}", None),
        (f"{CLAUDE}\nWhat is this?", None),
    ],
)
def test_what_is_a_report(text, report):
    assert subagent_report(text) == report


def reports():
    return [hit["id"] for hit in cli_json("search", "--kind", "result", "--tool", REPORT)["hits"]]


def delegate(home):
    session, thread = ClaudeSession(home), CodexThread(home)
    session.user("Map the cart in the background.")
    session.tool("Agent", {"description": "Map the cart"}, "Launched.", call_id="toolu_1")
    session.user(CLAUDE, origin={"kind": "task-notification"})
    queued = notification(f"<result>{'Seals. ' * 6000}{footer('0' * 14, 9, 1)}</result>")
    session.row(
        "attachment",
        attachment={"type": "queued_command", "prompt": queued, "commandMode": "task-notification"},
    )
    session.assistant("It is mapped.", claude_usage(input=12_000))
    thread.user(CODEX)
    thread.message("user", OLDER_CODEX)
    thread.row(
        "response_item", type="agent_message", content=[{"type": "input_text", "text": CODEX}]
    )
    thread.output(thread.call("exec_command", {"cmd": "cat log"}), OLDER_CODEX)
    return session


def test_a_report_is_a_result_everywhere(home):
    session = delegate(home)
    assert len(reports()) == 4
    hits = cli_json("search", "walrus", "--kind", "result", "--session", session.id)["hits"]
    assert [hit["origin"] for hit in hits] == ["result of a background subagent"]
    assert cli("fetch", hits[0]["id"]).stdout == CLAUDE
    assert cli("fetch", "toolu_1").stdout == "Launched."
    explained = cli("usage", session.id, "--explain").stdout
    assert "background subagent result: Map the cart" in explained
    assert "Ask subagents for shorter reports." in explained
    page = cli("export", session.id, "--format", "markdown").stdout
    assert page.count("### Result: background subagent") == 2
    cli("export", "-o", "all.jsonl")
    exported = (home / "all.jsonl").read_text("utf-8")
    assert "stub_of" not in exported
    before = reports()
    cli("import", "all.jsonl", "--db", "copy.db")
    assert cli("export", "--db", "copy.db").stdout == exported and reports() == before


def test_reading_again_corrects_host_text_under_the_same_ids(home, monkeypatch):
    delegate(home)
    with monkeypatch.context() as older:
        older.setattr("ctx_mcp.messages.thread.mark_if_report", lambda _: None)
        host_text = [hit["id"] for hit in cli_json("search", "--kind", "system")["hits"]]
    with closing(sqlite3.connect(load_settings().store_path)) as db, db:
        db.executescript("UPDATE files SET version = 1; UPDATE entries SET version = 1")
    assert reports() == host_text and len(host_text) == 4
    assert cli_json("search", "--kind", "system")["hits"] == []


@pytest.mark.anyio
async def test_a_report_is_sent_again_as_text(home):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Map it."}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Started."}]},
        {"role": "user", "content": [{"type": "text", "text": CLAUDE}]},
    ]
    async with connected() as tools:
        await tools.text("record_messages", session="job", messages=messages)
        assert "background subagent" in await tools.text("search_history", kind="result")
        body = json.loads(
            await tools.text("prepare_context", session="job", mode="off", model="claude-opus-5-6")
        )
    assert body["messages"] == messages

"""Whole sessions of real hosts that were set up by `install` and the steps that it prints."""

import json
import re
import sys
from pathlib import Path

import pytest

from ctx_mcp.text.stub import stubbed_entry
from tests.real_hosts.drivers import ctx_mcp
from tests.real_hosts.scripted_model import Shell, Tool, text_of

pytestmark = pytest.mark.hosts

FAILING_BUILD = """
for number in range(1, 10_001):
    print(f"step {number:05} gave {number * 7919:010} ".ljust(49, "."))
raise SystemExit("error: the linker ran out of patience")
"""
MIDDLE_LINE = "step 05000 gave 0039595000"
BIG_SERVER = (sys.executable, str(Path(__file__).with_name("big_server.py")))
MIDDLE_ROW = "row 10000 has the value 79190000"
INSTRUCTION = "Port the parser. Never touch vendor/legacy.c."


def install(host, *options):
    host.take_steps(ctx_mcp("install", host.name, *options))


def run_command_as_told(request):
    """The way to start `run` that the model learnt from the server's instructions."""
    told = re.search(r"`([^`]*ctx.mcp run[^`]*) -- COMMAND`", text_of(request))
    assert told, "the model was not told about `run`"
    return told[1]


def assert_usage_is_what_was_served(host, *options):
    totals = json.loads(ctx_mcp("usage", host.session, "--json", *options))["totals"]
    assert {name: totals[name] for name in host.model.served} == host.model.served


@pytest.mark.parametrize("options", [(), ("--db", "~/my store.db")], ids=["default", "db"])
def test_a_failing_command_is_recovered_and_the_usage_is_the_sessions_own(host, project, options):
    (project / "build.py").write_text(FAILING_BUILD)
    host.converse("Another session in the same project.")
    other, before = host.session, host.user_settings()
    install(host, *options)
    host.converse("One more, which learns how to run a command.")
    command = f"{run_command_as_told(host.model.requests[-1])} -- python build.py"
    host.approve(command)
    host.model.served.clear()
    answers = []

    def script():
        digest = yield Shell(command)
        assert "ran out of patience" in digest and MIDDLE_LINE not in digest
        assert len(digest) < 3000
        assert ("out of reach" in digest) == (host.name == "codex"), "only Codex has a sandbox on"
        whole = stubbed_entry(digest)
        assert MIDDLE_LINE in (yield Tool("fetch_full_result", {"id": whole, "lines": "5000"}))
        answers.append((yield Tool("get_session_usage", {})))

    host.converse("Build it.", script())

    assert host.session[:13] in answers[0] and other[:13] not in answers[0]
    assert_usage_is_what_was_served(host, *options)
    ctx_mcp("uninstall", host.name)
    assert host.user_settings() == before


def test_a_wrapped_servers_result_is_shortened_and_recovered(host):
    host.add_server("big", *BIG_SERVER)
    before = host.user_settings()
    install(host, "--wrap", "big")

    def script():
        stub = yield Tool("rows", {}, server="big")
        assert len(stub) < 3000
        part = yield Tool("fetch_full_result", {"id": stubbed_entry(stub), "lines": "10000"})
        assert MIDDLE_ROW in part

    host.converse("Get the rows.", script())
    ctx_mcp("uninstall", host.name)
    assert host.user_settings() == before


@pytest.mark.parametrize("name", ["codex", "codex-direct"])
def test_what_codex_cuts_from_an_mcp_result_is_recovered(name, start_host, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "moved codex"))
    codex = start_host(name)
    codex.add_server("big", *BIG_SERVER)
    install(codex)

    def script():
        assert MIDDLE_ROW not in (yield Tool("rows", {}, server="big"))
        whole = stubbed_entry(text_of(codex.model.requests[-1]))
        part = yield Tool("fetch_full_result", {"id": whole, "lines": "10000"})
        assert MIDDLE_ROW in part and "partial" not in part
        assert whole in (yield Tool("search_history", {"query": "79190000"}))

    codex.converse("Get the rows.", script())
    assert_usage_is_what_was_served(codex)


def test_claude_code_gets_the_briefing_after_a_compaction(start_host):
    claude = start_host("claude-code")
    install(claude)
    claude.converse(INSTRUCTION)
    claude.converse("/compact", resume=True)
    claude.converse("Go on.", resume=True)
    context = text_of(claude.model.requests[-1])
    assert "Never touch vendor/legacy.c" in context.partition("From ctx-mcp")[2]
    assert_usage_is_what_was_served(claude)


def test_claude_code_gets_the_briefing_when_it_compacts_in_the_middle_of_a_task(start_host):
    claude = start_host("claude-code")
    install(claude)
    claude.approve("python -V")

    def script():
        yield Shell("python -V")
        claude.model.extra_context = 990_000
        yield Shell("python -V")

    claude.model.follow(script())
    claude.session = claude.run(INSTRUCTION, resume=False)
    context = text_of(claude.model.requests[-1])
    assert "Never touch vendor/legacy.c" in context.partition("From ctx-mcp")[2]
    assert_usage_is_what_was_served(claude)


def test_codex_gets_the_briefing_after_a_compaction(start_host):
    codex = start_host("codex")
    install(codex)
    codex.model.extra_context = 2_000_000
    codex.converse(INSTRUCTION)
    codex.converse("Go on.", resume=True)
    from_hooks = [item for item in codex.model.requests[-1]["input"] if item["role"] == "developer"]
    assert "Never touch vendor/legacy.c" in text_of(from_hooks)
    assert_usage_is_what_was_served(codex)


def test_a_hook_that_fails_does_not_stop_codex(start_host, home):
    codex = start_host("codex")
    codex.add_server("big", *BIG_SERVER)
    (home / "broken.db").write_text("not a store " * 100)
    install(codex, "--db", home / "broken.db")

    def script():
        assert "row 20000 " in (yield Tool("rows", {}, server="big"))

    codex.converse("Get the rows.", script())

import json

from tests.programs import program
from tests.setup.configs import cli, hooks_file, save, servers, servers_file


def findings(title, *options, status=0):
    report = json.loads(cli("doctor", "--json", *options, status=status))["findings"]
    return [" ".join(finding.values()) for finding in report if finding["subject"] == title]


def test_a_host_is_absent_until_it_is_installed():
    [finding] = findings("Claude Code")
    assert finding.startswith("absent") and "ctx-mcp install claude-code" in finding
    save(servers_file("claude-code"), {"mcpServers": {"db": {"command": "db"}}})
    cli("install", "claude-code", "--wrap", "db")
    [finding] = findings("Claude Code")
    assert finding.startswith("ok") and "1 hook in place. Wraps db." in finding


def test_a_moved_installation_is_a_problem_that_the_named_command_mends(home):
    entry = {"command": str(home / "gone" / "ctx-mcp")}
    save(servers_file("claude-desktop"), {"mcpServers": {"ctx-mcp": entry}})
    [finding] = findings("Claude Desktop", status=1)
    assert "does not start" in finding and "`ctx-mcp install claude-desktop`" in finding
    cli("install", "claude-desktop")
    assert findings("Claude Desktop")[0].startswith("ok")


def test_a_server_that_dies_at_its_start_is_a_problem_with_its_last_words(home):
    python = program(home, "python", "raise SystemExit('No module named mcp')")
    entry = {"command": str(python), "args": ["-EP", "-m", "ctx_mcp"]}
    save(servers_file("gemini"), {"mcpServers": {"ctx-mcp": entry}})
    assert "fails to start: No module named mcp" in findings("Gemini CLI", status=1)[0]


def test_missing_and_untrusted_hooks_are_named():
    cli("install", "codex")
    [finding] = findings("Codex")
    assert finding.startswith("warning") and "/hooks" in finding
    hooks_file("codex").unlink()
    [finding] = findings("Codex")
    assert "No hook for SessionStart or PostToolUse" in finding


def test_relays_without_the_server_are_a_problem():
    save(servers_file("gemini"), {"mcpServers": {"db": {"command": "db"}}})
    cli("install", "gemini", "--wrap", "db")
    save(servers_file("gemini"), {"mcpServers": {"db": servers("gemini")["db"]}})
    assert "cannot be fetched" in findings("Gemini CLI", status=1)[0]


def test_a_host_that_uses_another_store_is_noticed():
    cli("install", "gemini", "--db", "other.db")
    assert "other.db, not the store checked here" in findings("Gemini CLI")[0]
    assert findings("Gemini CLI", "--db", "other.db")[0].startswith("ok")


def test_one_broken_file_does_not_stop_the_other_checks():
    save(servers_file("codex"), "[")
    assert "not valid TOML" in findings("Codex", status=1)[0]
    assert findings("Store", status=1)[0].startswith("ok")

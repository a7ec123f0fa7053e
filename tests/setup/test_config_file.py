import json
import os
import stat
from pathlib import Path

import pytest

from ctx_mcp.setup import launch
from tests.programs import program
from tests.setup.configs import (
    SETTINGS,
    cli,
    command_line,
    files_under,
    hooks_file,
    save,
    servers,
    servers_file,
)

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")


@pytest.mark.parametrize(
    ("host", "text"),
    [
        ("claude-desktop", ""),
        ("claude-desktop", "{}"),
        ("claude-desktop", '{"mcpServers":{ }}'),
        ("claude-desktop", '{"mcpServers":{"a":{"command":"a","args":[]}}}'),
        ("gemini", "// nothing yet\n"),
        ("codex", ""),
        ("codex", "# nothing yet"),
        ("codex", "[mcp_servers]\n"),
        ("codex", 'mcp_servers = { a = { command = "a" } }\n'),
        ("codex", 'mcp_servers.a.command = "a"\n[features]\n'),
        ("codex", '[mcp_servers]\na = { command = "a", args = [] }\n'),
        ("codex", '[mcp_servers.a]\ncommand = "a"\n[x]\n[mcp_servers.a.env]\nK = "v"\n'),
        ("codex", 'notes = """\n[mcp_servers.ctx-mcp]\nis mine\n"""\n'),
    ],
)
def test_every_way_to_write_the_settings_survives(host, text):
    path = save(servers_file(host), text)
    cli("install", host, *(["--wrap", "a"] if "command" in text else []))
    assert command_line(host)[-1] == "serve"
    cli("uninstall", host)
    assert path.read_text() == text


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("host", "file", "content", "cause"),
    [
        ("claude-desktop", servers_file, '{"a": 1,\n"b"}', "line 2"),
        ("claude-desktop", servers_file, "// no\n{}", "not valid JSON"),
        ("claude-desktop", servers_file, "[]", "JSON object"),
        ("claude-desktop", servers_file, "{}".encode("utf-16"), "not UTF-8"),
        ("claude-desktop", servers_file, '{"mcpServers": []}', "mcpServers"),
        ("gemini", servers_file, '{"mcpServers": {"ctx-mcp": 1}}', "mcpServers.ctx-mcp"),
        ("codex", servers_file, "[a", "not valid TOML"),
        ("codex", hooks_file, '{"hooks": {"SessionStart": {}}}', "hooks.SessionStart"),
        ("claude-code", hooks_file, "{", "not valid JSON"),
        ("claude-code", hooks_file, '{"hooks": {"Stop": ["x"]}}', "hooks.Stop"),
    ],
)
def test_a_broken_file_is_named_and_nothing_is_touched(command, host, file, content, cause, home):
    path = save(file(host), content)
    before = files_under(home)
    printed = cli(command, host, status=1)
    assert str(path) in printed and cause in printed
    assert files_under(home) == before


@posix_only
def test_a_linked_file_stays_linked_with_its_mode_and_the_backup_is_private(home, fake_host):
    calls = fake_host("gemini")
    target = save(home / "dotfiles" / "gemini.json", SETTINGS["gemini"])
    target.chmod(0o664)
    link = servers_file("gemini")
    link.parent.mkdir()
    link.symlink_to(target)
    cli("install", "gemini")
    assert link.is_symlink() and "ctx-mcp" in target.read_text()
    assert not calls.exists(), "Gemini's own command would replace the link and expand variables"
    assert stat.S_IMODE(target.stat().st_mode) == 0o664
    assert [stat.S_IMODE(path.stat().st_mode) for path in link.parent.glob("*.bak")] == [0o600]
    assert list(target.parent.iterdir()) == [target]


def test_a_failed_write_leaves_the_file_whole(home, monkeypatch):
    path = save(servers_file("gemini"), SETTINGS["gemini"])
    replace = os.replace

    def replace_only_backups(source, destination):
        if Path(destination) == path:
            raise OSError(28, "No space left on device")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", replace_only_backups)
    before = files_under(home)
    assert "No space left" in cli("install", "gemini", status=1)
    assert files_under(home, backups=False) == before


@pytest.fixture
def fake_host(programs):
    def create(name, then=""):
        calls = programs / "calls"
        body = f"import sys\nprint(*sys.argv[1:], file=open({str(calls)!r}, 'a'))\n{then}"
        program(programs, name, body)
        return calls

    return create


def test_the_hosts_own_command_is_used_and_what_it_wrote_is_kept(fake_host):
    path = servers_file("claude-code")
    calls = fake_host("claude", f"open({str(path)!r}, 'w').write('{{\"state\": 1}}')")
    cli("install", "claude-code")
    assert list(json.loads(path.read_text())) == ["state", "mcpServers"]
    cli("uninstall", "claude-code")
    assert calls.read_text().splitlines() == [
        f"mcp add --scope user ctx-mcp -- {' '.join(launch.program())} serve",
        "mcp remove --scope user ctx-mcp",
    ]


def test_a_hosts_refusal_is_reported_and_not_overridden(home, fake_host):
    fake_host("claude", "sys.exit('blocked by policy')")
    assert "blocked by policy" in cli("install", "claude-code", status=1)
    assert files_under(home) == {}
    cli("install", "claude-code", "--direct")
    assert "ctx-mcp" in servers("claude-code")


def test_a_batch_file_is_not_given_what_cmd_would_cut(home, fake_host, monkeypatch):
    calls = fake_host("claude")
    monkeypatch.setattr("shutil.which", lambda name: str(calls.with_name(f"{name}.cmd")))
    cli("install", "claude-code", "--db", "R&D.db")
    assert not calls.exists()
    assert str(home / "R&D.db") in servers("claude-code")["ctx-mcp"]["args"]

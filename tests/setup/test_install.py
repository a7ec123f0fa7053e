import codecs
import json
import os
import shlex
from pathlib import Path

import pytest

from ctx_mcp.settings import load_settings
from ctx_mcp.setup import launch
from ctx_mcp.setup.catalog import SETUPS
from tests.setup.configs import (
    SETTINGS,
    cli,
    command_line,
    files_under,
    hooks,
    hooks_file,
    save,
    servers,
    servers_file,
)

every_host = pytest.mark.parametrize("host", SETUPS)


SAVED_AS = {
    "plain": str.encode,
    "by Notepad": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "without a last newline": lambda text: text.rstrip().encode(),
}
OWN_HOOK = {"hooks": [{"type": "command", "command": "echo 'ctx-mcp hook"}]}


@every_host
def test_an_empty_home_gets_the_entry_and_is_empty_again_after_uninstall(host, home):
    printed = cli("install", host)
    program, *arguments = command_line(host)
    assert Path(program).is_absolute() and Path(program).is_file()
    assert arguments[-1] == "serve"
    assert str(servers_file(host)) in printed and "Left for you" in printed
    cli("uninstall", host)
    assert files_under(home) == {}


@every_host
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_other_settings_stay_and_uninstall_restores_every_byte(host, saved_as, home):
    path = save(servers_file(host), SAVED_AS[saved_as](SETTINGS[host]))
    if SETUPS[host].hooks:
        save(hooks_file(host), {"hooks": {"SessionStart": [OWN_HOOK], "Stop": []}})
    before, old = files_under(home), servers(host)

    printed = cli("install", host, "--wrap", "files", "bare")

    relay = [*launch.program(), "wrap", "--name", "files", "--no-fetch-tool", "--"]
    assert command_line(host, "files") == [*relay, "npx", *old["files"]["args"]]
    assert servers(host)["files"]["timeout"] == 5
    assert servers(host)["bare"]["env"] == old["bare"]["env"]
    assert servers(host)["remote"] == old["remote"]
    assert "hunter2" not in printed
    content = path.read_bytes()
    assert content[:6] == before[path][:6]
    assert content.count(b"\r\n") == (content.count(b"\n") if saved_as == "by Notepad" else 0)
    assert path.with_name(f"{path.name}.ctx-mcp-1.bak").read_bytes() == before[path]

    cli("uninstall", host)
    assert files_under(home, backups=False) == before


@every_host
def test_the_second_time_does_nothing(host, home):
    save(servers_file(host), SETTINGS[host])
    cli("install", host, "--wrap", "files", "--db", "my.db")
    installed = files_under(home)
    assert "already installed" in cli("install", host, "--wrap", "files", "--db", "my.db")
    assert "already installed" in cli("install", host)
    assert files_under(home) == installed
    cli("uninstall", host)
    removed = files_under(home)
    assert "not installed" in cli("uninstall", host)
    assert files_under(home) == removed


@pytest.mark.parametrize(
    ("host", "old", "new"),
    [
        ("gemini", "// Mine.", "// Later."),
        ("claude-desktop", "1.50", "2.50"),
        ("codex", "# About features.", "# Later."),
    ],
)
def test_uninstall_keeps_what_the_user_changed_since(host, old, new):
    path = save(servers_file(host), SETTINGS[host])
    cli("install", host, "--wrap", "files", "bare")
    added = "\n# Next.\n[later]\nx = 1\n" if host == "codex" else ""
    save(path, path.read_text("utf-8").replace(old, new) + added)
    cli("uninstall", host)
    assert path.read_text("utf-8") == SETTINGS[host].replace(old, new) + added


@pytest.mark.parametrize(
    ("name", "message"),
    [("flies", "Choose from: bare, files"), ("remote", "not a stdio"), ("ctx-mcp", "itself")],
)
def test_a_server_that_cannot_be_wrapped_stops_the_install(name, message, home):
    save(servers_file("codex"), SETTINGS["codex"])
    before = files_under(home)
    assert message in cli("install", "codex", "--wrap", "files", name, status=1)
    assert files_under(home) == before


def test_a_dry_run_shows_the_change_and_writes_nothing(home):
    assert "+ mcp_servers.ctx-mcp: " in cli("install", "codex", "--dry-run")
    assert files_under(home) == {}


def test_claude_codes_servers_for_one_project_are_wrapped_too():
    state = {"projects": {"/p": {"mcpServers": {"db": {"command": "db", "args": []}}}}}
    path = save(servers_file("claude-code"), state)
    cli("install", "claude-code", "--wrap", "db")
    assert json.loads(path.read_text())["projects"]["/p"]["mcpServers"]["db"]["args"][-1] == "db"
    cli("uninstall", "claude-code")
    assert json.loads(path.read_text()) == state


def test_a_server_with_a_home_of_its_own_still_captures_to_this_store():
    save(servers_file("gemini"), {"mcpServers": {"db": {"command": "db", "env": {"HOME": "/db"}}}})
    cli("install", "gemini", "--wrap", "db")
    words, settings = command_line("gemini", "db"), load_settings()
    assert launch.named_file("--db", words) == str(settings.store_path)
    assert launch.named_file("--config", words) == str(settings.config_path)


def test_a_relay_that_the_user_wrote_is_left_alone():
    own = {"command": "ctx-mcp", "args": ["wrap", "--", "db"]}
    save(servers_file("gemini"), {"mcpServers": {"db": own}})
    cli("install", "gemini", "--wrap", "db")
    assert servers("gemini")["db"] == own
    cli("uninstall", "gemini")
    assert servers("gemini") == {"db": own}


def test_a_chosen_store_reaches_the_server_the_relays_and_the_hooks(home):
    save(servers_file("codex"), SETTINGS["codex"])
    cli("install", "codex", "--wrap", "files")
    cli("--db", "it's $my store.db", "install", "codex")
    start = [*launch.program(), "--db", str(home / "it's $my store.db")]
    assert command_line("codex") == [*start, "serve"]
    assert command_line("codex", "files")[: len(start) + 1] == [*start, "wrap"]
    lines = [group["hooks"][0]["command"] for groups in hooks("codex").values() for group in groups]
    slashed = [word.replace(os.sep, "/") for word in start]
    assert list(map(shlex.split, lines)) == [[*slashed, "hook", "codex"]] * 2


def test_a_moved_installation_is_mended_and_the_users_additions_stay():
    old = {"command": "/gone/ctx-mcp", "args": ["serve", "--agent-tools"], "env": {"K": "hunter2"}}
    save(servers_file("gemini"), {"mcpServers": {"ctx-mcp": old}})
    cli("install", "gemini")
    assert command_line("gemini") == [*launch.program(), "serve", "--agent-tools"]
    assert servers("gemini")["ctx-mcp"]["env"] == old["env"]
    assert "hunter2" not in cli("uninstall", "gemini")


@pytest.mark.parametrize(
    ("host", "variable", "file"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
    ],
)
def test_a_moved_host_folder_is_used_and_told_to_the_server(
    host, variable, file, home, monkeypatch
):
    monkeypatch.setenv(variable, str(home / "moved"))
    cli("install", host)
    assert servers_file(host) == home / "moved" / file
    assert servers(host)["ctx-mcp"]["env"] == {variable: str(home / "moved")}
    cli("uninstall", host)
    assert files_under(home) == {}


def test_the_packaged_windows_app_gets_the_file_that_it_reads():
    folder = Path(os.environ["LOCALAPPDATA"], "Packages/Claude_abc/LocalCache/Roaming/Claude")
    folder.mkdir(parents=True)
    cli("install", "claude-desktop")
    assert "ctx-mcp" in (folder / "claude_desktop_config.json").read_text()


def test_install_grants_no_permission_and_no_trust():
    cli("install", "claude-code")
    assert list(json.loads(hooks_file("claude-code").read_text())) == ["hooks"]
    assert list(hooks("claude-code")) == ["SessionStart"]
    cli("install", "codex")
    config = SETUPS["codex"].syntax.parse(servers_file("codex").read_text())
    assert list(config) == ["mcp_servers"] and set(servers("codex")["ctx-mcp"]) == {
        "command",
        "args",
    }
    assert "/hooks" in cli("install", "codex")


def test_the_example_is_the_entry_that_install_writes(pytestconfig):
    example = (pytestconfig.rootpath / "claude_desktop_config.example.json").read_text()
    entry = json.loads(example)["mcpServers"]["ctx-mcp"]
    cli("install", "claude-desktop")
    assert launch.own_arguments([entry["command"], *entry["args"]]) == launch.own_arguments(
        command_line("claude-desktop")
    )


def test_the_folder_of_a_settings_file_that_an_entry_names_is_created(home):
    entry = {"command": "db", "env": {"HOME": "/elsewhere"}}
    save(servers_file("gemini"), {"mcpServers": {"db": entry}})
    folder = load_settings().config_path.parent
    cli("install", "gemini", "--wrap", "db", "--dry-run")
    assert not folder.exists()
    cli("install", "gemini", "--wrap", "db")
    assert str(folder / "config.toml") in command_line("gemini", "db")
    assert folder.is_dir()

import json
import os
import re
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from ctx_mcp.settings import load_settings
from ctx_mcp.setup import launch
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import configure, python
from tests.clients import Tools, cli
from tests.programs import program
from tests.setup.configs import command_line, hooks, save, servers_file


@pytest.mark.anyio
async def test_the_desktop_entry_starts_with_nothing_and_its_run_line_reaches_its_store(home):
    cli("install", "claude-desktop", "--db", home / "my store.db")
    start, *arguments = command_line("claude-desktop")
    count = program(home, "count", "for number in range(5000): print('line', number + 1)")
    # The client adds only a few variables, as Desktop does. These keep the real AppData out.
    kept = {name: value for name, value in os.environ.items() if name.startswith("WIN")}
    server = StdioServerParameters(command=start, args=arguments, env=kept, cwd=home.anchor)
    async with Client(server) as client:
        run = re.search(r"`(.+) -- COMMAND`", client.instructions.splitlines()[0])[1]
        digest = subprocess.check_output(f"{run} -- {count}", shell=True, encoding="utf-8")
        part = await Tools(client).text("fetch_full_result", id=stubbed_entry(digest), lines="2500")
    assert "line 2500" in part


def test_without_its_script_the_module_starts_and_ignores_the_projects_files(home, monkeypatch):
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(home))
    (home / "click.py").write_text("raise SystemExit('a file of the project ran')")
    assert launch.own_arguments([*launch.program(), "serve"]) == ["serve"]
    assert b"ctx-mcp" in subprocess.check_output([*launch.program(), "--version"])


def test_moved_settings_still_exclude_a_project_once_the_environment_is_stripped(home, monkeypatch):
    def output_of(line, sent=""):
        return subprocess.check_output(line, shell=True, text=True, input=json.dumps(sent) + "\n")

    result = {"content": [{"type": "text", "text": "secret " * 9000}]}
    reply = json.dumps({"id": 1, "result": result})
    server = str(program(home, "db", f"input(); print({reply!r})"))
    save(servers_file("codex"), f"[mcp_servers.db]\ncommand = {json.dumps(server)}")
    with monkeypatch.context() as shell:
        shell.setenv("XDG_CONFIG_HOME", str(home / "my settings"))
        configure(f"exclude_projects = ['{home}']")
        cli("install", "codex", "--direct")
        run = launch.run_line(load_settings())
    cli("install", "codex", "--direct", "--wrap", "db")

    assert output_of(f"{run} -- {server}").strip() == reply
    relay = launch.shell_line(command_line("codex", "db"))
    assert output_of(relay, {"id": 1, "method": "tools/call"}).strip() == reply
    event = {"hook_event_name": "PostToolUse", "session_id": "s", "cwd": str(home)}
    call = {"tool_name": "mcp__db__read", "tool_response": result}
    assert output_of(hooks("codex")["PostToolUse"][0]["hooks"][0]["command"], event | call) == ""
    assert "The store is empty" in cli("sessions").output


def test_a_wrapped_servers_python_path_is_for_that_server_alone(home):
    save(home / "lib" / "click.py", "print('its own click')")
    start, *arguments = python("import click")
    entry = {"command": start, "args": arguments, "env": {"PYTHONPATH": str(home / "lib")}}
    path = save(servers_file("gemini"), {"mcpServers": {"db": entry}})
    cli("install", "gemini", "--wrap", "db")
    printed = subprocess.check_output(
        command_line("gemini", "db"), env=os.environ | entry["env"], input="", text=True
    )
    assert printed == "its own click\n"
    cli("uninstall", "gemini")
    assert json.loads(path.read_text()) == {"mcpServers": {"db": entry}}

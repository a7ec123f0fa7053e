import os
import re
import shlex
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from ctx_mcp.capture.hosts import launch
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.hosts.configs import command_line
from tests.clients import Tools, cli


@pytest.mark.anyio
@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
async def test_the_desktop_entry_starts_with_nothing_and_its_run_line_reaches_its_store(home):
    cli("install", "claude-desktop", "--db", home / "my store.db")
    program, *arguments = command_line("claude-desktop")
    bare = ["-i", f"HOME={home}", program, *arguments]
    async with Client(StdioServerParameters(command="/usr/bin/env", args=bare, cwd="/")) as client:
        run = re.search(r"`(.+) -- COMMAND`", client.instructions.splitlines()[0])[1]
        count = shlex.quote("i=0; while [ $i -lt 5000 ]; do i=$((i+1)); echo line $i; done")
        digest = subprocess.check_output(f"{run} -- /bin/sh -c {count}", shell=True, text=True)
        part = await Tools(client).text("fetch_full_result", id=stubbed_entry(digest), lines="2500")
    assert "line 2500" in part


def test_without_its_script_the_module_starts_and_ignores_the_projects_files(home, monkeypatch):
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(home))
    (home / "click.py").write_text("raise SystemExit('a file of the project ran')")
    assert launch.own_arguments([*launch.program(), "serve"]) == ["serve"]
    assert b"ctx-mcp" in subprocess.check_output([*launch.program(), "--version"])


def test_a_windows_hook_line_has_no_backslash_and_is_known_again(monkeypatch):
    monkeypatch.setattr(launch, "_WINDOWS", True)
    line = launch.shell_line([r"C:\Users\A B\ctx-mcp.exe", "--db", r"D:\s.db", "hook", "codex"])
    assert line == '"C:/Users/A B/ctx-mcp.exe" --db D:/s.db hook codex'
    assert launch.own_arguments(launch.shell_words(line)) == ["hook", "codex"]

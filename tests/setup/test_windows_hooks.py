"""On Windows a hook's line may be read by PowerShell, Git Bash or cmd."""

import json
import os
import shutil
import subprocess

import pytest

from ctx_mcp.setup import launch
from tests.programs import program
from tests.setup.configs import cli, hooks, hooks_file, save

SHELLS = {
    "pwsh": [shutil.which("pwsh"), "-NoProfile", "-Command"],
    "bash": [shutil.which("bash"), "-c"],
}
FOLDERS = ["Ann Lee", "R&D", "$HOME", "O'Neil", "O’Neil “x”", "a`b $c'd", "(x86);[1],@#{}", "Zoë"]
RELEASED_LINE = '"C:/Users/Ann Lee/ctx-mcp.exe" hook codex'


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    monkeypatch.setattr(launch, "_WINDOWS", True)


@pytest.mark.skipif(os.name == "nt", reason="its stand-in there, a batch file, alters arguments")
@pytest.mark.parametrize("shell", SHELLS)
def test_the_shell_starts_the_program_with_its_exact_arguments(home, shell, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("POWERSHELL_UPDATECHECK", "Off")
    if not SHELLS[shell][0]:
        pytest.skip(f"needs {shell}")
    lines, expected = [], []
    for name in FOLDERS:
        start = program(home / name, "echo", "import json, sys; print(json.dumps(sys.argv[1:]))")
        arguments = ["--db", f"C:/Users/{name}/store.db", "--", f"//server/{name}"]
        lines.append(launch.shell_line([str(start), *arguments]))
        expected.append(arguments)
    printed = subprocess.check_output([*SHELLS[shell], "\n".join(lines)])
    assert list(map(json.loads, printed.splitlines())) == expected


@pytest.mark.parametrize("name", FOLDERS)
def test_a_hook_is_known_again(monkeypatch, name):
    monkeypatch.setattr(launch, "program", lambda: [rf"C:\{name}\ctx-mcp.exe"])
    cli("install", "codex")
    assert "already installed" in cli("install", "codex")
    cli("uninstall", "codex")
    assert not hooks_file("codex").exists()


@pytest.mark.parametrize("line", [RELEASED_LINE, f"& {RELEASED_LINE}"])
def test_an_earlier_hook_is_replaced_or_removed(monkeypatch, line):
    monkeypatch.setattr(launch, "program", lambda: [r"C:\Users\Ann Lee\ctx-mcp.exe"])
    earlier = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": line}]}]}}
    save(hooks_file("codex"), earlier)
    cli("uninstall", "codex")
    assert not hooks_file("codex").exists()
    save(hooks_file("codex"), earlier)
    cli("install", "codex")
    [group] = hooks("codex")["SessionStart"]
    assert group["hooks"][0]["command"] == 'C:/"Users/Ann Lee/ctx-mcp.exe" hook codex'


def test_doctor_names_a_hook_that_powershell_cannot_run():
    cli("install", "codex")
    assert "PowerShell" not in cli("doctor")
    events = hooks("codex")
    events["SessionStart"][0]["hooks"][0]["command"] = '"ctx-mcp.exe" hook codex'
    save(hooks_file("codex"), {"hooks": events})
    assert "PowerShell cannot run a hook" in cli("doctor", status=1)

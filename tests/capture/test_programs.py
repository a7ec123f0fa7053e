"""Arguments reach a program exactly."""

import ctypes
import json
import os
import subprocess

import pytest

from ctx_mcp.capture.programs import batch_line
from ctx_mcp.setup.launch import run_unattended
from tests.capture.commands import COMMAND, ctx_mcp, script, shim, windows_only

ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
AWKWARD = [
    *("a&echo b", "a|b", "a^b", "^", "!PATH!", "<a>", "(a)", "a,b;c=d", "a b", "", "\t", "é→"),
    *('"', 'a"b', '"&echo b', 'a\\"b', '{"a": "b&c"}', "a\\", "a b\\\\", "pa$$word", "*", "~"),
]
PERCENTS = ["%PATH%", "100%", "%%", "a%20b%20c", "%1"]
IS_WINE = os.name == "nt" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


@pytest.fixture
def echo(tmp_path):
    return script(tmp_path / "echo.py", ECHO)


@pytest.fixture
def shimmed(echo, tmp_path, monkeypatch):
    """The bare name of a shim on PATH."""
    (folder := tmp_path / "Program Files (x86)").mkdir()
    (folder / "shim").write_text("npm puts a script for sh here")
    shim(folder, echo)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return "shim"


def printed(verb, *command):
    with subprocess.Popen([*COMMAND, verb, "--", *command], stdin=-1, stdout=-1) as running:
        return json.loads(running.stdout.read())


@pytest.mark.parametrize("verb", ["run", "wrap"])
def test_a_program_gets_any_argument(verb, echo):
    arguments = [*AWKWARD, *PERCENTS, "two\nlines"]
    assert printed(verb, *echo, *arguments) == arguments


@pytest.mark.parametrize("verb", ["run", "wrap"])
def test_a_shim_passes_on_what_a_shell_would_act_on(verb, shimmed):
    assert printed(verb, shimmed, *AWKWARD) == AWKWARD


@pytest.mark.skipif(IS_WINE, reason="Wine's cmd.exe expands the result of an expansion again")
def test_a_shim_passes_on_percent_signs(shimmed):
    assert printed("run", shimmed, *PERCENTS) == PERCENTS


def test_a_hosts_own_command_gets_its_arguments(shimmed):
    assert json.loads(run_unattended([shimmed, *AWKWARD], 60).stdout) == AWKWARD


def test_a_bare_name_is_not_taken_from_the_current_folder(shimmed, home):
    shim(home, script(home / "planted.py", "print('\"planted\"')"))
    assert printed("run", shimmed) == []
    assert printed("run", os.path.join(".", shimmed)) == "planted"


@windows_only
@pytest.mark.parametrize("name", ["shim", "SHIM.CMD", "shim.cmd. "])
def test_a_line_break_is_refused_before_a_shim_runs(name, shimmed):
    ran = ctx_mcp("run", name, "fine", "two\nlines")
    assert (ran.returncode, ran.stdout) == (126, b"")
    assert b"argument 2 has a line break" in ran.stderr


def test_the_line_for_microsofts_cmd():
    line = batch_line("C:\\a b\\npx.cmd", ["-y", "%PATH%", 'a\\"&b', "c\\", ""])
    assert line.partition("cmd.exe")[2] == (
        r'" /d /e:on /v:off /s /c '
        r'""C:\a b\npx.cmd" -y "%%cd:~,%PATH%%cd:~,%" "a\\""&b" "c\\" """'
    )


@pytest.mark.parametrize(
    ("path", "argument", "reason"),
    [
        ("a.cmd", "a\rb", "argument 1 has a line break"),
        ("a.cmd", "a" * 8191, "over 8,191 characters"),
        ("%TEMP%.cmd", "a", "its path"),
    ],
    ids=["return", "length", "path"],
)
def test_what_cmd_would_alter_is_refused(path, argument, reason):
    with pytest.raises(OSError, match=reason):
        batch_line(path, [argument])

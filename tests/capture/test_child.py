"""What a command or a server has started ends with `run` or `wrap`."""

import os
import signal
import subprocess
import sys

import pytest

from tests.capture.commands import COMMAND, Lifeline, patched, posix_only, python, script, shim

STUBBORN = "import signal, time; signal.signal(15, signal.SIG_IGN)\n{}time.sleep(60)"
DETACHED = "start_new_session=True" if os.name != "nt" else "creationflags=0x208"
# As on macOS: processes are listed by `ps`, and orphans go to the system.
WITHOUT_LINUX = patched("capture.descendants", _IS_LINUX=False)
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "start_new_session": True}


def starting(command, options=""):
    return f"import subprocess, time; subprocess.Popen({command}, {options})\n"


def family(kind, line, folder):
    """A command that runs on, with a descendant that holds the line and ignores SIGTERM."""
    last = script(folder / "last.py", STUBBORN.format(line.hold))
    if kind == "behind a shim":
        return [shim(folder, last)]
    if kind == "detached":
        return python(starting(last, DETACHED) + "time.sleep(60)")
    if kind == "daemon" and sys.platform == "darwin":
        pytest.skip("macOS cannot trace an orphan that has left the process group")
    parent = python(starting(last, DETACHED if kind == "daemon" else ""))
    return python(f"import subprocess, time; subprocess.run({parent}); time.sleep(60)")


@pytest.mark.parametrize("kind", ["behind a shim", "detached", "orphan", "daemon"])
@pytest.mark.parametrize("ending", ["terminate", "kill"])
@pytest.mark.parametrize("verb", ["run", "wrap"])
def test_no_descendant_is_left(verb, ending, kind, tmp_path):
    line = Lifeline()
    command = [*COMMAND, verb, *family(kind, line, tmp_path)]
    with subprocess.Popen(command, **PIPES) as running, line:
        getattr(running, ending)()


@posix_only
@pytest.mark.parametrize("kind", ["detached", "orphan"])
@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_nor_on_a_system_that_has_only_ps(ending, kind, tmp_path):
    line = Lifeline()
    command = [*WITHOUT_LINUX, "wrap", *family(kind, line, tmp_path)]
    with subprocess.Popen(command, **PIPES) as running, line:
        getattr(running, ending)()


def test_a_server_that_ignores_the_end_of_its_input_is_stopped(tmp_path):
    line = Lifeline()
    command = [*COMMAND, "wrap", *family("behind a shim", line, tmp_path)]
    with subprocess.Popen(command, **PIPES) as running, line:
        running.stdin.close()


def test_a_server_that_ends_leaves_nothing_in_the_background():
    line = Lifeline()
    server = python(starting(python(STUBBORN.format(line.hold))) + "input()")
    with subprocess.Popen([*COMMAND, "wrap", *server], **PIPES) as running, line:
        os.write(running.stdin.fileno(), b"\n")


def test_a_time_out_ends_what_is_behind_a_shim(tmp_path):
    line = Lifeline()
    command = [*COMMAND, "run", "--timeout", "4", *family("behind a shim", line, tmp_path)]
    with subprocess.Popen(command, **PIPES) as running, line:
        assert running.wait(30) == 124


@posix_only
def test_a_host_that_kills_the_process_group_leaves_nothing(tmp_path):
    line = Lifeline()
    command = [*COMMAND, "run", *family("detached", line, tmp_path)]
    with subprocess.Popen(command, start_new_session=True) as running, line:
        os.killpg(running.pid, signal.SIGKILL)


@posix_only
def test_the_command_ends_even_if_its_supervisor_is_killed_too(tmp_path):
    line = Lifeline()
    code = f"import os, pathlib; pathlib.Path('parent').write_text(str(os.getppid()))\n{line.hold}"
    command = [*COMMAND, "run", *python(STUBBORN.format(code))]
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as running, line:
        os.kill(int((tmp_path / "parent").read_text()), signal.SIGKILL)
        running.kill()


@posix_only
def test_a_command_that_may_not_be_signalled_does_not_hold_up_a_time_out():
    line = Lifeline()
    # This is what signalling `sudo` gives.
    refuse = "import ctx_mcp.capture.supervisor as s; s._send = lambda *_: False\n"
    program = python(refuse + "import ctx_mcp.__main__")
    command = [*program, "run", "--timeout", "1", *python(line.pause)]
    ran = subprocess.run(command, capture_output=True, timeout=60)
    with line:
        line.resume()
    assert ran.returncode == 124
    assert b"could not be stopped" in ran.stderr

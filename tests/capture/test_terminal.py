"""`run` on a pseudo-terminal, as a host or an interactive shell would start it."""

import os
import select
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import COMMAND, Lifeline, ctx_mcp, patched, python, script

termios = pytest.importorskip("termios", reason="needs a POSIX terminal")

ASK = "import getpass; print('got', getpass.getpass('Password: ')[::-1])\n"
SLEEP = "import time; time.sleep(60)\n"
LOG_IN = """\
import os, signal, sys
for name in ("HUP", "INT", "PIPE", "TSTP", "TTIN", "TTOU"):  # The tests may run with these ignored.
    signal.signal(getattr(signal, f"SIG{name}"), signal.SIG_DFL)
os.login_tty(0)
os.execvp(sys.argv[1], sys.argv[1:])
"""


class Terminal:
    def __init__(self, keyboard, process):
        self._keyboard, self.process = keyboard, process
        self._unread = b""

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def expect(self, text):
        """Returns what was shown up to the end of `text`."""
        while text.encode() not in self._unread:
            assert select.select([self._keyboard], [], [], 30)[0], self._unread
            more = os.read(self._keyboard, 4096)
            assert more, self._unread
            self._unread += more
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode() + text

    def echoes(self):
        return bool(termios.tcgetattr(self._keyboard)[3] & termios.ECHO)


@contextmanager
def on_terminal(*command):
    keyboard, device = os.openpty()
    with subprocess.Popen([*python(LOG_IN), *command], stdin=device) as process:
        try:
            yield Terminal(keyboard, process)
        finally:
            os.close(keyboard)
            os.close(device)
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()


def in_script(*command):
    """The shell keeps the terminal open after the command, and has no job control."""
    return on_terminal(
        "sh", "-c", '"$@"; echo "status $?."; read a; echo "read $a."', "sh", *command
    )


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setenv("PS1", "ready> ")
    with on_terminal("bash", "--norc", "--noediting", "-i", "-b") as terminal:
        terminal.expect("ready> ")
        yield terminal


@pytest.fixture
def run_line(tmp_path):
    def line(code, *options):
        return shlex.join([*COMMAND, "run", *options, *script(tmp_path / "script.py", code)])

    return line


def test_a_password_is_asked_for_and_neither_shown_nor_stored():
    with in_script(*COMMAND, "run", *python(ASK + "print('line\\n' * 5000)")) as terminal:
        terminal.expect("Password: ")
        terminal.type("secret\n")
        shown = terminal.expect("status 0.")
        assert terminal.echoes()
    assert "secret" not in shown
    assert len(shown) < 2500
    assert (
        ctx_mcp("fetch", stubbed_entry(shown)).stdout == b"got terces\n" + b"line\n" * 5000 + b"\n"
    )


def test_a_prompt_that_nobody_answers_is_announced_and_timed_out_with_the_echo_back_on():
    with in_script(*COMMAND, "run", "--timeout", "6", *python(ASK)) as terminal:
        terminal.expect("Password: ")
        assert not terminal.echoes()
        terminal.type("half a sec")
        terminal.expect("still running")
        terminal.expect("status 124.")
        assert terminal.echoes()
        terminal.type("next\n")
        terminal.expect("read next.")


@pytest.mark.parametrize("sender", ["keyboard", "kill"])
@pytest.mark.parametrize("start", ["", "import os; os.setpgid(0, 0)"], ids=["plain", "own group"])
def test_an_interrupt_reaches_the_command_once(sender, start):
    line = Lifeline()
    code = (
        f"{start}\nimport signal; signal.pthread_sigmask(signal.SIG_BLOCK, [2, 15])\n"
        f"{line.hold}print('first', signal.sigwait([2, 15]), end=' ')\n"
        "open('/dev/tty', 'w').write('?')\n"
        "print('then', signal.sigwait([2, 15]))"
    )
    with on_terminal(*COMMAND, "run", *python(code)) as terminal, line:
        if sender == "keyboard":
            terminal.type("\x03")
        else:
            terminal.process.send_signal(signal.SIGINT)
        terminal.expect("?")
        terminal.process.terminate()
        terminal.expect("first 2 then 15")


@pytest.mark.parametrize("system", ["this", "only ps"])
@pytest.mark.parametrize("ending", ["Ctrl-C", "terminate", "kill"])
def test_a_background_process_ends_with_an_interrupted_run(ending, system, shell, tmp_path):
    line = Lifeline()
    program = COMMAND if system == "this" else patched("capture.descendants", _IS_LINUX=False)
    last = shlex.join(script(tmp_path / "last.py", line.hold + SLEEP))
    command = ["sh", "-c", 'echo $$ > id; exec "$@"', "sh", *program, "run"]
    shell.type(shlex.join([*command, "sh", "-c", f"({last} &); sleep 60"]) + "\n")
    with line:
        if ending == "Ctrl-C":
            shell.type("\x03")
        else:
            number = signal.SIGKILL if ending == "kill" else signal.SIGTERM
            os.kill(int((tmp_path / "home" / "id").read_text()), number)


def test_ctrl_z_stops_the_command_and_fg_resumes_it(shell, run_line):
    line = Lifeline()
    shell.type(run_line(line.pause + "print('got', input()[::-1])") + "\n")
    with line:
        shell.type("\x1a")
        shell.expect("Stopped")
        shell.type("fg\nword\n")
        line.resume()
        shell.expect("got drow")


def test_a_command_that_suspends_itself_suspends_the_job(shell, run_line):
    shell.type(
        run_line("import signal; signal.raise_signal(signal.SIGTSTP); print('on' * 2)") + "\n"
    )
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.expect("onon")


def test_a_prompt_in_the_background_waits_for_fg_and_says_so(shell, run_line):
    shell.type(run_line(ASK) + " &\n")
    shell.expect("the command needs the terminal")
    shell.expect("Stopped")
    assert shell.echoes()
    shell.type("fg\n")
    shell.expect("Password: ")
    shell.type("secret\n")
    shell.expect("got terces")


def test_a_prompt_in_the_background_still_times_out(shell, run_line):
    shell.type(run_line(ASK, "--timeout", "4") + " &\n")
    shell.expect("Exit 124")


def test_the_rest_of_a_pipeline_keeps_the_terminal(shell, run_line):
    line = Lifeline()
    reader = '{ read a < /dev/tty; echo "read $a."; tr a-z A-Z; }'
    shell.type(f"{run_line(line.pause + ASK)} | {reader}\n")
    with line:
        shell.type("key\n")
        shell.expect("read key.")
        line.resume()
        shell.expect("Password: ")
        shell.type("secret\n")
        shell.expect("GOT TERCES")


def test_a_command_that_needs_the_terminal_at_once_is_announced_too(shell):
    shell.type(shlex.join([*COMMAND, "run", "--timeout", "4", "cat"]) + " &\n")
    shell.expect("the command needs the terminal")
    shell.expect("Exit 124")


def test_the_terminal_is_taken_back_from_a_command_that_is_stopped_while_it_has_it():
    line = Lifeline()
    take = (
        "import os, signal; signal.signal(signal.SIGTTOU, signal.SIG_IGN)\n"
        "os.setpgid(0, 0); os.tcsetpgrp(0, os.getpid())\n"
    )
    with in_script(*COMMAND, "run", *python(take + line.hold + "os.kill(0, 9)")) as terminal, line:
        terminal.expect("status 137.")
        terminal.type("next\n")
        terminal.expect("read next.")

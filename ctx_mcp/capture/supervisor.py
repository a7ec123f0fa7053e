"""Starts a command on Linux or macOS, under a forked process that can end all that it started.

Nothing runs in a process after SIGKILL, so it takes a second one to clean up. The supervisor reads
orders from one pipe, a byte each: a signal's number, or `_LET_GO`. The pipe's end counts as
SIGKILL. On another it reports two numbers: the errno of the start, and the exit status.

A command that is to use the terminal stays in the caller's process group, where prompts, Ctrl-C,
Ctrl-Z and pipelines work as they do without ctx-mcp. Any other gets a session of its own.
"""

# ruff: noqa: E402
import sys

assert sys.platform != "win32"  # Type checkers for other systems stop here.

import os
import signal
import subprocess
import termios
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from ctx_mcp.capture.descendants import adopt_orphans, descendants

_LET_GO = 0
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)
_STOP_SIGNALS = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_HANDLER_SECONDS = 0.05
"""Long enough for the main thread to note a signal that has arrived."""
_REPORT = b"%6d"
# A kill by name, as with `pkill -9`, hits the supervisor too. This shell then sees its pipe close.
_WATCHDOG = 'read -r target && { read -r _; kill -s KILL -- "$target"; }'


class ProcessTree:
    """A command and all that it starts. Create it before any thread, since it forks."""

    input: int | None

    def __init__(self, command: Sequence[str], is_server: bool, timeout: float | None) -> None:
        orders, self._orders = os.pipe()
        self._reports, reports = os.pipe()
        self.output, output = os.pipe()
        input_, self.input = os.pipe() if is_server else (None, None)
        self._supervisor = os.fork()
        if not self._supervisor:
            is_clean = False
            try:
                _close(self._orders, self._reports, self.output, self.input)
                is_clean = _Supervisor(command, input_, output, reports).serve(orders, timeout)
            except OSError as error:
                os.write(reports, _REPORT % (error.errno or 0))
            finally:
                os._exit(not is_clean)
        _close(orders, reports, output, input_)
        if number := self._next_report(default=0):
            self.let_go()
            raise OSError(number, os.strerror(number))

    def wait(self) -> int:
        """The exit status, as a shell would give it."""
        status = self._next_report(default=-signal.SIGKILL)
        return 128 - status if status < 0 else status

    def send(self, order: int) -> None:
        with suppress(OSError):
            os.write(self._orders, bytes([order]))

    def kill(self) -> None:
        self.send(signal.SIGKILL)

    def let_go(self) -> bool:
        """Stop supervising. False if a process could not be killed."""
        self.send(_LET_GO)
        with suppress(ChildProcessError):
            return os.waitstatus_to_exitcode(os.waitpid(self._supervisor, 0)[1]) != 1
        return True

    def _next_report(self, default: int) -> int:
        return int(os.read(self._reports, len(_REPORT % 0)) or default)


class _Supervisor:
    def __init__(self, command: Sequence[str], input_: int | None, output: int, reports: int):
        self._caller, self._reports = os.getppid(), reports
        self._status: int | None = None
        self._known: set[int] = set()
        self._received: set[int] = set()
        # These are caught rather than ignored, since the command would inherit the ignoring.
        for number in (*_KEYBOARD_SIGNALS, *_STOP_SIGNALS, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda received, _: self._received.add(received))
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._terminal = _Terminal.open() if input_ is None else None
        if not self._terminal:
            os.setsid()
        adopt_orphans()
        # This comes first: job control could stop it along with the command, halfway started.
        self._watchdog: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._command = subprocess.Popen(
            command,
            stdin=input_,
            stdout=output,
            stderr=output if input_ is None else None,
            start_new_session=not self._terminal,
            # The command inherits the descriptors that we were given, as for `<(…)` or make.
            close_fds=False,
        )
        self._received.clear()
        _close(input_, output)
        if self._watchdog and self._watchdog.stdin:
            with suppress(OSError):
                os.write(self._watchdog.stdin.fileno(), b"%d\n" % self._target)
        self._report(0)

    def serve(self, orders: int, timeout: float | None) -> bool:
        """False if a process could not be killed."""
        reaper = threading.Thread(target=self._reap)
        reaper.start()
        if timeout:  # A caller that job control has stopped could not keep its own time limit.
            threading.Timer(timeout, _send, (self._caller, signal.SIGCONT)).start()
        at_end = bytes([signal.SIGKILL])
        while (order := ord(os.read(orders, 1) or at_end)) not in (_LET_GO, signal.SIGKILL):
            self._pass_on(order)
        is_clean = order == _LET_GO or self._kill_all()
        if self._watchdog:
            self._watchdog.kill()
        if order != _LET_GO:
            reaper.join(1)
        if self._terminal and (order != _LET_GO or (self._status or 0) < 0):
            self._terminal.restore()
        return is_clean

    @property
    def _target(self) -> int:
        """The command's process group if it has its own, in the form that `kill` takes."""
        with suppress(OSError):
            if self._terminal and os.getpgid(self._command.pid) == os.getpgrp():
                return self._command.pid
        return -self._command.pid

    def _pass_on(self, number: int) -> None:
        """Signal the command and its process group, but not the caller's other processes."""
        targets = {id for id, group in self._find().items() if group == os.getpgrp()}
        targets.add(self._target)
        if number in _KEYBOARD_SIGNALS and number in self._received:
            # Our own group has it, and many programs take a second Ctrl-C as "skip clean-up".
            targets = {target for target in targets if target < 0}
            self._received.discard(number)
        for each in (number, signal.SIGCONT):
            for target in targets:
                _send(target, each)

    def _kill_all(self) -> bool:
        killed: dict[int, bool] = {}
        found = self._find()
        _send(self._target, signal.SIGKILL)
        while fresh := [id for id in found if id not in killed]:
            killed |= {id: _send(id, signal.SIGKILL) for id in fresh}
            found = self._find()
        return all(killed.values())

    def _find(self) -> dict[int, int]:
        """Each descendant's process group. They are remembered, in case their parents end."""
        # A group that the caller does not lead may hold other programs' orphans, so it is left out.
        found = descendants(self._known, self._caller if self._terminal else self._command.pid)
        groups = {each.id: each.group for each in found if each.id != self._caller}
        self._known = set(groups)
        return groups

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while True:
                id, status = os.waitpid(-1, os.WUNTRACED)
                if id != self._command.pid or self._status is not None:
                    continue
                if not os.WIFSTOPPED(status):
                    self._status = os.waitstatus_to_exitcode(status)
                    self._report(self._status)
                elif self._stopped_alone(os.WSTOPSIG(status)) and self._is_foreground():
                    # A command may suspend itself alone, and the shell watches only the caller.
                    _send(self._caller, signal.SIGTSTP)

    def _stopped_alone(self, number: int) -> bool:
        """Ctrl-Z reaches this process too. Repeating it could stop a job that `fg` has resumed."""
        time.sleep(_HANDLER_SECONDS)
        is_alone = number in _STOP_SIGNALS and number not in self._received
        self._received.discard(number)
        return is_alone

    def _is_foreground(self) -> bool:
        return self._target > 0 and self._terminal is not None and self._terminal.is_ours()

    def _report(self, number: int) -> None:
        with suppress(OSError):
            os.write(self._reports, _REPORT % number)


class _Terminal:
    """The controlling terminal, and its state before the command ran."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._modes = descriptor, termios.tcgetattr(descriptor)
        self._foreground = os.tcgetpgrp(descriptor)

    @classmethod
    def open(cls) -> "_Terminal | None":
        with suppress(OSError, termios.error):
            return cls(os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK))
        return None

    def is_ours(self) -> bool:
        with suppress(OSError):
            return os.tcgetpgrp(self._descriptor) == os.getpgrp()
        return False

    def restore(self) -> None:
        """Turn the echo back on after a prompt that was cut short, and drop what was typed."""
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        with suppress(OSError, termios.error):
            try:
                os.killpg(os.tcgetpgrp(self._descriptor), 0)
            except ProcessLookupError:  # An interactive shell was killed while it had the terminal.
                os.tcsetpgrp(self._descriptor, self._foreground)
            if (
                # Modes without echo were another program's, such as a pager's in the pipeline.
                self._modes[3] & termios.ECHO
                and self.is_ours()
                and termios.tcgetattr(self._descriptor) != self._modes
            ):
                termios.tcflush(self._descriptor, termios.TCIFLUSH)
                termios.tcsetattr(self._descriptor, termios.TCSANOW, self._modes)


def _send(target: int, number: int) -> bool:
    """False if the process is another user's, as under `sudo`."""
    try:
        os.kill(target, number)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def _close(*descriptors: int | None) -> None:
    for descriptor in descriptors:
        if descriptor is not None:
            os.close(descriptor)

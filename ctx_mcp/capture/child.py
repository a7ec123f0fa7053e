"""What `run` and `wrap` share: the child process, timers, and writing to the host's pipes."""

import errno
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctx_mcp.errors import CtxError

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
# Nothing in this process runs after SIGKILL. This shell sees its pipe close, and kills the child.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$0"'


class CannotStart(CtxError):
    def __init__(self, program: str, error: OSError) -> None:
        needs_shell = " " in program or "=" in program or error.errno == errno.ENOEXEC
        advice = "To run it in a shell, use `sh -c`." if needs_shell else "Check its name and PATH."
        super().__init__(f"Cannot run {program}: {error.strerror}. {advice}")
        self.status = 127 if isinstance(error, FileNotFoundError) else 126


class Child:
    """Signals to this process go on to the child. Create it on the main thread."""

    def __init__(
        self, command: Sequence[str], grace: float, stdin: int | None, stderr: int | None
    ) -> None:
        self.interrupted = False
        self._grace = grace
        self._watchdog: subprocess.Popen[bytes] | None = None
        # Windows finds `npx.cmd` only by its whole name.
        program = (sys.platform == "win32" and shutil.which(command[0])) or command[0]
        try:
            self.process = subprocess.Popen(
                [program, *command[1:]],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
                # The child inherits the descriptors that we were given, as for `<(…)` or make.
                close_fds=sys.platform == "win32",
            )
        except OSError as error:
            raise CannotStart(command[0], error) from error
        known = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
        self._signals = [each for each in known if signal.getsignal(each) != signal.SIG_IGN]
        for number in self._signals:
            signal.signal(number, lambda received, _: self.stop(received))
        if sys.platform != "win32":
            with suppress(OSError):
                self._watchdog = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, str(self.process.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )

    def wait(self) -> int:
        """The exit status, as a shell would give it."""
        status = self.process.wait()
        return 128 - status if status < 0 else status

    def stop(self, number: int = signal.SIGTERM) -> None:
        """Ask the child to end, and kill it if it has not within the grace period."""
        if self.process.returncode is None:
            self.interrupted = True
            self._send(number)
            call_later(self._grace, self.kill)

    def kill(self) -> None:
        self._send(getattr(signal, "SIGKILL", signal.SIGTERM))

    def let_go(self) -> None:
        """Restore default signal handling, and let the child's background processes live on."""
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()

    def _send(self, number: int) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                tree = ["taskkill", "/F", "/T", "/PID", str(self.process.pid)]
                subprocess.run(tree, capture_output=True)
            else:
                os.killpg(self.process.pid, number)


def call_later(seconds: float, action: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()


def seconds_to_wait(byte_count: int) -> float:
    """How long to wait for the store before doing without it, since the host is waiting too."""
    return 10 + byte_count / 2_000_000


def write_all(descriptor: int, data: bytes) -> None:
    """Write all of `data`, even to a pipe that the host left non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def warn(message: str) -> None:
    with suppress(OSError):
        write_all(2, f"ctx-mcp: {message}\n".encode(errors="replace"))

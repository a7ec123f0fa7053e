"""What `run` and `wrap` share: the child process, timers, and writing to the host's pipes."""

import errno
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from ctx_mcp.errors import CtxError

if sys.platform == "win32":
    from ctx_mcp.capture.windows_job import ProcessTree
else:
    from ctx_mcp.capture.supervisor import ProcessTree

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_STORE_SECONDS = 10
_WANTS_TERMINAL = ("SIGTTIN", "SIGTTOU")


class CannotStart(CtxError):
    def __init__(self, program: str, error: OSError) -> None:
        if error.errno == errno.EINVAL:
            advice = "Name the program that it starts instead."
        elif sys.platform == "win32":
            advice = "Check its name and PATH. A program in this folder needs `.\\` before it."
        elif " " in program or "=" in program or error.errno == errno.ENOEXEC:
            advice = "To run it in a shell, use `sh -c`."
        else:
            advice = "Check its name and PATH."
        super().__init__(f"Cannot run {program}: {error.strerror}. {advice}")
        self.status = 127 if isinstance(error, FileNotFoundError) else 126


class Child:
    """Signals to this process go on to the child. Create it on the main thread, before any other.

    A server reads from `input`, and keeps its standard error. Any other command shares this
    process's input and terminal, and its standard error goes to `output` too.
    """

    def __init__(
        self, command: Sequence[str], grace: float, is_server: bool, timeout: float | None = None
    ) -> None:
        self.interrupted = self.timed_out = self._has_ended = False
        self._grace = grace
        self._signals: list[int] = []
        began = time.monotonic()
        _fill_closed_streams()
        if not is_server:  # The command may ask for the terminal at once.
            self._handle(_WANTS_TERMINAL, self._wait_for_terminal)
        try:
            self._tree = ProcessTree(command, is_server, timeout)
        except OSError as error:
            raise CannotStart(command[0], error) from error
        self.input, self.output = self._tree.input, self._tree.output
        self._handle(_PASSED_ON, self.stop)
        if timeout:
            call_later(began + timeout - time.monotonic(), self._time_out)

    def wait(self) -> int:
        """The exit status, as a shell would give it."""
        status = self._tree.wait()
        self._has_ended = True
        return status

    def stop(self, number: int = signal.SIGTERM) -> None:
        """Ask the child to end, and kill it if it has not within the grace period."""
        if not self._has_ended:
            self.interrupted = True
            self._tree.send(number)
            call_later(self._grace, self.kill)

    def kill(self) -> None:
        """Kill the child and all that it started."""
        self._tree.kill()

    def let_go(self) -> None:
        """Restore default signal handling, and let what was not killed live on."""
        for number in self._signals:
            signal.signal(number, signal.SIG_DFL)
        if not self._tree.let_go():
            warn("a process that runs as another user could not be stopped.")

    def _handle(self, names: Sequence[str], action: Callable[[int], None]) -> None:
        for number in (getattr(signal, name) for name in names if hasattr(signal, name)):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda received, _: action(received))
                self._signals.append(number)

    def _time_out(self) -> None:
        self.timed_out = not self._has_ended
        self.stop()

    def _wait_for_terminal(self, number: int) -> None:
        """Stop along with the command, as any background job does, but say why."""
        if sys.platform != "win32" and not self.interrupted:
            handler = signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # Writing may raise it again.
            warn("the command needs the terminal, and is stopped until it is in the foreground.")
            signal.signal(signal.SIGTTOU, handler)
            handler = signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            signal.signal(number, handler)


def _fill_closed_streams() -> None:
    """After `2>&-`, the next pipe or file opened would become standard error, and get warnings."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        pass
    os.close(descriptor)


def call_later(seconds: float, action: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()


def seconds_to_wait(byte_count: int) -> float:
    """How long to wait for the store before doing without it, since the host is waiting too."""
    return _STORE_SECONDS + byte_count / 2_000_000


def write_all(descriptor: int, data: bytes) -> None:
    """Write all of `data`, even to a pipe that the host left non-blocking."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def write_text(descriptor: int, text: str) -> None:
    data = text.encode(errors="replace")
    if sys.platform == "win32" and os.isatty(descriptor):
        # A console reads plain bytes in its own code page. This kind of file converts them.
        with open(descriptor, "wb", closefd=False) as console:
            console.write(data)
    else:
        write_all(descriptor, data)


def warn(message: str) -> None:
    with suppress(OSError):
        write_text(2, f"ctx-mcp: {message}\n")

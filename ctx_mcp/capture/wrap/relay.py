"""Carries lines between the host and the server, until either of them ends."""

import subprocess
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from ctx_mcp.capture.child import Child, call_later, write_all
from ctx_mcp.settings import Settings

_GRACE_SECONDS = 1.5
"""Less than the 2 s that clients give this process before they send the next signal."""
_EXIT_SECONDS, _ANSWER_SECONDS = 3, 30
"""How long a server may run on after the host's last request, without and with answers due."""
_BUFFER_BYTES = 2**16


def wrap(
    settings: Settings, command: Sequence[str], name: str | None, threshold: int, offer_fetch: bool
) -> int:
    """Returns the server's exit status."""
    child = Child(command, _GRACE_SECONDS, stdin=subprocess.PIPE, stderr=None)
    # The store's modules load while the server starts.
    from ctx_mcp.capture.wrap.storing import ResultStore
    from ctx_mcp.capture.wrap.traffic import Traffic

    server_input, server_output = child.process.stdin, child.process.stdout
    assert server_input and server_output
    to_host = _Outlet(1, on_broken=child.stop)
    to_server = _Outlet(server_input.fileno(), on_broken=lambda: None)
    store = ResultStore(settings, threshold, name, Path(command[0]).stem)
    traffic = Traffic(store, offer_fetch, to_host.send, to_server.send)

    def carry_requests() -> None:
        _each_line(0, traffic.from_host if store.is_allowed else to_server.send)
        traffic.wait_for_own_work()
        to_server.close(server_input)
        call_later(_ANSWER_SECONDS if traffic.awaits_answers else _EXIT_SECONDS, child.stop)

    answering = threading.Lock()

    def from_server(line: bytes) -> None:
        with answering:
            (traffic.from_server if store.is_allowed else to_host.send)(line)

    answers = threading.Thread(
        target=_each_line, args=(server_output.fileno(), from_server), daemon=True
    )
    answers.start()
    threading.Thread(target=carry_requests, daemon=True).start()

    status = child.wait()
    child.kill()
    child.let_go()
    # The pipe ends now, unless a process that left the server's group still holds it.
    answers.join(_GRACE_SECONDS)
    while answers.is_alive() and answering.locked():
        answers.join(_GRACE_SECONDS)
    traffic.wait_for_own_work()
    store.close()
    return status


def _each_line(descriptor: int, handle: Callable[[bytes], None]) -> None:
    with suppress(OSError), open(descriptor, "rb", _BUFFER_BYTES, closefd=False) as lines:
        for line in lines:
            handle(line)


class _Outlet:
    """Writes whole lines, from any thread."""

    def __init__(self, descriptor: int, on_broken: Callable[[], None]) -> None:
        self._descriptor: int | None = descriptor
        self._on_broken = on_broken
        self._writing = threading.Lock()

    def send(self, line: bytes) -> None:
        with self._writing:
            try:
                if self._descriptor is not None:
                    write_all(self._descriptor, line)
            except OSError:
                self._descriptor = None
                self._on_broken()

    def close(self, stream: IO[bytes]) -> None:
        with self._writing:
            self._descriptor = None
            stream.close()

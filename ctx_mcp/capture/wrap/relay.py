"""Carries lines between the host and the server, until either of them ends."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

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
    child = Child(command, _GRACE_SECONDS, is_server=True)
    # The store's modules load while the server starts.
    from ctx_mcp.capture.wrap.storing import ResultStore
    from ctx_mcp.capture.wrap.traffic import Traffic

    assert child.input is not None
    to_host = _Outlet(1, on_broken=child.stop)
    to_server = _Outlet(child.input, on_broken=lambda: None)
    store = ResultStore(settings, threshold, name, Path(command[0]).stem)
    traffic = Traffic(store, offer_fetch, to_host.send, to_server.send)

    def carry_requests() -> None:
        _each_line(0, traffic.from_host if store.is_allowed else to_server.send)
        traffic.wait_for_own_work()
        to_server.close()
        call_later(_ANSWER_SECONDS if traffic.awaits_answers else _EXIT_SECONDS, child.stop)

    answering = threading.Lock()

    def from_server(line: bytes) -> None:
        with answering:
            (traffic.from_server if store.is_allowed else to_host.send)(line)

    answers = threading.Thread(target=_each_line, args=(child.output, from_server), daemon=True)
    answers.start()
    threading.Thread(target=carry_requests, daemon=True).start()

    status = child.wait()
    child.kill()
    child.let_go()
    # The pipe ends now, unless a process that could not be killed still holds it.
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
        self._descriptor, self._is_open = descriptor, True
        self._on_broken = on_broken
        self._writing = threading.Lock()

    def send(self, line: bytes) -> None:
        with self._writing:
            try:
                if self._is_open:
                    write_all(self._descriptor, line)
            except OSError:
                self._is_open = False
                self._on_broken()

    def close(self) -> None:
        with self._writing:
            self._is_open = False
            os.close(self._descriptor)

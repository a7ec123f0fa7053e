"""Runs a command, stores all that it prints, and shows a digest where that is long."""

import subprocess
import threading
from collections.abc import Sequence

from ctx_mcp.capture.child import Child, call_later, warn
from ctx_mcp.settings import Settings

TIMED_OUT = 124

_GRACE_SECONDS = 5


def run(settings: Settings, command: Sequence[str], threshold: int, timeout: float | None) -> int:
    """Returns the status to exit with."""
    child = Child(command, _GRACE_SECONDS, stdin=None, stderr=subprocess.STDOUT)
    timed_out = threading.Event()

    def time_out() -> None:
        if child.process.returncode is None:
            timed_out.set()
            child.stop()

    if timeout:
        call_later(timeout, time_out)
    # The store's modules load while the command runs.
    from ctx_mcp.capture.run_output import Output

    output = Output(settings, child)
    status = child.wait()
    if child.interrupted:
        child.kill()
    child.let_go()
    complete = output.close()
    status = TIMED_OUT if timed_out.is_set() else status
    output.deliver(threshold, failed=status != 0, partial=not complete)
    if timed_out.is_set():
        warn(f"the command was stopped after {timeout:g} s. Its output up to then is above.")
    elif not complete:
        warn("the command left a process running, whose further output is not kept.")
    return status or int(output.is_undelivered)

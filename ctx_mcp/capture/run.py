"""Runs a command, stores all that it prints, and shows a digest where that is long."""

from collections.abc import Sequence

from ctx_mcp.capture.child import Child, warn
from ctx_mcp.settings import Settings

TIMED_OUT = 124

_GRACE_SECONDS = 5


def run(settings: Settings, command: Sequence[str], threshold: int, timeout: float | None) -> int:
    """Returns the status to exit with."""
    child = Child(command, _GRACE_SECONDS, is_server=False, timeout=timeout)
    # The store's modules load while the command runs.
    from ctx_mcp.capture.run_output import Output

    output = Output(settings, child)
    status = child.wait()
    output.progress.end()
    # What a command leaves running when it ends by itself, such as a build daemon, lives on.
    if child.interrupted:
        child.kill()
    child.let_go()
    complete = output.close()
    status = TIMED_OUT if child.timed_out else status
    output.deliver(threshold, failed=status != 0, partial=not complete)
    if child.timed_out:
        warn(f"the command was stopped after {timeout:g} s. Its output up to then is above.")
    elif not complete:
        warn("the command left a process running, whose further output is not kept.")
    return status or int(output.is_undelivered)

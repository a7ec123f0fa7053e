"""Runs ctx-mcp commands and kills them after a given time: a line in, a line out for each.

It forks with the imports done, so that the kills land in the work and not in Python's start.
"""

import json
import os
import signal
import sys
import time
from importlib import import_module

from ctx_mcp.cli import main
from ctx_mcp.sources.files import lines
from ctx_mcp.sync import parsing

if __name__ == "__main__":
    for module in ("ctx_mcp.cli.sync", "ctx_mcp.capture.run", "filelock", "importlib.metadata"):
        import_module(module)
    parsing.STEP_BYTES = lines.STEP_BYTES = 10_000
    for line in sys.stdin:
        arguments, lifetime = json.loads(line)
        with open(sys.argv[1], "wb") as output:
            began = time.monotonic()
            if not (child := os.fork()):
                os.dup2(output.fileno(), 1)
                main(arguments)
        if lifetime is not None:
            time.sleep(lifetime)
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps([status, time.monotonic() - began]), flush=True)

import json
import subprocess
from contextlib import ExitStack

import pytest

from tests.capture.commands import COMMAND, python

# It sends back the `reply` in each request, so that a test plays both ends of the wire.
MIRROR = """\
import json, sys
for line in sys.stdin.buffer:
    try:
        message = json.loads(line)
        reply = (message[0] if isinstance(message, list) else message)["reply"].encode()
    except Exception:
        reply = line
    sys.stdout.buffer.write(reply)
"""


class Wire:
    def __init__(self, process):
        self.process = process

    def exchange(self, line):
        self.process.stdin.write(line)
        self.process.stdin.flush()
        return self.process.stdout.readline()

    def ask(self, method, params, result):
        """What arrives when the server answers with `result`."""
        reply = json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}) + "\n"
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params, "reply": reply}
        return json.loads(self.exchange(json.dumps(request).encode() + b"\n"))["result"]

    def call(self, result, tool="read"):
        return self.ask("tools/call", {"name": tool}, result)

    def finish(self):
        """Returns standard error."""
        return self.process.communicate(timeout=30)[1].decode()


@pytest.fixture
def start_relay():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as stack:

        def start(*options, server=MIRROR, **popen_options):
            command = [*COMMAND, "wrap", *options, "--", *python(server)]
            process = stack.enter_context(subprocess.Popen(command, **pipes, **popen_options))
            stack.callback(process.terminate)
            return Wire(process)

        yield start

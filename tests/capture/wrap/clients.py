"""The SDK's client, which is strict about output schemas."""

import os
import re
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters, stdio_client

from tests.capture.commands import COMMAND

SDK_SERVER = [sys.executable, str(Path(__file__).with_name("sdk_server.py"))]
WRAP = [*COMMAND, "wrap", "--"]


def connect(command, **options):
    parameters = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
    return Client(stdio_client(parameters, errlog=sys.__stderr__), **options)


async def page_through(client, entry):
    """Follows the call that each answer ends with."""
    pages, offset = [], 0
    while True:
        arguments = {"id": entry, "offset": offset, "max_bytes": 30_000}
        answer = (await client.call_tool("fetch_full_result", arguments)).content[0].text
        page, _, ending = answer.split(":]\n", 1)[1].rpartition("\n")
        pages.append(page)
        if ending == "[End]":
            return "".join(pages)
        offset = int(re.search(r"offset=(\d+)", ending)[1])

import json
import os
import subprocess

import pytest

from tests.clients import COMMAND, cli, connected_over_stdio
from tests.transcripts import ClaudeSession

NAMES = [
    *("fetch_full_result", "search_history", "summarize_history", "read_session"),
    *("get_session_usage", "list_sessions", "file_history"),
]


@pytest.mark.anyio
async def test_read_only_tools_in_under_six_kilobytes():
    async with connected_over_stdio() as tools:
        listing = await tools.client.list_tools()
    assert [tool.name for tool in listing.tools] == NAMES
    assert all(tool.annotations.read_only_hint and not tool.output_schema for tool in listing.tools)
    assert len(json.dumps(listing.model_dump(by_alias=True, exclude_none=True, mode="json"))) < 6000


@pytest.mark.parametrize("protocol", ["2024-11-05", "2025-11-25"])
def test_only_protocol_is_printed_and_the_server_ends_with_its_input(home, protocol):
    session = ClaudeSession(home)
    call_id = session.bash("ls", "a file")
    session.append("a bad line")
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": protocol, "capabilities": {}, "clientInfo": client}
    environment = {name: value for name, value in os.environ.items() if name != "PATH"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, cwd=home.anchor, env=environment, text=True, **pipes) as server:

        def send(method, params, **id):
            print(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}),
                file=server.stdin,
                flush=True,
            )
            return json.loads(server.stdout.readline()) if id else None

        assert send("initialize", hello, id=1)["result"]["protocolVersion"] == protocol
        send("notifications/initialized", {})
        fetched = send("tools/call", {"name": NAMES[0], "arguments": {"id": call_id}}, id=2)
        assert "a file" in fetched["result"]["content"][0]["text"]
        assert NAMES[0] in send("tools/call", {"name": "fetch"}, id=3)["error"]["message"]
        assert server.communicate(timeout=60) == ("", "")
    assert server.returncode == 0


def test_the_demo_shows_three_tools_and_leaves_the_home_folder_alone(home):
    shown = subprocess.run([*COMMAND, "demo"], capture_output=True, text=True, check=True).stdout
    assert "assert Decimal('8.75') == Decimal('8.74')" in shown
    assert "Never change the database schema" in shown
    assert "Cost: $" in shown
    assert not list(home.iterdir())


def test_the_demo_ends_quietly_if_nobody_reads_it():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "demo"], **pipes) as demo:
        demo.stdout.close()
        assert demo.stderr.read() == b""


def test_help_lists_every_command_without_the_slow_imports():
    assert "forget" in cli("--help").stdout
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert not imported & {"mcp", "anthropic", "genai_prices", "rich", "jinja2"}

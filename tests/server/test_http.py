import os
import re
import stat
import subprocess
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.clients import COMMAND, Tools, cli
from tests.transcripts import ClaudeSession

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.fixture
def served():
    command = [*COMMAND, "serve", "--http", "--port", "0", "--allow-host", "store.example"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url, file = re.match(r"Serving (\S+)\. .* in (.*)", server.stderr.readline()).groups()
            yield url, Path(file)
        finally:
            server.terminate()


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_client_with_the_token_gets_its_answer(home, served, mode):
    url, token_file = served
    call_id = ClaudeSession(home).bash("ls", "over the wire")
    headers = {"Authorization": f"Bearer {token_file.read_text()}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        assert "over the wire" in await Tools(client).text("fetch_full_result", id=call_id)


def test_the_token_the_host_and_the_origin_are_checked(served):
    url, token_file = served
    assert url.startswith("http://127.0.0.1:")
    assert os.name == "nt" or stat.S_IMODE(token_file.stat().st_mode) == 0o600
    token = {"Authorization": f"Bearer {token_file.read_text()}"}

    def status(headers):
        accept = {"Accept": "application/json, text/event-stream"}
        return httpx2.post(url, json=HELLO, headers=accept | headers, timeout=60).status_code

    assert status({}) == status({"Authorization": "Bearer wrong"}) == 401
    assert status(token) == status(token | {"Host": "store.example:443"}) == 200
    assert status(token | {"Host": "other.example"}) == 421
    assert status(token | {"Origin": "https://other.example"}) == 403


@pytest.mark.parametrize("token", ["", "short"])
def test_there_is_no_serving_without_a_real_token(monkeypatch, token):
    monkeypatch.setenv("CTX_MCP_TOKEN", token)
    assert "at least 16 characters" in cli("serve", "--http", status=1).stderr

"""What a fetch says beside the text: where a call's result is, and why there is no text."""

import json

import pytest

from tests.clients import cli, cli_json, connected
from tests.transcripts import ClaudeSession

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


def entries(kind):
    rows = map(json.loads, cli("export").stdout.splitlines())
    return [row["entry"]["id"] for row in rows if row.get("entry", {}).get("kind") == kind]


def test_a_call_names_its_own_result_where_ids_are_reused(home):
    session = ClaudeSession(home)
    session.bash("first", "one", call_id="same")
    session.call("Bash", {"command": "interrupted"}, "same")
    session.bash("third", "three", failed=True, call_id="same")
    calls, results = entries("call"), entries("result")
    assert [cli_json("fetch", id)["result"] for id in calls] == [results[0], None, results[1]]
    fetched = cli("fetch", calls[2])
    assert fetched.stdout == '{"command":"third"}'
    assert f"Its result: {results[1]} (failed, 5 bytes)" in fetched.stderr
    assert "No result is stored" in cli("fetch", calls[1]).stderr


@pytest.mark.parametrize(
    ("block", "kind", "reason"),
    [
        ({"type": "thinking", "thinking": "", "signature": "c2ln"}, "thinking", "encrypted"),
        ({"type": "redacted_thinking", "data": "c2ln"}, "thinking", "encrypted"),
        ({"type": "thinking", "thinking": ""}, "thinking", "withheld"),
        ({"type": "text", "text": ""}, "assistant", "no text in its transcript or export"),
    ],
)
def test_an_empty_part_of_a_reply_says_why(home, block, kind, reason):
    ClaudeSession(home).assistant([block])
    fetched = cli("fetch", *entries(kind))
    assert fetched.stdout == "" and reason in fetched.stderr


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "the tool returned no output"),
        ([IMAGE], "it holds only 1 image"),
        ([{"type": "tool_reference", "tool_name": "Grep"}], "it only loaded tools: Grep"),
    ],
)
async def test_an_empty_result_says_why(home, content, reason):
    call_id = ClaudeSession(home).tool("Look", {}, content)
    async with connected() as tools:
        assert f"[Empty: {reason}.]" in await tools.text("fetch_full_result", id=call_id)

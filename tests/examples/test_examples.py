import re
import subprocess
import sys

import pytest

from tests.agent.agents import output, stored_totals, texts
from tests.agent.test_tool_runner import fetch_the_stub, repeat_the_result
from tests.messages_api.server import MessagesApi, say, think, use
from tests.released.archives import RELEASES, TODAY, unpacked

DISHES = "Sushi, ramen, tempura, yakitori, tonkatsu, udon, miso soup and mochi."


@pytest.fixture
def api():
    with MessagesApi() as server:
        yield server


@pytest.fixture(params=[*RELEASES, TODAY])
def run(request, tmp_path):
    examples = unpacked(request.param, tmp_path) / "examples"

    def run(example, api, *arguments, typed=""):
        command = [sys.executable, examples / example, "--base-url", api.url, *arguments]
        done = subprocess.run(command, input=typed, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


def test_the_chat_remembers_across_a_restart(api, run):
    api.script += [[say(DISHES)], [say("Yakitori and tonkatsu.")]]
    assert DISHES in run("chat.py", api, "--model", "qwen3", typed="name eight Japanese dishes\n")
    printed = run("chat.py", api, "--model", "qwen3", typed="which of them have meat?\n\n")
    assert texts(api.last["messages"]) == [
        "name eight Japanese dishes",
        DISHES,
        "which of them have meat?",
    ]
    assert "2 messages remembered" in printed
    assert "Yakitori and tonkatsu." in printed
    assert "Requests so far: 2, for an unknown price" in printed


def test_the_tool_agent_fetches_what_a_stub_left_out(api, run, home):
    (home / "big.log").write_text(output(90_000))
    api.script += [[use("read", path="../secret")], [think("Hm"), use("read", path="big.log")]]
    api.script += [fetch_the_stub, repeat_the_result]
    printed = run("tool_agent.py", api, "What is on line 2000?")
    assert "row 1999 holds" in printed
    assert b"outside the project" in api.received[1].raw
    assert len(api.received[-1].raw) < 30_000
    assert stored_totals(re.search(r"ctx-mcp usage (\S+)", printed)[1]) == api.served


def test_the_mcp_agent_keeps_its_history_in_the_store(api, run):
    api.script += [[say(DISHES)], [think("Hm"), use("search_history", query="yakitori")]]
    api.script.append(repeat_the_result)
    assert DISHES in run("mcp_agent.py", api, "Name eight Japanese dishes")
    assert "tonkatsu" in run("mcp_agent.py", api, "Did I ask about yakitori?")
    assert len(api.last["messages"]) == 5
    assert stored_totals("mcp-agent") == api.served

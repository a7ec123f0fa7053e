"""The programs and names in a release's docs still work, and so do today's.

`tests/examples` runs each release's examples.
"""

import json
import re
from importlib import import_module

import pytest

from ctx_mcp.cli import main
from ctx_mcp.context.plan import Options
from ctx_mcp.tools.catalog import AGENT_TOOLS, TOOLS
from tests.agent.agents import stored_totals
from tests.messages_api.server import say, use
from tests.released.archives import RELEASES, TODAY, unpacked

# What the second example of agents.md leaves to its reader.
LEFT_TO_THE_READER = '''
from anthropic import beta_tool
from tests.agent.agents import READ

@beta_tool
def read(path: str) -> str:
    """Read a file."""
'''
ELLIPSIS = 'model="claude-opus-5-5", max_tokens=99, messages=[{"role": "user", "content": "Hi"}])'


@pytest.fixture(params=[*RELEASES, TODAY])
def folder(request, tmp_path):
    return unpacked(request.param, tmp_path)


def programs(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)


def table_rows(page, header):
    table = page.read_text("utf-8").partition(header)[2].partition("\n\n")[0]
    return [re.split(r" \| ", row.strip("| ")) for row in table.splitlines()[2:]]


def test_the_middlewares_programs_run(folder, api, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    api.script += [[say("Sushi.")], [use("fetch_full_result", id="unknown")]]
    first, managed = programs(folder / "docs/agents.md")
    names = {}
    exec(first + LEFT_TO_THE_READER, names)
    names["client"].close()
    exec(managed.replace("...)", ELLIPSIS), names)
    names["client"].close()
    assert "Nothing in this conversation" in names["results"][0]["content"]
    assert [stored_totals(name)["requests"] for name in ("support-42", "job-7")] == [1, 1]
    [one_line] = programs(folder / "README.md")
    exec(one_line, names)
    names["client"].close()


def test_the_planners_program_prints_what_it_says(folder, capsys):
    [program] = programs(folder / "docs/context-engine.md")
    exec(program, {})
    assert capsys.readouterr().out == "[2, 4, 6, 8]\n"


def test_each_technique_lives_in_the_module_that_is_named(folder):
    rows = table_rows(folder / "docs/context-engine.md", "| Module |")
    assert len(rows) == 8
    for modules, functions in rows:
        homes = [f"ctx_mcp.context.{name}" for name in re.findall(r"`(\w+)`", modules)]
        for name in re.findall(r"`(\w+)`", functions):
            found = [getattr(import_module(home), name, None) for home in homes]
            assert any(getattr(each, "__module__", None) in homes for each in found), name


def test_each_option_of_a_plan_exists(folder):
    rows = table_rows(folder / "docs/context-engine.md", "| Option |")
    named = {name for row in rows for name in re.findall(r"`(\w+)`", row[0])}
    assert len(named) >= 11 and named <= set(Options.__struct_fields__)


@pytest.mark.parametrize("release", RELEASES)
def test_every_command_option_and_tool_argument_is_still_taken(release, tmp_path):
    released = json.loads((unpacked(release, tmp_path) / "facts.json").read_text())["interface"]
    tools = {tool.name: tool.input_schema()["properties"] for tool in TOOLS + AGENT_TOOLS}
    for name, options in released.items():
        taken = tools.get(name) or [o for p in main.get_command(None, name).params for o in p.opts]
        assert set(options) <= set(taken), name

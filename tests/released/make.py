"""Freezes a release: a store that it wrote, what it answered, and its docs and examples.

    cd RELEASE_CHECKOUT && PYTHONPATH=. .venv/bin/python PATH/TO/make.py OUT.tar.xz

It runs on the release's own code and test helpers. Never make a released archive again.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from unittest.mock import patch

from ctx_mcp.agent import ContextMiddleware
from ctx_mcp.agent.middleware import shut_down
from ctx_mcp.cli import main
from ctx_mcp.tools.catalog import AGENT_TOOLS, TOOLS
from tests.agent.agents import answer, client_of, output, read_file, user
from tests.exports import GeminiSession
from tests.messages_api.server import MessagesApi
from tests.transcripts import ClaudeSession, CodexThread

HOME = Path("/tmp/release/home")
"""The store names its transcripts by path, so this one says nothing about any machine."""
LONG_AGO = 1_793_700_000
MARKED_UP = "\x1b[31mquince\x1b[0m \x1b]8;;file:///srv/medlar\x1b\\jam\x1b]8;;\x1b\\\x1b(B\n"


def ctx(*arguments):
    command = [sys.executable, "-m", "ctx_mcp", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_transcripts():
    """Returns, by file, the rows that its host has yet to write: each stops inside a call."""
    claude, codex, gemini = ClaudeSession(HOME, "claude"), CodexThread(HOME), GeminiSession(HOME)
    claude.user("Fix the rounding of totals.")
    claude.saved("make all", output(90_000, "object").encode())
    claude.bash("ls --hyperlink", MARKED_UP)
    claude.subagent().user("Look for other callers.")
    claude.compact()
    claude_call = claude.call("Bash", {"command": "pytest"})
    codex.user("Port the cart.")
    codex.usage(record=False)
    codex_call = codex.call("exec_command", {"cmd": "cargo test"})
    gemini.user("List the invoices.")
    gemini.shell("sh_1", "three invoices")
    secret = ClaudeSession(HOME, "forgotten", "/work/payroll")
    secret.user("The bonus is a gooseberry.")

    stopped_at = {each.path: each.path.stat().st_size for each in (claude, codex, gemini)}
    claude.result(claude_call, "40 passed")
    claude.assistant("The totals are right now.")
    codex.output(codex_call, "test result: ok")
    codex.usage(input=200, record=False)
    gemini.reply("There are three.")
    pending = {}
    for path, size in stopped_at.items():
        pending[str(path.relative_to(HOME))] = path.read_bytes()[size:].decode()
        os.truncate(path, size)
    for path in HOME.rglob("*.jsonl"):
        os.utime(path, (LONG_AGO, LONG_AGO))
    return pending


def hold_a_managed_conversation():
    """Returns its last request, which a pause has left with a log and stubs."""
    context, messages = ContextMiddleware("managed", "managed"), [user("Read them.")]
    with MessagesApi() as api, client_of(api, context) as client:
        with patch("time.time_ns", return_value=time.time_ns() - 7_200 * 10**9):
            for number in range(20):
                read_file(api, client, context, messages, output(4_000, f"file{number}"))
        answer(api, client, context, messages)
    shut_down()
    return api.last


def interface():
    commands = {name: main.get_command(None, name) for name in main.list_commands(None)}
    return {
        **{name: [o for p in each.params for o in p.opts] for name, each in commands.items()},
        **{tool.name: list(tool.input_schema()["properties"]) for tool in TOOLS + AGENT_TOOLS},
    }


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def make(target):
    checkout, target = Path.cwd(), target.absolute()
    HOME.mkdir(parents=True)
    os.environ.clear()
    os.environ.update(HOME=str(HOME), TMPDIR=str(HOME))
    os.chdir(HOME)
    facts = {"home": str(HOME), "interface": interface(), "pending": write_transcripts()}
    facts["stub"] = ctx("run", "--", sys.executable, "-c", "print(*range(5000), sep='\\n')")
    facts["last_request"] = hold_a_managed_conversation()
    ctx("forget", "forgotten", "--yes")
    facts["export"], facts["totals"] = ctx("export"), json.loads(ctx("usage", "--json"))["totals"]
    with tarfile.open(target, "w:xz") as archive:
        archive.add(HOME, "home", filter=anonymous)
        for path in [*checkout.glob("docs/*.md"), *checkout.glob("examples/*.py")]:
            archive.add(path, path.relative_to(checkout), filter=anonymous)
        archive.add(checkout / "README.md", "README.md", filter=anonymous)
        for name, rows in facts["pending"].items():
            with (HOME / name).open("a") as transcript:
                transcript.write(rows)
        facts["export_after_pending"] = ctx("export")
        member, content = tarfile.TarInfo("facts.json"), json.dumps(facts).encode()
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    shutil.rmtree(HOME.parent)


if __name__ == "__main__":
    make(Path(sys.argv[1]))

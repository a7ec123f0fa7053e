"""Arguments and output are the same on every system."""

import os
import subprocess

import pytest

from ctx_mcp.setup import launch
from tests.clients import COMMAND, cli, cli_json
from tests.transcripts import ClaudeSession

PROGRAMS = pytest.mark.parametrize("start", [COMMAND, launch.program()], ids=["module", "script"])


def said(home, text):
    session = ClaudeSession(home)
    session.user(text)
    return session


@PROGRAMS
def test_a_query_is_not_expanded(home, start):
    said(home, "pa$$word is in ~/.* and %HOME%")
    (home / ".profile").touch()
    for query in ("pa$$word", "~/.*", "%HOME%"):
        printed = subprocess.check_output([*start, "search", query], encoding="utf-8")
        assert query in printed.splitlines()[0] and "is in" in printed


@PROGRAMS
def test_pipes_get_utf8_whatever_the_code_page(home, start):
    said(home, "cart → checkout")
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "capture_output": True}
    assert "cart → checkout" in subprocess.run([*start, "sessions"], **options).stdout.decode()
    assert "é→.json" in subprocess.run([*start, "import", "é→.json"], **options).stderr.decode()


def test_import_expands_what_the_shell_did_not(home):
    (home / "saved").mkdir()
    for name in ("a.jsonl", "b.jsonl", "[ab].jsonl", "c.txt"):
        said(home / "elsewhere", name).path.rename(home / "saved" / name)
    assert cli_json("import", "~/saved/[ab].jsonl")["sessions_stored"] == 1
    assert cli_json("import", "saved/*.jsonl")["sessions_stored"] == 3
    assert "*.xml" in cli("import", "*.xml", status=1).output
    assert "'*.xml' does not exist" in cli("replay", "saved/*.jsonl", "*.xml", status=2).output


def test_other_paths_may_start_with_a_tilde(home):
    session = ClaudeSession(home)
    session.project = str(home / "shop")
    session.user("hello")
    cli("export", "-o", "~/all.jsonl")
    cli("report", "-o", "~/all.html")
    assert {"all.jsonl", "all.html"} <= set(os.listdir(home))
    assert cli_json("forget", "--project", os.path.join("~", "shop"), "--yes")["sessions"] == 1

import ast
import re
import subprocess

import pytest

from tests.clients import COMMAND, cli, cli_json, connected
from tests.recall.files.editing import FILE, changes, content, edit, patch, write
from tests.transcripts import PROJECT, ClaudeSession, CodexThread

TOKEN = "ghp_" + "a1B2c3" * 6


def arguments_after(label, answer):
    """Those of the call that the answer spells out after this label."""
    call = re.search(rf"{label}.*?(file_history\(.*\))", answer)[1].replace("=true", "=True")
    return {each.arg: each.value.value for each in ast.parse(call, mode="eval").body.keywords}


async def pages(tools, **arguments):
    answers = [await tools.text("file_history", **arguments)]
    while "\n[More: " in answers[-1]:
        answers.append(await tools.text("file_history", **arguments_after("More: ", answers[-1])))
    assert all(len(each.encode()) <= 12_000 for each in answers)
    return answers


@pytest.mark.anyio
async def test_one_call_lists_every_hosts_sessions_and_one_gives_the_text(home):
    thread = CodexThread(home)
    thread.user("Add the tax")
    patch(thread, "*** Add File: src/tax.py\n+a\n")
    session = ClaudeSession(home, start=thread.clock)
    session.user("Hello")
    session.assistant("Hello")
    session.user("Fix it")
    edit(session, "a", TOKEN, "a\n")
    async with connected() as tools:
        listing = await tools.text("file_history", path="src/tax.py")
        text = await tools.text("file_history", path="tax.py", content=True)
        id = re.search(r"(\w{14})  \S+ \S+  turn 2  edit  exact", listing)[1]
        diff = await tools.text("file_history", path="tax.py", at=id)
    assert listing.startswith(f"2 sessions changed {FILE} (all sessions")
    assert listing.index(session.id) < listing.index(thread.id)
    assert text.endswith(f":]\n{TOKEN}\n\n[End]")
    assert "-a\n+[masked]" in diff


@pytest.mark.anyio
async def test_without_an_exact_text_it_gives_the_reason_the_changes_and_the_last_exact_one(home):
    session = ClaudeSession(home)
    write(session, "a\n")
    session.bash("black .", "")
    edit(session, "a", "b")
    async with connected() as tools:
        answer = await tools.text("file_history", path="tax.py", content=True)
        last = await tools.text("file_history", **arguments_after("last exact text", answer))
    assert "[No exact text: `black .`" in answer
    assert "-a\n+b" in answer
    assert last.endswith(":]\na\n\n[End]")


@pytest.mark.anyio
async def test_long_texts_and_listings_come_in_pages(home):
    text = "".join(f"línea {number}\n" for number in range(3000)) + "é" * 9000
    sessions = [ClaudeSession(home) for _ in range(15)]
    for session in sessions:
        for number in range(300 if session is sessions[0] else 4):
            write(session, f"{number}\n")
    write(sessions[0], text)
    async with connected() as tools:
        parts = await pages(tools, path=FILE, content=True)
        listing = "".join(await pages(tools, path=FILE))
        one = "".join(await pages(tools, **arguments_after("298 earlier", listing)))
        assert "past the end" in await tools.error("file_history", path=FILE, offset=99)
    assert "".join(re.search(r":\]\n(.*)\n\[", each, re.S)[1] for each in parts) == text
    assert all(listing.count(f"Session {each.id}") == 1 for each in sessions)
    assert len(set(re.findall(r"^  (\w{14}) ", one, re.M))) == 301


def test_a_private_key_in_a_diff_is_masked(home):
    body = "\n".join(["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"] * 3)
    key = f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----"
    call = edit(ClaudeSession(home), key, key + "\n")
    assert "MIIE" not in cli("file", FILE, "--at", call).stdout


def test_several_files_of_a_name_are_listed_and_not_guessed_among(home):
    session = ClaudeSession(home)
    for path in (FILE, f"{PROJECT}/old/tax.py", f"{PROJECT}/src/syntax.py"):
        write(session, path, path)
    assert cli("file", "tax.py").stdout.startswith("1 session changed 2 files that fit tax.py")
    refusal = cli("file", "tax.py", "--content", status=1)
    assert not refusal.stdout
    assert f"\n{FILE} " in refusal.stderr
    assert content("src/tax.py") == content("tax.py", "--at", changes()[0]["id"]) == FILE


def test_the_callers_project_comes_first_and_its_worktrees_are_included(home, monkeypatch):
    project = home / "code" / "shop"
    worktree = project / ".claude/worktrees/fix"
    project.mkdir(parents=True)
    for folder, name in ((project, "a.md"), (project, "docs/a.md"), (worktree, "a.md")):
        write(ClaudeSession(home, project=folder), f"{folder.name} {name}", str(folder / name))
    write(ClaudeSession(home), "elsewhere", f"{PROJECT}/a.md")
    monkeypatch.chdir(project)
    assert content("a.md") == content("./a.md") == "shop a.md"
    assert content(worktree / "a.md") == "fix a.md"
    assert content("a.md", "--project", PROJECT) == "elsewhere"
    assert len(changes(project / "a.md")) == 2
    assert "1 other session changed it: ctx-mcp file a.md --scope all" in cli("file", "a.md").stdout
    assert not list(project.iterdir())


def test_windows_paths_match_in_any_spelling(home):
    session = ClaudeSession(home, project="C:\\Shop")
    edit(session, "a", "b", "a\n", "C:\\Shop\\new\\Tax.py")
    session.bash("cd /c/Shop && black new", "")
    for path in ("c:/shop/new/tax.py", "NEW\\tax.py", "Tax.py"):
        assert content(path) == "b\n"
    told = cli("file", "Tax.py", "--content").stderr
    assert "CRLF" in told
    assert "`black new`" in told


@pytest.mark.parametrize("name", ["Makefile", ".env", "税率 表.md", "[id].tsx", "a\"b'.c"])
def test_any_name_is_found(home, name):
    write(ClaudeSession(home), "a", f"{PROJECT}/{name}")
    assert content(name) == "a"


def test_at_takes_the_hosts_id_or_any_later_entry_of_the_session(home):
    session = ClaudeSession(home)
    before = session.bash("ls", "nothing")
    first = write(session, "a\n")
    between = session.bash("ls", "tax.py")
    write(session, "b\n")
    assert content(FILE, "--at", first) == content(FILE, "--at", between) == "a\n"
    assert "follows none" in cli("file", FILE, "--at", before, status=1).stderr


def test_an_unknown_file_and_a_bad_path(home):
    write(ClaudeSession(home), "a")
    assert cli("file", "x.py").stdout == "No change to x.py is recorded in all sessions.\n"
    assert cli_json("file", "x.py")["sessions"] == []
    assert "No change" in cli("file", "x.py", "--content", status=1).stderr
    assert "not a file's path" in cli("file", "/", status=1).stderr


def test_a_pipe_gets_the_very_bytes(home):
    write(ClaudeSession(home), "a\r\n\x1b[1mé")
    done = subprocess.run([*COMMAND, "file", FILE, "--content"], capture_output=True, check=True)
    assert done.stdout == "a\r\n\x1b[1mé".encode()

"""A session has the git branch that its host last recorded for the main thread."""

import pytest

from tests.clients import cli
from tests.stores import contents, query
from tests.transcripts import ClaudeSession, CodexThread


def branches():
    cli("sync")
    return dict(query("SELECT id, branch FROM sessions"))


@pytest.mark.parametrize(("last", "branch"), [("fix/tax", "fix/tax"), ("HEAD", None), ("", None)])
def test_claude_codes_last_row_decides(home, last, branch):
    session = ClaudeSession(home)
    session.user("go", gitBranch="main")
    assert branches() == {session.id: "main"}
    session.assistant("switched", gitBranch=last)
    session.subagent().assistant("in a worktree", gitBranch="aside")
    assert branches() == {session.id: branch}
    session.assistant("a row that does not say")
    assert branches() == {session.id: branch}


def test_a_codex_fork_does_not_take_the_branch_in_its_parents_header(home):
    fork = CodexThread(home, git={"branch": "fix/tax"})
    fork.row("session_meta", id="parent", git={"branch": "main"})
    fork.user("go")
    outside_git = CodexThread(home, git=None)
    outside_git.user("go")
    assert branches() == {fork.id: "fix/tax", outside_git.id: None}


def test_it_is_exported_and_forgotten(home):
    session = ClaudeSession(home)
    session.user("go", gitBranch="fix/quince")
    export = home / "export.jsonl"
    export.write_text(cli("export").stdout)
    cli("import", export, "--db", home / "other.db")
    assert '"branch":"fix/quince"' in cli("export", "--db", home / "other.db").stdout
    cli("forget", "--session", session.id, "--yes")
    assert b"quince" not in contents()

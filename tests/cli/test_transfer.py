import os
import shutil

import pytest

from ctx_mcp.settings import load_settings
from tests.clients import cli, cli_json
from tests.exports import GeminiSession, saved, saved_lines, ui_messages, user
from tests.transcripts import ClaudeSession, CodexThread

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA=="}}


def test_a_folder_imports_and_counts_what_it_passes_over(tmp_path):
    folder = tmp_path / "copied"
    session = ClaudeSession(folder)
    session.saved("cat chat.json", b'[{"role": "user", "content": "not a session"}]')
    CodexThread(folder).user("go")
    GeminiSession(folder).user("go")
    saved(folder / "answers.json", {"requests": 3})
    (folder / "build.log").write_text("[12:00] started\n")
    printed = cli("import", folder).stdout
    assert "Passed over 4 other files" in printed
    assert "from 3 files. The store holds 3 sessions" in printed
    assert "Nothing new" in cli("import", folder).stdout


def test_a_named_session_brings_what_is_beside_it(tmp_path):
    session = ClaudeSession(tmp_path)
    call_id = session.saved("make", b"the whole log")
    session.subagent().assistant("looked")
    calls = session.subagent("model-calls")
    calls.row(
        "attachment",
        attachment={"type": "model_call", "came": {"requestId": "r", "usage": {"input_tokens": 7}}},
    )
    (session.folder / "subagents" / "model-calls").mkdir()
    calls.path.rename(session.folder / "subagents" / "model-calls" / "calls.jsonl.record")
    cli("import", session.path)
    assert cli("fetch", call_id).stdout == "the whole log"
    assert cli_json("usage")["totals"]["requests"] == 3


@pytest.mark.parametrize("row", [{"type": "summary", "leafUuid": "a"}, {"messages": []}, []])
def test_a_transcript_with_no_messages_is_no_error(home, row):
    assert cli_json("import", saved_lines(home / "a.jsonl", [row]))["sessions_stored"] == 0


def test_a_missing_file_does_not_stop_the_others(home):
    result = cli("import", home / "gone.json", saved(home / "a.json", [user("hi")]), status=1)
    assert "gone.json" in result.stderr
    assert "holds 1 session" in result.stdout


def test_an_export_imports_back_whole(home, tmp_path, monkeypatch):
    monkeypatch.setattr("ctx_mcp.recall.export._PIECE_BYTES", 40_000)
    outputs = [bytes(range(256)) * 600, "é€\n".encode() * 50_000, b"small"]
    session = ClaudeSession(home)
    session.user([{"type": "text", "text": "see"}, IMAGE])
    calls = [session.saved("cat", output, f"{n}.txt") for n, output in enumerate(outputs)]
    session.subagent().assistant("looked")
    session.fork().assistant("forked")
    cli("import", saved(tmp_path / "ui.json", ui_messages(costUsd=0.42)))
    usage = cli_json("usage", "--group-by", "session")
    cli("export", "-o", tmp_path / "all.jsonl")

    shutil.rmtree(home / ".claude")
    monkeypatch.setenv("CTX_MCP_DB", str(tmp_path / "new.db"))
    cli("import", tmp_path / "all.jsonl")
    assert [cli("fetch", call).stdout_bytes for call in calls] == outputs
    assert cli_json("usage", "--group-by", "session") == usage
    assert cli("export").stdout_bytes == (tmp_path / "all.jsonl").read_bytes()
    assert b'"data":"AA=="' in cli("export", session.id).stdout_bytes


def test_import_says_that_it_leaves_out_what_was_forgotten(home):
    session = ClaudeSession(home)
    session.user("hi")
    cli("export", "-o", home / "all.jsonl")
    cli("forget", session.id, "--yes")
    assert "Left out what `forget` removed" in cli("import", home / "all.jsonl").stdout


def test_a_session_is_exported_with_its_subagents_only(home):
    parent, other = GeminiSession(home), GeminiSession(home)
    for session, text in [(parent, "one"), (GeminiSession(home, parent.id), "two"), (other, "six")]:
        session.user(text)
    exported = cli("export", parent.id[:8]).stdout
    assert [f'"{text}"' in exported for text in ("one", "two", "six")] == [True, True, False]
    assert '"six"' in cli("export", parent.id, "--scope", "project").stdout
    assert "No project" in cli("export", "--scope", "project", status=1).stderr


def test_an_export_that_is_cut_off_or_too_new_says_so(home):
    ClaudeSession(home).user("hi")
    rows = cli("export").stdout.splitlines(keepends=True)
    (home / "cut.jsonl").write_text("".join(rows[:-1]))
    assert "cut off" in cli("import", home / "cut.jsonl", status=1).stderr
    newer = saved(home / "new.jsonl", {"ctx_mcp_export": 2})
    assert "Upgrade" in cli("import", newer, status=1).stderr


def test_markdown_keeps_text_as_text_and_masks_credentials(home):
    session, key = ClaudeSession(home), "sk-ant-api03-" + "a1B2" * 20
    session.user("<img src=x> [a](b)\n```\n# not a heading")
    session.bash("env", f"KEY={key}")
    cli("export", session.id, "-o", home / "chat.md")
    page = (home / "chat.md").read_text("utf-8")
    assert page.startswith(r"# \<img src=x\> \[a\](b)")
    assert "````text\n<img src=x> [a](b)\n```\n# not a heading\n````\n" in page
    assert "### Result: Bash" in page
    assert key not in page


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_an_export_is_owner_only_even_over_an_open_file(home):
    ClaudeSession(home).user("hi")
    (home / "out.jsonl").touch(0o666)
    cli("export", "-o", home / "out.jsonl")
    assert (home / "out.jsonl").stat().st_mode & 0o777 == 0o600


def test_export_refuses_a_place_that_it_must_not_or_cannot_write(home):
    ClaudeSession(home).user("hi")
    assert "store itself" in cli("export", "-o", load_settings().store_path, status=1).stderr
    assert "Cannot write" in cli("export", "-o", home / "no" / "out", status=1).stderr


def test_markdown_without_tool_output_has_a_line_for_each_call(home):
    session = ClaudeSession(home)
    session.user("Run the tests.")
    call_id = session.bash("pytest\n-x", "walrus failed", failed=True)
    session.call("Login", {"user": "ann", "password": "hunter2hunter2"})
    session.assistant("One fails.")
    result = cli_json("fetch", call_id)["id"]
    page = cli("export", "--format", "markdown", "--no-tool-output").stdout
    bash, login = (line for line in page.splitlines() if line.startswith("- "))
    assert bash.startswith("- Bash: pytest -x · call ") and bash.endswith(f"failed result {result}")
    assert login.endswith("no result") and "hunter2" not in page and "walrus" not in page
    assert "Run the tests." in page and "One fails." in page
    assert "needs --format markdown" in cli("export", "--no-tool-output", status=2).output

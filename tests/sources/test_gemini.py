import json
from hashlib import sha256

import pytest

from tests.clients import cli, cli_json, connected
from tests.exports import GeminiSession, saved
from tests.stores import query, stored_entries
from tests.transcripts import PROJECT


def context(session):
    """The texts that the model would be sent next."""
    entries = stored_entries(session.id)
    by_id, entry, texts = {each.id: each for each in entries}, entries[-1], []
    while entry:
        texts.insert(0, entry.text)
        entry = by_id.get(entry.parent)
    return texts


def as_old_file(session, folder):
    header, *rows = session.rows()
    messages = {row["id"]: row for row in rows if "id" in row}
    whole = header | {"messages": list(messages.values()), "projectHash": folder.name}
    return saved(folder / "chats" / "session-old.json", whole)


def test_repeated_rows_count_once_and_thoughts_are_output(home):
    session = GeminiSession(home)
    session.user("build it")
    session.shell("sh_1", "Output: no\nExit Code: 2")
    session.reply("It fails.", thoughts=[{"subject": "Why", "description": "a typo"}])
    totals = cli_json("usage", session.id)["totals"]
    counts = ("requests", "input_tokens", "cache_read_tokens", "output_tokens")
    assert [totals[name] for name in counts] == [2, 800, 1200, 30]
    entries = stored_entries(session.id)
    assert [each.kind for each in entries] == ["user", "call", "result", "thinking", "assistant"]
    assert entries[2].failed
    assert query("SELECT after FROM requests ORDER BY at") == [(entries[0].id,), (entries[2].id,)]
    assert query("SELECT host, project FROM sessions") == [("gemini", PROJECT)]


def test_reading_after_every_row_gives_the_same_entries(home):
    session = GeminiSession(home)
    session.user("build it")
    session.shell("sh_1", "done")
    rows = session.rows()
    session.path.unlink()
    for row in rows:
        session.append(row)
        cli("sync")
    assert context(session) == ["build it", '{"command":"make"}', "done"]


def test_a_saved_output_comes_back_by_call_id(home):
    session = GeminiSession(home)
    file, stub = session.stub("sh_1.txt")
    file.write_bytes(b"caf\xe9\r\n" * 20_000)
    session.shell("sh_1", stub)
    assert cli("fetch", "sh_1").stdout_bytes == file.read_bytes()


def test_a_result_whose_file_is_gone_is_partial_with_what_the_user_saw(home):
    session = GeminiSession(home)
    session.shell("sh_1", session.stub("sh_1.txt")[1], resultDisplay="line\n" * 1000)
    result = stored_entries(session.id)[-1]
    assert (result.partial, result.original) == (True, b"line\n" * 1000)


def test_a_stub_cannot_name_another_calls_file(home):
    session = GeminiSession(home)
    file, stub = session.stub("other.txt")
    file.write_text("private")
    session.shell("sh_1", stub)
    result = stored_entries(session.id)[-1]
    assert (result.partial, result.original) == (True, None)


@pytest.mark.parametrize("how", ["$rewindTo", "$set", "$patch"])
def test_dropped_turns_leave_the_context_but_stay_stored_and_paid(home, how):
    session = GeminiSession(home)
    kept = [session.user("one"), session.reply("1")]
    dropped = [session.user("two")["id"], session.reply("2")["id"]]
    rows = {"$rewindTo": dropped[0], "$set": {"messages": kept}, "$patch": {"removeIds": dropped}}
    session.append({how: rows[how]})
    session.user("three")
    assert context(session) == ["one", "1", "three"]
    assert len(stored_entries(session.id)) == 5
    assert cli_json("usage")["totals"]["requests"] == 2


@pytest.mark.parametrize(
    ("ending", "prompt"), [("$set", "one"), ("$patch", "one"), ("$new", "two")]
)
def test_a_compaction_starts_a_new_context_without_copies(home, ending, prompt):
    session = GeminiSession(home)
    first = session.user("one")
    session.reply("1")
    summary = "<state_snapshot>so far</state_snapshot>"
    history = [session.user(summary), session.message("gemini", [{"text": "Got it."}])]
    history.append(session.user("one"))
    session.append({ending: {"messages": history, "removeIds": [first["id"]]}})
    session.user(prompt)
    assert context(session) == [summary, prompt]
    kinds = [each.kind for each in stored_entries(session.id)]
    assert kinds == ["user", "assistant", "summary", "user"]


def test_a_subagent_belongs_to_its_parent(home):
    parent = GeminiSession(home)
    child = GeminiSession(home, parent.id)
    child.user("look around")
    assert stored_entries(child.id)[0].kind == "system"
    assert query("SELECT subagent_of, project FROM sessions") == [(parent.id, PROJECT)]


@pytest.mark.anyio
async def test_an_old_whole_file_session_is_followed_live(home, tmp_path):
    session = GeminiSession(tmp_path)
    session.user("one")
    session.shell("sh_1", "first")
    folder = home / ".gemini" / "tmp" / "0"
    as_old_file(session, folder)
    async with connected() as tools:
        assert "first" in await tools.text("fetch_full_result", id="sh_1")
        session.shell("sh_2", "second")
        as_old_file(session, folder)
        assert "second" in await tools.text("fetch_full_result", id="sh_2")
    assert query("SELECT count(*) FROM entries") == [(5,)]


def test_an_old_copy_of_a_session_adds_nothing_and_finds_its_project(home):
    session = GeminiSession(home)
    session.user("one")
    session.shell("sh_1", "first")
    old = as_old_file(session, session.folder.with_name(sha256(PROJECT.encode()).hexdigest()))
    cli("import", old)
    assert query("SELECT project FROM sessions") == [(PROJECT,)]
    assert cli_json("usage")["totals"]["requests"] == 1
    assert len(stored_entries(session.id)) == 3


def test_an_old_session_of_the_wrong_shape_is_reported(home, tmp_path):
    session = GeminiSession(tmp_path)
    session.reply("1")
    old = as_old_file(session, tmp_path)
    whole = json.loads(old.read_text())
    whole["messages"][0]["tokens"]["input"] = "many"
    assert "tokens.input" in cli("import", saved(old, whole), status=1).stderr


def test_sessions_under_the_macos_sandbox_are_found(home):
    GeminiSession(home / ".cache").user("in the sandbox")
    assert [each["title"] for each in cli_json("sessions")["sessions"]] == ["in the sandbox"]

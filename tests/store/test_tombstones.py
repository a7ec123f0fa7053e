"""What was forgotten stays out by what it is, and nothing else does."""

import json
import os
import subprocess
import time
import uuid
from datetime import UTC, datetime, timedelta

import anyio
import pytest

from ctx_mcp.text.stub import stubbed_entry
from tests.agent.agents import assistant, user
from tests.capture.commands import ctx_mcp, python
from tests.clients import COMMAND, cli, cli_json, connected
from tests.stores import assert_intact, contents, query, stored_entries
from tests.transcripts import ClaudeSession

SECRET = "the safe opens with zqxjkvw"


def is_stored():
    cli("sync")
    return b"zqxjkvw" in contents()


def texts(session):
    return [entry.text for entry in stored_entries(session)]


def give_new_ids(fork):
    rows = [row | {"uuid": str(uuid.uuid4())} for row in fork.rows()]
    fork.path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def test_a_list_without_times_stays_forgotten_when_its_file_changes(home):
    messages = [user(SECRET), assistant("Noted.") | {"usage": {"input_tokens": 9}}]
    file = home / "chat.json"

    def save_and_import():
        file.write_text(json.dumps({"id": "notes", "title": SECRET, "messages": messages}))
        os.utime(file, (time.time() + 60, time.time() + 60))
        return cli("import", file).stdout

    save_and_import()
    cli("forget", "notes")
    assert "Left out what `forget` removed" in save_and_import()
    assert cli_json("sessions")["total"] == 0
    messages.append(user("Something new."))
    save_and_import()
    assert texts("notes") == ["Something new."] and not is_stored()
    assert cli_json("usage")["totals"]["requests"] == 0


@pytest.mark.parametrize("kind", ["marked", "unmarked", "with new ids"])
def test_a_later_fork_brings_nothing_back(home, kind):
    parent = ClaudeSession(home)
    parent.user(SECRET)
    parent.bash("cat safe", SECRET)
    cli("forget", parent.id)
    fork = parent.fork(says_whose=kind == "marked")
    if kind == "with new ids":
        give_new_ids(fork)
    fork.user("Something new.")
    assert texts(fork.id) == ["Something new."]
    fork.append({"type": "ai-title", "aiTitle": SECRET, "sessionId": fork.id})
    assert not is_stored() and cli_json("usage")["totals"]["requests"] == 0
    assert_intact()


@pytest.mark.parametrize("has_new_ids", [False, True])
def test_a_session_that_was_forgotten_by_time_alone_gets_its_marks(home, has_new_ids):
    """Such is a store of format 3."""
    parent = ClaudeSession(home)
    parent.user(SECRET)
    cli("forget", parent.id)
    query("DELETE FROM forgotten_records")
    query("UPDATE files SET version = 1")
    fork = parent.fork()
    if has_new_ids:
        give_new_ids(fork)
    assert not is_stored()


@pytest.mark.parametrize("target", [["--project", "/work/shop"], ["--before", "2999-01-01"]])
def test_a_row_from_a_wrong_clock_is_forgotten_and_keeps_nothing_else_out(home, target):
    wrong = ClaudeSession(home, start=datetime.now(UTC) + timedelta(days=365))
    wrong.user(SECRET)
    cli("forget", *target)
    query("DELETE FROM files")
    wrong.clock = datetime.now(UTC)
    wrong.user("the clock is right")
    (later := ClaudeSession(home, start=datetime.now(UTC))).user("hello")
    assert (texts(wrong.id), texts(later.id)) == (["the clock is right"], ["hello"])
    assert not is_stored()


def test_a_host_whose_clock_is_behind_goes_on_being_stored(home):
    (first := ClaudeSession(home)).user(SECRET)
    cli("forget", "--project", first.project)
    first.user("next")
    (second := ClaudeSession(home, start=first.clock)).user("hello")
    assert (texts(first.id), texts(second.id)) == (["next"], ["hello"])


def test_the_same_words_in_another_session_are_stored(home):
    (first := ClaudeSession(home)).user("run the tests")
    cli("forget", first.id)
    (second := ClaudeSession(home, start=first.clock)).user("run the tests")
    assert texts(second.id) == ["run the tests"]


def run_in_a_call(home, shown):
    """A session that ran a long command through `run`, and saw `shown(what run printed)`."""
    session = ClaudeSession(home, start=datetime.now(UTC) - timedelta(seconds=2))
    call_id = session.call("Bash", {"command": "ctx-mcp run -- dump | filter"})
    code = f"print('\\n'.join(f'{{n * n}} {SECRET}' for n in range(900)))"
    printed = ctx_mcp("run", *python(code)).stdout.decode()
    session.clock = datetime.now(UTC)
    session.result(call_id, shown(printed))
    return session, stubbed_entry(printed)


def test_a_capture_whose_id_was_cut_off_goes_with_the_session_that_quotes_it(home):
    session, _ = run_in_a_call(home, lambda printed: "\n".join(printed.splitlines()[:2]))
    assert cli_json("forget", session.id)["captures"] == {}
    assert not is_stored()


def test_a_capture_that_nothing_ties_to_the_session_is_named(home):
    session, id = run_in_a_call(home, lambda printed: str(len(printed)))
    named, captures = cli("forget", session.id).stdout.splitlines()[-1].split()
    assert named == id
    cli("forget", captures)
    assert not is_stored()


def test_a_capture_that_is_still_spooled_is_not_collected_afterwards(home, monkeypatch):
    monkeypatch.setenv("CTX_MCP_DB", str(home / "data/store.db"))
    (home / "data").touch()
    session, _ = run_in_a_call(home, lambda printed: printed)
    (home / "data").unlink()
    with monkeypatch.context() as unaware:
        unaware.setattr("ctx_mcp.sync.spool_places.run_folders", lambda _: [])
        cli("forget", session.id)
    assert not is_stored()


@pytest.mark.anyio
async def test_an_agent_that_sends_its_whole_history_again_stores_only_what_is_new(home):
    history = [user(SECRET), assistant("Noted.")]
    async with connected() as tools:

        async def record(*messages):
            answer = await tools.text("record_messages", session="job", messages=list(messages))
            return json.loads(answer)["added"]

        await record(*history)
        await anyio.to_thread.run_sync(subprocess.run, [*COMMAND, "forget", "job", "--yes"])
        assert "removed" in await tools.error("record_messages", session="job", messages=history)
        for added in ([user("Next.")], [assistant("Done."), user("Thanks.")]):
            history += added
            assert await record(*history) == len(added)
        moved = [{"role": "system", "content": "Be brief."}, *history, assistant("Welcome.")]
        await record(*moved, user("More."))
        prepared = await tools.text("prepare_context", session="job", model="claude-opus-5-5")
    assert "Next." in prepared and b"zqxjkvw" not in contents()

import json
import shutil

import pytest

from ctx_mcp.settings import load_settings
from ctx_mcp.store.entries import load_texts, session_entries
from ctx_mcp.store.requests import session_requests
from ctx_mcp.store.store import open_store
from tests.clients import cli, cli_json
from tests.stores import as_stored, contents, stored_entries, synced
from tests.transcripts import ClaudeSession, claude_usage, saved_stub


def totals(session=None):
    return cli_json("usage", *([session.id] if session else []))["totals"]


def test_a_streamed_reply_counts_once_with_its_largest_output(home):
    session = ClaudeSession(home)
    session.user("hello")
    for output in (1, 250, 3):
        session.assistant("part", claude_usage(input=7, output=output), id="msg_1")
        cli("sync")
    found = totals()
    assert (found["requests"], found["input_tokens"], found["output_tokens"]) == (1, 7, 250)


def test_a_synthetic_message_is_no_request(home):
    session = ClaudeSession(home)
    session.assistant("real")
    session.assistant("API error", model="<synthetic>")
    assert totals()["requests"] == 1


def test_subagents_are_charged_to_their_session_wherever_they_are_written(home):
    session = ClaudeSession(home)
    session.user("look around")
    session.assistant("main", claude_usage(output=1))
    in_both = session.subagent("a1").assistant("in its file", claude_usage(output=10))
    message = {"id": "msg_2", "model": "claude-opus-5-6", "usage": claude_usage(output=100)}
    only_reported = {"type": "assistant", "uuid": "u2", "message": {**message, "content": []}}
    for agent, row in (("a1", in_both), ("a2", only_reported)):
        session.row("progress", data={"type": "agent_progress", "agentId": agent, "message": row})
    session.assistant("old", claude_usage(output=1000), isSidechain=True, uuid="sidechain-1")
    groups = cli_json("usage", session.id, "--group-by", "subagent")["groups"]
    outputs = {group["key"]: group["totals"]["output_tokens"] for group in groups}
    assert outputs == {"main": 1, "a1": 10, "a2": 100, "sidechai": 1000}


@pytest.mark.parametrize("says_whose", [True, False])
@pytest.mark.parametrize("fork_first", [True, False])
@pytest.mark.parametrize("parent_goes_on", [True, False])
def test_a_fork_is_not_charged_for_its_parents_history(
    home, says_whose, fork_first, parent_goes_on
):
    parent = ClaudeSession(home, "f" * 8)
    parent.user("start")
    parent.assistant("shared", claude_usage(output=100))
    fork = parent.fork("0" * 8, says_whose)
    if parent_goes_on:
        parent.assistant("later", claude_usage(output=20))
    fork.wait(minutes=5)
    fork.assistant("its own", claude_usage(output=3))
    late = parent if fork_first else fork
    hidden = late.path.rename(home / "hidden")
    cli("sync")
    hidden.rename(late.path)
    assert totals(fork)["output_tokens"] == 3
    assert totals(parent)["output_tokens"] == (120 if parent_goes_on else 100)
    assert [entry.text for entry in stored_entries(fork.id)] == ["start", "shared", "its own"]


def test_the_hidden_record_of_a_compaction_is_charged(home):
    session = ClaudeSession(home)
    session.user("work")
    session.assistant("done", claude_usage(input=500))
    calls = session.subagent("model-calls")
    calls.path = session.folder / "subagents" / "model-calls" / "calls.jsonl.record"
    calls.path.parent.mkdir()
    call = {"type": "model_call", "source": "compact"}
    calls.row("attachment", attachment={**call, "sent": {"model": "claude-sonnet-5-6"}})
    calls.user("the host's prompt", isMeta=True)
    came = {"requestId": "req_1", "usage": claude_usage(input=9000, output=700)}
    calls.row("attachment", attachment={**call, "came": came})
    report = cli_json("usage", session.id)
    assert {group["key"] for group in report["groups"]} == {"claude-opus-5-6", "claude-sonnet-5-6"}
    assert report["totals"]["input_tokens"] == 9500
    assert report["context"]["tokens"] == 500


def test_work_billed_apart_is_added_and_a_single_iteration_is_not(home):
    session = ClaudeSession(home)
    own = {"type": "message", "input_tokens": 10, "output_tokens": 5}
    advisor = {**own, "type": "advisor_message", "model": "claude-fable-5-2", "input_tokens": 300}
    session.assistant("one", claude_usage(iterations=[own]))
    session.assistant("two", claude_usage(iterations=[own, advisor]))
    groups = cli_json("usage")["groups"]
    inputs = {group["key"]: group["totals"]["input_tokens"] for group in groups}
    assert inputs == {"claude-opus-5-6": 20, "claude-fable-5-2": 300}


def test_a_saved_output_outlives_the_hosts_folder(home):
    session = ClaudeSession(home)
    output = b"caf\xe9 \x00 not UTF-8\r\n" * 9000
    call_id = session.subagent().saved("make", output, "b7.txt")
    cli("sync")
    shutil.rmtree(home / ".claude")
    for name in (call_id, session.folder / "tool-results" / "b7.txt", r"C:\x\tool-results\b7.txt"):
        assert cli("fetch", name).stdout_bytes == output
    assert cli("fetch", call_id, "--seen").stdout.startswith("<persisted-output>")


def test_an_mcp_result_saved_with_its_path_in_prose(home):
    session = ClaudeSession(home)
    file = session.folder / "tool-results" / "mcp-db-rows-x.txt"
    file.parent.mkdir(parents=True)
    file.write_text("every row")
    stub = (
        f"Error: result (300,000 characters) exceeds maximum. Output has been saved to {file}.\nUse"
    )
    assert cli("fetch", session.tool("mcp__db__rows", {}, stub)).stdout == "every row"


def test_a_fork_finds_the_output_in_its_parents_folder(home):
    parent = ClaudeSession(home)
    call_id = parent.saved("make", b"the whole log")
    parent.fork()
    parent.path.unlink()
    assert cli("fetch", call_id).stdout == "the whole log"


def test_what_the_host_cut_is_marked_partial(home):
    session = ClaudeSession(home)
    cut = session.bash("make", "start\n\n... [20011 characters truncated] ...\n\nend", failed=True)
    gone = session.call("Bash", {"command": "cat log"})
    stub = saved_stub(session.folder / "tool-results" / "gone.txt")
    session.result(gone, stub, toolUseResult={"stdout": "kept " * 6000})
    paged = session.call("Read", {"file_path": "big.txt"})
    session.result(paged, "x" * 20_000, toolUseResult={"file": {"truncatedByTokenCap": True}})
    quoted = session.bash("cat a.py", 'note = "... [5 characters truncated] ..."')
    marks = [cli_json("fetch", call_id)["partial"] for call_id in (cut, gone, paged, quoted)]
    assert marks == [True, True, True, False]
    assert cli("fetch", gone).stdout == "kept " * 6000


@pytest.mark.parametrize("trick", ["absolute", "dots", "linked file", "linked folder"])
def test_a_path_in_a_transcript_opens_nothing_outside_the_hosts_folder(home, trick):
    secret = home / "private" / "tool-results" / "key.txt"
    secret.parent.mkdir(parents=True)
    secret.write_text("do not read")
    session = ClaudeSession(home)
    results = session.folder / "tool-results"
    session.folder.mkdir()
    path = results / "key.txt"
    if trick == "absolute":
        path = secret
    elif trick == "dots":
        path = results / "../../../../../private/tool-results/key.txt"
    elif trick == "linked file":
        results.mkdir()
        path.symlink_to(secret)
    else:
        results.symlink_to(secret.parent, target_is_directory=True)
    fetched = cli_json("fetch", session.bash("curl example.com", saved_stub(path)))
    assert fetched["partial"]
    assert b"do not read" not in contents()


def test_only_the_users_own_words_are_of_kind_user(home):
    session = ClaudeSession(home)
    session.user("<local-command-caveat>Caveat</local-command-caveat>", isMeta=True)
    session.user("<command-name>/clear</command-name>")
    session.user("Fix the build")
    session.user("Agent finished", origin={"kind": "task-notification"})
    session.row("attachment", attachment={"type": "queued_command", "prompt": "and keep the API"})
    session.subagent().user("Search the code")
    session.compact("Summary of the work")
    users = [entry.text for entry in stored_entries(session.id) if entry.kind == "user"]
    assert users == ["Fix the build", "and keep the API"]
    assert cli_json("sessions")["sessions"][0]["title"] == "Fix the build"


def test_a_title_that_the_user_chose_stays(home):
    session = ClaudeSession(home)
    session.user("hello")
    session.append({"type": "custom-title", "customTitle": "Mine", "sessionId": session.id})
    cli("sync")
    session.append({"type": "ai-title", "aiTitle": "The host's", "sessionId": session.id})
    assert cli_json("sessions")["sessions"][0]["title"] == "Mine"


def test_cowork_sessions_are_read_and_their_audit_log_is_not(home):
    folder = load_settings().desktop_folder / "local-agent-mode-sessions" / "org" / "me" / "local_1"
    session = ClaudeSession(folder)
    row = session.assistant("hello")
    row["message"]["id"] = "msg_audit"
    (folder / "audit.jsonl").write_text(json.dumps(row) + "\n")
    assert totals()["requests"] == 1


async def context_of_last_request(session):
    async with open_store(load_settings()) as store:
        await synced(store)
        entries = await session_entries(store.db, session.id)
        await load_texts(store.db, entries, "seen", "block")
        after = (await session_requests(store.db, [session.id]))[-1].after
    by_id, chain = {entry.id: entry for entry in entries}, []
    while after:
        chain.insert(0, by_id[after])
        after = chain[0].parent
    return as_stored(chain)


@pytest.mark.anyio
async def test_a_requests_context_is_rebuilt_exactly(home):
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "AA=="},
    }
    texts = [{"type": "text", "text": "a\nb"}, image, {"type": "text", "text": ""}]
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Look 👀"}, image]},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "", "signature": "c2ln"},
                {"type": "redacted_thinking", "data": "opaque"},
                {"type": "tool_use", "id": "t1", "name": "Shot", "input": {"n": 1}, "caller": {}},
                {"type": "tool_use", "id": "t2", "name": "Bash", "input": {}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "t1", "content": texts},
                {"type": "tool_result", "tool_use_id": "t2", "is_error": True},
            ],
        },
    ]
    session = ClaudeSession(home)
    for message in messages:
        for block in message["content"]:
            getattr(session, message["role"])([block])
    session.assistant("I see")
    assert await context_of_last_request(session) == messages


@pytest.mark.anyio
async def test_a_compaction_and_a_rewind_take_entries_out_of_the_context(home):
    session = ClaudeSession(home)
    session.user("long ago")
    session.compact("summary")
    fork_point = session.assistant("ready")["uuid"]
    session.user("a wrong turn")
    session.assistant("oops")
    session.user("a better way", parentUuid=fork_point)
    session.assistant("good")
    context = await context_of_last_request(session)
    assert [each["content"][0]["text"] for each in context] == ["summary", "ready", "a better way"]


def test_a_subagents_own_file_overrides_the_progress_rows_read_before_it(home):
    session = ClaudeSession(home)
    agent = session.subagent("a1")
    agent.assistant("never reported")
    agent.call("Bash", {"command": "ls"})
    report = {"type": "agent_progress", "agentId": "a1", "message": agent.rows()[-1]}
    session.row("progress", data=report)
    hidden = agent.path.rename(home / "hidden")
    cli("sync")
    hidden.rename(agent.path)
    words, call = stored_entries(session.id)
    assert call.parent == words.id

"""Queued prompts, replies that share an id, asides and folders, however the files are read."""

import json
import shutil
import uuid

import pytest

from ctx_mcp.settings import load_settings
from tests.clients import cli, cli_json
from tests.stores import assert_intact, query, stored_entries
from tests.transcripts import ClaudeSession, claude_usage

WORDS = "also keep the hazelnut column"
NOTIFICATION = "<agent-notification>\n<agent-id>a1</agent-id>\n</agent-notification>"


def read_in_turn(*sessions, by_line):
    """Sync a new store after each file, or after each line."""
    shutil.rmtree(load_settings().store_path.parent, ignore_errors=True)
    files = {each.path: each.path.read_bytes() for each in sessions}
    for path in files:
        path.unlink()
    for path, content in files.items():
        for piece in content.splitlines(keepends=True) if by_line else [content]:
            with path.open("ab") as file:
                file.write(piece)
            cli("sync")
    assert_intact()


def ways_to_read(*sessions):
    for order in (sessions, sessions[::-1])[: len(sessions)]:
        for by_line in (False, True):
            read_in_turn(*order, by_line=by_line)
            yield


def totals(*session):
    found = cli_json("usage", *session)["totals"]
    return found["requests"], found["input_tokens"], found["output_tokens"]


def queue(session, operation, content=None, **fields):
    row = {"type": "queue-operation", "operation": operation, "timestamp": session.tick()}
    session.append({**row, "sessionId": session.id, **fields, "content": content})


def play(session, steps):
    """A turn in which `steps` happen while a tool runs."""
    session.user("start")
    call = session.call("Bash", {"command": "make"})
    attachment = {"type": "queued_command", "prompt": WORDS}
    actions = {
        "result": lambda: session.result(call, "built"),
        "reply": lambda: session.assistant("noted"),
        "attachment": lambda: session.row("attachment", attachment=attachment),
        "row": lambda: session.user(WORDS),
        "other": lambda: session.user("something else"),
        "enqueue": lambda: queue(session, "enqueue", WORDS),
        "blocks": lambda: queue(session, "enqueue", [{"type": "text", "text": WORDS}]),
        "notify": lambda: queue(session, "enqueue", NOTIFICATION),
        "command": lambda: queue(session, "enqueue", "/compact"),
        "remove": lambda: queue(session, "remove"),
        "absorb": lambda: queue(session, "remove", WORDS, reason="absorbed_mid_turn"),
        "dequeue": lambda: queue(session, "dequeue"),
        "pop": lambda: queue(session, "popAll", WORDS),
    }
    for step in steps.split():
        actions[step]()


@pytest.mark.parametrize(
    ("steps", "chain"),
    [
        ("result enqueue absorb reply", ["built", WORDS, "noted"]),
        ("enqueue remove result reply", ["built", WORDS, "noted"]),
        ("blocks remove result", ["built", WORDS]),
        ("enqueue enqueue remove remove result reply", ["built", WORDS, WORDS, "noted"]),
        ("notify command enqueue remove result reply", ["built", WORDS, "noted"]),
        ("enqueue remove result other", ["built", WORDS, "something else"]),
        ("enqueue absorb result attachment reply", ["built", WORDS, "noted"]),
        ("enqueue result attachment remove reply", ["built", WORDS, "noted"]),
        ("result attachment enqueue remove reply", ["built", WORDS, "noted"]),
        ("enqueue remove result row reply", ["built", WORDS, "noted"]),
        ("enqueue remove result reply attachment", ["built", "noted", WORDS]),
        ("enqueue remove result reply row", ["built", WORDS, "noted", WORDS]),
        ("enqueue result reply dequeue row notify remove", ["built", "noted", WORDS]),
        ("enqueue pop notify remove result reply", ["built", "noted"]),
        ("notify enqueue remove result reply pop", ["built", "noted"]),
        ("enqueue result other notify remove reply", ["built", "something else", "noted"]),
    ],
)
def test_a_queued_prompt_is_stored_once_if_it_was_sent(home, steps, chain):
    session = ClaudeSession(home)
    play(session, steps)
    exports = []
    for _ in ways_to_read(session):
        entries = stored_entries(session.id)
        children = {entry.parent: entry for entry in entries}
        found = [entries[1]]
        while found[-1].id in children:
            found.append(children[found[-1].id])
        assert len(found) == len(entries) - 1
        assert [each.text for each in found[1:] if each.kind != "system"] == chain
        assert bool(cli_json("search", "--scope", "all", "hazelnut")["hits"]) == (WORDS in chain)
        assert b"hazelnut" not in query("SELECT state FROM files")[0][0]
        exports.append(cli("export").stdout.splitlines()[2:])
    assert exports[0] == exports[1]


def test_a_fork_that_was_read_first_does_not_hide_a_queued_prompt(home):
    session = ClaudeSession(home)
    play(session, "enqueue remove result reply")
    fork = session.fork()
    rows = [row for row in fork.rows() if row["type"] != "queue-operation"]
    fork.path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    read_in_turn(fork, session, by_line=False)
    assert WORDS in cli("summarize", session.id).stdout


@pytest.mark.parametrize("request_id", [None, "req_same", "new"])
@pytest.mark.parametrize("growth", [0, 1000])
def test_separate_replies_with_one_id_are_separate_requests(home, request_id, growth):
    sessions = [ClaudeSession(home), ClaudeSession(home)]
    for number, session in enumerate(sessions):
        for step in range(2):
            named = uuid.uuid4().hex if request_id == "new" else request_id
            reply = {"id": "msg_01Same", "requestId": named}
            session.user(f"step {step}")
            size = 100 + growth * step
            session.assistant(f"Let me see {number}", claude_usage(size, output=1), **reply)
            for output in (2, 10):
                session.bash("ls", "files", usage=claude_usage(size, output=output), **reply)
    for _ in ways_to_read(*sessions):
        assert totals() == (4, 400 + 2 * growth, 40)
        assert totals(sessions[0].id) == (2, 200 + growth, 20)


def test_a_relay_may_give_counts_only_in_a_replys_last_row(home):
    session = ClaudeSession(home)
    session.user("go")
    for size in (100, 200):
        session.bash("ls", "files", usage=claude_usage(0, output=0), id="relay")
        session.bash("ls", "files", usage=claude_usage(size, output=7), id="relay")
    for _ in ways_to_read(session):
        assert totals() == (2, 300, 14)


def test_a_relays_estimate_in_a_replys_first_row_is_no_request(home):
    session = ClaudeSession(home)
    session.assistant("hello", claude_usage(1, output=1))
    for size, output, stop_reason in ((90, 1, None), (100, 7, "tool_use")):
        call = {"type": "tool_use", "id": f"t{size}", "name": "Bash", "input": {}}
        message = {"id": "gen-1", "content": [call], "usage": claude_usage(size, output=output)}
        session.row("assistant", message={**message, "stop_reason": stop_reason})
        session.result(call["id"], "ok")
    assert totals() == (2, 101, 8)


def test_a_prompt_or_another_reply_may_come_between_the_rows_of_a_reply(home):
    session = ClaudeSession(home)
    session.assistant("one", claude_usage(1, output=1))
    session.assistant("two", claude_usage(10, output=1), id="msg_2", requestId="req_2")
    session.user("wait")
    session.assistant("three", claude_usage(100, output=1))
    session.assistant("two again", claude_usage(10, output=8), id="msg_2", requestId="req_2")
    for _ in ways_to_read(session):
        assert totals() == (3, 111, 10)


@pytest.mark.parametrize("says_whose", [True, False])
def test_a_forks_copies_of_replies_with_one_id_count_once(home, says_whose):
    parent = ClaudeSession(home)
    for size in (100, 200):
        parent.user("go")
        parent.assistant("done", claude_usage(size), id="relay")
    fork = parent.fork(says_whose=says_whose)
    fork.user("on")
    fork.assistant("done", claude_usage(400), id="relay")
    for _ in ways_to_read(parent, fork):
        assert (totals(parent.id), totals(fork.id)) == ((2, 300, 10), (1, 400, 5))
    replayed = cli_json("replay", parent.path, fork.path)["conversations"]
    assert sum(each["requests"] for each in replayed) == 3


@pytest.mark.parametrize("size", [0, 100])
def test_progress_rows_that_copy_the_end_of_a_reply_count_once(home, size):
    session = ClaudeSession(home)
    agent = session.subagent("a1")
    for step in (1, 2):
        agent.user("look")
        agent.assistant("Looking", claude_usage(0, output=0), id="relay")
        agent.call("Bash", {}, usage=claude_usage(size * step, output=9), id="relay")
        report = {"type": "agent_progress", "agentId": "a1", "message": agent.rows()[-1]}
        session.row("progress", data=report)
        result = agent.user([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}])
        session.row("progress", data={**report, "message": result})
    for _ in ways_to_read(session, agent):
        assert totals() == (2, 3 * size, 18)


def test_an_export_and_the_transcripts_agree_on_replies_with_one_id(home):
    sessions = [ClaudeSession(home), ClaudeSession(home)]
    for size, session in enumerate(sessions, 1):
        session.user("go")
        session.assistant("done", claude_usage(size), id="relay")
    read_in_turn(*sessions, by_line=False)
    cli("export", "-o", home / "all.jsonl")
    read_in_turn(*sessions[::-1], by_line=False)
    cli("import", home / "all.jsonl")
    assert totals() == (2, 3, 10)


def test_the_main_thread_owns_the_rows_that_an_aside_copies(home):
    session = ClaudeSession(home)
    session.user("Move the ledger to sqlite.")
    session.assistant("Moved.", claude_usage(output=100), requestId="req_1")
    aside = session.subagent("aside_question-1")
    for row in session.rows():
        aside.append({**row, "isSidechain": True, "agentId": aside.agent, "requestId": "req_2"})
    aside.user("What is a WAL?")
    aside.assistant("A log.", claude_usage(output=3))
    for _ in ways_to_read(session, aside):
        owners = [(entry.kind, entry.agent) for entry in stored_entries(session.id)]
        assert owners[:3] == [("user", ""), ("assistant", ""), ("system", aside.agent)]
        groups = cli_json("usage", session.id, "--group-by", "subagent")["groups"]
        outputs = {group["key"]: group["totals"]["output_tokens"] for group in groups}
        assert outputs == {"main": 100, aside.agent: 3}


def folders(session):
    return {
        entry.text: entry.folder for entry in stored_entries(session.id) if entry.kind != "call"
    }


def test_a_record_names_the_folder_that_the_host_had_moved_to(home):
    session = ClaudeSession(home)
    session.user("start")
    session.result(session.call("Bash", {"command": "cd ../pay"}), "moved", cwd="/work/pay")
    call = session.call("Bash", {"command": "cat x && cd ../shop"}, cwd="/work/pay")
    session.result(call, "salaries")
    session.assistant("back")
    expected = {"start": None, "moved": "/work/pay", "salaries": "/work/pay", "back": None}
    for _ in ways_to_read(session):
        assert folders(session) == expected
        assert query("SELECT folder FROM requests ORDER BY at") == [
            (None,),
            ("/work/pay",),
            (None,),
        ]


def test_a_subagents_folder_is_known_from_progress_rows_too(home):
    session = ClaudeSession(home)
    session.user("start")
    agent = session.subagent("a1")
    row = agent.assistant("elsewhere", cwd="/work/pay")
    del row["cwd"]
    session.row("progress", data={"type": "agent_progress", "agentId": "a1", "message": row})
    session.user("on")
    cli("import", shutil.copy(session.path, session.path.with_name("copy.jsonl")))
    assert query("SELECT folder FROM entries ORDER BY n") == [(None,), ("/work/pay",), (None,)]


@pytest.mark.parametrize("mark", ["requestSessionId", "forkedFrom"])
@pytest.mark.parametrize("parent_first", [True, False])
def test_a_forks_copies_name_the_folders_where_they_were_written(home, mark, parent_first):
    parent = ClaudeSession(home, project="/work/pay")
    parent.user("first")
    parent.user("moved", cwd="/work/vault")
    parent.bash("cat x", "salaries")
    parent.user("last")
    middle = parent.fork(says_whose=mark == "requestSessionId", project="/work/shop")
    if mark == "forkedFrom":
        rows = middle.rows()
        middle.path.unlink()
        for row in rows:
            middle.append({**row, mark: {"sessionId": parent.id, "messageUuid": row["uuid"]}})
    middle.user("own")
    middle.assistant("reply")
    for each in (parent, middle) if parent_first else (middle, parent):
        cli("import", each.path)
    copied = {"first": "/work/pay", "moved": "/work/vault", "salaries": "/work/pay"}
    assert folders(middle) == {**copied, "last": "/work/pay", "own": None, "reply": None}
    fork = middle.fork(project="/work/third")
    shutil.rmtree(load_settings().store_path.parent)
    cli("import", fork.path)
    found = query("SELECT folder FROM entries ORDER BY at")
    assert [folder[6:] for (folder,) in found] == ["pay", "vault", *["pay"] * 3, "shop", "shop"]

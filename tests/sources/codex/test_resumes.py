"""Threads that go on in another version or another folder, and text that Codex injects."""

from datetime import timedelta

import pytest

from tests.clients import cli, cli_json
from tests.stores import read_path, stored_entries
from tests.transcripts import PROJECT, START, CodexThread


def totals(thread):
    found = cli_json("usage", thread.id)["totals"]
    return found["requests"], found["output_tokens"]


def folders(thread):
    return [entry.folder for entry in read_path(thread.path).entries]


@pytest.mark.parametrize("count_first", [True, False])
@pytest.mark.parametrize("read_between", [True, False])
def test_versions_take_turns_and_each_request_counts_once(home, count_first, read_between):
    thread = CodexThread(home)
    for is_new in (True, False, False, True, False):
        thread.user("go")
        for _ in range(2):
            thread.usage(record=is_new)
    rows = thread.rows()
    for number in [n for n, row in enumerate(rows) if row["type"] == "token_usage_record"]:
        if count_first:
            rows[number], rows[number + 1] = rows[number + 1], rows[number]
    thread.path.unlink()
    for row in rows:
        thread.append(row)
        if read_between:
            cli("sync")
    assert totals(thread) == (10, 100)


def test_a_record_without_its_count_hides_no_later_request(home):
    thread = CodexThread(home)
    thread.user("go")
    usage = {"input_tokens": 7, "output_tokens": 1}
    thread.row("token_usage_record", response_id="resp_1", usage=usage, thread_token_usage=usage)
    thread.user("go on")
    thread.event("token_count", info={"total_token_usage": usage, "last_token_usage": usage})
    thread.usage(record=False)
    assert totals(thread) == (2, 11)


def test_a_subagent_resumed_by_a_version_without_ordinals_is_charged(home):
    thread = CodexThread(home, subagent_history_start_ordinal=1)
    thread.user("go")
    thread.usage(record=False)
    *rows, count = thread.rows()
    thread.path.unlink()
    for row in (*rows, count | {"ordinal": None}):
        thread.append(row)
    assert totals(thread) == (1, 10)


def test_a_count_without_a_total_is_a_bad_line(home):
    CodexThread(home).event("token_count", info={"last_token_usage": {"input_tokens": 7}})
    assert cli_json("sync")["bad_lines"] == 1


@pytest.mark.parametrize(
    "text",
    [
        '<codex_internal_context source="goal">\nCarry on.\n</codex_internal_context>',
        "<goal_context>\nCarry on.\n</goal_context>",
        "<agent_message_board_notification>New post</agent_message_board_notification>",
        "<external_browser>A page</external_browser>",
        "Warning: apply_patch was requested via shell.",
    ],
)
def test_injected_text_is_the_hosts(home, text):
    thread = CodexThread(home)
    thread.user(text)
    thread.user(f"What is this? {text.splitlines()[0]}")
    assert [entry.kind for entry in stored_entries(thread.id)] == ["system", "user"]


def test_a_resume_elsewhere_names_its_folder(home):
    thread = CodexThread(home)
    for number, cwd in enumerate((PROJECT, "/work/payroll", PROJECT)):
        thread.event("task_started", turn_id=f"turn {number}")
        thread.message("user", "# AGENTS.md instructions")
        thread.row("turn_context", turn_id=f"turn {number}", cwd=cwd)
        thread.message("user", "go")
        thread.usage()
    assert folders(thread) == [None, None, "/work/payroll", "/work/payroll", None, None]
    requests = read_path(thread.path).requests
    assert [request.folder for request in requests] == [None, "/work/payroll", None]


def test_a_prompt_before_its_turn_context_has_the_folder_that_the_model_was_told(home):
    thread = CodexThread(home)
    thread.message("user", "here")
    thread.message("user", "<environment_context>\n<cwd>/work/r&amp;d</cwd></environment_context>")
    thread.message("user", "there")
    assert folders(thread) == [None, "/work/r&d", "/work/r&d"]


def test_replayed_rows_have_the_parents_folder(home):
    parent = CodexThread(home, project="/work/payroll")
    parent.user("before the fork")
    fork = CodexThread(home, start=START + timedelta(hours=1), forked_from_id=parent.id)
    stamp = fork.rows()[0]["timestamp"]
    for row in parent.rows():
        fork.append({**row, "timestamp": stamp})
    fork.user("in the fork")
    assert folders(fork) == ["/work/payroll", None]


@pytest.mark.parametrize(
    ("project", "workdir", "folder"),
    [
        (PROJECT, "/work/payroll", "/work/payroll"),
        (PROJECT, "../payroll", "/work/payroll"),
        (PROJECT, ".", None),
        ("C:\\work\\shop", "..\\payroll", "C:\\work\\payroll"),
    ],
)
def test_a_command_and_its_result_have_its_workdir(home, project, workdir, folder):
    thread = CodexThread(home, project=project)
    thread.output(thread.call("exec_command", {"cmd": "ls", "workdir": workdir}), "a")
    thread.message("assistant", "Done.")
    assert folders(thread) == [folder, folder, None]


@pytest.mark.parametrize(
    ("url", "folder"), [("file:///pay%20roll", "/pay roll"), ("file:///D:/pay", "D:\\pay")]
)
def test_a_scripts_result_has_the_folder_of_its_command(home, url, folder):
    thread = CodexThread(home)
    call_id = thread.call("exec", {"input": "script"})
    item = {"type": "CommandExecution", "id": "exec-1", "cwd": url, "aggregated_output": "a"}
    thread.event("item_completed", item=item)
    thread.output(call_id, "a")
    assert folders(thread) == [None, folder, folder, folder]


def test_a_lost_header_does_not_cost_the_project(home):
    thread = CodexThread(home)
    thread.path.write_text(thread.path.read_text()[:30])
    thread.row("turn_context", cwd=PROJECT)
    thread.message("user", "go")
    [session] = cli_json("sessions")["sessions"]
    assert (session["id"], session["project"]) == (thread.id, PROJECT)

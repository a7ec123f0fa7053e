import json
from datetime import timedelta

import pytest
import zstandard

from tests.clients import cli, cli_json
from tests.stores import stored_entries
from tests.transcripts import START, CodexThread

HEADER = "Chunk ID: 9a\nProcess exited with code {}\nOutput:\n"
CUT = "line 1\n…900 tokens truncated…\nline 9\n"
WHOLE = "".join(f"line {number}\n" for number in range(1, 10)) * 50


def totals(thread):
    return cli_json("usage", thread.id)["totals"]


@pytest.mark.parametrize("record", [True, False])
def test_each_request_counts_once_and_cached_input_apart(home, record):
    thread = CodexThread(home)
    thread.user("go")
    thread.event("token_count", info=None)
    thread.usage(input=1000, cached=600, output=7, record=record)
    thread.append(thread.rows()[-1])
    thread.usage(input=1000, cached=600, output=7, record=record)
    found = totals(thread)
    assert (found["requests"], found["input_tokens"], found["cache_read_tokens"]) == (2, 800, 1200)


def test_the_model_and_the_hosts_window_are_followed(home):
    thread = CodexThread(home)
    for model in ("gpt-5.4", "gpt-5.5"):
        thread.user("go", model)
        thread.usage(record=False)
    report = cli_json("usage", thread.id)
    assert sorted(group["key"] for group in report["groups"]) == ["gpt-5.4", "gpt-5.5"]
    assert report["context"] == {"tokens": 100, "window": 258_400, "model": "gpt-5.5"}


@pytest.mark.parametrize("child_first", [True, False])
def test_an_old_forks_replay_is_shared_and_not_charged(home, child_first):
    parent = CodexThread(home)
    parent.user("review this")
    parent.output(parent.call("shell", {"command": "ls"}), "a.go")
    parent.usage(output=50, record=False)
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}
    child = CodexThread(home, start=START + timedelta(hours=1), source=source)
    stamp = child.rows()[0]["timestamp"]
    for row in parent.rows():
        child.append({**row, "timestamp": stamp})
    child.total = parent.total
    child.user("look at the tests")
    child.usage(output=4, record=False)
    late = parent if child_first else child
    hidden = late.path.rename(home / "hidden")
    cli("sync")
    hidden.rename(late.path)
    assert totals(child)["output_tokens"] == 4
    report = cli_json("usage", parent.id)
    assert report["totals"]["output_tokens"] == 50
    assert report["with_subagents"]["output_tokens"] == 54
    inherited = [(entry.id, entry.at) for entry in stored_entries(child.id)[:3]]
    assert inherited == [(entry.id, entry.at) for entry in stored_entries(parent.id)]
    assert stored_entries(child.id)[-1].kind == "system"


@pytest.mark.parametrize("fork_first", [True, False])
def test_a_fork_that_copies_nothing_inherits_history_up_to_its_base(home, fork_first):
    parent = CodexThread(home)
    parent.user("before the fork")
    base = {"thread_id": parent.id, "end_ordinal_exclusive": parent.ordinal}
    later = START + timedelta(hours=1)
    fork = CodexThread(home, start=later, ordinal=parent.ordinal, history_base=base)
    fork.user("in the fork")
    parent.user("after the fork")
    late = parent if fork_first else fork
    hidden = late.path.rename(home / "hidden")
    cli("sync")
    hidden.rename(late.path)
    first, second = stored_entries(fork.id)
    assert (first.text, second.text, second.parent) == ("before the fork", "in the fork", first.id)


@pytest.mark.parametrize("output_first", [True, False])
@pytest.mark.parametrize("read_between", [True, False])
def test_the_fuller_output_joins_the_one_the_model_saw(home, output_first, read_between):
    thread = CodexThread(home)
    thread.user("test it")
    call_id = thread.call("exec_command", {"cmd": "make"})
    steps = [
        lambda: thread.executed(call_id, "make", WHOLE, exit_code=2),
        lambda: thread.output(call_id, HEADER.format(2) + CUT),
    ]
    for step in reversed(steps) if output_first else steps:
        step()
        if read_between:
            cli("sync")
    fetched = cli_json("fetch", call_id)
    assert (fetched["text"], fetched["failed"], fetched["partial"]) == (WHOLE, True, False)
    assert cli("fetch", call_id, "--seen").stdout == HEADER.format(2) + CUT
    assert [entry.kind for entry in stored_entries(thread.id)] == ["user", "call", "result"]


def test_an_output_that_was_seen_whole_is_kept_once(home):
    thread = CodexThread(home)
    thread.user("list")
    call_id = thread.call("exec_command", {"cmd": "gh api"})
    thread.executed(call_id, "gh api", '{"n": 3}')
    cli("sync")
    thread.output(call_id, HEADER.format(0) + '{"n": 3}')
    assert not stored_entries(thread.id)[-1].has_original
    assert cli("fetch", call_id, "--select", "n").stdout == "3"


def test_a_scripts_call_leads_to_the_output_of_the_command_in_it(home):
    thread = CodexThread(home)
    thread.user("build")
    kept = WHOLE + "... command output truncated for persistence ...\n" + WHOLE
    call_id = thread.call("exec", {"input": "text(await tools.exec_command({cmd: 'make'}))"})
    thread.executed("exec-1", "make", kept)
    thread.output(call_id, [{"type": "input_text", "text": "Script completed\nOutput:\n" + CUT}])
    for name in (call_id, "exec-1"):
        fetched = cli_json("fetch", name)
        assert (fetched["text"], fetched["partial"]) == (kept, True)


def test_a_reused_call_id_keeps_both_results(home):
    thread = CodexThread(home)
    thread.user("go")
    for text in ("first", "second"):
        thread.row("response_item", type="function_call", name="f", arguments="{}", call_id="c0")
        thread.output("c0", text)
    results = [entry for entry in stored_entries(thread.id) if entry.kind == "result"]
    assert [entry.text for entry in results] == ["first", "second"]
    error = cli("fetch", "c0", status=1).stderr
    assert all(entry.id in error for entry in results)


def test_a_compressed_file_is_the_same_session(home):
    thread = CodexThread(home)
    thread.user("go")
    thread.usage(record=False)
    before = [entry.id for entry in stored_entries(thread.id)]
    thread.user("more")
    thread.usage(record=False)
    thread.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(thread.path.read_bytes()))
    thread.path.unlink()
    assert totals(thread)["requests"] == 2
    assert [entry.id for entry in stored_entries(thread.id)][:-1] == before


def test_the_first_format_with_bare_items_and_json_outputs(home):
    output = json.dumps({"output": "a\nb\n", "metadata": {"exit_code": 1}})
    thread = CodexThread(home)
    thread.path.unlink()
    for row in (
        {"id": "old-thread", "timestamp": "2025-08-01T10:00:00Z", "instructions": None},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "hi"}]},
        {"type": "function_call", "name": "shell", "arguments": "{}", "call_id": "c1"},
        {"type": "function_call_output", "call_id": "c1", "output": output},
    ):
        thread.append(row)
    fetched = cli_json("fetch", "c1")
    assert (fetched["session"], fetched["text"], fetched["failed"]) == (
        "old-thread",
        "a\nb\n",
        True,
    )
    assert "recorded no usage" in cli("usage", "old-thread").stdout


def test_a_replay_read_later_is_given_the_whole_output_behind_its_stub(home):
    parent = CodexThread(home)
    parent.user("build")
    call_id = parent.call("exec", {"input": "text(await tools.exec_command({cmd: 'make'}))"})
    parent.executed("exec-1", "make", WHOLE)
    parent.output(call_id, CUT)
    cli("sync")
    child = CodexThread(home, start=START + timedelta(hours=1), forked_from_id=parent.id)
    stamp = child.rows()[0]["timestamp"]
    for row in parent.rows():
        if row["payload"].get("type") != "item_completed":
            child.append({**row, "timestamp": stamp})
    assert WHOLE.encode() in [entry.original for entry in stored_entries(child.id)]

"""Versions from Codex's patches, Gemini CLI's edits and other agents' editors."""

import json

import pytest

from tests.clients import cli, cli_json
from tests.recall.files.editing import FILE, changes, content, patch, patch_text, texts
from tests.transcripts import PROJECT, CodexThread

ADD = "*** Add File: src/tax.py\n+def a():\n+  x\n+def b():\n+  x\n"
ADDED = "def a():\n  x\ndef b():\n  x\n"


@pytest.fixture
def thread(home):
    thread = CodexThread(home)
    thread.user("Fix the tax")
    return thread


@pytest.mark.parametrize(
    ("body", "after"),
    [
        ("@@ def b():\n-  x\n+  y\n", "def a():\n  x\ndef b():\n  y\n"),
        ("@@\n-  x\n+  y\n@@\n-  x\n+  z\n", "def a():\n  y\ndef b():\n  z\n"),
        ("@@\n-  x\n+  y\n*** End of File\n", "def a():\n  x\ndef b():\n  y\n"),
        ("@@\n+end\n", ADDED + "end\n"),
        ("@@\n x\n+loosely\n", None),
    ],
)
def test_a_patch_with_no_record_must_fit_exactly(thread, body, after):
    patch(thread, ADD)
    patch(thread, "*** Update File: src/tax.py\n-no\n", "apply_patch verification failed: no")
    patch(thread, f"*** Update File: src/tax.py\n{body}")
    assert texts() == [ADDED, after]


@pytest.mark.parametrize(
    ("diff", "after"),
    [
        ("@@ -4 +4,2 @@\n   x\n+y\n\\ No newline at end of file\n", ADDED + "y"),
        ("@@ -0,0 +1 @@\n+top\n", "top\n" + ADDED),
        ("@@ -3 +3,2 @@\n   x\n+y\n", None),
    ],
)
def test_codexs_own_diff_overrides_the_patch_and_must_fit_its_line_numbers(thread, diff, after):
    patch(thread, ADD)
    recorded = {FILE: {"type": "update", "unified_diff": diff, "move_path": None}}
    patch(thread, "*** Update File: src/tax.py\n@@\n x\n+y\n", changes=recorded)
    assert texts() == [ADDED, after]


def test_a_file_is_followed_through_moves_to_its_deletion(thread):
    patch(thread, "*** Add File: a.txt\n+1\n")
    patch(thread, "*** Update File: a.txt\n*** Move to: lib/b.txt\n@@\n-1\n+2\n")
    patch(thread, "*** Update File: lib/b.txt\n*** Move to: a.txt\n@@\n-2\n+3\n")
    patch(thread, "*** Delete File: a.txt\n")
    assert texts("a.txt") == ["1\n", "2\n", "3\n", None]
    assert texts("lib/b.txt") == ["2\n", "3\n"]
    assert "deleted the file" in cli("file", "a.txt", "--content", status=1).stderr


def test_a_patch_in_a_command_is_relative_to_where_that_ran(thread):
    heredoc = patch_text("*** Add File: tax.py\n+a\n")
    command = {"cmd": f"cd src && apply_patch <<'EOF'\n{heredoc}EOF", "workdir": f"{PROJECT}/app"}
    thread.output(thread.call("exec_command", command), "Success.")
    update = ["apply_patch", patch_text("*** Update File: src/tax.py\n@@\n-a\n+b\n")]
    thread.output(thread.call("shell", {"command": update, "workdir": "app"}), "Success.")
    quoting = {"cmd": f"cat > doc.md <<'EOF'\napply_patch\n{heredoc}EOF", "workdir": "app/src"}
    thread.output(thread.call("exec_command", quoting), "")
    assert texts(f"{PROJECT}/app/src/tax.py") == ["a\n", "b\n"]


def script(thread, call_id, code):
    thread.row("response_item", type="custom_tool_call", name="exec", input=code, call_id=call_id)


def test_a_scripts_patches_and_commands_each_count_once(thread):
    script(thread, "c1", f"await tools.apply_patch({json.dumps(patch_text(ADD))})")
    thread.output("c1", "Script completed")
    script(thread, "c2", "await tools.apply_patch(patches.pop())")
    cli("sync")
    change = {FILE: {"type": "add", "content": "computed\n"}}
    item = {"type": "FileChange", "id": "exec-1", "changes": change, "status": "completed"}
    thread.event("item_completed", item=item)
    thread.event("item_completed", item=item | {"id": "exec-2", "status": "declined"})
    thread.output("c2", "Script completed")
    script(thread, "c3", 'await tools.exec_command({cmd: "sed -i s/c/d/ src/tax.py"})')
    thread.executed("exec-3", "sed -i s/c/d/ src/tax.py", "")
    thread.output("c3", "Script completed")
    assert texts() == [ADDED, "computed\n", None]


def test_a_subagents_patch_counts_for_its_parent(home, thread):
    patch(thread, ADD)
    subagent = CodexThread(home, start=thread.clock, parent_thread_id=thread.id)
    subagent.user("Help")
    patch(subagent, "*** Update File: src/tax.py\n@@\n+end\n")
    [listed] = cli_json("file", FILE)["sessions"]
    assert listed["session"] == thread.id
    assert [(each["turn"], each["by_subagent"]) for each in changes()] == [(1, False), (1, True)]
    assert content() == ADDED + "end\n"


def test_gemini_with_and_without_its_record_in_a_folder_that_is_not_known(home):
    def call(number, name, output, shown=None, **args):
        result = [{"functionResponse": {"id": f"c{number}", "response": {"output": output}}}]
        made = {"id": f"c{number}", "name": name, "args": args, "result": result}
        time = f"2026-11-02T12:00:0{number}Z"
        calls = [made | {"resultDisplay": shown}]
        return {"id": f"m{number}", "type": "gemini", "timestamp": time, "toolCalls": calls}

    replace = {"file_path": FILE, "old_string": "a", "new_string": "b"}
    wrote = f"Successfully created and wrote to new file: {FILE}."
    rows = [
        {"sessionId": "g", "projectHash": "0", "lastUpdated": "2026-11-02T12:00:00Z"},
        call(1, "write_file", wrote, file_path="src/tax.py", content="a a\n"),
        call(2, "replace", "Done", **replace, expected_replacements=2),
        call(3, "run_shell_command", "", command="echo a >> tax.py", dir_path="src"),
        call(4, "replace", "Done", {"originalContent": "A\n", "newContent": "B\n"}, **replace),
    ]
    path = home / ".gemini/tmp/0/chats/session.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert texts() == ["a a\n", "b b\n", None, "B\n"]


def test_an_unknown_editor_is_trusted_only_with_arguments_of_known_meaning(home):
    calls = [
        ("str_replace_editor", {"command": "create", "file_text": "a\n"}, "File created"),
        ("str_replace_editor", {"command": "view"}, "a"),
        ("edit_file", {"edits": [{"oldText": "a", "newText": "x"}]}, "Error: no access"),
        ("edit_file", {"edits": [{"oldText": "a", "newText": "b"}]}, "Edited"),
        ("write_file", {"content": "c\n", "mode": "append"}, "Written"),
    ]
    messages = [{"role": "user", "content": "Fix the tax"}]
    for name, arguments, output in calls:
        function = {"name": name, "arguments": json.dumps({"path": FILE, **arguments})}
        call = {"id": "reused", "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "reused", "content": output})
    (home / "log.json").write_text(json.dumps(messages))
    cli("import", home / "log.json")
    assert texts() == ["a\n", "b\n", None]

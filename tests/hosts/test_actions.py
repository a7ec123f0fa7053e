import pytest

from ctx_mcp.hosts.actions import Action, arguments_of
from ctx_mcp.hosts.catalog import kind_of

PATCH = "*** Begin Patch\n*** Update File: cart.py\n-a\n+b\n*** End Patch"


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "make test", "description": "Run the tests"}),
        ("exec_command", {"cmd": "make test"}),
        ("shell", {"command": ["bash", "-lc", "make test"]}),
        ("exec", {"input": 'await tools.exec_command({"cmd": "make test"})'}),
        ("run_shell_command", {"command": "make test", "path": "shop"}),
    ],
)
def test_a_command_is_the_same_action_in_every_host(tool, arguments):
    action = Action(tool, arguments)
    assert (kind_of(tool), action.command, action.subject) == ("run", "make test", "make test")


def test_a_scripts_commands_are_unescaped_exactly():
    script = r"""tools.exec_command({"cmd": "printf '%s\\n' \"a\""})"""
    assert Action("exec", {"input": script}).command == r"""printf '%s\n' "a" """.strip()


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Edit", {"file_path": "cart.py", "old_string": "a", "new_string": "b"}),
        ("replace", {"file_path": "cart.py", "old_string": "a", "new_string": "b"}),
        ("apply_patch", {"input": PATCH}),
        ("mcp__files__write_file", {"path": "cart.py", "content": "b"}),
        ("str_replace_editor", {"command": "str_replace", "path": "cart.py", "old_str": "a"}),
    ],
)
def test_an_edit_names_its_file_unless_it_failed(tool, arguments):
    action = Action(tool, arguments)
    assert (action.kind, list(action.changed), action.subject) == ("change", ["cart.py"], "cart.py")
    assert action.end("No such file", is_error=True) == "failed"
    assert action.changed == {}


def test_an_editor_that_views_reads():
    action = Action("str_replace_editor", {"command": "view", "path": "cart.py"})
    assert (action.kind, action.read, action.changed) == ("read", "cart.py", {})


@pytest.mark.parametrize(
    ("tool", "result", "ending", "job"),
    [
        ("Bash", "40 passed", "done", None),
        ("Bash", "ci run 12\nExit code: 1\nretrying\nall ok", "done", None),
        ("Bash", '{"name": "db", "exit_code": 137}', "done", None),
        ("Bash", "The user doesn't want to proceed with this tool use.", "refused", None),
        ("Bash", "Command running in background with ID: b7", "running", "b7"),
        ("BashOutput", "<status>failed</status>\n<exit_code>1</exit_code>", "failed", None),
        ("shell", "Process exited with code 0\nOutput:\nProcess exited with code 1", "done", None),
        ("shell", "Wall time: 1 s\nProcess exited with code 2\nOutput:\n", "failed", None),
        ("shell", '{"output": "Output: boom", "metadata": {"exit_code": 2}}', "failed", None),
        ("shell", "exec command rejected by user", "refused", None),
        ("shell", "Wall time: 9 s\nProcess running with session ID 42\nOutput:\n", "running", "42"),
        ("run_shell_command", "Output: boom\nExit Code: 1\nSignal: (none)", "failed", None),
        ("my_terminal", "<returncode>1</returncode>\n<output>boom</output>", "failed", None),
        ("my_terminal", "ci run 12\nExit code: 1\nretrying\nall ok", "done", None),
    ],
)
def test_how_a_command_ended(tool, result, ending, job):
    action = Action(tool, {"command": "make test"})
    assert (action.end(result, is_error=False), action.job) == (ending, job)


def test_a_prompt_that_quotes_a_patch_changes_no_file():
    action = Action("Task", {"description": "Review it", "prompt": PATCH})
    assert (action.subject, action.changed) == ("Review it", {})


def test_an_unknown_tool_with_a_command_and_a_folder_is_about_the_command():
    assert Action("mcp__sh__run", {"command": "pytest -q", "path": "/app"}).subject == "pytest -q"


def test_a_file_that_quotes_an_exit_code_was_read_well():
    assert Action("Read", {"file_path": "log.txt"}).end("Exit Code: 1", is_error=False) == "done"


@pytest.mark.parametrize(
    ("call", "arguments"),
    [('{"a": 1}', {"a": 1}), ("[1]", {"input": [1]}), ("ls", {"input": "ls"})],
)
def test_any_input_gives_arguments(call, arguments):
    assert arguments_of(call) == arguments

"""A version is exact only where Claude Code's record allows it."""

import pytest

from tests.clients import cli
from tests.recall.files.editing import (
    FILE,
    changes,
    content,
    edit,
    read,
    structured_patch,
    texts,
    write,
)
from tests.transcripts import ClaudeSession


@pytest.fixture
def session(home):
    session = ClaudeSession(home)
    session.user("Fix the tax")
    return session


@pytest.mark.parametrize(
    ("before", "old", "new", "everywhere", "after"),
    [
        ("a\nb\n", "b", "$& \\1", False, "a\n$& \\1\n"),
        ("b\n\tb b\n", "b", "c", True, "c\n\tc c\n"),
        ("a\nb\nc\n", "b", "", False, "a\nc\n"),
        ("a\nb\nb x\n", "b", "", True, "a\nb x\n"),
        ("a\nb c\n", "b ", "", False, "a\nc\n"),
        ("a\nb", "b", "c", False, "a\nc"),
        ("a\n", "a", "", False, ""),
        ("", "", "new\n", False, "new\n"),
    ],
)
@pytest.mark.parametrize("has_original", [True, False])
def test_an_edit_is_applied_as_the_host_did(
    session, before, old, new, everywhere, after, has_original
):
    write(session, before)
    hunks = structured_patch(before, after)
    original = before if has_original else None
    edit(session, old, new, original, replace_all=everywhere, structuredPatch=hunks)
    assert texts() == [before, after]


def test_quotes_that_the_host_made_curly_come_from_its_diff(session):
    before, after = "\tsay “hi”\n", "\tsay “bye”\n"
    hunks = structured_patch(before, after)
    edit(session, 'say "hi"', 'say "bye"', before, oldString="say “hi”", structuredPatch=hunks)
    assert content() == after


def test_line_ends_that_the_host_hides_are_kept_where_they_are_known(session):
    write(session, "x\r\ny\r\n")
    read(session, "x\ny\n")
    edit(session, "y", "y\nz", "x\ny\n")
    assert content() == "x\r\ny\r\nz\r\n"


def test_multi_edit(session):
    edits = [{"old_string": "a", "new_string": "b", "replace_all": True}]
    edits.append({"old_string": "b b", "new_string": "c"})
    call = session.call("MultiEdit", {"file_path": FILE, "edits": edits})
    record = {"filePath": FILE, "edits": edits, "originalFileContents": "a a\na\n"}
    session.result(call, "Applied 2 edits", toolUseResult=record)
    assert content() == "c\nb\n"


def test_what_the_user_made_of_a_change_counts(session):
    call = session.call("Write", {"file_path": FILE, "content": "the model's\n"})
    record = {"filePath": FILE, "content": "the user's\n", "userModified": True}
    session.result(call, "File created", toolUseResult=record)
    edit(session, "user", "agent", newString="owner", userModified=True)
    hunks = structured_patch("the owner's\n", "quite another\n")
    edit(session, "the", "an", "the owner's\n", structuredPatch=hunks, userModified=True)
    assert texts() == ["the user's\n", "the owner's\n", None]


def test_failed_and_refused_edits_are_no_changes_and_an_unanswered_one_is_in_doubt(session):
    write(session, "a\n")
    given = {"file_path": FILE, "old_string": "a", "new_string": "b"}
    session.tool("Edit", given, "<tool_use_error>String not found", failed=True)
    session.tool("Edit", given, "The user doesn't want to proceed", failed=True)
    session.bash(f"rm {FILE}", "The user doesn't want to proceed", failed=True)
    session.call("Edit", given)
    assert texts() == ["a\n", None]
    assert "no recorded result" in changes()[1]["why_not"]


@pytest.mark.parametrize(
    ("shown", "arguments", "after"),
    [
        ("a\nb\n", {}, "a\nc\n"),
        ("a\nb\n", {"limit": 50}, "a\nc\n"),
        ("a\nb", {"limit": 2}, None),
        ("a\nb\n", {"first": 5, "offset": 5}, None),
        ("a" * 2000 + "\nb\n", {}, None),
        ("a\n" * 1999 + "b", {}, None),
    ],
    ids=["whole", "short", "limit", "offset", "long line", "many lines"],
)
def test_only_a_read_of_the_whole_file_is_a_starting_point(session, shown, arguments, after):
    read(session, shown, **arguments)
    edit(session, "b", "c")
    assert texts() == [after]


SIGNS = {
    "formatter": lambda session: session.bash("cd src && black .", ""),
    "checkout": lambda session: session.bash("git checkout main", ""),
    "attachment": lambda session: session.row(
        "attachment", attachment={"type": "edited_text_file", "filename": FILE}
    ),
    "stale edit": lambda session: session.tool(
        "Edit", {"file_path": FILE}, "<tool_use_error>File has been modified since read", True
    ),
    "read": lambda session: read(session, "other", first=2, offset=2, limit=1),
    "subagent": lambda session: session.subagent().bash("git stash", ""),
}


@pytest.mark.parametrize("sign", SIGNS)
def test_a_sign_of_change_ends_the_chain_until_the_file_is_recorded_again(session, sign):
    write(session, "a\nb\n")
    SIGNS[sign](session)
    session.wait(minutes=1)
    edit(session, "a", "c")
    edit(session, "c", "d", "c\nB\n")
    edit(session, "d", "e")
    assert texts() == ["a\nb\n", None, "d\nB\n", "e\nB\n"]
    assert changes()[0]["afterwards"] == changes()[1]["why_not"]


def test_the_host_may_say_that_it_found_the_file_changed(session):
    write(session, "a\n")
    edit(session, "a", "b", staleRecovered=True)
    assert texts() == ["a\n", None]


def test_commands_that_write_nothing_there_leave_the_chain_whole(session):
    write(session, "a\n")
    for command in ("black --check .", "gofmt -w .", "git checkout -b fix", f"cat {FILE} > /tmp/x"):
        session.bash(command, "")
    edit(session, "a", "b")
    assert texts() == ["a\n", "b\n"]


@pytest.mark.parametrize("has_original", [True, False])
def test_a_later_record_that_disagrees_withdraws_the_rebuilt_versions(session, has_original):
    write(session, "a\nb\n")
    edit(session, "a", "c")
    hunks = structured_patch("c\nB\n", "d\nB\n")
    edit(session, "c", "d", "c\nB\n" if has_original else None, structuredPatch=hunks)
    assert texts() == ["a\nb\n", None, "d\nB\n" if has_original else None]


def test_the_last_version_says_what_may_have_changed_it_since(session):
    write(session, "a\n")
    session.bash("make && ruff format src", "")
    answer = cli("file", FILE, "--content")
    assert answer.stdout == "a\n"
    assert "Afterwards, `ruff format src`" in answer.stderr
    read(session, "a\n")
    assert "Afterwards" not in cli("file", FILE, "--content").stderr
    read(session, "A\n")
    assert cli("fetch", changes()[0]["read_later"]).stdout == "1\tA\n2\t"


def test_shell_commands_that_write_the_file_are_changes(session):
    session.bash("mkdir -p src && cat > src/tax.py <<'EOF'\nrate = $x\nEOF", "")
    edit(session, "$x", "1")
    session.bash("sed -i s/1/2/ src/tax.py", "")
    session.bash("rm src/tax.py", "")
    assert texts() == ["rate = $x\n", "rate = 1\n", None, None]
    assert [each["kind"] for each in changes()] == ["command", "edit", "command", "delete"]


def test_a_subagents_edit_is_in_its_parents_turn_even_without_a_record(session):
    session.assistant("Looking")
    session.user("Go on")
    write(session, "a\n")
    given = {"file_path": FILE, "old_string": "a", "new_string": "b"}
    session.subagent().tool("Edit", given, "Updated")
    assert texts() == ["a\n", "b\n"]
    assert [(each["turn"], each["by_subagent"]) for each in changes()] == [(2, False), (2, True)]


def test_no_chain_runs_from_one_session_into_another_or_past_anothers_change(home, session):
    write(session, "a b\n")
    other = ClaudeSession(home, start=session.clock)
    edit(other, "b", "c")
    session.wait(minutes=1)
    edit(session, "a", "d")
    assert texts(FILE, "--session", other.id) == [None]
    assert texts(FILE, "--session", session.id) == ["a b\n", None]


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_fork_goes_on_from_its_copies_which_count_for_the_parent(session, keeps_ids):
    write(session, "a\n")
    fork = session.fork()
    if not keeps_ids:
        fork.path.write_text(fork.path.read_text().replace('"uuid": "', '"uuid": "copy-'))
    edit(fork, "a", "b")
    assert texts() == texts(FILE, "--session", fork.id) == ["a\n", "b\n"]
    assert cli("file", FILE).stdout.count(": 1 change\n") == 2


def test_a_rewind_may_or_may_not_have_restored_the_file(session):
    write(session, "a b\n")
    session.assistant("Written")
    fork_point = session.parent
    session.user("Change a")
    edit(session, "a", "c")
    session.parent = fork_point
    session.user("No, change b")
    edit(session, "b", "d")
    assert texts() == ["a b\n", "c b\n", None]
    assert [each["turn"] for each in changes()] == [1, None, 2]


def test_a_diff_marks_only_the_lines_that_changed(session):
    edit(session, "a\nb\nc", "a\nB\nc", None)
    [change] = changes()
    assert cli("file", FILE, "--at", change["id"]).stdout.endswith("\n a\n-b\n+B\n c\n")


def test_the_command_lists_the_newest_sessions_and_counts_the_rest(home):
    for _ in range(3):
        write(ClaudeSession(home), "a\n")
    text = cli("file", FILE, "--limit", 2).stdout
    assert text.count("\nSession ") == 2 and text.endswith("[1 more: add --limit 3]\n")

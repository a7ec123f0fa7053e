import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_mcp.recall.summary import briefing
from ctx_mcp.recall.turns import turns_in
from ctx_mcp.records import Entry
from tests.recall.summary.sessions import (
    GOAL,
    begin,
    edit,
    exchange,
    section,
    summary,
    timeline,
    work,
)
from tests.transcripts import ClaudeSession, CodexThread

KEY = "ghp_" + "aB3dE" * 7


def test_changed_files_are_listed(home):
    session = begin(home)
    edit(session, "orders/export.py", "def write_rows(): ...")
    edit(session, "orders/probe_1.py")
    session.bash("cd orders && rm probe_*.py", "")
    edit(session, "orders/not_applied.py", failed=True)
    session.bash("cat > notes.txt <<E\nhello\nE", "")
    session.bash('echo "a\nb" >> log.md; echo "x > unwritten.txt "', "")
    edit(session.subagent(), "orders/by_subagent.py")
    changed = section(summary(session), "Files changed")
    assert all(each in changed for each in ("orders/export.py", "notes.txt", "by_subagent"))
    assert "log.md" in changed and "probe" not in changed
    assert "not_applied" not in changed
    assert "unwritten" not in changed
    assert "/work/shop" not in changed


def test_codexs_patches_count_also_inside_scripts(home):
    thread = CodexThread(home)
    thread.user(GOAL)
    patch = "*** Begin Patch\n*** Update File: src/{}.rs\n+fn {}_rows() {{}}\n*** End Patch"
    thread.output(thread.call("apply_patch", {"input": patch.format("csv", "quote")}), "Success")
    script = f"await tools.apply_patch({json.dumps(patch.format('page', 'list'))})"
    thread.output(thread.call("exec", {"input": script}), "Script completed")
    lines = section(summary(thread), "Files changed").splitlines()
    assert sorted(lines) == ["- src/csv.rs", "- src/page.rs"]


def test_decisions_and_the_open_part_of_the_latest_plan_are_kept(home):
    session = begin(home)
    session.assistant("I chose streaming rather than a temporary file, to bound memory.")
    work(session, 80)
    for status in ("pending", "completed"):
        todos = [{"content": "Quote", "status": status}, {"content": "Ship", "status": "pending"}]
        session.tool("TodoWrite", {"todos": todos}, "Noted")
    text = summary(session)
    assert "I chose streaming" in section(text, "Timeline")
    assert section(text, "Open").endswith("- To do (listed in turn 81): Ship")
    work(session, 70)
    assert "Ship" not in summary(session)


def test_focus_brings_back_what_had_faded(home):
    session = begin(home)
    session.bash("cat settings", "debug = 0\ninvoice retention is 90 days")
    work(session, 5)
    session.assistant("Each invoice gets its number at payment.")
    session.bash("true", "")
    work(session, 150, start=5)
    wanted = ("retention is 90 days", "number at payment")
    plain = summary(session, "--max-tokens", 600)
    focused = summary(session, "--max-tokens", 600, "--focus", "invoices")
    assert wanted[0] not in plain
    assert all(each in focused for each in wanted)


def test_credentials_are_masked_wherever_they_stand(home):
    session = begin(home)
    session.user(f"Always log in with {KEY}.")
    session.user("Remember " + "x" * 380 + f" {KEY}")
    session.user("Key:\n-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END PRIVATE KEY-----")
    edit(session, "settings.py", f'password = "hunter2_secretWord"\nlogin("{KEY}")')
    session.bash(f"./deploy --key {KEY}", f"error: {KEY} was refused", failed=True)
    session.assistant(f"It failed because {KEY} has expired.")
    for text in (summary(session), summary(session, "--focus", "refused")):
        assert "Always log in with [masked]." in text
        assert not any(each in text for each in ("ghp_", "hunter2", "MIIEvQ"))


PIECES = st.sampled_from(
    [
        "Never ",
        "actually ",
        "a/b_c.py ",
        "fooBar ",
        "pytest ",
        "不要改。",
        "\n",
        "```",
        ". ",
        "<<",
        '"',
    ]
)
TEXTS = st.lists(PIECES | st.text(max_size=30), max_size=25).map("".join)
INPUTS = st.dictionaries(
    st.sampled_from(["command", "file_path", "new_string", "todos", "plan", "session_id"]),
    TEXTS | st.lists(TEXTS | st.none(), max_size=3) | st.integers(),
    max_size=3,
)
TURNS = st.tuples(
    st.sampled_from(["user", "assistant", "summary", "Bash", "Edit", "Read"]),
    TEXTS,
    INPUTS,
    st.booleans(),
)


@settings(max_examples=100, deadline=None, database=None)
@given(st.lists(TURNS, max_size=15), st.integers(-5, 2000), st.none() | TEXTS)
def test_any_conversation_fits_any_budget(turns, budget, focus):
    entries = []
    for number, (what, text, input, failed) in enumerate(turns):
        id = f"{number:014}"
        if what.islower():
            entries.append(Entry(id, "s", 0, "user", what, text))
        else:
            call = Entry(id, "s", 0, "assistant", "call", json.dumps(input), tool=what, call_id=id)
            result = Entry(f"r{id[1:]}", "s", 0, "user", "result", text, call_id=id, failed=failed)
            entries += [call, result]
    assert len(briefing(turns_in(entries), budget, focus).encode()) <= max(budget, 0)


def test_codex_subagents_changes_are_the_parents_too(home):
    parent = CodexThread(home)
    parent.user(GOAL)
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}
    child = CodexThread(home, start=parent.clock, source=source)
    child.user("Never ask for a review.")
    patch = "*** Begin Patch\n*** Add File: src/csv.rs\n+fn quote_rows() {}\n*** End Patch"
    child.output(child.call("apply_patch", {"input": patch}), "Success")
    text = summary(parent)
    assert "src/csv.rs" in section(text, "Files changed")
    assert "Never ask" not in text


@pytest.mark.parametrize("path", ["/home/a/.claude/projects/-shop/memory/a.md", "/tmp/probe.py"])
def test_scratch_files_and_the_hosts_own_are_not_listed(home, path):
    session = begin(home)
    session.tool("Write", {"file_path": path, "content": "x"}, "Done")
    edit(session, "cart.py")
    assert section(summary(session), "Files changed") == "- cart.py"


@pytest.mark.parametrize("tokens", [300, 2000, 8000])
def test_files_take_at_most_a_sixth_of_the_page(home, tokens):
    session = begin(home)
    for number in range(300):
        edit(session, f"widgets/of/every/kind/widget_{number}.py")
    text = summary(session, "--max-tokens", tokens)
    assert "## Files changed (300)" in text
    assert len(text.partition("## Files changed")[2]) < tokens * 3.5 / 6


def test_a_long_command_is_shown_from_its_check(home):
    session = begin(home)
    session.bash(f"sed -i 's/{'old ' * 40}/new/' cart.py && pytest -q", "FAILED a", failed=True)
    assert "`… pytest -q`: FAILED a" in section(summary(session), "Open")


def test_a_mistyped_command_is_soon_forgotten(home):
    session = begin(home)
    session.bash("./ship (now", "bash: syntax error near unexpected token `('", failed=True)
    work(session, 4)
    assert "syntax error" not in summary(session)


def test_a_statement_outlasts_answered_questions(home):
    session = begin(home)
    session.user("Our customers work in cold warehouses, wearing gloves, on old tablets.")
    for word in ("alpha", "bravo", "delta", "gamma", "kappa", "omega", "sigma", "theta"):
        session.user(f"Can you compare {' '.join(letter + word for letter in 'bdfgkmp')}?")
    work(session, 40)
    assert "old tablets" in summary(session, "--max-tokens", 600)


def test_the_timeline_tells_each_request_and_its_outcome(home):
    session = begin(home)
    session.assistant("Let me look at the orders page first:")
    edit(session, "orders/export.py")
    session.bash('git commit -m "Add CSV export"', "[csv 1a2b3c4] Add CSV export\n 1 file changed")
    session.assistant("Perfect!\n\n## Done\nThe **orders** page now exports CSV files for Excel.")
    exchange(session, "Is it quick enough?", "No. Ten thousand orders take nine seconds.")
    assert timeline(session).splitlines() == [
        f"1. User: {GOAL}",
        "   Commit 1a2b3c4: Add CSV export",
        "   Assistant: Done: The orders page now exports CSV files for Excel.",
        "2. User: Is it quick enough?",
        "   Assistant: No. Ten thousand orders take nine seconds.",
    ]


def test_the_work_is_the_request_behind_the_recent_changes(home):
    session = begin(home)
    session.assistant("It has that already.")
    exchange(session, "Then the invoices need a tax column.", "Shall I add it?")
    session.user("yes")
    for name in ("invoices/tax.py", "invoices/page.py"):
        edit(session, name)
    exchange(session, "commit it", "Committed.")
    assert section(summary(session), "Now").splitlines()[:2] == [
        "- Main request (turn 2): Then the invoices need a tax column.",
        "- Latest request (turn 4): commit it",
    ]


def test_a_title_is_shown_unless_it_only_repeats_the_prompt(home):
    session = begin(home)
    assert "Title" not in summary(session)
    session.row("ai-title", aiTitle="Spreadsheet download for the shop")
    assert "- Title: Spreadsheet download for the shop" in summary(session)


def test_later_turns_are_told_more_fully(home):
    session = begin(home)
    for turn in range(12):
        words = [f"{letter}{'abcdefghijkl'[turn]}" for letter in "bcdfghjklmnpqrstvw"]
        report = " ".join(f"The {a}x part now feeds {a}y and {a}z." for a in words)
        exchange(session, f"Rework stage {turn}.", report)
    replies = [
        line for line in timeline(session, "--max-tokens", 900).splitlines() if "feeds" in line
    ]
    assert len(replies) == 12 and len(replies[-1]) > 3 * len(replies[1])


QUIET = "git add -A && git commit -q -F - <<'EOF'\nRound once\n\nCo-Authored-By: A\nEOF\ngit log -1"


@pytest.mark.parametrize(
    ("command", "output", "failed", "shown"),
    [
        (QUIET, "9f8e7d6 Round once", False, ["Commit 9f8e7d6: Round once"]),
        ("git commit -qm 'Round once'", "", False, ["Commit: Round once"]),
        ("git commit -m 'Round once'", "Exit code 1\nhook failed", True, []),
        ("git commit -m 'Round once' | tail", "nothing to commit, working tree clean", False, []),
        ("git commit -m 'Round once' 2>&1 | tail", "ruff.....Failed", False, []),
        ("cat NOTES # git commit", "[main 9f8e7d6] Round once", False, []),
    ],
)
def test_only_a_commit_that_was_made_is_listed(home, command, output, failed, shown):
    session = begin(home)
    session.bash(command, output, failed=failed)
    assert [line.strip() for line in timeline(session).splitlines()[1:]] == shown


def test_the_branch_the_pull_request_and_what_is_not_pushed_are_stated(home):
    thread = CodexThread(home, git={"branch": "main"})
    thread.user(GOAL)

    def run(command, output):
        thread.output(thread.call("exec_command", {"cmd": command}), output)

    assert "- Git: branch main." in summary(thread)
    run("git switch -c csv", "Switched to a new branch 'csv'")
    run("git commit -m One", "[csv 1111111] One")
    run("git push origin --delete old", " - [deleted] old")
    run("gh pr create | tail", "a pull request already exists:\nhttps://git.test/shop/shop/pull/1")
    run("git push | tail", " ! [rejected] csv -> csv (fetch first)")
    assert "- Git: branch csv; 1 commit, no push on record." in summary(thread)
    run("git push && gh pr create --fill", "https://git.test/shop/shop/pull/7")
    run("git commit -m Two", "[csv 2222222] Two")
    thread.message("assistant", "Committed.")
    thread.user("Reword it.")
    run("git commit --amend -m Second", "[csv 3333333] Second")
    thread.output(
        thread.call("apply_patch", {"input": "*** Begin Patch\n*** Add File: a.rs\n+"}), ""
    )
    text = summary(thread)
    assert (
        "2 commits, no push of the last 1 on record; opened https://git.test/shop/shop/pull/7"
        in text
    )
    assert "2222222" not in text
    assert "- Changed after the last commit: a.rs" in section(text, "Open")


def test_what_is_open_follows_how_the_session_ended(home):
    session = begin(home)
    assert section(summary(session), "Open") == "- Turn 1 is not yet answered."
    call = session.call("Bash", {"command": "make deploy"})
    assert "Its last call has no result" in section(summary(session), "Open")
    session.result(call, "Deployed")
    session.assistant("It is live. Want me to tell the team?")
    assert section(summary(session), "Open").endswith("ended with: Want me to tell the team?")


def test_a_subagents_report_fills_in_for_a_terse_reply(home):
    session = begin(home)
    finding = "The encoder drops accents because it writes Latin-1."
    session.tool("Agent", {"description": "Look into it"}, finding)
    session.assistant("Done.")
    assert f"   A subagent's report: {finding}" in timeline(session)


def test_the_hosts_summary_is_used_without_what_has_since_been_done(home):
    session = ClaudeSession(home)
    session.compact(
        "This session is being continued from a previous conversation.\n\nSummary:\n"
        "1. Primary Request and Intent:\n   The export must open in Excel.\n\n"
        "7. Pending Tasks:\n   - Write the header row"
    )
    assert "Write the header row" in summary(session)
    edit(session, "orders/export.py")
    session.assistant("Finished.")
    text = summary(session)
    assert "The export must open in Excel." in text
    assert "header row" not in text and "being continued" not in text


def test_replies_that_a_resume_dated_anew_stay_with_their_prompts(home):
    session = ClaudeSession(home)
    for number in range(3):
        session.user(f"Question {number}?")
        session.assistant(f"Answer {number}.", timestamp="2026-11-03T09:00:00Z")
    assert [line.split()[-1] for line in timeline(session).splitlines()] == [
        *("0?", "0.", "1?", "1.", "2?", "2.")
    ]


def test_an_artifacts_code_is_not_quoted(home):
    session = begin(home)
    session.assistant('Here is a page.\n<antArtifact title="a">const rows = 1;</antArtifact>')
    assert timeline(session).endswith("Assistant: Here is a page.")


def test_a_commit_that_was_reset_is_gone_and_one_on_another_branch_says_where(home):
    session = begin(home)
    session.bash("git commit -m One", "[csv 1111111] One")
    session.bash("git commit -m Two", "[csv 2222222] Two")
    session.bash("git reset --hard HEAD~1", "HEAD is now at 1111111 One")
    session.assistant("Undone.", gitBranch="main")
    text = summary(session)
    assert "- Git: branch main; 1 commit on csv, no push on record." in text
    assert "2222222" not in text


def test_a_very_long_session_says_what_it_did_not_read_and_a_focus_reads_it(home):
    session = begin(home)
    session.bash("pytest", "FAILED test_tax", failed=True)
    work(session, 80)
    session.bash("pytest", "9 passed")
    exchange(session, "What about the ledger?", "It is closed monthly.")
    work(session, 1100, start=80)
    text = summary(session)
    assert "- Not covered here: commits, changes and failures up to turn 182." in text
    assert "test_tax" not in text
    assert "User: What about the ledger?" in summary(session, "--focus", "ledger")

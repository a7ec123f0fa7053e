import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_mcp.recall.summary import briefing
from ctx_mcp.records import Entry
from ctx_mcp.text.tokens import estimate_tokens
from tests.recall.summary.sessions import GOAL, begin, edit, section, summary, work
from tests.transcripts import CodexThread

KEY = "ghp_" + "aB3dE" * 7


def test_changed_files_come_with_their_names(home):
    session = begin(home)
    edit(session, "orders/export.py", "def write_rows(): ...")
    edit(session, "orders/not_applied.py", failed=True)
    session.bash("cat > notes.txt <<E\nhello\nE", "")
    session.bash('echo "a\nb" >> log.md; echo "x > unwritten.txt "', "")
    edit(session.subagent(), "orders/by_subagent.py")
    changed = section(summary(session), "Files changed")
    assert all(each in changed for each in ("export.py", "write_rows", "notes.txt", "by_subagent"))
    assert "log.md" in changed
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
    assert sorted((line.split()[0], line.split()[-1]) for line in lines[1:]) == [
        ("csv.rs", "quote_rows"),
        ("page.rs", "list_rows"),
    ]


def test_decisions_and_the_open_part_of_the_latest_plan_are_kept(home):
    session = begin(home)
    session.assistant("I chose streaming rather than a temporary file, to bound memory.")
    work(session, 80)
    for status in ("pending", "completed"):
        todos = [{"content": "Quote", "status": status}, {"content": "Ship", "status": "pending"}]
        session.tool("TodoWrite", {"todos": todos}, "Noted")
    text = summary(session)
    assert "I chose streaming" in section(text, "Decisions")
    assert section(text, "Next").endswith("] Ship")
    work(session, 70)
    assert "Ship" not in summary(session)


def test_focus_brings_back_what_had_faded(home):
    session = begin(home)
    session.bash("cat settings", "debug = 0\ninvoice retention is 90 days")
    edit(session, "billing/invoice.py", "def number_sequence(): ...")
    session.assistant("Each invoice gets its number at payment.")
    work(session, 150)
    wanted = ("retention is 90 days", "number_sequence", "number at payment")
    plain = summary(session, "--max-tokens", 600)
    focused = summary(session, "--max-tokens", 600, "--focus", "invoices")
    assert not any(each in plain for each in wanted[:2])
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
@given(st.lists(TURNS, max_size=15), st.integers(-5, 500), st.none() | TEXTS)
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
    assert estimate_tokens(briefing(entries, budget, focus)) <= max(budget, 0)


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


@pytest.mark.parametrize(
    "path",
    [
        "/home/a/.claude/projects/-shop/5a3f/tool-results/stray.txt",
        r"C:\Users\a\.claude\projects\shop\5a3f\tool-results\stray.txt",
        "https://example.com/stray.html",
        "node_modules/pad/stray.js",
        "dist/stray-fBvtUScD.js",
    ],
)
def test_files_that_are_not_the_projects_are_not_listed(home, path):
    session = begin(home)
    session.bash("make", f"See {path} and shop/cart.py")
    session.tool("Read", {"file_path": path}, "cart_total D5VGyVNu")
    session.assistant("Done.")
    text = summary(session)
    assert "shop/cart.py" in text and "cart_total" in text
    assert "stray" not in text and "D5VGyVNu" not in text


def test_a_long_command_is_shown_from_its_check(home):
    session = begin(home)
    session.bash(f"sed -i 's/{'old ' * 40}/new/' cart.py && pytest -q", "3 passed")
    assert "`… pytest -q` passed" in section(summary(session), "Checks")


def test_a_mistyped_command_and_a_lone_word_are_soon_forgotten(home):
    session = begin(home)
    session.bash("./ship (now", "bash: syntax error near unexpected token `('", failed=True)
    session.user("continue")
    work(session, 4)
    text = summary(session)
    assert "syntax error" not in text and "continue" not in text


def test_a_statement_outlasts_answered_questions(home):
    session = begin(home)
    session.user("Our customers work in cold warehouses, wearing gloves, on old tablets.")
    for word in ("alpha", "bravo", "delta", "gamma", "kappa", "omega", "sigma", "theta"):
        session.user(f"Can you compare {' '.join(letter + word for letter in 'bdfgkmp')}?")
    work(session, 40)
    assert "old tablets" in summary(session, "--max-tokens", 600)

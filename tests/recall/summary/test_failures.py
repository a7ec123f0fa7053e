import pytest

from tests.recall.summary.sessions import GOAL, begin, edit, failing, section, summary, work
from tests.transcripts import CodexThread

FAILED = "Exit code 1\ncollected 9 items\nFAILED tests/test_tax.py::test_rounding - assert 1 == 2"


@pytest.mark.parametrize(
    ("first", "later", "fixed"),
    [
        ("pytest", "pytest", True),
        ("pytest tests/test_tax.py -x", "cd /work/shop && uv run python -m pytest -q | tail", True),
        ("pytest tests/test_tax.py::test_rounding", "pytest tests", True),
        ("pytest", "pytest tests/test_tax.py", True),
        ("pytest", "pytest -k test_rounding", True),
        ("go test ./tax -run TestRound", "go test ./...", True),
        ("go test ./tax", "make test", True),
        ("npx vitest run src/tax", "pnpm test", True),
        ("npm test", "npm run test 2>&1", True),
        ("ruff check . && pytest", "pytest", True),
        ("pytest", "pytest tests/test_cart.py", False),
        ("pytest", "pytest -k cart", False),
        ("pytest", "pytest --collect-only", False),
        ("pytest", "npm test", False),
        ("pytest", "make test-docs", False),
        ("pytest", "echo pytest", False),
        ("npm test", "npm run lint", False),
        ("ruff check . && pytest", "ruff check .", False),
        ("python scripts/load.py", "python scripts/dump.py", False),
    ],
)
def test_only_a_run_that_covers_a_failure_closes_it(home, first, later, fixed):
    session = begin(home)
    session.bash(first, FAILED, failed=True)
    session.bash(later, "9 passed")
    assert ("test_rounding - assert 1 == 2" not in failing(session)) == fixed


def test_a_failing_test_stays_open_through_a_long_session(home):
    session = begin(home)
    session.bash("pytest", FAILED, failed=True)
    work(session, 70)
    assert failing(session).endswith("assert 1 == 2 (files changed since)")


def test_only_the_latest_failure_of_a_command_is_listed(home):
    session = begin(home)
    session.bash("pytest", FAILED, failed=True)
    session.bash("pytest", "FAILED tests/test_cart.py::test_empty", failed=True)
    assert "test_empty" in failing(session)
    assert "test_rounding" not in failing(session)


def test_a_pipe_does_not_hide_a_failure(home):
    session = begin(home)
    session.bash("go test ./... | tail -3", "--- FAIL: TestRound (0.00s)\nFAIL")
    assert "--- FAIL: TestRound" in failing(session)


def test_a_pipe_does_not_hide_a_failure_in_tap(home):
    session = begin(home)
    session.bash("npm test | tail", "ok 2 - adds\nnot ok 3 - rounds the total")
    assert "not ok 3 - rounds the total" in failing(session)


def test_a_run_in_the_background_settles_nothing(home):
    session = begin(home)
    session.bash("pytest", FAILED, failed=True)
    session.bash("pytest", "Command running in background with ID: b1.")
    assert "test_rounding" in failing(session)


def test_slips_are_not_failures(home):
    session = begin(home)
    edit(session, "tax.py", failed=True)
    edit(session, "tax.py")
    session.bash("grep -r rounding .", "Exit code 1", failed=True)
    assert failing(session) == ""


def test_codex_learns_a_commands_end_by_polling(home):
    thread = CodexThread(home)
    thread.user(GOAL)
    started = "Process running with session ID 7\nOutput:\n"
    thread.output(thread.call("exec_command", {"cmd": "cargo test"}), started)
    ended = "Process exited with code 101\nOutput:\nerror[E0425]: no value `rate`"
    thread.output(thread.call("write_stdin", {"session_id": 7, "chars": ""}), ended)
    assert "`cargo test`: error[E0425]: no value `rate`" in failing(thread)

    script = thread.call("exec", {"input": "await run(checks)"})
    thread.executed("exec-1", "cargo test", "test result: ok")
    thread.output(script, "Script completed")
    text = summary(thread)
    assert "Failed" not in text
    assert "- Passed: `cargo test`." in section(text, "Now")


@pytest.mark.parametrize(
    ("command", "output", "passed"),
    [
        ("go build ./... 2>&1 | head", "./a.go:3:2: undefined: rate", False),
        ("pytest -q | tail", "no tests ran in 0.01s", False),
        ("go build ./... 2>&1 | head", "", True),
        ("pytest -q | tail", "9 passed", True),
    ],
)
def test_a_check_behind_a_pipe_passed_only_if_it_says_so(home, command, output, passed):
    session = begin(home)
    session.bash(command, output)
    assert ("- Passed" in summary(session)) == passed

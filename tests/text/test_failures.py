import pytest

from ctx_mcp.text.digest import digest
from ctx_mcp.text.failures import MENTION, failure_weight, has_diagnostics, has_verdict

VERDICTS = [
    "not ok 3 - rounds the total",
    "--- FAIL: TestTotal (0.00s)",
    "FAILURE: Build failed with an exception.",
    "Tests: 2 failed, 40 passed",
    "12 examples, 1 failure",
    "Found 3 errors in 2 files",
    "src/cart.ts(4,1): error TS2304: Cannot find name 'x'.",
    "npm ERR! code ELIFECYCLE",
    "FAILED t.py::test_notes - assert '# TODO' in text",
]
SOURCE = "".join(f"def step_{number}(x):\n    y = x + {number}\n" for number in range(400))


@pytest.mark.parametrize("line", VERDICTS)
def test_every_feature_takes_a_verdict_for_a_failure(line):
    assert has_verdict(f"started\n\x1b[31m{line}\x1b[0m\n")
    assert has_diagnostics(f"started\n{line}\n".encode())
    assert failure_weight(line.encode()) >= MENTION
    assert line in digest(f"{SOURCE}{line}\n{SOURCE}", "id")


@pytest.mark.parametrize(
    "line", ["ok 3", "not ok 4 # TODO later", "Tests: 0 failed", "ERROR retrying", "    FAILED,"]
)
def test_a_run_that_passed_has_no_verdict(line):
    assert not has_verdict(f"started\n{line}\n")


def test_a_constant_named_for_failure_leaves_source_as_source():
    assert digest(f"{SOURCE}FAILURES = 7\n", "id").startswith("Source.")


def test_a_small_digest_prefers_the_cause_to_the_count_of_failures():
    passing = "".join(f"  ✓ adds {number} items to the cart\n" for number in range(300))
    failure = "  ● loads the rates\n\n    Cannot find module './rates' from 'cart.test.js'\n"
    counts = "Test Suites: 1 failed, 1 total\nTests:       1 failed, 300 passed, 301 total\n"
    log = f"FAIL ./cart.test.js\n{passing}{failure}\n{passing}{counts}Time: 0.3 s\nDone.\n"
    assert "Cannot find module" in digest(log, "id", 200)

"""Which failures are still open: those that no later run has put right."""

import re
from collections.abc import Sequence
from math import inf

from msgspec import Struct

from ctx_mcp.hosts.commands import Run, runs_in
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.recall.turns.wording import failure_lines
from ctx_mcp.text.failures import has_verdict

_STALE_ACTIONS = 40
"""For so long a failed command matters, unless it is a test, a build or a linter."""
_MOST_OPEN = 50
_MISTYPED = re.compile(r"(?:parse|syntax) error near|unexpected EOF while looking")
_HIDES_EXIT_CODE = re.compile(r"[|;\n]")
_PASSED = re.compile(
    r"(?i)\b(?:ok|pass(?:ed|ing)?|success\w*|clean|finished|built|compiled|no output"
    r"|(?:0|no) (?:failures|errors|issues|problems))\b"
)
_FAILED_TEST = re.compile(r"FAIL|[1-9]\d* fail")


class _Failure(Struct, gc=False):
    action: RecordedAction
    runs: list[Run]
    lapses_at: float
    """The number of the action by which it no longer matters."""
    causes: list[str] | None = None

    def reasons(self) -> list[str]:
        if self.causes is None:
            self.causes = failure_lines(self.action)
        return self.causes


def open_failures(
    actions: Sequence[RecordedAction],
) -> tuple[list[RecordedAction], list[tuple[Run, RecordedAction]]]:
    """The failures that stand, and the latest checks that passed."""
    failing: list[_Failure] = []
    passed: dict[tuple[str, ...], tuple[Run, RecordedAction]] = {}
    number = 0
    for action in actions:
        number += not action.call.agent
        # A slip, such as a bad path or an edit that did not apply, is put right at once.
        if not (action.finished and (action.command or action.tool.startswith("mcp__"))):
            continue
        runs = runs_in(action.command) if action.command else [Run((action.tool,), frozenset())]
        checks = [run for run in runs if run.purpose]
        # A pipe into `tail` hides a check's exit code, but not the runner's verdict.
        failed = action.ending == "failed" or (bool(checks) and has_verdict(action.output[-3000:]))
        if checks and not (failed or _surely_passed(action)):
            continue
        if failed and checks:
            runs = _culprits(checks, action)
        if failing:
            recent = (each for each in failing[-_MOST_OPEN:] if number < each.lapses_at)
            failing = [each for each in recent if not _settled(each, runs, failed)]
        for run in checks:
            passed.pop(run.program, None)
            if not failed:
                passed[run.program] = run, action
        if failed and runs and not (action.call.agent or _MISTYPED.search(action.output, 0, 200)):
            failing.append(_Failure(action, runs, inf if checks else number + _STALE_ACTIONS))

    standing = [each.action for each in failing if number < each.lapses_at]
    return standing, list(passed.values())


def _surely_passed(action: RecordedAction) -> bool:
    """Where its exit code may be hidden, a check must say that it passed, or say nothing."""
    if not _HIDES_EXIT_CODE.search(action.command) or _PASSED.search(action.output[-3000:]):
        return True
    return not failure_lines(action)


def _culprits(checks: list[Run], action: RecordedAction) -> list[Run]:
    """Of several checks in one command, those that may be the one that failed."""
    tests = [run for run in checks if run.purpose == "test"]
    return tests if tests and _FAILED_TEST.search(action.output[-3000:]) else checks


def _settled(failure: _Failure, later: list[Run], failed: bool) -> bool:
    """Whether these runs repeat it. If they failed too, theirs is the failure to show."""
    repeated = [
        any(_repeats(run, earlier, failure, failed) for run in later) for earlier in failure.runs
    ]
    if all(repeated):
        return True
    if not failed:
        failure.runs = [run for run, done in zip(failure.runs, repeated, strict=True) if not done]
    return False


def _repeats(run: Run, earlier: Run, failure: _Failure, failed: bool) -> bool:
    if not run.does_the_work_of(earlier):
        return False
    if not earlier.purpose or run.covers(earlier):
        return True
    # A narrower run settles it if it is aimed at all that failed.
    named = [line for line in failure.reasons() if "FAIL" in line] or failure.reasons()[:1]
    return not failed and bool(named) and all(map(run.aims_at, named))

"""Which failures are still open: those that no later run has put right."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ctx_mcp.recall.summary.page import Quote
from ctx_mcp.recall.summary.prose import ends_of
from ctx_mcp.recall.summary.runs import Run, runs_in
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.text.failures import FAILURE, failure_weight, has_verdict
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.paths import base_name

_PASSING_STEPS = 3
"""A slip, such as a bad path or an edit that did not apply, matters for only so many steps."""
_STALE_STEPS = 40
"""The same for a command that is not a test, a build or a linter."""
_MOST_OPEN = 50
_LONGEST_COMMAND = 110
_CHAINED = re.compile(r" && |; |\n")
_MISTYPED = re.compile(r"(?:parse|syntax) error near|unexpected EOF while looking")
_FAILED_TEST = re.compile(r"FAIL|[1-9]\d* fail")
_HOSTS_LINES = ("Exit code", "Exit Code", "Chunk ID", "Wall time", "Process ex", "Original tok")
_ERROR_TAGS = re.compile(r"</?tool_use_error>")


class _Failure(Struct, gc=False):
    step: RecordedAction
    number: int
    runs: list[Run]
    causes: list[str] | None = None

    def reasons(self) -> list[str]:
        if self.causes is None:
            self.causes = _reasons(self.step.output)
        return self.causes


def open_failures(steps: Sequence[RecordedAction]) -> tuple[list[Quote], list[Quote]]:
    """The failures that stand, and the latest checks that passed."""
    failing: list[_Failure] = []
    passed: dict[tuple[str, ...], RecordedAction] = {}
    last_change = -1
    number = 0
    for step in steps:
        number += not step.call.agent
        if step.changed:
            last_change = step.place
        if not step.finished:
            continue
        runs = runs_in(step.command) if step.command else [_as_run(step)]
        checks = [run for run in runs if run.purpose]
        # A pipe into `tail` hides a check's exit code, but not the runner's verdict.
        failed = step.ending == "failed" or (bool(checks) and has_verdict(step.output[-3000:]))
        if failed and checks:
            runs = _culprits(checks, step)
        if failing:
            failing = [each for each in failing[-_MOST_OPEN:] if not _settled(each, runs, failed)]
        for run in checks:
            passed.pop(run.program, None)
            if not failed:
                passed[run.program] = step
        if failed and not step.call.agent:
            failing.append(_Failure(step, number, runs))

    standing = [each for each in failing if number - each.number < _lifetime(each)]
    return (
        [_quote(each.step, f"failed: {_why(each)}", last_change) for each in standing],
        [_quote(step, "passed", last_change) for step in passed.values()],
    )


def describe(step: RecordedAction) -> str:
    """Masked, and short."""
    if step.command:
        command = re.sub(r"^cd \S+ *(?:&&|;|\n)\s*", "", ends_of(step.command, 8000))
        if len(command) > _LONGEST_COMMAND:
            command = _from_first_check(command)
        return f"`{masked_line(command, _LONGEST_COMMAND)}`"
    files = " ".join(map(base_name, step.changed or [step.read or ""]))
    subject = files or ends_of(step.masked_input, 8000).partition("\n")[0]
    return masked_line(f"{step.tool} {subject}", 140)


def _from_first_check(command: str) -> str:
    """Cut at its end, a long command might not show what it was that passed or failed."""
    checks = [run for run in runs_in(command) if run.purpose]
    parts = _CHAINED.split(command) if checks else []
    at = next((command.find(part) for part in parts if checks[0] in runs_in(part)), 0)
    return f"… {command[at:]}" if at else command


def _quote(step: RecordedAction, outcome: str, last_change: int) -> Quote:
    entry = (step.result or step.call).id
    remark = " (files changed since)" if last_change > step.place else ""
    text = f"{describe(step)} {outcome}"
    return Quote(entry, (step.place, 0), text, 1 + step.place / 1e6, remark, 380)


def _why(failure: _Failure) -> str:
    return " | ".join(failure.reasons()[:2]) or "no output"


def _as_run(step: RecordedAction) -> Run:
    """An edit that failed is often made again with another of the host's tools."""
    return Run(("edit" if step.edits else step.tool,), frozenset())


def _culprits(checks: list[Run], step: RecordedAction) -> list[Run]:
    """Of several checks in one command, those that may be the one that failed."""
    tests = [run for run in checks if run.purpose == "test"]
    return tests if tests and _FAILED_TEST.search(step.output[-3000:]) else checks


def _settled(failure: _Failure, later: list[Run], failed: bool) -> bool:
    """Whether these runs repeat it. If they failed too, theirs is the failure to show."""
    if not failure.runs:
        return False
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


def _lifetime(failure: _Failure) -> float:
    if _MISTYPED.search(failure.step.output[:200]):
        return _PASSING_STEPS
    if any(run.purpose for run in failure.runs):
        return float("inf")
    if not (failure.runs or failure.reasons()):
        return 0  # A search that found nothing.
    lasting = failure.step.command or failure.step.tool.startswith("mcp__")
    return _STALE_STEPS if lasting and failure.runs else _PASSING_STEPS


def _reasons(output: str) -> list[str]:
    """The lines that best say why, masked."""
    lines = _ERROR_TAGS.sub("", ends_of(output, 12_000)).splitlines()
    said = [
        line.strip()[:4000]
        for line in dict.fromkeys(lines)
        if line.strip() not in ("", "Output:") and not line.startswith(_HOSTS_LINES)
    ]
    weights = {line: failure_weight(line[:300].encode(errors="replace")) for line in said}
    ranked = sorted(said, key=lambda line: -weights[line])
    telling = [line for line in ranked[:8] if weights[line] >= FAILURE]
    if not telling and said:
        telling = [ranked[0] if weights[ranked[0]] else said[-1]]
    return [masked_line(line, 160) for line in telling]

"""An action in one masked line: what it was, and how it ended."""

import re

from ctx_mcp.hosts.commands import runs_in
from ctx_mcp.hosts.todos import CLOSED, todos_after
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.text.failures import FAILURE, failure_weight
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.paths import relative_to
from ctx_mcp.text.prose import ends_of

_LONGEST_SUBJECT = 110
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ *(?:&&|;|\n)\s*")
_CHAINED = re.compile(r" && |; |\n")
_HOSTS_LINES = (
    *("Exit code", "Exit Code", "Chunk ID", "Wall time", "Process ex", "Original tok"),
    *("Command: ", "Script failed"),
)
_ERROR_TAGS = re.compile(r"</?tool_use_error>")


def describe(action: RecordedAction, project: str | None = None) -> str:
    """Paths are given from `project`, where they are under it."""
    if action.command and not (action.kind == "change" and action.changed):
        command = _CHANGE_OF_FOLDER.sub("", ends_of(action.command, 8000))
        if len(command) > _LONGEST_SUBJECT:
            command = _from_main_part(command)
        return f"`{masked_line(command, _LONGEST_SUBJECT)}`"
    if todos := todos_after({}, action, ""):
        closed = sum(status in CLOSED for _, status in todos.values())
        return masked_line(f"{action.tool} ({closed} of {len(todos)} done)", _LONGEST_SUBJECT)
    subject = " ".join(relative_to(project, path) for path in action.changed)
    subject = subject or relative_to(project, action.subject) or action.masked_input
    return masked_line(f"{action.tool} {subject}", _LONGEST_SUBJECT + 30)


def failure_lines(action: RecordedAction) -> list[str]:
    """The lines of its output that best say why it failed."""
    lines = _ERROR_TAGS.sub("", ends_of(action.output, 12_000)).splitlines()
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


def _from_main_part(command: str) -> str:
    """Cut at its end, a long command might not show the check or the commit that it was for."""
    main = [run for run in runs_in(command) if run.purpose or run.program == ("git", "commit")]
    parts = _CHAINED.split(command) if main else []
    programs = ((part, [run.program for run in runs_in(part)]) for part in parts)
    at = next((command.find(part) for part, ran in programs if main[0].program in ran), 0)
    return f"… {command[at:]}" if at else command

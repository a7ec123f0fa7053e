"""Pairs a session's tool calls with their results."""

from collections.abc import Sequence

from ctx_mcp.hosts.actions import Action, arguments_of
from ctx_mcp.records import Entry
from ctx_mcp.text.json_values import strings
from ctx_mcp.text.masking import MASK, mask


class RecordedAction(Action, kw_only=True, gc=False):
    """An action, with the entries that record it."""

    call: Entry
    place: int
    result: Entry | None = None

    @property
    def output(self) -> str:
        return text_of(self.result) if self.result else ""

    @property
    def masked_input(self) -> str:
        """`input` lacks the arguments' names, which may be all that marks a password."""
        masked = mask(text_of(self.call))
        return "\n".join(strings(arguments_of(masked))) if MASK in masked else self.input

    @property
    def finished(self) -> bool:
        return self.ending in ("done", "failed")


def actions_in(entries: Sequence[Entry]) -> list[RecordedAction]:
    """Calls to ctx-mcp itself are left out: their answers only repeat the past."""
    steps: list[RecordedAction] = []
    unanswered: dict[tuple[str, str | None], RecordedAction] = {}
    commands_by_job: dict[str | None, str] = {}
    scripts: dict[str, RecordedAction] = {}
    for place, entry in enumerate(entries):
        key = entry.agent, entry.call_id
        if entry.kind == "call" and entry.searchable:
            step = RecordedAction(
                entry.tool or "", arguments_of(text_of(entry)), call=entry, place=place
            )
            unanswered[key] = step
            steps.append(step)
            if entry.text:
                scripts[entry.agent] = step
            elif script := scripts.get(entry.agent):
                # The calls that a script made say more exactly what it ran.
                script.command = ""
        elif entry.kind == "result" and key in unanswered:
            step = unanswered.pop(key)
            step.result, step.command = entry, commands_by_job.get(step.job, step.command)
            if step.end(entry.text, entry.failed) == "running" and step.job:
                commands_by_job.setdefault(step.job, step.command)
    return steps


def text_of(entry: Entry) -> str:
    return entry.text or bytes(entry.original or b"").decode(errors="replace")

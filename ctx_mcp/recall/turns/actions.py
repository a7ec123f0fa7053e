"""Pairs a session's tool calls with their results."""

from collections.abc import Sequence

from ctx_mcp.hosts.actions import Action, arguments_of
from ctx_mcp.hosts.answers import Answer, answers_in
from ctx_mcp.hosts.git import GitWork, git_work
from ctx_mcp.records import Entry, text_of
from ctx_mcp.text.json_values import strings
from ctx_mcp.text.masking import MASK, mask


class RecordedAction(Action, kw_only=True, gc=False):
    """An action, with the entries that record it."""

    call: Entry
    place: int
    result: Entry | None = None
    git: GitWork | None = None
    made_calls: bool = False
    """It ran a script, whose own calls are recorded after it."""

    @property
    def id(self) -> str:
        """That of its result, if it has one. Fetching the result names the call."""
        return (self.result or self.call).id

    @property
    def output(self) -> str:
        return text_of(self.result) if self.result else ""

    @property
    def masked_input(self) -> str:
        """`input` lacks the arguments' names, which may be all that marks a password."""
        masked = mask(text_of(self.call))
        return "\n".join(strings(arguments_of(masked))) if MASK in masked else self.input

    @property
    def answers(self) -> list[Answer]:
        """What the user said in its result, masked."""
        if self.result is None or self.call.agent:
            return []
        answers = answers_in(self, self.result.text, self.result.failed)
        for answer in answers:
            # The question may be all that marks the answer as a password.
            asked = f'"{mask(answer.question or "")}"="'
            answer.text = mask(f'{asked}{answer.text}"', len(asked)).removesuffix('"')
        return answers

    @property
    def finished(self) -> bool:
        return self.ending in ("done", "failed")


def actions_in(entries: Sequence[Entry]) -> list[RecordedAction]:
    """Calls whose texts are not loaded are left out."""
    actions: list[RecordedAction] = []
    unanswered: dict[tuple[str, str | None], RecordedAction] = {}
    commands_by_job: dict[str | None, str] = {}
    scripts: dict[str, RecordedAction] = {}
    for place, entry in enumerate(entries):
        if entry.call_id is None and entry.kind != "call":
            continue
        key = entry.agent, entry.call_id
        if entry.kind == "call" and (entry.text or entry.original):
            action = RecordedAction(
                entry.tool or "", arguments_of(text_of(entry)), call=entry, place=place
            )
            unanswered[key] = action
            actions.append(action)
            if entry.text:
                scripts[entry.agent] = action
            elif script := scripts.get(entry.agent):
                # The calls that a script made say more exactly what it ran.
                script.command, script.made_calls = "", True
        elif entry.kind == "result" and key in unanswered:
            action = unanswered.pop(key)
            action.result, action.command = entry, commands_by_job.get(action.job, action.command)
            if action.end(entry.text, entry.failed) == "running" and action.job:
                commands_by_job.setdefault(action.job, action.command)
            action.git = git_work(action, action.output)
    return actions

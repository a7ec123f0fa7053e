"""Tool calls as what they did, whichever host made them."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct, field

from ctx_mcp.records import Entry, Json
from ctx_mcp.text.json_values import strings

_PATH_KEYS = ("file_path", "absolute_path", "notebook_path", "filePath", "filename", "path")
_EDITS = re.compile(r"edit|write|replace|patch|create|insert|delete|move", re.I)
_READS = re.compile(r"read|view|open|editor|edit_tool", re.I)
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)(?=\\n|$)", re.M)
_SHELL_WRITE = re.compile(
    r"""(?:\b(?:cat|echo|printf)\b(?:"[^"]*"|'[^']*'|[^\n|;&>"']){0,200}(?<!\d)>>? ?"""
    r"|\btee (?:-a )?"
    r"|\bsed -i\S* (?:'' )?(?:'[^'\n]*'|\"[^\"\n]*\") )([\w./~-]+\.\w+)(?=[\s;&|)]|$)"
)
_SCRIPTED_COMMAND = re.compile(r"""\bcmd"?: ?("(?:[^"\\\n]|\\.)*")""")
_STILL_RUNNING = re.compile(
    r"^(?:Process running with session ID|Command running in background with ID:"
    r"|Script running with cell ID) (\w+)",
    re.M,
)
_POLL_KEYS = ("session_id", "task_id", "bash_id", "shell_id", "cell_id")
_NOT_FINISHED = re.compile(r"<status>running<|^(?:Process|Script) running with ", re.M)
_REFUSED = (
    "The user doesn't want to ",
    "[Request interrupted by user",
    "[Operation Cancelled]",
    "exec command rejected by user",
    "patch rejected by user",
    "aborted by user",
)


class Step(Struct, gc=False):
    call: Entry
    place: int
    arguments: Json
    input: str
    """Every string among the arguments."""
    result: Entry | None = None
    command: str = ""
    """The shell command that it ran, or that it waited for."""
    finished: bool = False
    """It ran to its end, well or badly."""
    changed: dict[str, str] = field(default_factory=dict)
    """The part of the input that concerns each file, by path."""
    read: str | None = None
    edits: bool = False
    """It set out to change a file, whether or not it did."""

    @property
    def tool(self) -> str:
        return self.call.tool or ""

    @property
    def output(self) -> str:
        return text_of(self.result) if self.result else ""

    @property
    def failed(self) -> bool:
        if self.result is None:
            return False
        return self.result.failed or self.result.text.startswith("apply_patch verification failed")


def steps_in(entries: Sequence[Entry]) -> list[Step]:
    """Calls to ctx-mcp itself are left out: their answers only repeat the past."""
    steps: list[Step] = []
    unanswered: dict[tuple[str, str | None], Step] = {}
    running: dict[str, str] = {}
    scripts: dict[str, Step] = {}
    for place, entry in enumerate(entries):
        if entry.kind == "call" and entry.searchable:
            step = unanswered[entry.agent, entry.call_id] = _step(entry, place)
            steps.append(step)
            if entry.text:
                scripts[entry.agent] = step
            elif script := scripts.get(entry.agent):
                # The calls that a script made say more exactly what it ran.
                script.command = ""
        elif entry.kind == "result" and (entry.agent, entry.call_id) in unanswered:
            _answer(unanswered.pop((entry.agent, entry.call_id)), entry, running)
    return steps


def _step(call: Entry, place: int) -> Step:
    try:
        given = msgspec.json.decode(text_of(call))
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        given = call.text
    arguments = given if isinstance(given, dict) else {"input": given}
    step = Step(call, place, arguments, "\n".join(strings(arguments)))
    path = next(strings([arguments.get(key) for key in _PATH_KEYS]), None)
    action = step.tool.rpartition("__")[2]
    if path is None:
        step.command = _command(step)
    elif _EDITS.search(action) and arguments.get("command") != "view" and "dir" not in action:
        step.changed[path] = step.input
    elif _READS.search(action):
        step.read = path
    if "*** Begin Patch" in step.input and path is None:
        _, *parts = _PATCHED.split(step.input)
        step.changed = dict(zip(parts[::2], parts[1::2], strict=True))
    elif ">" in step.command or "sed -i" in step.command or "tee " in step.command:
        commands, heredoc, rest = step.command[:4000].partition("<<")
        written = _SHELL_WRITE.findall(commands + heredoc + rest.partition("\n")[0])
        step.changed = {path: step.input for path in written if not path.startswith("/tmp/")}
    step.edits = bool(step.changed)
    return step


def _command(step: Step) -> str:
    match step.arguments.get("command") or step.arguments.get("cmd"):
        case str(command) | [_, "-lc" | "-c" | "-Command", str(command)]:
            return command
        case list(words):
            return " ".join(map(str, words))
    if step.tool != "exec":
        return ""
    quoted = _SCRIPTED_COMMAND.findall(step.input)
    return "; ".join(each[1:-1].replace('\\"', '"').replace("\\n", "\n") for each in quoted)


def _answer(step: Step, result: Entry, running: dict[str, str]) -> None:
    step.result = result
    start = result.text[:600]
    for key in _POLL_KEYS:
        if key in step.arguments:
            step.command = running.get(str(step.arguments[key]), step.command)
    if started := _STILL_RUNNING.search(start):
        running.setdefault(started[1], step.command)
    refused = start.startswith(_REFUSED)
    step.finished = not (refused or started or _NOT_FINISHED.search(start))
    if refused or (step.failed and not step.command):
        step.changed, step.read = {}, None


def text_of(entry: Entry) -> str:
    return entry.text or bytes(entry.original or b"").decode(errors="replace")

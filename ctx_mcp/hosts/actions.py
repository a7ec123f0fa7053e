"""What a tool call did and how it ended, whatever its host calls the tool."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from ctx_mcp.hosts.catalog import HOSTS, ActionKind, hosts_of, kind_of
from ctx_mcp.hosts.shell_writes import shell_writes
from ctx_mcp.records import Json
from ctx_mcp.text.json_values import json_or_none, strings

Ending = Literal["done", "failed", "refused", "running"]

_REFUSALS = tuple(opening for host in HOSTS for opening in host.refusals)
_ERRORS = tuple(opening for host in HOSTS for opening in host.errors)
_RUNNING = re.compile("|".join(pattern for host in HOSTS for pattern in host.running), re.M)
_STATUS_CHARACTERS = 600

# Hosts and MCP servers agree on the names of arguments far more than on those of tools.
PATH_KEYS = ("file_path", "absolute_path", "notebook_path", "filePath", "filename", "path")
_SEARCH_KEYS = ("pattern", "query", "url")
_DESCRIPTION_KEYS = ("description", "skill", "input")
_JOB_KEYS = ("session_id", "task_id", "bash_id", "shell_id", "cell_id")
_REPLACED_KEYS = ("old_string", "old_str")

_CHANGING_NAME = re.compile(r"edit|write|replace|patch|create|insert|delete|move", re.I)
_READING_NAME = re.compile(r"read|view|open|editor|edit_tool", re.I)
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)(?=\\n|$)", re.M)
_MAY_WRITE = re.compile(r"(?<![\d=-])>(?!&| ?/dev/)|sed -i|\b(?:tee|rm|mv|cp) ")
_SCRIPTED_COMMAND = re.compile(r"""\bcmd"?: ?("(?:[^"\\\n]|\\.)*")""")


def arguments_of(call: str) -> Json:
    """The arguments in a call's stored text. Input that is no JSON object goes under "input"."""
    given = json_or_none(call)
    return given if isinstance(given, dict) else {"input": call if given is None else given}


class Action(Struct, gc=False):
    """A tool call. Pass `tool` and `arguments`: the other fields are derived, some by `end`."""

    tool: str
    arguments: Json
    kind: ActionKind = "other"
    input: str = ""
    """Every string among the arguments."""
    command: str = ""
    read: str | None = None
    changed: dict[str, str] = field(default_factory=dict)
    """For each file's path, the part of the input that concerns it."""
    removed: list[str] = field(default_factory=list)
    """The paths or globs that its command deletes or moves away."""
    ending: Ending | None = None
    """None until `end` is given the call's result."""
    job: str | None = None
    """The id of the background job that the call left running, or waits for."""

    def __post_init__(self) -> None:
        self.input = "\n".join(strings(self.arguments))
        path = self._first(PATH_KEYS)
        self.kind = kind_of(self.tool)
        if path and self.kind == "other":
            self.kind = self._kind_of_file_tool()
        if path is None or self.kind == "run":
            self.command = self._command()
            self.changed = self._patched_files()
            if not self.changed:
                self._note_shell_writes()
        elif self.kind == "change":
            self.changed = {path: self.input}
        elif self.kind == "read":
            self.read = path
        self.job = next((str(self.arguments[k]) for k in _JOB_KEYS if k in self.arguments), None)

    def end(self, result: str, is_error: bool) -> Ending:
        """Note the call's result. A refused call, or a failed edit or read, did nothing."""
        start = result[:_STATUS_CHARACTERS]
        if start.startswith(_REFUSALS):
            self.ending = "refused"
        elif "running" in start and (running := _RUNNING.search(start)):
            self.ending, self.job = "running", next(filter(None, running.groups()), self.job)
        else:
            exited_badly = self.command and any(h.says_failed(result) for h in hosts_of(self.tool))
            failed = is_error or exited_badly or start.startswith(_ERRORS)
            self.ending = "failed" if failed else "done"
        if self.ending == "refused" or (self.ending == "failed" and not self.command):
            self.changed, self.removed, self.read = {}, [], None
        return self.ending

    @property
    def subject(self) -> str:
        """What the call was about: its command, search or files. Empty if that is not known."""
        patched = "" if self.kind == "run" else " ".join(self.changed)
        named = self._first(_SEARCH_KEYS) or patched or self._first(PATH_KEYS + _DESCRIPTION_KEYS)
        return self.command or (self.kind == "other" and self._command()) or named or ""

    @property
    def replaced_texts(self) -> list[str]:
        """What an edit quotes from a file, in order to replace it."""
        return list(_replaced(self.arguments))

    def _first(self, keys: tuple[str, ...]) -> str | None:
        given = [self.arguments[key] for key in keys if key in self.arguments]
        return next(filter(None, strings(given)), None) if given else None

    def _kind_of_file_tool(self) -> ActionKind:
        name = self.tool.rpartition("__")[2]
        only_looks = self.arguments.get("command") == "view" or "dir" in name
        if _CHANGING_NAME.search(name) and not only_looks:
            return "change"
        return "read" if _READING_NAME.search(name) else "other"

    def _command(self) -> str:
        match self.arguments.get("command") or self.arguments.get("cmd"):
            case str(command) | [_, "-lc" | "-c" | "-Command", str(command)]:
                return command
            case list(words):
                return " ".join(map(str, words))
        # In Codex's code mode the model writes a script, which quotes the commands that it runs.
        quoted = _SCRIPTED_COMMAND.findall(self.input) if self.tool == "exec" else ()
        return "; ".join(json_or_none(each) or each[1:-1] for each in quoted)

    def _patched_files(self) -> dict[str, str]:
        is_patch = "*** Begin Patch" in self.input and self.kind in ("run", "change", "other")
        _, *parts = _PATCHED.split(self.input) if is_patch else [""]
        return dict(zip(parts[::2], parts[1::2], strict=True))

    def _note_shell_writes(self) -> None:
        writes = shell_writes(self.command) if _MAY_WRITE.search(self.command, 0, 4000) else ()
        for each in writes:
            if each.removes:
                self.removed.append(each.pattern)
            elif each.is_named and not each.pattern.startswith(("/tmp/", "/dev/")):
                self.changed[each.pattern] = self.input


def _replaced(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _replaced(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from strings(each) if key in _REPLACED_KEYS else _replaced(each)

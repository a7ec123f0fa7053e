"""Follows where Codex works. A thread can be resumed elsewhere, and a command can run anywhere."""

import html
import ntpath
import posixpath
import re
from urllib.parse import unquote

from msgspec import Struct, field

from ctx_mcp.messages.thread import keep_newest
from ctx_mcp.records import Entry
from ctx_mcp.text.json_values import json_or_none

_CALLS_KEPT = 256
_ENVIRONMENT = re.compile(r"<environment_context>.*?<cwd>([^<\n]+)</cwd>", re.S)
_LOCAL_URL = re.compile(r"file://(?:/(?=[A-Za-z]:)|(?=/))")
_ON_WINDOWS = re.compile(r"[A-Za-z]:|\\\\")


class Folders(Struct, omit_defaults=True):
    """Each folder is None where it is the session's project."""

    own: str | None = None
    replayed: str | None = None
    """Where the parent was, in the history that a fork copied."""
    calls: dict[str, str] = field(default_factory=dict)
    """Where each open call ran, if it named a folder."""

    def current(self, replaying: bool) -> str | None:
        return self.replayed if replaying else self.own

    def move(self, folder: str | None, replaying: bool) -> None:
        if replaying:
            self.replayed = folder
        else:
            self.own = folder

    def note_call(self, call_id: str, folder: str | None) -> None:
        if folder:
            self.calls[call_id] = folder
            keep_newest(self.calls, _CALLS_KEPT)


def workdir_of(call: Entry) -> object:
    if '"workdir"' in call.text or '"working_directory"' in call.text:
        match json_or_none(call.text):
            case {"workdir": folder} | {"working_directory": folder}:
                return folder
    return None


def folder_told_in(entry: Entry) -> str | None:
    """The folder in the text with which Codex tells the model where it is."""
    told = _ENVIRONMENT.match(entry.text) if entry.kind == "system" else None
    return html.unescape(told[1]) if told else None


def elsewhere(named: object, current: str | None, project: str | None) -> str | None:
    """The whole path that a URL or a path from `current` names, unless it is the project's."""
    if not isinstance(named, str) or named in ("", project):
        return None
    if url := _LOCAL_URL.match(named):
        named = unquote(named[url.end() :])
    base = current or project or ""
    paths = ntpath if _ON_WINDOWS.match(named) or _ON_WINDOWS.match(base) else posixpath
    folder: str = named if named.startswith("/") else paths.join(base, named)
    folder = (posixpath if folder.startswith("/") else paths).normpath(folder)
    return None if folder == project else folder

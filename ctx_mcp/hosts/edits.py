"""What a tool call did to a file's text, from its arguments and from its host's own record."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

import msgspec
from msgspec import Struct

from ctx_mcp.hosts.actions import PATH_KEYS, Action
from ctx_mcp.hosts.catalog import CLAUDE_CODE, hosts_of
from ctx_mcp.hosts.replacements import Replacement, replace_as_claude_code, replace_plainly
from ctx_mcp.hosts.shell_writes import shell_writes
from ctx_mcp.records import FileRecord, Json
from ctx_mcp.text.json_values import json_or_none
from ctx_mcp.text.lines import shared_start
from ctx_mcp.text.patches import Hunk, apply_context_patch, apply_unified_diff
from ctx_mcp.text.paths import joined

EditKind = Literal["write", "edit", "delete", "move", "command"]

_CONTENT_KEYS = ("content", "file_text", "contents")
_OLD_KEYS = ("old_string", "old_str", "oldString", "oldText")
_NEW_KEYS = ("new_string", "new_str", "newString", "newText")
_EVERYWHERE_KEYS = ("replace_all", "replaceAll", "allow_multiple")
_KNOWN_KEYS = {*PATH_KEYS, *_CONTENT_KEYS, *_OLD_KEYS, *_NEW_KEYS, *_EVERYWHERE_KEYS}
_KNOWN_KEYS |= {"command", "edits", "expected_replacements", "instruction", "description"}
"""Any other argument, such as a mode that appends, may change what an unknown tool does."""

_NOT_RUN = re.compile(r"<tool_use_error>|Permission to use |Claude requested permissions")
_ERROR = re.compile(r"\s*(?:error\b|no replacement was performed)", re.I)
_CANNOT_WRITE = re.compile(r"no such file|denied|not permitted|read-only|is a directory", re.I)
_GEMINI_WROTE = re.compile(r"Successfully [a-z ]+ file: (.+?)(?: \(\d+ replacements\))?\.(?: |$)")
_USER_MODIFIED = re.compile(r"user modified (?:the `|your proposed)", re.I)
_PATCHED_FILE = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: (.+)\n(?:\*\*\* Move to: (.+)\n)?"
    r"((?:(?!\*\*\* (?:Add|Update|Delete|End Patch)).*\n)*)",
    re.M,
)
_PATCH_IN_SCRIPT = re.compile(r'"(?:[^"\\\n]|\\.)*"|`[^`\\$]*`')
_PATCH_COMMAND = re.compile(r"\s*(?:cd [^\n&]+&& *)?apply_patch\b")
_PATCH_APPLIED = "Success. Updated the following files"
_LEADING_CD = re.compile(r"""cd ("[^"]+"|'[^']+'|\S+) *&&""")


class Edit(Struct, gc=False):
    """One call's change to one file. With neither `after` nor `apply`, its effect is unknown."""

    path: str
    """As the host gave it, so it may be relative to the call's folder."""
    kind: EditKind
    shown: str = ""
    """The change, for a person to read."""
    before: str | None = None
    after: str | None = None
    """The whole texts, where the record has them."""
    apply: Callable[[str], str | None] | None = None
    """From the text before to the text after. It gives None for a text that it does not fit."""
    doubt: str = ""
    """Why the effect is unknown, if there is more to say than that."""
    found_changed: bool = False
    """The host found that the file had changed since it last saw it."""
    by: str = ""
    """For a command, the part of it that writes the file."""
    moved_to: str | None = None
    moved_from: str | None = None


def edits_of(action: Action, result: str, records: Sequence[FileRecord]) -> list[Edit]:
    """Call `action.end` first, if the call has a result."""
    recorded = [(each.path, _object(json_or_none(each.text))) for each in records]
    patched = [edit for path, each in recorded for edit in _recorded_patch(path, each)]
    if action.ending == "refused" or _NOT_RUN.match(result):
        return patched
    edits = list(_by_command(action, result))
    if not patched and (patch := _patch_in(action, result)):
        failed = action.ending == "failed" or "apply_patch verification failed" in result
        edits += [] if failed and _PATCH_APPLIED not in result else _patched(action, patch)
    elif not patched and action.kind == "change" and action.changed and not _ERROR.match(result):
        record = recorded[0][1] if recorded else {}
        edits.append(_edited(action, next(iter(action.changed)), result, record))
    if action.ending is None:
        doubt = "has no recorded result, so it may not have been made"
        edits = [Edit(each.path, each.kind, each.shown, doubt=doubt) for each in edits]
    return patched + edits


def folder_of(action: Action, current: str | None) -> str | None:
    """Where the call ran. The Codex reader has already applied that host's `workdir`."""
    named = _text(action.arguments, "dir_path", "directory") if action.kind == "run" else None
    return joined(current, named) if named else current


def _by_command(action: Action, result: str) -> Iterator[Edit]:
    last_writes = {each.pattern: each for each in shell_writes(action.command) if each.is_named}
    went_well = action.ending == "done" and not _CANNOT_WRITE.search(result)
    for path, write in last_writes.items():
        kind: EditKind = "delete" if write.removes and went_well else "command"
        after = write.content if went_well else None
        yield Edit(path, kind, action.command, after=after, by=write.by)


def _edited(action: Action, path: str, result: str, record: Json) -> Edit:
    told = _GEMINI_WROTE.match(result)
    path = _text(record, "filePath") or (told[1] if told and told[1].endswith(path) else path)
    edit = Edit(path, "edit", action.input, found_changed=bool(record.get("staleRecovered")))
    edit.before = _text(record, "originalFile", "originalFileContents", "originalContent")
    edit.after = _text(record, "newContent", "updated_file")
    # The record has the arguments as they were applied, which the user may have changed.
    replacements = _replacements(record) or _replacements(action.arguments)
    content = _text(record, "content")
    content = _text(action.arguments, *_CONTENT_KEYS) if content is None else content
    hunks = _hunks(record)
    if replacements:
        edit.shown = _text(record, "fileDiff") or _as_diff(replacements, hunks)
    elif content is not None:
        edit.kind, edit.shown = "write", content
    is_claude_code = CLAUDE_CODE in hosts_of(action.tool)
    is_known = is_claude_code or (
        action.arguments.keys() <= _KNOWN_KEYS
        and action.arguments.get("command") in (None, "create", "str_replace")
    )
    if edit.after is not None or not is_known:
        return edit
    if not record and _USER_MODIFIED.search(result, 0, 1000):
        edit.doubt = "was changed by the user before it was applied"
    elif not replacements:
        edit.after = content
    elif is_claude_code:
        edit.apply = partial(replace_as_claude_code, replacements=replacements, hunks=hunks)
        if not replacements[0].old:
            edit.before = edit.before or ""  # Only a new or empty file is edited so.
    else:
        edit.apply = partial(_replace_in_editor, replacements, "str_replace" in action.tool)
    return edit


def _replace_in_editor(
    replacements: list[Replacement], may_expand_tabs: bool, text: str
) -> str | None:
    after = replace_plainly(text, replacements)
    return None if after and may_expand_tabs and "\t" in after + text else after


def _replacements(given: Json) -> list[Replacement]:
    listed = given.get("edits")
    found = []
    for each in map(_object, listed) if isinstance(listed, list) else [given]:
        old, new = _text(each, *_OLD_KEYS), _text(each, *_NEW_KEYS)
        if old is None or new is None:
            return []
        several = each.get("expected_replacements") not in (None, 1)
        everywhere = any(each.get(key) in (True, "true") for key in _EVERYWHERE_KEYS)
        found.append(Replacement(old, new, several or everywhere))
    return found


def _hunks(record: Json) -> list[Hunk]:
    try:
        return msgspec.convert(record.get("structuredPatch", []), list[Hunk])
    except msgspec.ValidationError:
        return []


def _as_diff(replacements: list[Replacement], hunks: list[Hunk]) -> str:
    lines = []
    for each in replacements:
        place = f" near line {hunks[0].old_start}" if hunks and len(replacements) == 1 else ""
        lines.append("@@ everywhere" if each.everywhere else f"@@{place}")
        old, new = (text.split("\n") if text else [] for text in (each.old, each.new))
        start = shared_start(old, new)
        end = shared_start(old[start:][::-1], new[start:][::-1])
        lines += [f" {line}" for line in old[:start]]
        lines += [f"-{line}" for line in old[start : len(old) - end]]
        lines += [f"+{line}" for line in new[start : len(new) - end]]
        lines += [f" {line}" for line in old[len(old) - end :]]
    return "\n".join(lines)


def _recorded_patch(path: str, record: Json) -> list[Edit]:
    """From Codex's record of a patch that it applied."""
    match record:
        case {"type": "add", "content": str(content)}:
            return [Edit(path, "write", content, after=content)]
        case {"type": "delete"}:
            return [Edit(path, "delete", before=_text(record, "content"))]
        case {"type": "update", "unified_diff": str(diff)}:
            edit = Edit(path, "edit", diff, apply=partial(apply_unified_diff, diff=diff))
            return _with_move(edit, _text(record, "move_path"))
    return []


def _patch_in(action: Action, result: str) -> str:
    if "*** Begin Patch" not in action.input:
        return ""
    if action.tool == "exec" and "tools." in action.input:
        quoted = _PATCH_IN_SCRIPT.findall(action.input) if "apply_patch" in action.input else []
        texts = (json_or_none(each) or each[1:-1] for each in quoted)
        return "\n".join(each for each in texts if "*** Begin Patch" in each)
    # A command may only quote a patch, as when it writes documentation.
    is_run = _PATCH_COMMAND.match(action.command) or (action.command and _PATCH_APPLIED in result)
    return action.input if is_run or "apply_patch" in action.tool else ""


def _patched(action: Action, patch: str) -> Iterator[Edit]:
    entered = _LEADING_CD.match(action.command)
    folder = entered[1].strip("\"'") if entered else None
    for verb, *paths, body in _PATCHED_FILE.findall(patch):
        path, target = (each and joined(folder, each.strip()) for each in paths)
        if verb == "Add":
            content = "".join(f"{line[1:]}\n" for line in body.split("\n") if line[:1] == "+")
            yield Edit(path, "write", content, after=content)
        elif verb == "Delete":
            yield Edit(path, "delete")
        else:
            edit = Edit(path, "edit", body, apply=partial(apply_context_patch, patch=body))
            yield from _with_move(edit, target)


def _with_move(edit: Edit, target: str | None) -> list[Edit]:
    if not target or target == edit.path:
        return [edit]
    edit.kind, edit.moved_to = "move", target
    return [edit, Edit(target, "move", edit.shown, moved_from=edit.path)]


def _text(given: Json, *keys: str) -> str | None:
    return next((given[key] for key in keys if isinstance(given.get(key), str)), None)


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}

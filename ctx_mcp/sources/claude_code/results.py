"""Finds the whole output behind a tool result that Claude Code shortened."""

import re
from pathlib import Path

import msgspec
from msgspec import Raw

from ctx_mcp.records import Entry
from ctx_mcp.sources.files.saved_outputs import read_saved_output
from ctx_mcp.text.names import path_names

_STUB_OPENINGS = ("<persisted-output>", "Error: result (", "Output too large (")
_SAVED_TO = re.compile(r"saved to:? (.+?)\.?$", re.M)
_CUT = re.compile(
    r"^\.\.\. \[\d+ (?:characters|lines) truncated\] \.\.\.|^\[OUTPUT TRUNCATED", re.M
)
_LONG_READ_CHARACTERS = 10_000


def project_folder(transcript: Path) -> Path:
    """The host's folder for the project, also from a subagent's transcript."""
    session_folders = [
        folder.parent for folder in transcript.parents[:4] if folder.name == "subagents"
    ]
    return (session_folders[0] if session_folders else transcript).parent


def recover(result: Entry, details: Raw, transcript: Path) -> None:
    """Give the result its original, or mark it partial. `details` is the row's `toolUseResult`."""
    text = result.text
    if text.startswith(_STUB_OPENINGS) and (saved := _SAVED_TO.search(text, 0, 2000)):
        _recover_saved(result, path_names(saved[1]), details, project_folder(transcript))
    elif " truncated] ..." in text or "[OUTPUT TRUNCATED" in text:
        result.partial = _CUT.search(text) is not None
    elif result.tool == "Read" and len(text) > _LONG_READ_CHARACTERS:
        result.partial = _FIRST_PAGE_ONLY.search(bytes(details)[-200:]) is not None


_FIRST_PAGE_ONLY = re.compile(rb'"truncatedByTokenCap": ?true')


def _recover_saved(result: Entry, names: list[str], details: Raw, project: Path) -> None:
    result.saved_as = names[-1]
    # A fork's stubs point into its parent's folder.
    for session in dict.fromkeys([*names[-3:-2], result.session]):
        result.original = read_saved_output(project, session, "tool-results", names[-1])
        if result.original is not None:
            return
    result.partial = True
    match msgspec.json.decode(details):
        case {"stdout": str(kept)}:
            pass
        case [{"text": str(kept)}]:
            result.partial = False
        case _:
            return
    if len(kept) > len(result.text):
        result.original = kept.encode()
    else:
        result.partial = True

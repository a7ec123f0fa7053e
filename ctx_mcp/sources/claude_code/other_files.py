"""What is read from the files beside a transcript: saved outputs, and other sessions' projects.

A session's project is the folder where it began, which only its main transcript tells.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Raw

from ctx_mcp.records import Entry
from ctx_mcp.sources.files.lines import MAX_LINE_BYTES
from ctx_mcp.sources.files.saved_outputs import read_saved_output
from ctx_mcp.text.paths import path_names

_STUB_OPENINGS = ("<persisted-output>", "Error: result (", "Output too large (")
_SAVED_TO = re.compile(r"saved to:? (.+?)\.?$", re.M)
_CUT = re.compile(
    r"^\.\.\. \[\d+ (?:characters|lines) truncated\] \.\.\.|^\[OUTPUT TRUNCATED", re.M
)
_LONG_READ_CHARACTERS = 10_000
_FIRST_PAGE_ONLY = re.compile(rb'"truncatedByTokenCap": ?true')
_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')
_PLAIN_ID = re.compile(r"[\w-]+")
_OPENING_LINES = 50


def recover(result: Entry, details: Raw, transcript: Path) -> None:
    """Give the result its original, or mark it partial. `details` is the row's `toolUseResult`."""
    text = result.text
    if text.startswith(_STUB_OPENINGS) and (saved := _SAVED_TO.search(text, 0, 2000)):
        _recover_saved(result, path_names(saved[1]), details, _project_folder(transcript))
    elif " truncated] ..." in text or "[OUTPUT TRUNCATED" in text:
        result.partial = _CUT.search(text) is not None
    elif result.tool == "Read" and len(text) > _LONG_READ_CHARACTERS:
        result.partial = _FIRST_PAGE_ONLY.search(bytes(details)[-200:]) is not None


def main_project(transcript: Path) -> str | None:
    """A subagent may work in another folder, but belongs to its session's project."""
    folder = _project_folder(transcript)
    if folder == transcript.parent:
        return None
    return _began_in([folder / f"{transcript.relative_to(folder).parts[0]}.jsonl"])


def parent_project(fork: Path, parent: str) -> str | None:
    """The parent's project. A fork made in another folder puts that one in the rows it copies."""
    if not _PLAIN_ID.fullmatch(parent):
        return None
    folder, name = _project_folder(fork), f"{parent}.jsonl"
    return _began_in([folder / name]) or _began_in(folder.parent.glob(f"*/{name}"))


def _project_folder(transcript: Path) -> Path:
    """The host's folder for the project, also from a subagent's transcript."""
    for folder in transcript.parents[:4]:
        if folder.name == "subagents":
            return folder.parent.parent
    return transcript.parent


def _recover_saved(result: Entry, names: list[str], details: Raw, project: Path) -> None:
    result.saved_as = names[-1]
    # A fork's stubs point into its parent's folder.
    for session in dict.fromkeys([*names[-3:-2], result.session]):
        result.original = read_saved_output(project, session, "tool-results", names[-1])
        if result.original is not None:
            return
    result.partial = True
    match msgspec.json.decode(details):
        case {"stdout": str(kept)} if len(kept) > len(result.text):
            result.original = kept.encode()
        case [{"text": str(kept)}] if len(kept) > len(result.text):
            result.partial = False
            result.original = kept.encode()


def _began_in(transcripts: Iterable[Path]) -> str | None:
    try:
        for transcript in transcripts:
            with transcript.open("rb") as file:
                for _ in range(_OPENING_LINES):
                    if found := _CWD.search(file.readline(MAX_LINE_BYTES)):
                        return str(msgspec.json.decode(found[1]))
    except (OSError, ValueError):
        pass
    return None

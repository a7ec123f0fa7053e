"""What is read from the files beside a transcript: saved outputs, and other sessions' projects.

A session's project is the folder where it began, which only its main transcript tells.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Raw

from ctx_mcp.records import Entry
from ctx_mcp.sources.claude_code.rows import NOT_A_MODEL, RowPlace, decode_place
from ctx_mcp.sources.files.lines import MAX_LINE_BYTES, without_half_characters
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
_ASIDE = "agent-aside"
_DEEPEST_FORK = 4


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
    return _began_in(_main_transcript(transcript))


def subagent_folder(transcript: Path, session: str, agent: str) -> str | None:
    """Where the subagent began. The copies of its rows in progress rows do not say."""
    if not _PLAIN_ID.fullmatch(session + agent):
        return None
    return _began_in([_project_folder(transcript) / session / "subagents" / f"agent-{agent}.jsonl"])


def parent_project(fork: Path, parent: str) -> str | None:
    """The parent's project. A fork made in another folder puts that one in the rows it copies."""
    return _began_in(_transcripts_of(parent, fork))


def folders_of_copies(transcript: Path, depth: int = 0) -> dict[str | None, str]:
    """By row id, where the rows that a fork or an aside copied were first written.

    Often only the copied replies name the parent, so this looks ahead, and in the parent's file.
    """
    if transcript.name.startswith(_ASIDE):
        return _folders_in(_main_transcript(transcript), depth)
    folders: dict[str | None, str] = {}
    by_parent: dict[str, dict[str | None, str]] = {}
    unmarked: list[RowPlace] = []
    of_parent: dict[str | None, str] = {}
    for row in _places(transcript):
        parent = row.copied_from
        if parent is None and row.type == "assistant" and row.message.model != NOT_A_MODEL:
            break
        unmarked.append(row)
        if parent is None:
            continue
        if parent not in by_parent:
            by_parent[parent] = _folders_in(_transcripts_of(parent, transcript), depth)
        of_parent = by_parent[parent]
        for each in unmarked:
            if folder := of_parent.get(each.original_uuid) or next(iter(of_parent.values()), None):
                folders[each.uuid] = folder
        unmarked = []
    # The rows after the last copied reply are copies only if the parent has them.
    return folders | {row.uuid: of_parent[row.uuid] for row in unmarked if row.uuid in of_parent}


def lines_with(transcript: Path, word: bytes) -> Iterator[bytes]:
    with suppress(OSError), transcript.open("rb") as file:
        while line := file.readline(MAX_LINE_BYTES):
            if word in line:
                yield without_half_characters(line) if b"\\ud" in line else line


def _places(transcript: Path) -> Iterator[RowPlace]:
    for line in lines_with(transcript, b'"uuid"'):
        with suppress(ValueError, RecursionError):
            yield decode_place(line)


def _folders_in(transcripts: Iterable[Path], depth: int) -> dict[str | None, str]:
    for transcript in transcripts:
        folders = {row.uuid: row.cwd for row in _places(transcript) if row.cwd}
        if folders and depth < _DEEPEST_FORK:
            return folders | folders_of_copies(transcript, depth + 1)
    return {}


def _main_transcript(transcript: Path) -> Iterator[Path]:
    folder = _project_folder(transcript)
    if folder != transcript.parent:
        yield folder / f"{transcript.relative_to(folder).parts[0]}.jsonl"


def _transcripts_of(session: str, near: Path) -> Iterator[Path]:
    if _PLAIN_ID.fullmatch(session):
        folder, name = _project_folder(near), f"{session}.jsonl"
        if (folder / name).is_file():
            yield folder / name
        yield from folder.parent.glob(f"*/{name}")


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

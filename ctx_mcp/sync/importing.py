"""Finds the transcripts in the files and folders that a user names."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import aclosing
from pathlib import Path

from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch
from ctx_mcp.sources.archive import ARCHIVE
from ctx_mcp.sources.chatgpt import CHATGPT
from ctx_mcp.sources.claude_ai import CLAUDE_AI
from ctx_mcp.sources.format import SAVED_OUTPUT_FOLDERS, Format, Transcript
from ctx_mcp.sources.formats import FORMATS
from ctx_mcp.sources.message_lists import HOST, KnownLists, message_lists
from ctx_mcp.store import tombstones
from ctx_mcp.store.files import Cursor, load_cursors
from ctx_mcp.store.store import Store
from ctx_mcp.sync.ingest import ingest
from ctx_mcp.sync.parsing import Progress
from ctx_mcp.sync.recognition import NoTranscriptError, recognise

_NOT_WALKED = {".git", "node_modules"}
_SUPPORTED = "`ctx-mcp import --help` lists the formats"


class FoundFiles(Struct):
    transcripts: dict[str, Transcript] = field(default_factory=dict)
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why each other file in the folders is no transcript, by path."""
    problems: dict[str, str] = field(default_factory=dict)
    known: KnownLists = field(default_factory=KnownLists)
    """The stored message lists, to compare new ones with. Fill it before reading any file."""


def import_formats(found: FoundFiles) -> tuple[Format, ...]:
    # Message lists come last, since the other formats' rows hold messages too.
    return ARCHIVE, CLAUDE_AI, CHATGPT, *FORMATS, message_lists(found.known)


def find_transcripts(paths: Iterable[Path]) -> FoundFiles:
    found = FoundFiles()
    formats = import_formats(found)
    for path in (Path(os.path.abspath(each)) for each in paths):
        if not path.is_dir():
            _consider(path, formats, found, named=True)
            # Claude Code keeps a session's subagents and its own model calls beside its file.
            path = path.parent / path.name.partition(".")[0] / "subagents"
        for file in _files_in(path, found) if path.is_dir() else ():
            if any(name in SAVED_OUTPUT_FOLDERS for name in file.relative_to(path).parts):
                found.passed_over[str(file)] = "it is a saved output, read with its transcript"
            elif file.name == "audit.jsonl" and file.with_name(".claude").is_dir():
                found.passed_over[str(file)] = "it repeats the Cowork transcript beside it"
            else:
                _consider(file, formats, found, named=False)
    return found


async def import_found(
    store: Store, found: FoundFiles, on_progress: Callable[[Progress], None]
) -> None:
    transcripts = list(found.transcripts.values())
    forgotten = found.known.forgotten
    if lists := [each for each in transcripts if each.format.host == HOST]:
        await found.known.load(store.db)
        if await tombstones.has_any(store.db):
            forgotten.files = await _outdated_and_unchanged(store, lists)
    try:
        async with aclosing(ingest(store, transcripts, again=True)) as steps:
            async for progress in steps:
                on_progress(progress)
    finally:
        # Marks come last, since a later list may still hold one of the entries.
        if forgotten.found_entries:
            await store.write(forgotten.mark_found)


def read_records(transcript: Transcript) -> Batch:
    """Read a file without a store. An entry or a request repeats if it does so in the file."""
    batch = Batch()
    for _ in transcript.format.read(Cursor(transcript.path), batch):
        pass
    return batch


async def _outdated_and_unchanged(store: Store, transcripts: list[Transcript]) -> set[str]:
    cursors = await load_cursors(store.db, store.settings, [each.path for each in transcripts])
    return {
        each.path
        for each, cursor in zip(transcripts, cursors, strict=True)
        if cursor.stamp == each.stamp and cursor.version < each.format.version
    }


def _files_in(folder: Path, found: FoundFiles) -> Iterator[Path]:
    def note(error: OSError) -> None:
        found.problems[error.filename] = error.strerror or str(error)

    for parent, folders, files in os.walk(folder, onerror=note):
        folders[:] = sorted(set(folders) - _NOT_WALKED)
        yield from (Path(parent, name) for name in sorted(files))


def _consider(path: Path, formats: Sequence[Format], found: FoundFiles, *, named: bool) -> None:
    name = str(path)
    try:
        if not path.is_file() and (not named or path.exists()):
            raise NoTranscriptError("it is not a regular file")
        if format := recognise(path, formats):
            found.transcripts[name] = Transcript(name, format, format.stamp(name))
        else:
            found.passed_over[name] = "it is an empty list"
    except NoTranscriptError as error:
        if named:
            found.problems[name] = f"{error}. {_SUPPORTED}."
        else:
            found.passed_over[name] = str(error)
    except CtxError as error:
        found.problems[name] = str(error)
    except OSError as error:
        found.problems[name] = error.strerror or str(error)

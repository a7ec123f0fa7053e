"""Finds the hosts' transcript files, and notices which have changed."""

import heapq
import os
import time

from msgspec import Struct, field

from ctx_mcp.settings import Settings
from ctx_mcp.sources.formats import FORMATS
from ctx_mcp.sources.reader import Format
from ctx_mcp.store.files import Stamp

_WATCHED_FILES = 64
_DEEPEST = 7
_NO_TRANSCRIPTS = ("tool-results", "tool-outputs", "memory")
_CLOCK_TICK_NS = 50_000_000
"""File times are coarse, so a folder that has only just changed may change again unnoticed."""
_ABSENT, _UNSETTLED = -1, -2


class Transcript(Struct, gc=False):
    path: str
    format: Format
    stamp: Stamp


class Survey(Struct):
    """What one walk through the hosts' folders found."""

    transcripts: dict[str, Transcript] = field(default_factory=dict)
    newest: list[Transcript] = field(default_factory=list)
    folders: dict[str, int] = field(default_factory=dict)
    """The times of the folders where a new transcript is likely to appear."""
    problems: dict[str, str] = field(default_factory=dict)
    watched: set[str] = field(default_factory=set)

    def watch(self, name: str) -> None:
        """Have glances take in a session's files, which may have been old when it was resumed."""
        if name not in self.watched and not any(name in each.path for each in self.newest):
            named = [each for path, each in self.transcripts.items() if name in path]
            self.newest += heapq.nlargest(_WATCHED_FILES, named, key=lambda each: each.stamp[1])
        self.watched.add(name)

    def glance(self) -> list[Transcript] | None:
        """The newest files that have changed since, or None if it takes a new survey to tell.

        It costs little however many files there are.
        """
        if any(_modified(folder) != known for folder, known in self.folders.items()):
            return None
        changed = []
        for transcript in self.newest:
            try:
                status = os.stat(transcript.path)
            except OSError:
                return None
            if (stamp := (status.st_size, status.st_mtime_ns)) != transcript.stamp:
                transcript.stamp = stamp
                changed.append(transcript)
        return changed


def survey(settings: Settings) -> Survey:
    found = Survey()
    times: dict[str, int] = {}
    roots = set()
    for format in FORMATS:
        for root in format.folders(settings):
            roots.add(str(root))
            _walk(str(root), format, 0, found, times)
    # The hosts' own folders, and the projects most recently added to.
    projects = [folder for folder in times if os.path.dirname(folder) in roots]
    projects.sort(key=lambda folder: (times[folder] == _UNSETTLED, times[folder]), reverse=True)
    found.folders = {folder: times[folder] for folder in (*roots, *projects[:_WATCHED_FILES])}
    found.newest = heapq.nlargest(
        _WATCHED_FILES, found.transcripts.values(), key=lambda transcript: transcript.stamp[1]
    )
    for transcript in found.newest:
        # A session's own folder, beside its file, is where its subagents appear.
        own_folder = os.path.splitext(transcript.path)[0]
        for folder in (
            os.path.dirname(transcript.path),
            own_folder,
            os.path.join(own_folder, "subagents"),
        ):
            while folder in times and folder not in found.folders:
                found.folders[folder] = times[folder]
                folder = os.path.dirname(folder)
    return found


def _walk(folder: str, format: Format, depth: int, found: Survey, times: dict[str, int]) -> None:
    modified = _modified(folder)
    times[folder] = _UNSETTLED if abs(time.time_ns() - modified) < _CLOCK_TICK_NS else modified
    try:
        with os.scandir(folder) as listing:
            children = list(listing)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        found.problems[folder] = error.strerror or str(error)
        return
    for child in children:
        try:
            if child.name.endswith(format.suffixes) and child.is_file():
                status = child.stat()
                stamp = (status.st_size, status.st_mtime_ns)
                found.transcripts[child.path] = Transcript(child.path, format, stamp)
            elif depth < _DEEPEST and child.name not in _NO_TRANSCRIPTS and child.is_dir():
                _walk(child.path, format, depth + 1, found, times)
        except OSError:
            continue  # The host removed it a moment ago.


def _modified(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return _ABSENT

"""Finds the hosts' transcript files, and notices which have changed."""

import heapq
import os

from msgspec import field

from ctx_mcp.settings import Settings
from ctx_mcp.sources.format import JUST_CHANGED, Listing, Transcript, folder_time
from ctx_mcp.sources.formats import FORMATS

_WATCHED_FILES = 64


class Survey(Listing):
    """What one walk through the hosts' folders found."""

    newest: list[Transcript] = field(default_factory=list)
    folders: dict[str, int] = field(default_factory=dict)
    """The times of the folders where a new transcript is likely to appear."""
    watched: set[str] = field(default_factory=set)

    def watch(self, name: str) -> None:
        """Add a session's files to those that `glance` checks. A resumed session's may be old."""
        if name not in self.watched and not any(name in each.path for each in self.newest):
            named = [each for path, each in self.transcripts.items() if name in path]
            self.newest += heapq.nlargest(_WATCHED_FILES, named, key=lambda each: each.stamp[1])
        self.watched.add(name)

    def glance(self) -> list[Transcript] | None:
        """The newest files that have changed since, or None if it takes a new survey to tell.

        It costs little however many files there are.
        """
        if any(folder_time(folder) != known for folder, known in self.folders.items()):
            return None
        changed = []
        for transcript in self.newest:
            try:
                stamp = transcript.format.stamp(transcript.path)
            except OSError:
                return None
            if stamp != transcript.stamp:
                transcript.stamp = stamp
                changed.append(transcript)
        return changed


def survey(settings: Settings) -> Survey:
    found = Survey()
    for format in FORMATS:
        format.list_into(found, settings)
    times, roots = found.folder_times, found.roots
    # Watch the hosts' own folders, and the project folders that changed most recently.
    projects = [folder for folder in times if os.path.dirname(folder) in roots]
    projects.sort(key=lambda folder: (times[folder] == JUST_CHANGED, times[folder]), reverse=True)
    found.folders = {folder: times[folder] for folder in (*roots, *projects[:_WATCHED_FILES])}
    found.newest = heapq.nlargest(
        _WATCHED_FILES, found.transcripts.values(), key=lambda transcript: transcript.stamp[1]
    )
    for transcript in found.newest:
        # A session's own folder, beside its file, is where its subagents appear.
        own_folder = os.path.splitext(transcript.path)[0]
        subagents = os.path.join(own_folder, "subagents")
        for folder in (os.path.dirname(transcript.path), own_folder, subagents):
            while folder in times and folder not in found.folders:
                found.folders[folder] = times[folder]
                folder = os.path.dirname(folder)
    return found

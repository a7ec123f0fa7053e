"""Lays out the files that the work touched, each with the identifiers that matter in it."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct, field

from ctx_mcp.recall.summary.names import Name
from ctx_mcp.recall.summary.page import heading_size, size_of, titled
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.paths import base_name

_CHANGED = "Files changed, and names in them"
_READ = "Files read or run"
_SEEN = "Also came up"
_CHANGED_SHARE = 0.45
_NAMES_PER_FILE = 64
_MOST_SEEN = 50
_LOOSE_NAMES = 24
_MOST_TRIED = 600
_MORE_BYTES = len("\n- and 1,000 more")


class _File(Struct):
    heading: str
    folder: str
    base: str
    entry: str = ""
    names: list[str] = field(default_factory=list)

    def label(self) -> str:
        cited = f" [{self.entry}]" if self.entry else ""
        return self.base + cited + (f": {', '.join(self.names)}" if self.names else "")


class _Listing:
    """Keeps count of the bytes that its lines will take."""

    def __init__(self, room: int, project: str | None) -> None:
        self.left = room
        self.files: dict[str, _File] = {}
        self.loose: list[str] = []
        self._root = (project or "").replace("\\", "/").rstrip("/") + "/"
        self._opened: set[tuple[str, str | None]] = set()

    def relative(self, path: str) -> str:
        path = path.replace("\\", "/")
        return (path.removeprefix(self._root) if self._root != "/" else path).removeprefix("./")

    def add_file(self, heading: str, path: str, entry: str = "") -> _File | None:
        folder, slash, base = masked_line(path, 200).rpartition("/")
        file = _File(heading, folder + slash, base, entry)
        cost = size_of(file.label()) + (2 if heading == _SEEN else 4)
        if path in self.files:
            cost -= size_of(base)
        if (heading, file.folder) not in self._opened:
            cost += size_of(f"\n- {file.folder or './'}:")
        if not self._spend(cost, heading):
            return None
        self._opened.add((heading, file.folder))
        self.files[path] = file
        return file

    def add_name(self, name: str, file: _File | None) -> None:
        names, most = (file.names, _NAMES_PER_FILE) if file else (self.loose, _LOOSE_NAMES)
        cost = len(name) + (2 if names or file else len("\n- names: "))
        if len(names) < most and self._spend(cost, file.heading if file else _SEEN):
            names.append(name)

    def _spend(self, cost: int, heading: str) -> bool:
        if (heading, None) not in self._opened:
            cost += heading_size(heading)
        if cost > self.left:
            return False
        self.left -= cost
        self._opened.add((heading, None))
        return True

    def lines(self, heading: str) -> list[str]:
        files = [file for file in self.files.values() if file.heading == heading]
        lines = []
        for folder, group in groupby(sorted(files, key=lambda f: f.folder), lambda f: f.folder):
            labels = [file.label() for file in group]
            if len(labels) == 1:
                lines.append(f"- {folder}{labels[0]}")
            elif heading == _SEEN:
                lines.append(f"- {folder}{': ' * bool(folder)}{', '.join(labels)}")
            elif folder:
                lines += [f"- {folder}", *(f"  {label}" for label in labels)]
            else:
                lines += [f"- {label}" for label in labels]
        return lines


def file_sections(
    steps: Sequence[RecordedAction],
    names: Sequence[Name],
    said: str,
    room: int,
    project: str | None,
) -> list[str]:
    """Names that stand in `said`, the rest of the page, are not repeated."""
    listing = _Listing(room - _MORE_BYTES, project)
    changes = {listing.relative(path): step for step in steps for path in step.changed}
    ranks = {name.text: rank for rank, name in enumerate(names) if name.is_file}
    for path in sorted(changes, key=lambda p: (ranks.get(base_name(p), 1e9), -changes[p].place)):
        if listing.files and listing.left < room * (1 - _CHANGED_SHARE):
            break
        listing.add_file(_CHANGED, path, changes[path].call.id)
    if changes and not listing.files:
        return []  # Lesser files alone would mislead.
    # Where a file was opened, that is its path, whatever other paths end in its name.
    opened = [listing.relative(step.read) for step in steps if step.read]
    paths = {base_name(path): path for path in [*opened, *changes]}

    seen_count = 0
    for name in names[:_MOST_TRIED]:
        if listing.left < len(name.text) or _stands_in(said, name.text):
            continue
        path = listing.relative(name.path)
        if path not in changes:
            path = paths.setdefault(base_name(path), path)
        file = listing.files.get(path)
        if path in changes:
            file = file or listing.add_file(_CHANGED, path, changes[path].call.id)
        elif name.is_file:
            if file is None and (seen_count := seen_count + 1) <= _MOST_SEEN:
                listing.add_file(_SEEN, path)
        elif path and (file is None or file.heading == _SEEN):
            file = listing.add_file(_READ, path)
        if not name.is_file and (file or not path):
            listing.add_name(name.text, file)

    changed, seen = listing.lines(_CHANGED), listing.lines(_SEEN)
    if changed and (more := len(changes.keys() - listing.files.keys())):
        changed.append(f"- and {more:,} more")
    if listing.loose:
        seen.append(f"- names: {', '.join(listing.loose)}")
    return [titled(_CHANGED, changed), titled(_READ, listing.lines(_READ)), titled(_SEEN, seen)]


def _stands_in(text: str, name: str) -> bool:
    before, found, after = text.partition(name)
    edges = before[-1:] + after[:1]
    return bool(found) and not any(each.isalnum() or each in "_-" for each in edges)

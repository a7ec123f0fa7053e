"""Ranks files and identifiers by how likely the work is to need them again.

As in memory, each mention adds to a name's strength and fades as a power of its age.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from string import ascii_letters, digits

from msgspec import Struct

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.recall.summary.prose import ends_of, is_about
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.records import Entry
from ctx_mcp.text.names import is_file_name
from ctx_mcp.text.paths import base_name

_OUTPUTS_READ = 120
"""Of older steps, only the input counts."""
_STEPS_READ = 600
_LONGEST_TEXT = 24_000

# What a mention adds, by where it stands. benchmarks/summary_quality.py measures these choices.
_WEIGHTS = {"change": 1, "call": 1.6, "result": 0.5, "user": 2, "assistant": 0.8, "thinking": 1}
_FILE_WEIGHT = 2.4
_FOCUSED = 30

_IDENTIFIER = re.compile(r"\b(?=\w*?(?:[a-z0-9][A-Z]|[^\W_]_[^\W_]))[A-Za-z_]\w{5,69}\b")
_MEANINGLESS = re.compile(
    r"(?:\d[A-Za-z]+){3}|\d{6}|^(?:toolu|call|msg|tool_use|retrieval|untrusted)_"
    r"|^(?:in_progress|submission_id|timed_out|duration_seconds|local_agent)$"
    r"|^(?!.*[a-z]{2}(?:[a-z]|[A-Z]+$|[A-Z][a-z]+$))(?=.*[a-z])(?=.*[A-Z])(?=.*\d)"
)
_ELSEWHERE = re.compile(
    r"(?:^|:)//|(?:^|/)(?:tool-results|tool-outputs|\.claude/projects|\.codex/sessions|node_modules)/"
    r"|/tasks/\w+\.output$|-(?=[\w-]{8}\.(?:js|css)$).*[A-Z].*[A-Z\d]"
)
"""Not the project's own: web addresses, the host's records, dependencies and built bundles."""
_WINDOWS_PATH = re.compile(r"\b[A-Z]:\\\S+")
_KEPT = (ascii_letters + digits + "_./-(~").encode()
_SPACED = bytes(each if each in _KEPT else ord(" ") for each in range(256))


class Name(Struct, gc=False):
    text: str
    """An identifier, or a file's base name."""
    is_file: bool
    strength: float = 0
    path: str = ""
    """A file's own path, or that of the file where an identifier was seen."""
    clearest: float = 0


class _Mention(Struct, gc=False):
    text: str
    where: str
    age: int
    path: str = ""
    """The one file that it is about."""


def ranked_names(
    entries: Sequence[Entry], steps: Sequence[RecordedAction], focus: frozenset[str]
) -> list[Name]:
    names: dict[str, Name] = {}
    parsed: dict[bytes, list[Name]] = {}
    plain: set[bytes] = set()
    for mention in _mentions(entries, steps, bool(focus)):
        focused = is_about(mention.text, focus)
        oldest = _OUTPUTS_READ if mention.where == "result" else _STEPS_READ
        if mention.age > oldest and not focused:
            continue
        text = ends_of(mention.text, _LONGEST_TEXT)
        if text.count("\\n") > 2 and "\n" not in text.strip():
            text = text.replace("\\n", "\n")  # It is JSON.
        if "\\" in text:
            text = _WINDOWS_PATH.sub(lambda path: path[0].replace("\\", "/"), text)
        spaced = text.encode(errors="replace").replace(b"(", b"( ").translate(_SPACED)
        tokens = set(spaced.split()) - plain
        for token in sorted(tokens - parsed.keys()):
            if found := _parse(token.decode(), names):
                parsed[token] = found
            else:
                plain.add(token)
        present = {name.text: name for token in tokens - plain for name in parsed[token]}
        _credit(list(present.values()), mention, focused)
    for step in steps:
        names.pop(step.tool, None)
    _spread(names)
    for name in names.values():
        name.strength *= (_FILE_WEIGHT if name.is_file else 1) / (len(name.text) + 8) ** 1.4
        if is_about(f"{name.path} {name.text}", focus):
            name.strength *= _FOCUSED
    return sorted(names.values(), key=lambda name: (-name.strength, name.text))


def _mentions(
    entries: Sequence[Entry], steps: Sequence[RecordedAction], whole: bool
) -> Iterator[_Mention]:
    """The newest first. An age is a number of calls."""
    own = [step for step in steps if not step.call.agent]
    for age, step in enumerate(reversed(own if whole else own[-_STEPS_READ:])):
        for path, change in step.changed.items():
            text = step.masked_input if change is step.input else change
            yield _Mention(f"{path}\n{text}", "change", age, path)
        if not step.changed:
            yield _Mention(step.masked_input, "call", age)
        if step.result and (whole or age <= _OUTPUTS_READ):
            about = step.read or next(iter(step.changed), "") or _only_file(step.input)
            about = "" if _ELSEWHERE.search(about.replace("\\", "/")) else about
            yield _Mention(step.output, "result", age, about)
    places = [step.place for step in own]
    # Without calls there is no work on files to go on with, only a conversation.
    for place in reversed(range(len(entries) if own else 0)):
        entry = entries[place]
        if entry.kind in ("user", "assistant", "thinking") and not entry.agent:
            text = own_words(entry.text) if entry.kind == "user" else entry.text
            yield _Mention(text, entry.kind, len(own) - bisect_left(places, place))


def _only_file(command: str) -> str:
    words = command[:1000].encode(errors="replace").translate(_SPACED).decode().split()
    files = {word for word in words if "." in word and is_file_name(base_name(word))}
    return files.pop() if len(files) == 1 and "*" not in command else ""


def _parse(token: str, names: dict[str, Name]) -> list[Name]:
    if token.isalpha() and token[1:].islower() and not token.endswith("file"):
        return []
    token = token.rstrip(".-")
    if _ELSEWHERE.search(token):
        return []
    base = token.rpartition("/")[2]
    if is_file_name(base):
        name = names.get(base) or names.setdefault(base, Name(base, is_file=True))
        if "/" not in name.path:
            name.path = token
        return [name]
    return [
        names.get(word) or names.setdefault(word, Name(word, is_file=False))
        for word in (_IDENTIFIER.findall(token) if len(token) < 300 else ())
        if not _MEANINGLESS.search(word)
    ]


def _credit(present: list[Name], mention: _Mention, focused: bool) -> None:
    """A name among hundreds says less than a name alone."""
    files = sum(name.is_file for name in present)
    age = min(mention.age, 2) if focused else mention.age
    weight = _WEIGHTS[mention.where] / (age / 9 + 1) ** 0.8
    gains = [weight / max(1, crowd) ** 0.3 for crowd in (files, len(present) - files)]
    for name in present:
        gain = gains[not name.is_file]
        name.strength += gain
        # A place in a file is a better home than any passing mention.
        clarity = gain + bool(mention.path) * 100
        if clarity > name.clearest:
            name.clearest = clarity
            if not name.is_file:
                name.path = mention.path


def _spread(names: dict[str, Name]) -> None:
    """Work on a file draws in the identifiers in it, and its tests."""
    strongest: dict[str, float] = {}
    for name in names.values():
        if name.is_file:
            stem = _stem(name.text)
            strongest[stem] = max(strongest.get(stem, 0), name.strength)
    for name in names.values():
        if not name.is_file:
            home = names.get(base_name(name.path))
            name.strength *= (0.16 + (home.strength if home else 0)) ** 0.3
    for name in names.values():
        if name.is_file:
            name.strength += 0.3 * strongest[_stem(name.text)]


def _stem(file: str) -> str:
    return file.partition(".")[0].removeprefix("test_").removesuffix("_test")

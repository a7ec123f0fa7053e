"""Which project a folder belongs to. A project is a repository, or a folder that is in none.

Folders may be from another system, so they are compared by key and not by the system's own rules.
"""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from hashlib import sha256

from msgspec import Struct

from ctx_mcp.settings import Settings

# Windows drives and shares, also as WSL mounts them, and the usual folders of macOS.
_IGNORES_CASE = re.compile(r"[a-z]:/|//(?!wsl)|/mnt/[a-z]/|/(?:users|volumes|private)/", re.I)
_NESTED_WORKTREE = re.compile(r"(.+?)[/\\](?:\.claude[/\\]|\.)worktrees[/\\][^/\\]+(.*)")
_A_HOME = re.compile(r"(?:.*/(?:users|home)/[^/]+|/root)/")
_POINTER = re.compile(r"gitdir: (.+)[/\\]worktrees[/\\][^/\\]+[/\\]?")
_SUBMODULES = re.compile(r"[/\\]\.git[/\\]modules(?=[/\\])")
_LONGEST_POINTER = 8192


class Place(Struct, frozen=True):
    """A folder, and where it stands in its project."""

    folder: str
    project: str
    """The main checkout's folder."""
    main_key: str
    """The key of the same folder in the main checkout."""

    @property
    def key(self) -> str:
        return path_key(self.folder)

    def is_under(self, key: str) -> bool:
        return self.key.startswith(key) or self.main_key.startswith(key)


def path_key(path: str) -> str:
    """The same for all spellings of a path. A subfolder's key starts with its parent's."""
    spelt = _normalised(path)
    return spelt.lower() if _IGNORES_CASE.match(spelt) else spelt


def keys_upwards(key: str) -> list[str]:
    """The key, and then those of the folders above it."""
    return [key[: end + 1] for end in range(len(key) - 1, -1, -1) if key[end] == "/"]


def project_hash(folder: str) -> str:
    """What older versions of Gemini CLI record in place of the folder."""
    return sha256(folder.encode(errors="replace")).hexdigest()


def place_of(folder: str) -> Place:
    return place_on_disk(folder) or presumed_place(folder)


def place_on_disk(folder: str) -> Place | None:
    """None unless the folder exists on this machine."""
    if not (_is_local(folder) and os.path.isdir(folder)):
        return None
    real = os.path.realpath(folder)
    return _enclosing_repository(folder) or Place(folder, real, path_key(real))


def presumed_place(folder: str) -> Place:
    """For a folder that is gone, as far as its path tells."""
    nested = _NESTED_WORKTREE.fullmatch(folder)
    if nested and not (_A_HOME.fullmatch(key := path_key(nested[1])) or holds_home(key)):
        return Place(folder, nested[1], path_key(nested[1] + nested[2]))
    around = _enclosing_repository(folder) if _is_local(folder) else None
    return around or Place(folder, folder, path_key(folder))


def is_excluded(settings: Settings, folder: str | Place | None) -> bool:
    if folder is None or not settings.exclude_projects:
        return False
    place = place_of(folder) if isinstance(folder, str) else folder
    for pattern in map(_normalised, excluded_forms(settings)):
        for key in (place.key, place.main_key):
            wanted = pattern.lower() if _IGNORES_CASE.match(key) else pattern
            if key.startswith(wanted) or fnmatchcase(key, f"{wanted}*"):
                return True
    return False


def excluded_forms(settings: Settings) -> Iterator[str]:
    for written in settings.exclude_projects:
        yield (pattern := os.path.normpath(os.path.expanduser(written)))
        # Hosts record a folder with its links resolved.
        if _is_local(pattern):
            yield os.path.realpath(pattern)


def holds_home(key: str) -> bool:
    """The home folder and those above it hold every project, so none of them is one."""
    return any(home.startswith(key) for home in _keys_of(os.path.expanduser("~")))


@cache
def _keys_of(home: str) -> tuple[str, str]:
    return path_key(home), path_key(os.path.realpath(home))


def _normalised(path: str) -> str:
    spelt = unicodedata.normalize("NFC", path).replace("\\", "/")
    spelt = spelt.replace("//?/UNC/", "//").removeprefix("//?/")
    return posixpath.normpath(spelt).rstrip("/") + "/"


def _is_local(folder: str) -> bool:
    """A path from a transcript must not make this process contact a file server."""
    if os.name == "nt":
        return re.match(r"[A-Za-z]:[/\\]", folder) is not None
    return folder.startswith("/") and "\0" not in folder


def _enclosing_repository(folder: str) -> Place | None:
    real = os.path.realpath(folder)
    roots = [(root, _main_checkout(root)) for root in _repositories_around(real)]
    if not roots:
        return None
    (root, main), *outer = roots
    # A submodule inside a worktree is the one inside the main checkout.
    if main == root and (worktree := next((each for each in outer if each[0] != each[1]), None)):
        main = worktree[1] + root[len(worktree[0]) :]
    return Place(folder, main, path_key(main + real[len(root) :]))


def _repositories_around(folder: str) -> Iterator[str]:
    """Their top folders, the innermost first."""
    while folder != (parent := os.path.dirname(folder)):
        if os.path.exists(os.path.join(folder, ".git")) and not holds_home(path_key(folder)):
            yield folder
        folder = parent


def _main_checkout(root: str) -> str:
    """A worktree's `.git` is a file that names a folder inside the main checkout's."""
    pointer = os.path.join(root, ".git")
    if os.path.isfile(pointer):
        with suppress(OSError), open(pointer, encoding="utf-8", errors="replace") as file:
            if named := _POINTER.fullmatch(file.readline(_LONGEST_POINTER).strip()):
                common = os.path.normpath(os.path.join(root, named[1]))
                # A bare repository, such as shop.git or ~/.dotfiles, has no checkout around it.
                parent, name = os.path.split(common)
                if name.startswith(".") and not holds_home(path_key(parent)):
                    return parent
                return _SUBMODULES.sub("", common)
    return root

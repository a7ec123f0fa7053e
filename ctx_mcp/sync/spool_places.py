"""The folders that `ctx-mcp run` spools to, and how sync finds them again.

A temporary folder is shared with other users and with sandboxed commands, so nothing in it is
trusted until its owner, mode and kind have been checked.
"""

import os
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctx_mcp.places import APP
from ctx_mcp.projects import path_key
from ctx_mcp.records import entry_id
from ctx_mcp.settings import Settings

_WINDOWS = sys.platform == "win32"
if sys.platform == "win32":
    _USER = 0  # Each user has a temporary folder of their own.
else:
    _USER = os.getuid()
_NAME = f"{APP}-spool-{_USER}"
_SHARED = Path("/tmp")
# Claude Code's sandbox points TMPDIR at one of these, and lets commands write nowhere above it.
_SANDBOX_FOLDERS = ("claude", f"claude-{_USER}")


def new_beside_store(settings: Settings) -> Path:
    settings.store_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return _new_run_folder(_beside_store(settings), settings)


def new_in_temporary_folder(settings: Settings) -> Path:
    folder = _new_run_folder(_temporary() / _NAME, settings)
    if not _WINDOWS and _temporary() != _SHARED:
        # The server may have another TMPDIR than this process, so leave it a pointer.
        with suppress(OSError):
            (_make_private(_SHARED / _NAME) / folder.name).symlink_to(folder)
    return folder


def is_temporary(folder: Path) -> bool:
    return folder.parent.name == _NAME


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if not _WINDOWS and is_temporary(folder):
        with suppress(OSError):
            (_SHARED / _NAME / folder.name).unlink()


def places(settings: Settings) -> dict[Path, str]:
    """Where a spool may be, and how the names of this store's runs start there."""
    others = [
        root / inner / _NAME
        for root in ([] if _WINDOWS else [_temporary(), _SHARED])
        for inner in ("", *_SANDBOX_FOLDERS)
    ]
    shared = dict.fromkeys([_temporary() / _NAME, *others], _store_mark(settings))
    return {_beside_store(settings): ""} | shared


def run_folders(spools: dict[Path, str]) -> list[Path]:
    """This runs before every tool call, so a missing spool must cost only one system call."""
    found: list[Path] = []
    for spool, prefix in spools.items():
        if os.access(spool, os.F_OK):
            found += _listed(spool, prefix)
    return list(dict.fromkeys(found))


def _listed(spool: Path, prefix: str) -> Iterator[Path]:
    with suppress(OSError):
        for name in sorted(os.listdir(spool)) if _is_private(spool) else ():
            if not name.startswith(prefix):
                continue
            path = spool / name
            folder = path.readlink() if path.is_symlink() else path
            if folder.parent.name == spool.name and _is_private(folder.parent, folder):
                yield folder
            elif path.is_symlink():
                path.unlink()


def _new_run_folder(spool: Path, settings: Settings) -> Path:
    folder = _make_private(spool) / f"{_store_mark(settings)}{os.urandom(8).hex()}"
    folder.mkdir(mode=0o700)
    return folder


def _make_private(folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(folder):
        raise PermissionError(f"{folder} is not a private folder of yours")
    return folder


def _is_private(*folders: Path) -> bool:
    try:
        states = [folder.lstat() for folder in folders]
    except OSError:
        return False
    return all(
        stat.S_ISDIR(state.st_mode)
        and (_WINDOWS or (state.st_uid == _USER and not state.st_mode & 0o077))
        for state in states
    )


def _beside_store(settings: Settings) -> Path:
    store = settings.store_path
    return store.with_name(f"{store.name}.spool")


def _temporary() -> Path:
    """`tempfile` is not asked: it may fall back on the working folder, where sync never looks."""
    return Path(os.environ.get("TEMP" if _WINDOWS else "TMPDIR") or _SHARED).absolute()


def _store_mark(settings: Settings) -> str:
    """Keeps another store, such as the demo's, from taking these runs."""
    return entry_id(os.fsencode(path_key(os.path.realpath(settings.store_path)))) + "-"

"""Moves stores and settings files out of Windows' AppData, and makes one of each.

`places.py` says why. A file that cannot move yet stays in use, and the next command tries again.
"""

import asyncio
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ctx_mcp import places
from ctx_mcp.errors import CtxError
from ctx_mcp.settings import load_settings
from ctx_mcp.setup.config_file import TOML, ConfigFile

_STORE_ENDINGS = ("", "-wal")
_COMPANION_ENDINGS = (".spool", ".token")
_PATIENCE_SECONDS = 20


def relocate(tell: Callable[[str], None]) -> None:
    store = places.default(places.STORE)
    with suppress(OSError):
        store.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(store.with_name("relocation-lock"), timeout=_PATIENCE_SECONDS):
            for stray in _private_first(places.SETTINGS):
                with suppress(OSError):
                    tell(f"Moved the settings in {stray} to {_take_settings(stray)}.")
            interrupted = sorted(places.arrivals().glob("*"))
            arrived = []
            for stray in _private_first(places.STORE):
                with suppress(OSError):
                    arrived.append(_take_store(stray))
                    tell(f"Moved the store {stray} to {store}.")
            # The terminal's store is the one that the others join.
            for folder in [*reversed(arrived), *interrupted]:
                _settle(folder / places.STORE, store, tell)
            places.arrivals().rmdir()


def _private_first(name: str) -> Iterator[Path]:
    """Inside Desktop a private file hides the usual one, so each is looked for at its turn."""
    for path in reversed(places.in_app_data(name)):
        if path in places.strays(name):
            yield path


def _take_settings(stray: Path) -> Path:
    """Both files' exclusions and prices hold. For any other key, the stray file's value does."""
    target = places.default(places.SETTINGS)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(stray, target)
        return target
    excluded = [
        pattern
        for path in (target, stray)
        for pattern in load_settings(config=str(path)).exclude_projects
    ]
    ours, theirs = ConfigFile.read(target, TOML), ConfigFile.read(stray, TOML).data
    joined = {
        "exclude_projects": list(dict.fromkeys(excluded)),
        "prices": ours.data.get("prices", {}) | theirs.get("prices", {}),
    }
    data = ours.data | theirs | {key: value for key, value in joined.items() if value}
    if data != ours.data:
        ours.back_up()
        ours.replace(ours.edited(data))
    stray.unlink()
    return target


def _take_store(stray: Path) -> Path:
    """Returns the folder among the arrivals that holds it."""
    # A private log without its store belongs to the one in the usual place.
    owner = stray if stray.exists() else places.in_app_data(places.STORE)[0]
    for file in _files(stray, _STORE_ENDINGS) + _files(owner, _STORE_ENDINGS):
        file.rename(file)  # Windows refuses this while a process has the file open.
    places.arrivals().mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=places.arrivals()))
    if owner != stray and owner.exists():
        shutil.copy(owner, folder)
    _move(stray, folder)
    return folder


def _settle(arrival: Path, store: Path, tell: Callable[[str], None]) -> None:
    if arrival.exists() and not store.exists():
        Path(f"{store}-wal").unlink(missing_ok=True)  # A deleted store's log would corrupt it.
        _move(arrival, store.parent)
    elif arrival.exists():
        from ctx_mcp.setup.store_merge import UnreadableStore, merge_store

        try:
            asyncio.run(merge_store(arrival, load_settings(store)))
        except UnreadableStore as error:
            kept = arrival.parent.rename(store.with_name(f"unreadable-{arrival.parent.name}"))
            tell(f"Could not read a store from AppData, so it is kept in {kept}: {error}")
            return
        except CtxError as error:
            tell(f"The next command will add {arrival} to the store. {error}")
            return
    shutil.rmtree(arrival.parent)


def _move(store: Path, folder: Path) -> None:
    for file in _files(store, _STORE_ENDINGS):
        shutil.move(file, folder / file.name)
    for file in _files(store, _COMPANION_ENDINGS):
        with suppress(OSError):
            shutil.move(file, folder)


def _files(store: Path, endings: tuple[str, ...]) -> list[Path]:
    return [file for ending in endings if (file := Path(f"{store}{ending}")).exists()]

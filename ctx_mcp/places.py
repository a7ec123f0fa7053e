"""Where the store and the settings file are, unless the user names others.

On Windows they are outside AppData. Claude Desktop's packaged app, and all that it starts, has the
files that it creates there put in a private folder, which a terminal does not see. Version 0.1.0
kept them in AppData, and such a file is used where it is until `setup/relocation.py` moves it.
"""

import os
from pathlib import Path

import platformdirs

APP = "ctx-mcp"
STORE, SETTINGS = "store.db", "config.toml"
WINDOWS = os.name == "nt"


def find(name: str, chosen: str | None = None) -> Path:
    """The STORE or SETTINGS file to use, given the path that the user or a host's entry chose."""
    if chosen:
        path = Path(chosen).expanduser().absolute()
        # A host's entry can name a file in AppData that has been moved since.
        if not WINDOWS or os.path.exists(path) or path not in in_app_data(name):
            return path
    path = default(name)
    if WINDOWS and not os.path.exists(path):
        return next(filter(os.path.exists, in_app_data(name)), path)
    return path


def default(name: str) -> Path:
    if WINDOWS:
        return Path.home() / (".local/share" if name == STORE else ".config") / APP / name
    folder = platformdirs.user_data_path if name == STORE else platformdirs.user_config_path
    return folder(APP, appauthor=False).absolute() / name


def is_default_settings(path: Path) -> bool:
    """Whether it is named as the default file is, under any home folder."""
    return path.parts[-2:] == (APP, SETTINGS)


def in_app_data(name: str) -> list[Path]:
    """Where version 0.1.0 may have left a file: the usual place, then Desktop's private ones."""
    usual = _app_data()
    packages = sorted(usual.parent.glob("Packages/Claude_*"))
    return [usual / name, *(each / "LocalCache" / "Local" / APP / name for each in packages)]


def strays(name: str) -> list[Path]:
    """The copies in AppData that have to move."""
    usual, *private = places = in_app_data(name)
    # Desktop can hold a private write-ahead log of the store in the usual place.
    found = [each for each in places if os.path.exists(each) or os.path.exists(f"{each}-wal")]
    is_alone = found == [usual] and not os.path.exists(default(name))
    # Desktop reads a file in the usual place as it is. Only a store has files created beside it.
    return [] if is_alone and (name == SETTINGS or not private) else found


def arrivals() -> Path:
    """Holds the stores that have left AppData, and are not yet part of the default one."""
    return default(STORE).with_name("arriving")


def needs_relocation() -> bool:
    # A process that was given another home folder must not carry the user's files off to it.
    if not WINDOWS or not _app_data().is_relative_to(Path.home()):
        return False
    return bool(strays(STORE) or strays(SETTINGS) or os.path.exists(arrivals()))


def _app_data() -> Path:
    return platformdirs.user_data_path(APP, appauthor=False)

"""Every setting, documented at its field.

Settings come from one TOML file, because Codex strips a server's environment.
"""

import os
import re
import time
import tomllib
from pathlib import Path

import msgspec
import platformdirs
from msgspec import Struct, field
from msgspec.structs import replace

from ctx_mcp import places
from ctx_mcp.errors import CtxError

Folders = str | tuple[str, ...]
"""A host's folder, or one for each of its accounts. `install` sets up the first."""

_SAVING_SECONDS = 0.05
_ROOTED = re.compile(r"[/\\~*]|[A-Za-z]:")


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """A model's price in dollars per million tokens. A cache price left out is the input price."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write_5m: float | None = None
    cache_write_1h: float | None = None
    context_window: int | None = None


class Origin(Struct, frozen=True):
    """What the settings were loaded from, so that a running process can load them again."""

    path: str
    contents: bytes | None
    """None if there was no such file."""
    db: str
    """The store that `--db` or the environment chose."""


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    db: str = ""
    """The store's file. `--db` and `CTX_MCP_DB` override it. Default: in the user's data folder."""

    exclude_projects: tuple[str, ...] = ()
    """Folders or glob patterns. Sessions in or under them are never stored."""

    claude_config_dir: Folders = ""
    """Claude Code's folder. `CLAUDE_CONFIG_DIR` overrides it. Default: `~/.claude`."""

    codex_home: Folders = ""
    """Codex's folder. `CODEX_HOME` overrides it. Default: `~/.codex`."""

    gemini_home: Folders = ""
    """The folder that holds `.gemini`. `GEMINI_CLI_HOME` overrides it. Default: `~`."""

    summary_model: str = ""
    """Name an Anthropic model to have it write summaries, at your cost. Default: offline."""

    prices: dict[str, Price] = field(default_factory=dict)
    """Prices by model name, which override the bundled table."""

    config: str = ""
    """The file that `--config` named. `load_settings` sets this and `origin`: they are not keys."""

    origin: Origin | None = None

    def __post_init__(self) -> None:
        for written in self.exclude_projects:
            if not _ROOTED.match(written):
                raise ValueError(
                    f"{written!r} in exclude_projects is not a whole path."
                    ' Write it as "~/work/payroll" or "*/payroll"'
                )

    def current(self) -> "Settings":
        """The settings as their file now stands."""
        if self.origin is None or _contents(self.origin.path) == self.origin.contents:
            return self
        # An editor empties or removes a file to save it. That moment must not lift an exclusion.
        time.sleep(_SAVING_SECONDS)
        return load_settings(self.origin.db, self.config)

    @property
    def config_path(self) -> Path:
        return settings_path(self.config)

    @property
    def store_path(self) -> Path:
        return places.find(places.STORE, self.db)

    @property
    def claude_folders(self) -> list[Path]:
        return _folders("CLAUDE_CONFIG_DIR", self.claude_config_dir or "~/.claude")

    @property
    def codex_folders(self) -> list[Path]:
        return _folders("CODEX_HOME", self.codex_home or "~/.codex")

    @property
    def gemini_folders(self) -> list[Path]:
        return [home / ".gemini" for home in _folders("GEMINI_CLI_HOME", self.gemini_home or "~")]

    @property
    def desktop_folder(self) -> Path:
        """Claude Desktop's folder, which holds its configuration and Cowork's sessions."""
        # Windows gives the packaged app a private copy, and it then ignores the usual folder.
        if local := os.environ.get("LOCALAPPDATA"):
            for packaged in Path(local).glob("Packages/Claude_*/LocalCache/Roaming/Claude"):
                return packaged
        return platformdirs.user_config_path("Claude", appauthor=False, roaming=True)


def settings_path(config: str | None = None) -> Path:
    return places.find(places.SETTINGS, config)


def load_settings(db: str | Path | None = None, config: str | None = None) -> Settings:
    path = settings_path(config)
    # `install` pins the default file into a host's entry, whether or not the file exists yet.
    is_pinned = places.is_default_settings(path) and path.parents[1].is_dir()
    if config and not (is_pinned or os.path.exists(path) or path == settings_path()):
        raise CtxError(f"The settings file {path} does not exist. Create it, or correct --config.")
    chosen = str(db or os.environ.get("CTX_MCP_DB") or "")
    origin = Origin(str(path), _contents(str(path)), chosen)
    try:
        settings = msgspec.convert(
            tomllib.loads((origin.contents or b"").decode("utf-8-sig")), Settings
        )
    except ValueError as error:
        raise _unusable(origin.path, error) from error
    # A pipe, as from `--config <(…)`, can be read only once.
    followed = origin if origin.contents is None or path.is_file() else None
    return replace(settings, db=chosen or settings.db, config=config or "", origin=followed)


def _contents(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unusable(path, error) from error


def _unusable(path: str, error: Exception) -> CtxError:
    return CtxError(f"Cannot use the settings in {path}: {error}. Correct that file.")


def working_project() -> str | None:
    """The working directory, or None if it was deleted."""
    try:
        return os.getcwdb().decode(errors="replace")
    except OSError:
        return None


def _folders(variable: str, otherwise: Folders) -> list[Path]:
    """The variable names the account in use, so it comes before a list and does not replace it."""
    chosen = os.environ.get(variable)
    named = [chosen or otherwise] if isinstance(otherwise, str) else [chosen, *otherwise]
    return list(dict.fromkeys(Path(each).expanduser().absolute() for each in named if each))

"""What installing or uninstalling would make of a host's files. Nothing here writes."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.places import APP
from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.setup import hook_entries, servers
from ctx_mcp.setup.catalog import HostSetup
from ctx_mcp.setup.changes import Change, changes
from ctx_mcp.setup.config_file import JSON, ConfigFile


class Files(NamedTuple):
    servers: ConfigFile
    hooks: ConfigFile | None


class Edit(NamedTuple):
    file: ConfigFile
    data: Json
    content: bytes | None
    """The file's new content. None removes the file."""

    @property
    def changes(self) -> list[Change]:
        return list(changes(self.file.data, self.data))


Planner = Callable[[Files], list[Edit]]


class _Handler(Struct):
    command: str = ""


class _Group(Struct):
    hooks: list[_Handler] = field(default_factory=list)


class _Trust(Struct):
    state: dict[str, Json] = field(default_factory=dict)


class _Entry(Struct):
    args: list[str] = field(default_factory=list)
    env: Json | None = None


def read_files(host: HostSetup, settings: Settings) -> Files:
    """Refuses a file in which a part that is edited has an unknown shape."""
    file = ConfigFile.read(host.servers_file(settings), host.syntax)
    _expect(file, Json, host.servers_key)
    _expect(file, _Entry, host.servers_key, APP)
    if host.hooks_need_trust:
        _expect(file, _Trust, "hooks")
    if not host.hooks_file:
        return Files(file, None)
    hooks = ConfigFile.read(host.hooks_file(settings), JSON)
    _expect(hooks, Json, "hooks")
    for event, groups in hooks.data.get("hooks", {}).items():
        if isinstance(groups, list) or event in dict(host.hooks):
            _expect(hooks, list[_Group], "hooks", event)
    return Files(file, hooks)


def installation(
    host: HostSetup, settings: Settings, wrap: tuple[str, ...], files: Files
) -> list[Edit]:
    config, hooks = _drafts(files)
    servers.wrap(host, config, settings, wrap)
    servers.register(host, config, settings)
    hook_entries.add(host, hooks, settings)
    _follow_trust(host, files, config, hooks)
    return [
        Edit(file, data, file.edited(data))
        for file, data in zip(files, (config, hooks), strict=True)
        if file and data != file.data
    ]


def removal(host: HostSetup, start: Files, files: Files) -> list[Edit]:
    """`start` is the files before the host's own command, if it ran, took its part out."""
    config, hooks = _drafts(files)
    servers.unregister(host, config)
    hook_entries.remove(hooks)
    _follow_trust(host, files, config, hooks)
    edits = []
    for before, file, data in zip(start, files, (config, hooks), strict=True):
        if before and file and data != before.data:
            backups = file.backups()
            _prune(data, before.data, [backup.data for backup in backups])
            edits.append(Edit(file, data, _as_it_was(file, data, backups)))
    return edits


def _expect(file: ConfigFile, shape: Any, *keys: str) -> None:
    *parents, key = keys
    table = file.data
    for parent in parents:
        table = table.get(parent, {})
    try:
        if key in table:
            msgspec.convert(table[key], shape)
    except msgspec.ValidationError as error:
        raise CtxError(
            f"Cannot use {'.'.join(keys)} in {file.path}: {error}. Correct it, then try again."
        ) from error


def _drafts(files: Files) -> tuple[Json, Json]:
    return deepcopy(files.servers.data), deepcopy(files.hooks.data) if files.hooks else {}


def _follow_trust(host: HostSetup, files: Files, config: Json, hooks: Json) -> None:
    if host.hooks_need_trust and files.hooks:
        hook_entries.follow_trust(config, files.hooks.path, files.hooks.data, hooks)


def _prune(data: Json, before: Json, backups: list[Any]) -> None:
    """Drop each table and list that was just emptied, unless the user once had it empty."""
    for key, value in list(data.items()):
        if key not in before or value == before[key]:
            continue
        earlier = [backup[key] for backup in backups if isinstance(backup, dict) and key in backup]
        if isinstance(value, dict):
            _prune(value, before[key], earlier)
        if value in ({}, []) and value not in earlier:
            del data[key]


def _as_it_was(file: ConfigFile, data: Json, backups: list[ConfigFile]) -> bytes | None:
    """The edited file, or the backup that differs from it in spacing alone."""
    content = file.edited(data)
    for backup in backups:
        if backup.data == data and _squeezed(backup.content) == _squeezed(content):
            return backup.content
    return content if _squeezed(content) or file.path.is_symlink() else None


def _squeezed(content: bytes | None) -> bytes:
    return b"".join((content or b"").split()).removesuffix(b"{}")

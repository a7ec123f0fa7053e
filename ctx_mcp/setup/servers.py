"""A host's MCP servers, as plain data: ctx-mcp's own entry, and those that it wraps."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ctx_mcp.errors import CtxError
from ctx_mcp.places import APP
from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.setup import launch
from ctx_mcp.setup.catalog import HostSetup

_NO_FETCH_TOOL = "--no-fetch-tool"
_MISLEADING = (
    *("HOME", "USERPROFILE", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "CTX_MCP_DB"),
    *("PYTHONPATH", "PYTHONHOME"),
)


def own_entry(host: HostSetup, data: Json) -> Json | None:
    entry: Json | None = data.get(host.servers_key, {}).get(APP)
    return entry


def command_line(entry: Json) -> list[str]:
    """The server's command and arguments. Empty for one that is reached over the network."""
    program, arguments = entry.get("command"), entry.get("args", [])
    return [program, *arguments] if isinstance(program, str) and isinstance(arguments, list) else []


def register(host: HostSetup, data: Json, settings: Settings) -> None:
    """Add or update ctx-mcp's entry. Other fields that the user set on it stay."""
    entry = data.setdefault(host.servers_key, {}).setdefault(APP, {})
    if entry and not command_line(entry):
        raise CtxError(
            f"{host.servers_file(settings)} already has a server named {APP} that is reached over "
            "the network. Rename or remove it, then try again."
        )
    _set_command_line(entry, launch.command(settings, "serve", *_serve_options(entry)))
    if variables := launch.folder_variables():
        entry["env"] = (entry.get("env") or {}) | variables


def wrap(host: HostSetup, data: Json, settings: Settings, names: tuple[str, ...]) -> None:
    """Wrap the named servers, and point those wrapped earlier at this installation and store."""
    for name in names:
        _check_wrappable(host, data, host.servers_file(settings), name)
    for name, entry in _entries(host, data):
        words = command_line(entry)
        if name in names and words and not launch.own_program(words):
            arguments = ["wrap", "--name", name, _NO_FETCH_TOOL, "--", *words]
        elif _inner_command(words):
            arguments = launch.own_arguments(words)
        else:
            continue
        # The relay gets the server's environment, which must not lead it to other files.
        misled = any(variable in (entry.get("env") or ()) for variable in _MISLEADING)
        command = launch.sheltered_command if misled else launch.command
        _set_command_line(entry, command(settings, *arguments))


def unregister(host: HostSetup, data: Json) -> None:
    data.get(host.servers_key, {}).pop(APP, None)
    for _, entry in _entries(host, data):
        if inner := _inner_command(command_line(entry)):
            _set_command_line(entry, inner)


def wrapped(host: HostSetup, data: Json) -> list[tuple[str, list[str]]]:
    """Each wrapped server's name and whole command line."""
    lines = ((name, command_line(entry)) for name, entry in _entries(host, data))
    return [(name, words) for name, words in lines if _inner_command(words)]


def _entries(host: HostSetup, data: Json) -> Iterator[tuple[str, Json]]:
    """The user's servers, and those that Claude Code keeps in the same file for one project."""
    for scope in (data, *_tables(data.get("projects")).values()):
        yield from _tables(scope.get(host.servers_key)).items()


def _tables(value: Any) -> dict[str, Json]:
    items = value.items() if isinstance(value, dict) else ()
    return {key: item for key, item in items if isinstance(item, dict)}


def _set_command_line(entry: Json, words: list[str]) -> None:
    entry["command"], entry["args"] = words[0], words[1:]


def _serve_options(entry: Json) -> list[str]:
    """Switches that the user added, such as --agent-tools."""
    arguments = launch.own_arguments(command_line(entry))
    return arguments[1:] if arguments[:1] == ["serve"] else []


def _inner_command(words: list[str]) -> list[str]:
    """The command that `install` wrapped, if any. A relay with a fetch tool is the user's own."""
    arguments = launch.own_arguments(words)
    if arguments[:1] != ["wrap"] or "--" not in arguments:
        return []
    dashes = arguments.index("--")
    return arguments[dashes + 1 :] if _NO_FETCH_TOOL in arguments[:dashes] else []


def _check_wrappable(host: HostSetup, data: Json, path: Path, name: str) -> None:
    if name == APP:
        raise CtxError(f"{APP} cannot wrap itself. Leave it out of --wrap.")
    others = [(key, entry) for key, entry in _entries(host, data) if key != APP]
    local = sorted({key for key, entry in others if command_line(entry)})
    if name in local:
        return
    choices = f"Choose from: {', '.join(local)}." if local else "Add a stdio server there first."
    if name in dict(others):
        raise CtxError(f"{name!r} in {path} is not a stdio server, so cannot be wrapped. {choices}")
    raise CtxError(f"There is no server named {name!r} in {path}. {choices}")

"""A host's hooks, as plain data. Claude Code and Codex share the format."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.setup import launch
from ctx_mcp.setup.catalog import HostSetup

_TIMEOUT_SECONDS = 30


class PlacedHook(NamedTuple):
    event: str
    group: Json
    handler: Json
    place: str
    """How Codex names the hook in its record of trusted hooks: "session_start:0:0"."""


def own_hooks(data: Json) -> list[PlacedHook]:
    return [placed for placed in _all_hooks(data) if _is_own(placed.handler)]


def add(host: HostSetup, data: Json, settings: Settings) -> None:
    line = launch.shell_line(launch.command(settings, "hook", host.name))
    present = own_hooks(data)
    for placed in present:
        placed.handler["command"] = line
    for event, matcher in host.hooks:
        if all(placed.event != event for placed in present):
            handler = {"type": "command", "command": line, "timeout": _TIMEOUT_SECONDS}
            group = {"matcher": matcher, "hooks": [handler]}
            data.setdefault("hooks", {}).setdefault(event, []).append(group)


def remove(data: Json) -> None:
    for event, group, handler, _ in own_hooks(data):
        group["hooks"].remove(handler)
        if not group["hooks"]:
            data["hooks"][event].remove(group)


def is_trusted(config: Json, hooks_file: Path, hook: PlacedHook) -> bool:
    key = _trust_keys(config, hooks_file).get(hook.place)
    record = config["hooks"]["state"][key] if key else {}
    return "trusted_hash" in record and record.get("enabled", True)


def follow_trust(config: Json, hooks_file: Path, before: Json, after: Json) -> None:
    """Keep Codex's record of trusted hooks true after the hooks changed.

    Codex identifies a hook by position, so removing one would silently untrust those after it.
    A hook that was changed or removed loses its record. No hook ever gains one.
    """
    keys = _trust_keys(config, hooks_file)
    remaining = list(_all_hooks(after))
    moved = {}
    for old in _all_hooks(before):
        new = next((new for new in remaining if _same_hook(old, new)), None)
        if new:
            remaining.remove(new)
        if (key := keys.get(old.place)) and (not new or new.place != old.place):
            record = config["hooks"]["state"].pop(key)
            if new:
                moved[key.removesuffix(old.place) + new.place] = record
    if moved:
        config["hooks"]["state"].update(moved)


def _all_hooks(data: Json) -> Iterator[PlacedHook]:
    for event, groups in data.get("hooks", {}).items():
        label = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
        for group_index, group in enumerate(groups if isinstance(groups, list) else []):
            for index, handler in enumerate(group.get("hooks", [])):
                yield PlacedHook(event, group, handler, f"{label}:{group_index}:{index}")


def _is_own(handler: Json) -> bool:
    return launch.own_arguments(launch.shell_words(handler.get("command", "")))[:1] == ["hook"]


def _same_hook(first: PlacedHook, second: PlacedHook) -> bool:
    same_matcher = first.group.get("matcher") == second.group.get("matcher")
    return first.event == second.event and first.handler == second.handler and same_matcher


def _trust_keys(config: Json, hooks_file: Path) -> dict[str, str]:
    """The keys of the records about this file's hooks, by place."""
    keys = {}
    for key in config.get("hooks", {}).get("state", {}):
        file, *place = key.rsplit(":", 3)
        if Path(file).resolve() == hooks_file.resolve():
            keys[":".join(place)] = key
    return keys

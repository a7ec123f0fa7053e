"""What differs from host to host: its files, its own commands, its hooks and the user's steps."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ctx_mcp.places import APP
from ctx_mcp.settings import Settings
from ctx_mcp.setup.config_file import JSON, JSON_WITH_COMMENTS, TOML, Syntax


class Hook(NamedTuple):
    event: str
    matcher: str


_AFTER_COMPACTION = Hook("SessionStart", "compact")
_AFTER_MCP_CALL = Hook("PostToolUse", "^mcp__")


class OwnCommand(NamedTuple):
    """The host's `mcp add` and `mcp remove`."""

    program: str
    environment: Callable[[Settings], dict[str, str]]
    """Variables that point the command at the host folder named in ctx-mcp's settings."""
    options: tuple[str, ...] = ()

    def add(self, words: list[str]) -> list[str]:
        return ["mcp", "add", *self.options, APP, "--", *words]

    def remove(self) -> list[str]:
        return ["mcp", "remove", *self.options, APP]


@dataclass(frozen=True)
class HostSetup:
    name: str
    title: str
    servers_file: Callable[[Settings], Path]
    syntax: Syntax
    steps: tuple[str, ...]
    """The steps that the user must take after installing."""
    servers_key: str = "mcpServers"
    own_command: OwnCommand | None = None
    hooks_file: Callable[[Settings], Path] | None = None
    hooks: tuple[Hook, ...] = ()
    hooks_need_trust: bool = False


def _claude_environment(settings: Settings) -> dict[str, str]:
    chosen = os.environ.get("CLAUDE_CONFIG_DIR") or settings.claude_config_dir
    return {"CLAUDE_CONFIG_DIR": str(settings.claude_folders[0])} if chosen else {}


def _claude_state(settings: Settings) -> Path:
    """The state file is beside Claude Code's default folder, but inside a custom one."""
    folder = settings.claude_folders[0] if _claude_environment(settings) else Path.home()
    return folder / ".claude.json"


TRUST_STEP = "In Codex, type /hooks and trust the ctx-mcp hooks: it skips them until you do."

_SETUPS = (
    HostSetup(
        "claude-desktop",
        "Claude Desktop",
        lambda settings: settings.desktop_folder / "claude_desktop_config.json",
        JSON,
        steps=("Quit Claude Desktop fully, and open it again.",),
    ),
    HostSetup(
        "claude-code",
        "Claude Code",
        _claude_state,
        JSON,
        own_command=OwnCommand("claude", _claude_environment, ("--scope", "user")),
        hooks_file=lambda settings: settings.claude_folders[0] / "settings.json",
        hooks=(_AFTER_COMPACTION,),
        steps=(
            "Start a new Claude Code session.",
            "To use the read-only tools without being asked, allow mcp__ctx-mcp in /permissions.",
            "Approve `ctx-mcp run` one command at a time: allowing all of it allows any command.",
        ),
    ),
    HostSetup(
        "codex",
        "Codex",
        lambda settings: settings.codex_folders[0] / "config.toml",
        TOML,
        servers_key="mcp_servers",
        own_command=OwnCommand(
            "codex", lambda settings: {"CODEX_HOME": str(settings.codex_folders[0])}
        ),
        hooks_file=lambda settings: settings.codex_folders[0] / "hooks.json",
        hooks=(_AFTER_COMPACTION, _AFTER_MCP_CALL),
        hooks_need_trust=True,
        steps=(
            "Start a new Codex session.",
            TRUST_STEP,
            "If you use `codex exec`, put `mcp_optional_startup_grace_ms = 10000` at the top of"
            " config.toml: by default its first request waits only a second for servers.",
        ),
    ),
    HostSetup(
        "gemini",
        "Gemini CLI",
        lambda settings: settings.gemini_folders[0] / "settings.json",
        JSON_WITH_COMMENTS,
        # `gemini mcp add` is not used: it saves other servers' "$TOKEN" as the token itself.
        steps=("Start Gemini CLI in a folder that you trust: elsewhere it starts no server.",),
    ),
)
SETUPS = {host.name: host for host in _SETUPS}

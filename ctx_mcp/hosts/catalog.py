"""What differs from host to host, as data. A new host is an entry here and a reader."""

import re
from typing import Literal

from msgspec import Struct

ActionKind = Literal["run", "read", "change", "delegate", "ask", "propose", "other"]
"""Run or wait for a command, read or change files, use a subagent, ask the user, propose a plan."""

DESKTOP_CHAT = "claude-ai"
"""The MCP client name of Claude Desktop's chat, which keeps no transcript."""

COMMAND_LINE = "ctx-mcp command"
"""Stands for the client's name where a command asks."""

TOOL_SEARCHES = ("ToolSearch", "tool_search")
"""The tools that hosts have for loading other tools' definitions."""

CHANGED_OUTSIDE = "outside"
"""The `step` of a file's record that says only that the host saw it change on disk."""


class Host(Struct, frozen=True):
    """One host's conventions. Tuples hold literal prefixes, unless the field says patterns."""

    name: str
    """The value of `Session.host` for this host's sessions."""
    client: str
    """The client name that the host sends to an MCP server."""
    tools: dict[ActionKind, str]
    """The names of the host's tools, separated by spaces."""
    tags: str = ""
    """Space-separated patterns for the tags around text that the host adds to the user's turn."""
    openings: tuple[str, ...] = ()
    """How the messages that the host writes in the user's turn begin."""
    refusals: tuple[str, ...] = ()
    """How a result begins when the user refused or interrupted the call."""
    errors: tuple[str, ...] = ()
    """How a result begins when the call failed, although it is not marked as an error."""
    running: tuple[str, ...] = ()
    """Patterns, with the word "running", for an unfinished command. A group is the job's id."""
    failure_header: re.Pattern[str] | None = None
    failure_trailer: re.Pattern[str] | None = None
    """Patterns for a failed command's exit code, before its output and after it."""

    def says_failed(self, result: str) -> bool:
        """Whether the text that the host put around a command's output reports a failure."""
        if self.failure_header and self.failure_header.match(result, 0, 2000):
            return True
        return bool(self.failure_trailer and self.failure_trailer.search(result[-300:]))


CLAUDE_CODE = Host(
    "claude-code",
    client="claude-code",
    tools={
        "run": "Bash PowerShell BashOutput",
        "read": "Read",
        "change": "Edit MultiEdit Write NotebookEdit",
        "delegate": "Task Agent TaskOutput",
        "ask": "AskUserQuestion",
        "propose": "ExitPlanMode",
    },
    tags="system-reminder task-notification teammate-message user-prompt-submit-hook"
    " local-command-[a-z]+ bash-[a-z]+ ide_[a-z_]+ uploaded_files",
    openings=(
        "Caveat: The messages below were generated",
        "[Request interrupted by user",
        "This session is being continued from a previous",
        "Base directory for this skill:",
        "Stop hook feedback:",
        "Operation stopped by hook:",
        "<task-notification>",  # More of the host's text follows the closing tag.
        "<command-name>",  # A command that the host runs itself, such as /clear.
    ),
    refusals=("The user doesn't want to ", "[Request interrupted by user"),
    running=(r"^Command running in background with ID: (\w+)", "<status>running<"),
    failure_header=re.compile(r"(?s).{0,200}<exit_code>-?[1-9]"),
)

CODEX = Host(
    "codex",
    client="codex-mcp-client",
    tools={
        "run": "shell shell_command exec_command exec write_stdin",
        "change": "apply_patch",
        "delegate": "spawn_agent wait_agent",
        "ask": "request_user_input",
    },
    tags="environment_context user_instructions user_action user_shell_command skill"
    " subagent_notification turn_aborted recommended_plugins hook_prompt goal_context"
    " codex_internal_context codex_delegation agent_message_board_notification"
    " user_verification_notice",
    openings=(
        "# AGENTS.md instructions",
        "Another language model started to solve this problem",
        "Warning: apply_patch was requested via ",
        "Warning: The maximum number of unified exec processes",
        "Warning: Your account was flagged for potentially high-risk",
        "<heartbeat>",
        "<external_",
        "<image name=",
        "</image>",
    ),
    refusals=("exec command rejected by user", "patch rejected by user", "aborted by user"),
    errors=("apply_patch verification failed",),
    running=(r"^(?:Process|Script) running with (?:(?:session|cell) ID (\w+))?",),
    failure_header=re.compile(
        r"Script failed|(?:(?!.*Output:).*\n)*?(?:Process exited with code|Exit code:) -?[1-9]"
    ),
)

GEMINI = Host(
    "gemini",
    client="gemini-cli-mcp-client",
    tools={
        "run": "run_shell_command",
        "read": "read_file read_many_files",
        "change": "replace write_file",
        "ask": "ask_user",
    },
    tags="session_context hook_context state_snapshot",
    openings=("This is the Gemini CLI. We are setting up the context", "System: Please continue."),
    refusals=("[Operation Cancelled]",),
    failure_trailer=re.compile(r"^Exit Code: -?[1-9]", re.M),
)

_OTHER_AGENTS = Host(
    "",
    client="",
    tools={"run": "bash shell exec"},
    tags="tool_response tool_result",
    openings=("<returncode>",),
    failure_header=re.compile(
        r'.{0,200}(?:^Exit Code: |<returncode>|<exit_code>|"exit_code": ?)-?[1-9]', re.M | re.S
    ),
    failure_trailer=GEMINI.failure_trailer,
)

HOSTS = (CLAUDE_CODE, CODEX, GEMINI, _OTHER_AGENTS)
"""An imported or recorded conversation does not name its host, so every host's texts count."""

TRANSCRIBING_CLIENTS = tuple(host.client for host in HOSTS if host.client)

_TOOLS = [
    (tool, kind, host)
    for host in HOSTS
    for kind, tools in host.tools.items()
    for tool in tools.split()
]
_KINDS = {tool: kind for tool, kind, _ in _TOOLS}


def kind_of(tool: str) -> ActionKind:
    """The kind by the tool's name alone. `Action` also looks at an unknown tool's arguments."""
    return _KINDS.get(tool, "other")


def tools_of(kind: ActionKind) -> list[str]:
    return [tool for tool, each in _KINDS.items() if each == kind]


def hosts_of(tool: str) -> list[Host]:
    """The hosts with a tool of this name. Another host's exit-code pattern could match output."""
    return [host for name, _, host in _TOOLS if name == tool] or [_OTHER_AGENTS]

"""The fields of Codex's rows that are read. The decoder skips the rest."""

from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from ctx_mcp.messages.usage import Count
from ctx_mcp.records import Usage

T = TypeVar("T")

SCRIPTED_CALL = "exec-"
"""In code mode the model runs a script, and the calls that the script makes have such ids."""


def decode(payload: Raw, type: type[T]) -> T:
    """Decode leniently: a file that went through another tool may have 5.0 or "5" for 5."""
    return msgspec.json.decode(payload, type=type, strict=False)


class Row(Struct):
    type: str | None = None
    timestamp: datetime | None = None
    ordinal: Count = None
    payload: Raw = Raw()
    """The earliest versions have no payload: their first row is the header, the rest items."""
    id: Raw = Raw()
    thread_name: Raw = Raw()
    """Only the rows of the index have this."""


class Rename(Struct):
    id: str
    thread_name: str | None


class HistoryBase(Struct):
    thread_id: str
    end_ordinal_exclusive: Count = None


class Header(Struct):
    id: str
    cwd: str | None = None
    source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None
    history_base: HistoryBase | None = None
    subagent_history_start_ordinal: Count = None
    git: Any = None

    @property
    def branch(self) -> str:
        branch = self.git.get("branch") if isinstance(self.git, dict) else None
        return branch if isinstance(branch, str) and branch != "HEAD" else ""

    @property
    def parent_agent(self) -> str | None:
        match self.source:
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                return parent
        return self.parent_thread_id


class Tokens(Struct, frozen=True):
    input_tokens: Count = None
    cached_input_tokens: Count = None
    cache_write_input_tokens: Count = None
    output_tokens: Count = None

    def usage(self, less: "Tokens | None" = None) -> Usage:
        """Codex's input includes what was read from the cache and written to it."""
        every, read, written, output = (
            max((getattr(self, name) or 0) - (getattr(less, name, 0) or 0), 0)
            for name in self.__struct_fields__
        )
        return Usage(max(every - read - written, 0), read, written, output=output)


class UsageRecord(Struct):
    usage: Tokens
    thread_token_usage: Tokens | None = None
    response_id: str | None = None
    model: str | None = None


class TokenCount(Struct):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None
    model_context_window: Count = None


class TurnSettings(Struct):
    model: str | None = None
    service_tier: str | None = None
    cwd: Any = None
    turn_id: str | None = None


class Execution(Struct):
    """A command, MCP call or patch that has ended, with more than the model saw of it."""

    type: str = ""
    id: str = ""
    command: list[str] | str | None = None
    cwd: Any = None
    aggregated_output: str | None = None
    exit_code: int | None = None
    server: str = ""
    tool: str = ""
    arguments: Any = None
    result: Any = None
    status: Any = None
    changes: Any = None
    """For a patch: what it did to each file, by path."""
    success: Any = None


class Event(Execution):
    turn_id: str | None = None
    call_id: str | None = None
    info: TokenCount | None = None
    model_context_window: Count = None
    thread_settings: TurnSettings | None = None
    thread_name: str | None = None
    num_turns: int = 0
    item: Execution | None = None


class Compaction(Struct):
    message: str = ""


class Typed(Struct):
    type: str = ""

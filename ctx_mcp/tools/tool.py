"""What a tool is, apart from any protocol."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Json
from ctx_mcp.store.files import files_with_bad_lines
from ctx_mcp.store.locks import waiting_at_most
from ctx_mcp.store.sessions import Scope
from ctx_mcp.store.store import Store
from ctx_mcp.sync.sync import Sync
from ctx_mcp.text import layout

DEFAULT_BYTES = 12_000
MOST_BYTES = 30_000
"""The largest answer. No host truncates a result of this size."""


class Caller(Struct, frozen=True):
    """What is known of who is asking."""

    folder: str | None = None
    """Where the host started the server, or the user ran the command."""
    session: str | None = None
    """The caller's session id, if the host sends it with each call."""
    call_id: str | None = None
    """The host's id for this very call, which its transcript will show."""
    hint: str | None = None
    """A session id that may be stale. It only decides what is read first."""
    client: str | None = None
    """The name that an MCP client gave for itself; empty if it gave none."""


class Call(Struct):
    store: Store
    sync: Sync | None = None
    """None where the hosts' folders are not followed."""
    caller: Caller = Caller()

    async def freshen(self, *names: str | None) -> None:
        if self.sync:
            known = (*names, self.caller.session, self.caller.hint)
            await self.sync.freshen(*filter(None, known))

    async def notes_on(self, scope: Scope) -> list[str]:
        """As `notes`. For named sessions, also what their transcripts have that is unreadable."""
        notes = self.notes(scope.sessions)
        if scope.sessions and (
            damaged := await files_with_bad_lines(self.store.db, scope.sessions)
        ):
            lines = layout.count(sum(damaged.values()), "unreadable line")
            where = next(iter(damaged)) if len(damaged) == 1 else f"{len(damaged)} files"
            notes.append(f"Incomplete: {lines} in {where}. See `ctx-mcp doctor`.")
        return notes

    def notes(self, sessions: Sequence[str] | None = None) -> list[str]:
        """Why an answer about these sessions, or about any, may be incomplete."""
        if self.sync is None:
            return []

        def concerns(path: str) -> bool:
            return sessions is None or any(session in path for session in sessions)

        unread = [each for path, each in self.sync.unread.items() if concerns(path)]
        notes = []
        if unread:
            size = layout.size(self.sync.unread_bytes(unread))
            remedy = self.sync.write_error or "Ask again in a moment."
            notes.append(
                f"Incomplete: {size} in {layout.count(len(unread), 'file')} not read yet. {remedy}"
            )
        if problems := [
            f"{path}: {why}" for path, why in self.sync.problems.items() if concerns(path)
        ]:
            others = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
            notes.append(f"Incomplete: cannot read {problems[0]}{others}. See `ctx-mcp sync`.")
        return notes


class Image(Struct):
    media_type: str
    data: str
    """Base64."""


class Answer(Struct):
    text: str
    images: list[Image] = field(default_factory=list)


class Arguments(Struct, forbid_unknown_fields=True):
    """A tool's arguments. A misspelt one is an error, not a silently different question."""


class Tool(Struct, frozen=True):
    name: str
    description: str
    arguments: type[Arguments]
    answer: Callable[[Call, Any], Awaitable[Answer]]
    read_only: bool = True

    async def run(self, call: Call, arguments: Mapping[str, Any] | None) -> Answer:
        """Raises `CtxError`, whose message is for the model to read."""
        # Some models fill every optional argument with null or "".
        given = {
            name: value for name, value in (arguments or {}).items() if value not in (None, "")
        }
        try:
            parsed = msgspec.convert(given, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            known = ", ".join(self.arguments.__struct_fields__)
            why = layout.one_line(str(error), 300)
            raise CtxError(f"Bad arguments for {self.name}: {why}. It takes: {known}.") from error
        with waiting_at_most() if self.read_only else nullcontext():
            return await self.answer(call, parsed)

    def input_schema(self) -> Json:
        """A minimal JSON Schema, since the tool listing is context that users pay for."""
        schema = msgspec.json.schema(self.arguments)["$defs"][self.arguments.__name__]
        properties = {name: _compact(each) for name, each in schema["properties"].items()}
        required = {"required": schema["required"]} if schema.get("required") else {}
        return {"type": "object", "properties": properties, **required}


def _compact(schema: Json) -> Json:
    # The first choice is the one to advertise. The others are null, or are merely tolerated.
    choices = [each for each in schema.get("anyOf", [{}]) if each.get("type") != "null"]
    merged = {**choices[0], **schema}
    if "enum" in merged:
        merged["type"] = "string"
    if not merged.get("default"):
        merged.pop("default", None)
    return {
        key: value for key, value in merged.items() if key not in ("anyOf", "minimum", "maximum")
    }


def rows_that_fit(rows: Sequence[str], room: int) -> int:
    """How many of these lines fit in `room` bytes."""
    for count, row in enumerate(rows):
        room -= len(row.encode()) + 1
        if room < 0:
            return count
    return len(rows)


_fields_of = cache(msgspec.structs.fields)


def call_again(tool: str, arguments: Arguments, **changes: object) -> str:
    """The exact call for the next part: the arguments that were given, with `changes`."""
    given = {
        each.name: getattr(arguments, each.name)
        for each in _fields_of(type(arguments))
        if getattr(arguments, each.name) != each.default
    }
    return layout.call(tool, **given | changes)

import base64
import sys
from contextlib import aclosing, nullcontext
from typing import Any

import click

from ctx_mcp.cli.asking import ask
from ctx_mcp.cli.options import (
    Write,
    exact_output,
    json_option,
    print_json,
    print_text,
    with_settings,
)
from ctx_mcp.errors import CtxError
from ctx_mcp.messages.entries import media_blocks
from ctx_mcp.recall.fetch import open_text, read
from ctx_mcp.recall.lookup import FoundEntry
from ctx_mcp.settings import Settings
from ctx_mcp.store.entries import StoredEntry
from ctx_mcp.text.lines import as_text
from ctx_mcp.tools.fetch import PARTIAL, FetchArguments, find, remarks_on
from ctx_mcp.tools.tool import Call

_DESCRIBED = ("id", "session", "kind", "tool", "call_id", "failed", "partial")


@click.command("fetch")
@click.argument("id")
@click.option("--lines", metavar="RANGE", help="120-180, or -50 for the last fifty.")
@click.option("--grep", metavar="PATTERN", help="The lines that match this RE2 pattern.")
@click.option(
    "--context", type=click.IntRange(0, 10**6), default=0, help="Lines around each match."
)
@click.option("--select", metavar="JMESPATH", help="A part of a JSON text.")
@click.option("--offset", type=click.IntRange(0), default=0, help="The byte to start from.")
@click.option("--max-bytes", "limit", type=click.IntRange(1), help="Default: no limit.")
@click.option("--seen", is_flag=True, help="The shortened form that the model saw.")
@click.option(
    "--attachment", type=click.IntRange(1), metavar="N", help="Its Nth image or document."
)
@json_option
@with_settings
def fetch_command(
    settings: Settings, limit: int | None, attachment: int | None, as_json: bool, **options: Any
) -> None:
    """Write a stored result or message to standard output, byte for byte.

    A terminal gets control codes as text.

    ID is a ctx-mcp id, a host's tool-call id, or the path that a host saved an output to.
    """
    arguments = FetchArguments(**options)
    collected: list[bytes] = []

    async def fetch(call: Call, write: Write) -> FoundEntry:
        found = await find(call, arguments)
        entry = found.entry
        if attachment:
            write(_attachment(entry, attachment))
            return found
        selection = arguments.selection()
        room = limit or sys.maxsize
        text = await open_text(call.store.db, entry, selection)
        async with aclosing(read(text, selection)) as pieces:
            async for piece in pieces:
                write(piece.data[:room])
                room -= len(piece.data)
                if room <= 0:
                    break
        return found

    with nullcontext(collected.append) if as_json else exact_output() as write:
        found = ask(settings, lambda call: fetch(call, write))
    entry = found.entry
    remarks = [] if attachment else remarks_on(found, seen=arguments.seen)
    attachments = len(media_blocks(entry))
    if as_json:
        about = {name: getattr(entry, name) for name in _DESCRIBED}
        about |= {"result": found.result and found.result.id, "notes": remarks}
        print_json({**about, "attachments": attachments, "text": as_text(b"".join(collected))})
        return
    for remark in remarks:
        print_text("\n" * bool(entry.whole_bytes) + remark, err=True)
    if entry.partial:
        print_text(f"\n{PARTIAL}", err=True)
    if attachments and not attachment:
        print_text(f"\nIt also has attachments: add --attachment N, up to {attachments}.", err=True)


def _attachment(entry: StoredEntry, number: int) -> bytes:
    blocks = media_blocks(entry)
    match blocks[number - 1 : number]:
        case [{"source": {"type": "base64", "data": str(data)}}]:
            return base64.b64decode(data + "==")
        case [{"source": {"data": str(text)} | {"url": str(text)} | {"file_id": str(text)}}]:
            return text.encode()
    raise CtxError(f"{entry.id} has no stored attachment {number}; it has {len(blocks)}.")

import asyncio
import os

import click

from ctx_mcp.cli.asking import read_everything, repair_everything
from ctx_mcp.cli.options import json_option, print_json, print_text, with_settings
from ctx_mcp.cli.streams import input_is_terminal
from ctx_mcp.errors import CtxError
from ctx_mcp.settings import Settings
from ctx_mcp.store.forget import (
    Forgotten,
    forget,
    holds_anything,
    project_was_forgotten,
    scrub,
    session_was_forgotten,
)
from ctx_mcp.store.sessions import Scope, sessions_named
from ctx_mcp.store.store import open_store
from ctx_mcp.sync.sync import Sync
from ctx_mcp.text import layout
from ctx_mcp.text.terminal import visible
from ctx_mcp.text.times import parse_time
from ctx_mcp.tools.subject import find_subject, means_last, with_subagents
from ctx_mcp.tools.tool import Call


@click.command("forget")
@click.argument("session", required=False)
@click.option("--session", "session_option", hidden=True)
@click.option("--project", metavar="FOLDER", help="All that was done in or under this folder.")
@click.option("--before", metavar="TIME", help="Only what is older: 90d, or the start of 2027-01.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
@with_settings
def forget_command(
    settings: Settings,
    session: str | None,
    session_option: str | None,
    project: str | None,
    before: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Remove SESSION, a project, or everything before a time, for good.

    No sync or import brings it back. The hosts' own files are left alone.
    """
    if "" in (session, session_option, project, before):
        raise click.UsageError("An argument is empty. Leaving it out would forget more.")
    session = session or session_option
    if (session and project) or not (session or project or before):
        raise click.UsageError("Name a SESSION or a --project, or give --before.")
    limit = parse_time(before) if before else None

    async def remove() -> Forgotten:
        async with open_store(settings) as store:
            # Only what is stored can be marked as forgotten, so nothing may stay unread.
            await read_everything(sync := Sync(store))
            await repair_everything(sync)
            found = await _scope(Call(store, sync), session, project)
            if found is None:
                # An earlier run may have been stopped with the text still in the store's files.
                await scrub(store)
                return Forgotten()
            scope, label = found
            label += f" before {layout.moment(max(limit, 0))}" if limit is not None else ""
            if not yes and input_is_terminal():
                click.confirm(f"Forget {visible(label)} for good?", abort=True, err=True)
            return await forget(store, scope, limit)

    forgotten = asyncio.run(remove())
    if as_json:
        print_json(forgotten)
        return
    print_text(
        f"Forgot {layout.count(forgotten.entries, 'entry', 'entries')},"
        f" {layout.count(forgotten.requests, 'request')}"
        f" and {layout.count(forgotten.sessions, 'whole session')}."
    )
    if forgotten.kept_for:
        print_text("These sessions share some of its history. Forget them too to remove that:")
        print_text("\n".join(forgotten.kept_for))
    if forgotten.captures:
        print_text(
            "These captures were made during its tool calls, and may be their output. `ctx-mcp"
            " fetch` shows one; to remove it, forget the session beside it:"
        )
        print_text("\n".join(f"{id}  {session}" for id, session in forgotten.captures.items()))


async def _scope(call: Call, session: str | None, project: str | None) -> tuple[Scope, str] | None:
    """What to forget, and its name. None if it has been forgotten already."""
    db = call.store.db
    if session:
        if not await sessions_named(db, session, 1) and await session_was_forgotten(db, session):
            return None
        if await means_last(call, session):
            raise CtxError("forget takes a session's id, not `last`. `ctx-mcp sessions` has ids.")
        subject = await find_subject(call, session, "session", "session")
        return await with_subagents(call, subject), subject.label
    if not project:
        return Scope(), "everything"
    # The resolved path covers its links too. The path as given may be from another system.
    here = os.path.expanduser(project)
    folders = (os.path.realpath(here), os.path.abspath(here), project)
    for folder in folders:
        if await holds_anything(db, Scope(project=folder)):
            return Scope(project=folder), f"project {folder}"
    if await project_was_forgotten(db, folders):
        return None
    raise CtxError(
        f"No session is in or under {project}. forget takes a folder, not a project's name."
        " `ctx-mcp usage --group-by project` lists the projects."
    )

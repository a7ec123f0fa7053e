import shlex
from typing import Any

import click
from msgspec.structs import asdict

from ctx_mcp.cli.asking import ask, project_option, scope_option
from ctx_mcp.cli.options import exact_output, json_option, print_json, print_text, with_settings
from ctx_mcp.errors import CtxError
from ctx_mcp.recall.files.finding import Work
from ctx_mcp.recall.files.versions import Version
from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.tools import file_wording as wording
from ctx_mcp.tools.file_history import (
    Chosen,
    FileArguments,
    History,
    choose,
    find_history,
    listing_heading,
    own_versions,
)
from ctx_mcp.tools.subject import title_of
from ctx_mcp.tools.tool import Call


@click.command("file")
@click.argument("path")
@click.option("--at", metavar="ID", help="This change: its diff, or the text after it.")
@click.option("--content", is_flag=True, help="Write the file's text. Default: the last version.")
@click.option("--session", metavar="ID", help="Only this session: its id, or the start of it.")
@scope_option
@project_option
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Sessions.")
@json_option
@with_settings
def file_command(settings: Settings, as_json: bool, limit: int, **options: Any) -> None:
    """List the sessions and turns that changed a file, or write out one of its versions.

    PATH is a whole path, or its last components. The file itself is never opened. --content
    fails, and shows the changes instead, unless the record gives the text exactly.
    """
    arguments = FileArguments(**options)

    def hint(**changes: object) -> str:
        given = asdict(arguments) | changes
        words = ["ctx-mcp", "file", given.pop("path")]
        for name, value in given.items():
            words += [f"--{name}", *([] if value is True else [value])] if value else []
        return shlex.join(map(str, words))

    if arguments.content or arguments.at:
        chosen = ask(settings, lambda call: choose(call, arguments, hint))
        if as_json:
            print_json(_version_json(chosen, arguments.content))
        else:
            _print_version(chosen, arguments.content, hint)
        return

    async def listed(call: Call) -> tuple[History, list[tuple[Work, list[Version]]]]:
        history = await find_history(call, arguments)
        return history, [(work, await own_versions(call, work)) for work in history.work[:limit]]

    history, sessions = ask(settings, listed)
    if as_json:
        rows = [_about(work) | {"changes": list(map(_change, each))} for work, each in sessions]
        others = {
            "total": len(history.work),
            "sessions_elsewhere": history.elsewhere,
            "notes": history.notes,
        }
        print_json({"covers": history.covers, "sessions": rows, **others})
        return
    lines = listing_heading(history, arguments, hint)
    names_files = len({work.file.key for work in history.work}) > 1
    for work, versions in sessions:
        lines += [wording.session_line(work, names_files), *wording.change_rows(versions)]
    if more := len(history.work) - len(sessions):
        lines.append(f"[{more:,} more: add --limit {len(history.work)}]")
    print_text("\n".join(lines))


def _print_version(chosen: Chosen, content: bool, hint: wording.Hint) -> None:
    version = chosen.versions[-1]
    heading = [*wording.version_heading(chosen.work, chosen.versions, hint, content), *chosen.notes]
    if not content:
        print_text("\n".join([*heading, wording.changes_in_full([version])]))
    elif version.text is None:
        changes = wording.changes_in_full(wording.since_exact(chosen.versions))
        raise CtxError("\n".join([*heading, changes]))
    else:
        print_text("\n".join(heading), err=True)
        with exact_output() as write:
            write(version.text.encode(errors="replace"))


def _version_json(chosen: Chosen, content: bool) -> Json:
    version = chosen.versions[-1]
    shown = wording.since_exact(chosen.versions) if content else [version]
    texts = {"text": version.text if content else None, "diff": wording.changes_in_full(shown)}
    return _about(chosen.work) | _change(version) | texts | {"notes": chosen.notes}


def _about(work: Work) -> Json:
    session = work.session
    described = {"session": session.id, "host": session.host, "title": title_of(session)}
    return {"path": work.file.path, **described}


def _change(version: Version) -> Json:
    entry = version.event.entry
    return {
        "id": entry.id,
        "call_id": entry.call_id,
        "at": entry.at,
        "turn": version.turn,
        "kind": version.edit.kind,
        "tool": entry.tool,
        "by_subagent": version.event.by_subagent,
        "exact": version.text is not None,
        "why_not": version.why_not or None,
        "afterwards": version.afterwards or None,
        "read_later": version.read_later,
    }

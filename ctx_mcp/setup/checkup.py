"""Checks for `doctor` that a host would really start the server and run the hooks."""

import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.places import APP
from ctx_mcp.records import Json
from ctx_mcp.settings import Settings
from ctx_mcp.setup import hook_entries, launch, plan, servers
from ctx_mcp.setup.catalog import TRUST_STEP, HostSetup
from ctx_mcp.setup.install import awaits_trust
from ctx_mcp.setup.plan import Files
from ctx_mcp.text import layout

_START_SECONDS = 30


class Finding(Struct):
    """One line of `doctor`'s report."""

    status: Literal["ok", "absent", "warning", "problem"]
    """`absent` is a host or a folder that the user may simply not use."""
    subject: str
    text: str
    mend: str = ""
    """The remedy, unless `text` already gives it."""


def check_host(host: HostSetup, settings: Settings) -> list[Finding]:
    try:
        files = plan.read_files(host, settings)
    except CtxError as error:
        return [Finding("problem", host.title, str(error))]
    entry = servers.own_entry(host, files.servers.data)
    wrapped = servers.wrapped(host, files.servers.data)
    if entry is None:
        if wrapped:
            text = "Wrapped servers' stubs cannot be fetched: ctx-mcp is not registered."
            return [Finding("problem", host.title, text, _install_advice(host))]
        return [Finding("absent", host.title, "Not registered.", _install_advice(host))]
    faults = [
        *_check_commands(host, files, entry, settings),
        *_check_switches(host, files, entry, settings),
    ]
    if faults:
        return faults
    parts = [f"Registered in {files.servers.path}."]
    parts += [f"{layout.count(len(host.hooks), 'hook')} in place."] if host.hooks else []
    parts += [f"Wraps {', '.join(name for name, _ in wrapped)}."] if wrapped else []
    return [Finding("ok", host.title, " ".join(parts))]


def _check_commands(
    host: HostSetup, files: Files, entry: Json, settings: Settings
) -> Iterator[Finding]:
    hooks = hook_entries.own_hooks(files.hooks.data) if files.hooks else []
    lines = [
        servers.command_line(entry),
        *(words for _, words in servers.wrapped(host, files.servers.data)),
        *(launch.shell_words(hook.handler["command"]) for hook in hooks),
    ]
    # Another launcher, such as `uv run`, is the user's choice, and is not run from here.
    for program in dict.fromkeys(filter(None, (tuple(launch.own_program(line)) for line in lines))):
        if failure := _start_failure(program, settings):
            yield Finding("problem", host.title, f"{program[0]} {failure}", _install_advice(host))
    if any(launch.fails_in_powershell(hook.handler["command"]) for hook in hooks):
        text = "PowerShell cannot run a hook that starts with a quote."
        yield Finding("warning", host.title, text, _install_advice(host))
    if missing := [event for event, _ in host.hooks if event not in {hook.event for hook in hooks}]:
        text = f"No hook for {' or '.join(missing)}."
        yield Finding("warning", host.title, text, _install_advice(host))


def _check_switches(
    host: HostSetup, files: Files, entry: Json, settings: Settings
) -> Iterator[Finding]:
    if entry.get("enabled") is False:
        mend = f"Remove `enabled = false` from its entry in {files.servers.path}."
        yield Finding("warning", host.title, "The server is switched off.", mend)
    if files.hooks and files.hooks.data.get("disableAllHooks"):
        mend = f"Remove disableAllHooks from {files.hooks.path}."
        yield Finding("warning", host.title, "All hooks are switched off.", mend)
    if awaits_trust(host, files):
        yield Finding("warning", host.title, "The hooks are not trusted yet.", TRUST_STEP)
    store = launch.named_file("--db", servers.command_line(entry))
    if (store or settings.db) and Settings(db=store).store_path != settings.store_path:
        ours = launch.shell_line(["--db", str(settings.store_path)])
        text = f"It uses {store or 'the default store'}, not the store checked here."
        mend = f"To use one store, run `{APP} install {host.name} {ours}`."
        yield Finding("warning", host.title, text, mend)


def _start_failure(program: tuple[str, ...], settings: Settings) -> str | None:
    """Start the server with its input closed: it loads everything, and exits."""
    if not Path(program[0]).is_absolute():
        return None if shutil.which(program[0]) else "is not on the PATH."
    try:
        serve = [*program, "--db", str(settings.store_path), "serve"]
        done = launch.run_unattended(serve, _START_SECONDS)
    except OSError as error:
        return f"does not start: {error.strerror}."
    except subprocess.TimeoutExpired:
        return f"did not start within {_START_SECONDS} seconds."
    last_line = done.stderr.strip().rpartition("\n")[2]
    return f"fails to start: {layout.one_line(last_line, 200)}" if done.returncode else None


def _install_advice(host: HostSetup) -> str:
    return f"Run `{APP} install {host.name}`."

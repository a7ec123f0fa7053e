"""Install and uninstall: plan, back up, let the host do its part, write the rest."""

import os
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ctx_mcp.capture.programs import find_program
from ctx_mcp.errors import CtxError
from ctx_mcp.places import is_default_settings
from ctx_mcp.settings import Settings
from ctx_mcp.setup import hook_entries, launch, plan, servers
from ctx_mcp.setup.catalog import TRUST_STEP, HostSetup, OwnCommand
from ctx_mcp.setup.config_file import ConfigFile
from ctx_mcp.setup.plan import Edit, Files, Planner
from ctx_mcp.text import layout

_HOST_TIMEOUT_SECONDS = 60


class Outcome(NamedTuple):
    edits: list[Edit]
    backups: dict[Path, Path]
    """Each file's copy from before the change."""
    ran: list[str]
    """The host's own command, if it was used."""


def install(
    host: HostSetup, settings: Settings, wrap: tuple[str, ...], *, dry_run: bool, direct: bool
) -> Outcome:
    files = plan.read_files(host, settings)
    entry = servers.own_entry(host, files.servers.data)
    # Installing again, as to wrap one more server, must not move the store or the settings.
    earlier = servers.command_line(entry or {})
    settings = replace(
        settings,
        db=settings.db or launch.named_file("--db", earlier),
        config=settings.config or launch.named_file("--config", earlier),
    )
    arguments = []
    if host.own_command and not direct and entry is None:
        arguments = host.own_command.add(launch.command(settings, "serve"))
    planner = partial(plan.installation, host, settings, wrap)
    outcome = _carry_out(host, settings, files, planner, arguments, dry_run)
    if not dry_run and is_default_settings(settings.config_path):
        # An entry may name this file before it exists, which is an error if its place is gone too.
        with suppress(OSError):
            settings.config_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return outcome


def uninstall(host: HostSetup, settings: Settings, *, dry_run: bool, direct: bool) -> Outcome:
    files = plan.read_files(host, settings)
    arguments = []
    if host.own_command and not direct and servers.own_entry(host, files.servers.data):
        arguments = host.own_command.remove()
    planner = partial(plan.removal, host, files)
    return _carry_out(host, settings, files, planner, arguments, dry_run)


def awaits_trust(host: HostSetup, files: Files) -> bool:
    if not host.hooks_need_trust or not files.hooks:
        return False
    return not all(
        hook_entries.is_trusted(files.servers.data, files.hooks.path, hook)
        for hook in hook_entries.own_hooks(files.hooks.data)
    )


def steps_left(host: HostSetup, settings: Settings, changed: bool) -> list[str]:
    untrusted = awaits_trust(host, plan.read_files(host, settings))
    return [step for step in host.steps if (untrusted if step == TRUST_STEP else changed)]


def _carry_out(
    host: HostSetup,
    settings: Settings,
    files: Files,
    planner: Planner,
    host_arguments: list[str],
    dry_run: bool,
) -> Outcome:
    edits = planner(files)
    if dry_run:
        return Outcome(edits, {}, [])
    for edit in edits:
        edit.file.check_writable()
    backups = {
        edit.file.path: edit.file.back_up()
        for edit in edits
        if edit.file.content is not None and edit.content is not None
    }
    ran, remaining = [], edits
    if host.own_command and host_arguments:
        ran = _ask_host(host.own_command, host_arguments, files.servers, settings)
    if ran:
        remaining = planner(plan.read_files(host, settings))
    for edit in remaining:
        edit.file.replace(edit.content)
    return Outcome(edits, backups, ran)


def _ask_host(
    own: OwnCommand, arguments: list[str], file: ConfigFile, settings: Settings
) -> list[str]:
    """Run the host's command, where it is installed and would do the file no harm.

    It knows the host's locks and policies, but drops a byte-order mark and Windows line ends.
    """
    program = find_program(own.program)
    if not program or not file.is_plain or not launch.passes_unchanged([program, *arguments]):
        return []
    shown = [own.program, *arguments]
    try:
        file.path.parent.mkdir(parents=True, exist_ok=True)
        mode = 0o600 if file.content is None else file.path.stat().st_mode
        place = {"env": os.environ | own.environment(settings), "cwd": file.path.anchor}
        done = launch.run_unattended([program, *arguments], _HOST_TIMEOUT_SECONDS, **place)
        failure = done.returncode and (done.stderr or done.stdout or f"status {done.returncode}")
    except (OSError, subprocess.TimeoutExpired) as error:
        failure = str(error)
    if failure:
        raise CtxError(
            f"`{launch.shell_line(shown)}` failed: {layout.one_line(failure, 400)}\n"
            f"Mend that, or add --direct to edit {file.path} without it."
        )
    with suppress(FileNotFoundError):
        file.path.chmod(mode)
    return shown

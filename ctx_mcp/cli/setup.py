"""`ctx-mcp install`, `uninstall` and `doctor`."""

import sys

import click

from ctx_mcp.cli.options import json_option, print_json, print_text, terminal, with_settings
from ctx_mcp.settings import Settings
from ctx_mcp.setup import launch
from ctx_mcp.setup.catalog import SETUPS
from ctx_mcp.setup.install import Outcome, install, steps_left, uninstall
from ctx_mcp.text import layout

_host_argument = click.argument("host_name", type=click.Choice(list(SETUPS)))
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change, write nothing.")
_direct_option = click.option(
    "--direct", is_flag=True, help="Edit the files without the host's own `mcp` command."
)


@click.command("install")
@_host_argument
@click.option(
    "--wrap",
    metavar="NAME...",
    multiple=True,
    help="Also store and shorten the large results of these configured stdio servers.",
)
@click.argument("more_names", nargs=-1, metavar="")
@_dry_run_option
@_direct_option
@with_settings
def install_command(
    settings: Settings,
    host_name: str,
    wrap: tuple[str, ...],
    more_names: tuple[str, ...],
    dry_run: bool,
    direct: bool,
) -> None:
    """Register the server and its hooks with a host."""
    if more_names and not wrap:
        raise click.UsageError(f"Name one host at a time. To wrap a server: --wrap {more_names[0]}")
    host = SETUPS[host_name]
    outcome = install(host, settings, wrap + more_names, dry_run=dry_run, direct=direct)
    _show(outcome)
    if dry_run and outcome.edits:
        print_text("Dry run: nothing was written.")
        return
    state = "is installed" if outcome.edits else "was already installed"
    print_text(f"ctx-mcp {state} in {host.title}.")
    if steps := steps_left(host, settings, changed=bool(outcome.edits)):
        print_text("\nLeft for you:")
        for number, step in enumerate(steps, 1):
            print_text(f"  {number}. {step}")


@click.command("uninstall")
@_host_argument
@_dry_run_option
@_direct_option
@with_settings
def uninstall_command(settings: Settings, host_name: str, dry_run: bool, direct: bool) -> None:
    """Remove the server and its hooks from a host, and unwrap its servers."""
    host = SETUPS[host_name]
    outcome = uninstall(host, settings, dry_run=dry_run, direct=direct)
    _show(outcome)
    if not outcome.edits:
        print_text(f"ctx-mcp is not installed in {host.title}.")
    elif dry_run:
        print_text("Dry run: nothing was written.")
    else:
        print_text(f"ctx-mcp is uninstalled. Restart {host.title}. Your store is kept.")


@click.command("doctor")
@json_option
@with_settings
def doctor_command(settings: Settings, as_json: bool) -> None:
    """Check the hosts' set-up, the store, the sources and the prices.

    Says how to mend each fault. Exits with 1 if there is a problem.
    """
    import asyncio

    from ctx_mcp.setup.doctor import examine

    findings = asyncio.run(examine(settings))
    if as_json:
        print_json({"findings": findings})
    else:
        rows = []
        for finding in findings:
            rows.append([finding.status, finding.subject, finding.text])
            if finding.mend:
                rows.append(["", "", finding.mend])
        print_text("\n".join(layout.table(rows[0], rows[1:], "<<<", terminal())))
    sys.exit(any(finding.status == "problem" for finding in findings))


def _show(outcome: Outcome) -> None:
    for edit in outcome.edits:
        note = " (new)" if edit.file.content is None else ""
        print_text(f"{edit.file.path}{' (removed)' if edit.content is None else note}")
        for change in edit.changes:
            for line in change.lines():
                print_text(f"  {line}")
        if backup := outcome.backups.get(edit.file.path):
            print_text(f"  Backup: {backup}")
        print_text("")
    if outcome.ran:
        print_text(f"Ran: {launch.shell_line(outcome.ran)}")

"""`ctx-mcp wrap` and `run`, and `hook`, which the hooks that `install` writes run."""

import gc
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from ctx_mcp.cli.options import chosen_settings, config_option, db_option, print_text, with_settings
from ctx_mcp.settings import Settings

# Options after the command's name are the command's own, with or without `--`.
_PASS_THROUGH = {"allow_interspersed_args": False}
_command_argument = click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)


@click.command("wrap", context_settings=_PASS_THROUGH, options_metavar="[OPTIONS] --")
@click.option("--name", help="What to call the server. Default: the name that it gives itself.")
@click.option(
    "--threshold",
    type=click.IntRange(min=500),
    default=30_000,
    show_default=True,
    help="Shorten results of more characters than this.",
)
@click.option(
    "--no-fetch-tool",
    is_flag=True,
    help="Do not add fetch_full_result: the host has it from the ctx-mcp server.",
)
@_command_argument
@with_settings
def wrap_command(
    settings: Settings, command: list[str], name: str | None, threshold: int, no_fetch_tool: bool
) -> None:
    """Relay an MCP server, and store its large results.

    The model gets a digest in their place, and reads the rest with fetch_full_result.
    """
    from ctx_mcp.capture.wrap.relay import wrap

    _exit_with(lambda: wrap(settings, command, name, threshold, offer_fetch=not no_fetch_tool))


@click.command("run", context_settings=_PASS_THROUGH, options_metavar="[OPTIONS] --")
@click.option(
    "--threshold",
    type=click.IntRange(min=500),
    default=8_000,
    show_default=True,
    help="Print output whole if it has fewer characters than this.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, max=1e6, min_open=True),
    metavar="SECONDS",
    help="Stop the command after this long, and exit with 124.",
)
@_command_argument
@with_settings
def run_command(
    settings: Settings, command: list[str], threshold: int, timeout: float | None
) -> None:
    """Run a command, and store all of its output.

    Prints short output whole and long output as a digest. Exits with the command's status.
    """
    from ctx_mcp.capture.run import run

    _exit_with(lambda: run(settings, command, threshold, timeout))


# Status 2, which click gives a usage error, would make the host block the call.
@click.command("hook", hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="HOST")
@db_option
@config_option
def hook_command(arguments: tuple[str, ...], db: str | None, config: str | None) -> None:
    """Answer a host's hook, whose payload is on standard input. Always exits with 0."""
    try:
        from ctx_mcp.capture.hooks import answer

        settings = chosen_settings(db, config)
        sys.stdout.buffer.write(answer("".join(arguments[:1]), sys.stdin.buffer.read(), settings))
    except Exception as error:
        print_text(f"ctx-mcp: the hook did nothing: {error}", err=True)


def _exit_with(work: Callable[[], int]) -> NoReturn:
    from ctx_mcp.capture.child import CannotStart

    try:
        status = work()
    except CannotStart as error:
        print_text(f"Error: {error}", err=True)
        status = error.status
    gc.freeze()  # The host is waiting, and Python's last search for cycles only takes time.
    sys.exit(status)

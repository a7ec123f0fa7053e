"""The `ctx-mcp` command. Each command's module loads only when that command runs."""

import errno
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import click

from ctx_mcp import __version__
from ctx_mcp.cli.options import config_option, print_text
from ctx_mcp.cli.streams import choose_encodings
from ctx_mcp.errors import CLOSED_PIPE, CtxError
from ctx_mcp.text.terminal import visible

# Command name: the module in this package that defines `<name>_command`.
COMMANDS = {
    "serve": "serve",
    "sync": "sync",
    "import": "transfer",
    "export": "transfer",
    "fetch": "fetch",
    "search": "search",
    "summarize": "summarize",
    "read": "read",
    "file": "file",
    "usage": "usage",
    "sessions": "sessions",
    "wrap": "capture",
    "run": "capture",
    "replay": "replay",
    "report": "usage",
    "install": "setup",
    "uninstall": "setup",
    "doctor": "setup",
    "hook": "capture",
    "demo": "demo",
    "forget": "forget",
}

_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        choose_encodings()
        # On Windows, click would expand *, ~ and $NAME in every argument, even a quoted one.
        options["windows_expand_args"] = False
        return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"{__name__}.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Imports and syncs make many objects and few cycles. Looking for cycles at Python's usual
        # pace takes a tenth of their time.
        gc.set_threshold(100_000)
        with _errors_in_one_line():
            return super().invoke(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_in_one_line():  # --help and --version print from here.
            return super().parse_args(ctx, args)


@contextmanager
def _errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except click.UsageError as error:
        raise click.UsageError(visible(error.format_message()), error.ctx) from error
    except CtxError as error:
        print_text(f"Error: {error}", err=True)
        raise click.exceptions.Exit(1) from error
    except (OSError, ExceptionGroup) as raised:
        # The server writes from a task group.
        cause = raised.exceptions[0] if isinstance(raised, ExceptionGroup) else raised
        if not isinstance(cause, OSError) or cause.filename or getattr(cause, "winerror", None):
            raise
        if cause.errno not in (*CLOSED_PIPE, *_CANNOT_WRITE):
            raise
        # Python would otherwise try to write the rest as it exits, and report that too.
        with suppress(OSError):
            sys.stdout.close()
        if cause.errno in _CANNOT_WRITE:
            message = f"Cannot write the output: {cause.strerror}. Send it somewhere else."
            print_text(f"Error: {message}", err=True)
        raise click.exceptions.Exit(1) from raised


@click.group(cls=_Commands, invoke_without_command=True)
@click.version_option(__version__, prog_name="ctx-mcp")
@click.option("--db", metavar="FILE", help="The store. Default: $CTX_MCP_DB, or your data folder.")
@config_option
@click.pass_context
def main(ctx: click.Context, db: str | None, config: str | None) -> None:
    """Recover, search, summarize and price your agents' transcripts.

    With no command, starts the MCP server on standard input and output.
    """
    if ctx.invoked_subcommand is None:
        from ctx_mcp.cli.serve import serve_command

        ctx.invoke(serve_command)

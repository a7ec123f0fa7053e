"""`ctx-mcp hook`: what the hooks that `install` writes run."""

import sys

import click

from ctx_mcp.cli.options import chosen_settings, config_option


# Status 2, which click gives a usage error, would make the host block the call.
@click.command("hook", hidden=True, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="HOST")
@click.option("--db", metavar="FILE", help="The store to use.")
@config_option
def hook_command(arguments: tuple[str, ...], db: str | None, config: str | None) -> None:
    """Answer a host's hook, whose payload is on standard input. Always exits with 0."""
    try:
        from ctx_mcp.capture.hooks import answer

        settings = chosen_settings(db, config)
        sys.stdout.buffer.write(answer("".join(arguments[:1]), sys.stdin.buffer.read(), settings))
    except Exception as error:
        click.echo(f"ctx-mcp: the hook did nothing: {error}", err=True)

"""Options and output that commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
import msgspec

from ctx_mcp.settings import Settings, load_settings
from ctx_mcp.text.terminal import CONTROL_CHARACTERS

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
db_option = click.option("--db", metavar="FILE", help="The store to use.")
config_option = click.option("--config", metavar="FILE", help="The settings file to use.")


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--db` and `--config`, and pass the settings as the first argument."""

    @db_option
    @config_option
    @wraps(command)
    def configured(db: str | None, config: str | None, **options: Any) -> Any:
        return command(chosen_settings(db, config), **options)

    return configured


def chosen_settings(db: str | None, config: str | None) -> Settings:
    """Each option may also stand before the command's name."""
    earlier = click.get_current_context().find_root().params
    return load_settings(db or earlier.get("db"), config or earlier.get("config"))


def print_text(text: str, *, err: bool = False) -> None:
    """Transcript text must not drive the terminal, so control characters are made visible."""
    click.echo(CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text), err=err)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))

"""Options and output that commands share."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click
import msgspec

from ctx_mcp.settings import load_settings

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--db`, and pass the settings as the first argument."""

    @click.option("--db", metavar="FILE", help="The store to use.")
    @wraps(command)
    def configured(db: str | None, **options: Any) -> Any:
        before_command = click.get_current_context().find_root().params.get("db")
        return command(load_settings(db or before_command), **options)

    return configured


def print_text(text: str, *, err: bool = False) -> None:
    """Transcript text must not drive the terminal, so control characters are made visible."""
    click.echo(_CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], text), err=err)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))

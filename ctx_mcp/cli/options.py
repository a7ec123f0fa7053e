"""Options and output that commands share."""

import codecs
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec

from ctx_mcp import places
from ctx_mcp.errors import CtxError
from ctx_mcp.settings import Settings, load_settings
from ctx_mcp.text.tables import Screen
from ctx_mcp.text.terminal import CONTROL_CHARACTERS, visible

Write = Callable[[bytes], object]

_LEAST_COLUMNS = 40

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
    context = click.get_current_context()
    if places.needs_relocation() and not context.params.get("dry_run"):
        from ctx_mcp.setup.relocation import relocate

        relocate(lambda note: print_text(f"ctx-mcp: {note}", err=True))
    earlier = context.find_root().params
    return load_settings(db or earlier.get("db"), config or earlier.get("config"))


def terminal() -> Screen | None:
    """What tables must fit. None for a pipe or file, unless COLUMNS is set."""
    columns = 0
    with suppress(ValueError):
        columns = int(os.environ.get("COLUMNS", ""))
    if columns <= 0 and sys.stdout and sys.stdout.isatty():
        with suppress(OSError, ValueError):
            columns = os.get_terminal_size(sys.stdout.fileno()).columns or 80
    return Screen(max(columns, _LEAST_COLUMNS)) if columns > 0 else None


def print_text(text: str, *, err: bool = False) -> None:
    """Transcript text must not drive the terminal, so control characters are made visible."""
    if not err:
        _require_stdout()
    click.echo(visible(text), err=err)


def print_json(value: object) -> None:
    """JSON allows some control characters unescaped. Escaping those too changes no value."""
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    with exact_output() as write:
        write(CONTROL_CHARACTERS.sub(lambda found: f"\\u{ord(found[0]):04x}", text + "\n").encode())


@contextmanager
def exact_output(path: Path | None = None) -> Iterator[Write]:
    """Yields a function that writes to a private file, or else to standard output.

    A file or pipe gets the very bytes. A terminal gets control characters as text.
    """
    if path is None:
        _require_stdout()
        with _stream_output(sys.stdout.buffer) as write:
            yield write
        return
    # Most commands write no file, and this import would slow their start.
    from ctx_mcp.private_file import private_file

    try:
        if path.is_char_device():
            with path.open("wb") as device, _stream_output(device) as write:
                yield write
        else:
            with private_file(path) as write:
                yield write
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CtxError(f"Cannot write {path}: {error.strerror}. Name another file.") from error


@contextmanager
def _stream_output(stream: BinaryIO) -> Iterator[Write]:
    def write(data: bytes) -> None:
        while data:  # An unbuffered stream may take only a part.
            data = data[stream.write(data) :]

    if stream.isatty():
        # A character may be split between two writes.
        decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode
        yield lambda data: write(visible(decode(data)).encode())
        write(decode(b"", True).encode())
    else:
        yield write
    stream.flush()


def _require_stdout() -> None:
    if sys.stdout is None:
        raise CtxError("Cannot write the output: standard output is closed. Send it to a file.")

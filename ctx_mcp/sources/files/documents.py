"""Reads a file that cannot be followed line by line: an export, or a transcript saved anew."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from ctx_mcp.errors import CtxError
from ctx_mcp.records import Batch
from ctx_mcp.sources.files.json_stream import (
    DamagedJsonError,
    Mark,
    Recovered,
    as_line,
    json_values,
)
from ctx_mcp.sources.files.lines import MAX_BAD_LINES, STEP_BYTES
from ctx_mcp.sources.reader import Reader
from ctx_mcp.store.files import Cursor


def read_document(
    new_reader: Callable[..., Reader], start: Cursor, batch: Batch
) -> Iterator[tuple[Cursor, int]]:
    """As `Format.read`, but always from the start. The first problem is raised at the end."""
    path, cursor = Path(start.path), Cursor(start.path, state=b"{}")
    problems: list[CtxError] = []
    unreadable = ""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        reader = new_reader(at=max(status.st_mtime_ns // 1_000_000, 0))
        paused_at = unpacked = records = failures = 0
        for value in _until_damaged(json_values(file), problems):
            try:
                if value is Mark.END_OF_LIST:
                    reader.finish(batch)
                elif value is Mark.BAD_LINE:
                    cursor.bad_lines += 1
                else:
                    record = as_line(value)
                    unpacked, records = unpacked + len(record), records + 1
                    read = reader.read_recovered if isinstance(value, Recovered) else reader.read
                    read(record, path, batch)
            except DamagedJsonError:
                raise
            except CtxError as error:
                failures += 1
                if not problems:
                    problems.append(error)
            except (ValueError, RecursionError) as error:
                cursor.bad_lines, unreadable = cursor.bad_lines + 1, str(error)
            if cursor.bad_lines + failures > MAX_BAD_LINES:
                raise CtxError(f"it has over {MAX_BAD_LINES:,} records that are not a transcript's")
            if unpacked > STEP_BYTES:
                position = max(file.tell(), paused_at)
                yield replace(cursor), position - paused_at
                paused_at, unpacked = position, 0
    if unreadable and records == 1:
        problems.append(CtxError(f"its one record is not of the expected shape: {unreadable}"))
    if not problems:
        cursor.stamp = (status.st_size, status.st_mtime_ns)
    cursor.session = reader.session
    yield cursor, max(status.st_size - paused_at, 0)
    if problems:
        raise problems[0]


def _until_damaged(values: Iterator[object], problems: list[CtxError]) -> Iterator[object]:
    try:
        yield from values
    except CtxError as error:
        problems.append(error)
    yield Mark.END_OF_LIST

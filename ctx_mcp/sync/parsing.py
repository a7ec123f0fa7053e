"""Parses transcript files into steps that are ready to write.

A large backlog is parsed by a child process. In a thread, the parser and the writer spend most of
their time waiting for the GIL.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Generator, Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct, field

from ctx_mcp.errors import CtxError
from ctx_mcp.pricing import load_price_table
from ctx_mcp.records import Batch
from ctx_mcp.sources.files.lines import STEP_BYTES
from ctx_mcp.sources.format import Transcript
from ctx_mcp.sources.formats import FORMATS
from ctx_mcp.store.files import Cursor
from ctx_mcp.store.packing import Packed, pack

_WORTH_A_PROCESS_BYTES = 25_000_000
_PIPE_BYTES = 1 << 20


class Progress(Struct):
    """What one transaction stored."""

    bytes_read: int = 0
    bad_lines: int = 0
    kept_out: bool = False
    """Some records were not stored, because they are excluded or were forgotten."""
    cursors: dict[str, Cursor] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    """Why a file could not be read, by its path."""


Files = Sequence[tuple[Transcript, Cursor]]
_Parsed = Generator[tuple[Progress, Packed], None, None]


def parse(files: Files) -> _Parsed:
    unread = sum(max(transcript.stamp[0] - cursor.offset, 0) for transcript, cursor in files)
    # An import-only format may hold objects that cannot be pickled for a child process.
    if unread > _WORTH_A_PROCESS_BYTES and all(each.format in FORMATS for each, _ in files):
        return _parse_in_a_child(files)
    return _parse_here(files)


def _parse_here(files: Files, portable: bool = False) -> _Parsed:
    progress, batch = Progress(), Batch()
    version: int | None = None

    def take() -> Packed:
        packed = pack(batch, portable=portable)
        packed.revisions.version = version
        batch.sessions, batch.entries, batch.requests, batch.saved_bytes = {}, [], [], 0
        batch.withdrawn, batch.parents, batch.file_records = [], {}, []
        return packed

    for transcript, cursor in files:
        path, bad_before = transcript.path, cursor.bad_lines
        if cursor.stamp == transcript.stamp:
            # Another process has read the file. A cursor without a state is not saved again.
            progress.cursors[path] = Cursor(path, cursor.stamp)
            continue
        # A read that goes on from an older reader's state is no better than that reader's.
        format = transcript.format
        own_version = min(cursor.version or format.version, format.version)
        if own_version != version and batch.sessions:
            yield progress, take()
            progress = Progress()
        version = own_version
        try:
            for so_far, size in format.read(cursor, batch):
                so_far.version, so_far.format = version, format.host
                so_far.rereading = cursor.rereading
                progress.cursors[path] = so_far
                progress.bytes_read += size
                progress.bad_lines += max(so_far.bad_lines - bad_before, 0)
                bad_before = so_far.bad_lines
                if progress.bytes_read + batch.saved_bytes > STEP_BYTES:
                    yield progress, take()
                    progress = Progress()
        except CtxError as error:
            progress.problems[path] = str(error)
    yield progress, take()


def _parse_in_a_child(files: Files) -> _Parsed:
    """The child ends with this process, at the latest when it next writes to its closed pipe."""
    with subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve_parent; serve_parent()"],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pipesize=_PIPE_BYTES,
    ) as child:
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                pickle.dump(files, child.stdin)
            load_price_table()  # Load it while the child parses the first step.
            while message := pickle.load(child.stdout):
                progress, packed = message[0], msgspec.msgpack.decode(message[1], type=Packed)
                del message
                yield progress, packed
        except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
            raise CtxError(
                "The process that parses transcripts ended early. What it had read is stored;"
                " run `ctx-mcp sync` for the rest."
            ) from error
        finally:
            child.kill()


def serve_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    if sys.platform == "linux":
        # Linux wakes a pipe's other end on the same core, so the two processes would share one.
        with suppress(OSError):
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores[len(cores) // 2 :])
    with suppress(BrokenPipeError, EOFError), open(1, "wb", closefd=False) as parent:
        for progress, packed in _parse_here(pickle.load(sys.stdin.buffer), portable=True):
            pickle.dump((progress, msgspec.msgpack.encode(packed)), parent)
            parent.flush()
            del packed
        pickle.dump(None, parent)

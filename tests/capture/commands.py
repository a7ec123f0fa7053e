"""Runs `ctx-mcp` as a user's shell would."""

import os
import select
import subprocess
import sys

import pytest

from ctx_mcp.settings import settings_path
from tests.clients import COMMAND

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and file modes")


def python(code):
    return [sys.executable, "-u", "-c", code]


def ctx_mcp(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, timeout=60, **options)


def configure(text):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(text)


def file_size_limit(size):
    """For `preexec_fn`: writes past this size fail, as on a full disk."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class Lifeline:
    """A named pipe that tells when a process has started, and when it is gone."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path = path
        self.hold = f"held = open({str(path)!r}, 'w')\n"
        """Code for the process to run."""

    def __enter__(self):
        self._pipe = os.open(self.path, os.O_RDONLY)
        return self

    def __exit__(self, *_):
        ended = select.select([self._pipe], [], [], 20)[0]
        os.close(self._pipe)
        assert ended, "the process is still running"

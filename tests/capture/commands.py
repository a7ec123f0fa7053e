"""Runs `ctx-mcp` as a user's shell would."""

import os
import shlex
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from ctx_mcp.settings import settings_path
from tests.clients import COMMAND

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and file modes")
windows_only = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


def python(code):
    return [sys.executable, "-u", "-c", code]


def ctx_mcp(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, timeout=60, **options)


def configure(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(text, encoding="utf-8")


def file_size_limit(size):
    """For `preexec_fn`: writes past this size fail, as on a full disk."""
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def patched(module, **values):
    """`COMMAND`, with some of a module's constants changed."""
    changes = f"import ctx_mcp.{module} as module; vars(module).update({values!r})"
    return python(f"{changes}; import ctx_mcp.__main__")


def shim(folder, command):
    """A script that passes its arguments on to `command`, as those that npm installs do."""
    if os.name == "nt":
        path = folder / "shim.cmd"
        path.write_text(f"@echo off\n{subprocess.list2cmdline(command)} %*\n")
    else:
        path = folder / "shim"
        path.write_text(f'#!/bin/sh\n{shlex.join(command)} "$@"\nexit\n')
        path.chmod(0o700)
    return str(path)


def script(path, code):
    path.write_text(code, encoding="utf-8")
    return [sys.executable, "-u", str(path)]


class Lifeline:
    """A connection that tells when a process has got somewhere, and when it is gone."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(60)
        address = self._listener.getsockname()
        self.hold = f"import socket; held = socket.create_connection({address})\n"
        """Code for the process to run."""
        self.pause = self.hold + "held.recv(1); held.sendall(b'on')\n"
        """The same, after which the process waits for `resume`."""

    def __enter__(self):
        with self._listener:
            self._line, _ = self._listener.accept()
        self._line.settimeout(30)
        return self

    def resume(self):
        self._line.sendall(b"!")
        assert self._line.recv(2) == b"on", "the process is gone"

    def __exit__(self, failure, *_):
        """Times out if the process is still running."""
        with self._line, suppress(ConnectionResetError):
            assert failure or not self._line.recv(1)

"""Starts a command on Windows, in a job object that ends all that it started.

The system closes the job's handle however this process ends, and that kills the job.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "win32"  # Type checkers for other systems stop here.

import ctypes
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from ctypes import wintypes

from ctx_mcp.capture.programs import exact_command

_CREATE_SUSPENDED = 0x4
_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_POLL_SECONDS = 0.2

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class ProcessTree:
    """A command and all that it starts."""

    input: int | None

    def __init__(self, command: Sequence[str], is_server: bool, timeout: float | None) -> None:
        line = exact_command(command)
        self._job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        self._set_limits(_KILL_ON_JOB_CLOSE)
        self.output, output = os.pipe()
        input_, self.input = os.pipe() if is_server else (None, None)
        # It starts suspended, so that it cannot start anything before it is in the job.
        self._process = subprocess.Popen(
            line,
            stdin=input_,
            stdout=output,
            stderr=None if is_server else output,
            creationflags=_CREATE_SUSPENDED,
        )
        os.close(output)
        if input_ is not None:
            os.close(input_)
        handle = wintypes.HANDLE(self._process._handle)  # type: ignore[attr-defined]
        _kernel.AssignProcessToJobObject(self._job, handle)
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)

    def wait(self) -> int:
        """The exit status, signed: `sys.exit` cannot pass on 0xC0000005 otherwise."""
        while True:
            # Signal handlers run only between waits.
            with suppress(subprocess.TimeoutExpired):
                return ctypes.c_int32(self._process.wait(_POLL_SECONDS)).value

    def send(self, number: int) -> None:
        """The console sends Ctrl-C and Ctrl-Break to the command too. No other can be sent."""
        if number not in (signal.SIGINT, signal.SIGBREAK):
            self.kill()

    def kill(self) -> None:
        _kernel.TerminateJobObject(self._job, 1)
        with suppress(OSError):  # A sandbox may have refused the job.
            self._process.kill()

    def let_go(self) -> bool:
        """Let what is still running outlive this process."""
        self._set_limits(0)
        return True

    def _set_limits(self, flags: int) -> None:
        limits = _Limits(flags=flags)
        arguments = (_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
        _kernel.SetInformationJobObject(self._job, *arguments)

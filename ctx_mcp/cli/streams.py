"""The standard streams, made to behave on Windows as they do elsewhere."""

import io
import os
import sys


def choose_encodings() -> None:
    """A pipe or a file gets UTF-8, whatever the code page. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def input_is_terminal() -> bool:
    if sys.platform == "win32" and os.isatty(0):
        import ctypes
        import msvcrt

        # Windows takes NUL for a terminal too, but only a console has a mode.
        handle, mode = ctypes.c_void_p(msvcrt.get_osfhandle(0)), ctypes.c_ulong()
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(mode)))
    return os.isatty(0)

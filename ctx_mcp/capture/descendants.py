"""Finds the processes that a command has started, on Linux and macOS."""

import os
import subprocess
import sys
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import NamedTuple

_IS_LINUX = sys.platform == "linux"
_PR_SET_CHILD_SUBREAPER = 36


class Process(NamedTuple):
    id: int
    parent: int
    group: int


def adopt_orphans() -> None:
    """On Linux, make this process the parent of each descendant whose own parent ends."""
    if _IS_LINUX:
        with suppress(ImportError):  # Python may be built without it.
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def descendants(known: Set[int], group: int) -> list[Process]:
    """The `known` processes, and all below them or below this one. Parents come first.

    Where orphans cannot be adopted, those in the process group `group` count too.
    """
    found, children = [], dict[int, list[Process]]()
    for process in _from_proc() if _IS_LINUX else _from_ps():
        is_orphan = not _IS_LINUX and (process.parent, process.group) == (1, group)
        if process.id == os.getpid():
            continue
        if process.id in known or process.parent == os.getpid() or is_orphan:
            found.append(process)
        else:
            children.setdefault(process.parent, []).append(process)
    for process in found:
        found += children.pop(process.id, [])
    return found


def _from_proc() -> Iterator[Process]:
    with suppress(OSError):
        if os.readlink("/proc/self") != str(os.getpid()):
            return  # In a sandbox, /proc may number the processes of another namespace.
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
                # The program's name comes first, in brackets, and may hold any character.
                _, parent, group, *_ = file.read().rpartition(b")")[2].split()
                yield Process(int(name), int(parent), int(group))


def _from_ps() -> Iterator[Process]:
    """Empty in a sandbox that forbids `ps`."""
    command = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
    with suppress(OSError), subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
        listed = [Process(*map(int, line.split())) for line in ps.stdout or ()]
        yield from (process for process in listed if process.id != ps.pid)

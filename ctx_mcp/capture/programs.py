"""Finds a program, and words its command line so that each argument reaches it exactly.

Windows runs a batch file, such as `npx.cmd`, through cmd.exe, which reads the arguments as part
of a shell line.
"""

import errno
import os
import re
import shutil
import sys
from collections.abc import Sequence

_IS_WINDOWS = sys.platform == "win32"
_BATCH_ENDINGS = (".bat", ".cmd")
_ENDINGS = (".com", ".exe", *_BATCH_ENDINGS)
_LONGEST_LINE = 8191
_PLAIN = re.compile(r"[\w#$*+./:?@\\-]*[\w#$*+./:?@-]", re.ASCII)
# No quoting hides a percent sign. An empty slice of %cd% after it keeps it from opening a name.
_PERCENT = "%%cd:~,%"


def find_program(name: str) -> str | None:
    """A bare name is looked up in PATH. Windows itself would try the current folder first."""
    if not _IS_WINDOWS:
        return shutil.which(name)
    on_path = [folder.strip('"') for folder in os.get_exec_path() if folder]
    folders = [""] if os.path.dirname(name) else [*on_path, _system_folder()]
    for folder in folders:
        # This also drops trailing dots and spaces, which would disguise a batch file.
        path = os.path.abspath(os.path.join(folder, name))
        # npm puts a script for `sh` beside each shim, under the bare name.
        for ending in ("",) if path.lower().endswith(_ENDINGS) else _ENDINGS:
            if os.path.isfile(path + ending):
                return path + ending
    return None


def exact_command(words: Sequence[str]) -> Sequence[str] | str:
    """What to hand to `subprocess`. Raises OSError if the words cannot arrive as they are."""
    if not _IS_WINDOWS:
        return words
    if not (program := find_program(words[0])):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if program.lower().endswith(_BATCH_ENDINGS):
        return batch_line(program, words[1:])
    return [program, *words[1:]]


def batch_line(script: str, arguments: Sequence[str]) -> str:
    """Quotes protect an argument both here and when the script passes it on with `%*`."""
    if re.search("[%^]", script):
        raise _refusal(f"its path, {script}, has a % or ^")
    for position, argument in enumerate(arguments, 1):
        if re.search("[\r\n\x1a]", argument):
            raise _refusal(f"argument {position} has a line break or Ctrl-Z")
    inner = " ".join([f'"{script}"', *map(_quoted, arguments)])
    # /d skips AutoRun commands, /e:on allows the slice of %cd%, and /v:off leaves `!` alone.
    line = f'"{_system_folder()}\\cmd.exe" /d /e:on /v:off /s /c "{inner}"'
    if len(line) > _LONGEST_LINE:
        raise _refusal(f"the command line has over {_LONGEST_LINE:,} characters")
    return line


def _quoted(argument: str) -> str:
    if _PLAIN.fullmatch(argument):
        return argument
    # The final program halves the backslashes before a quote. A quote is doubled, since cmd.exe
    # would take \" as the end of the quoting.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", argument).replace('"', '""')
    return f'"{escaped.replace("%", _PERCENT)}"'


def _refusal(reason: str) -> OSError:
    return OSError(errno.EINVAL, f"it is a batch file, and {reason}, which cmd.exe cannot pass on")


def _system_folder() -> str:
    return os.environ.get("SYSTEMROOT", "C:\\Windows") + "\\System32"

"""The command lines that hosts are given, and how to recognise them later."""

import os
import re
import shlex
import sys
import sysconfig
from pathlib import Path, PureWindowsPath
from subprocess import DEVNULL, CompletedProcess, run
from typing import Any

from ctx_mcp.capture.programs import exact_command
from ctx_mcp.places import APP
from ctx_mcp.settings import Settings

_WINDOWS = os.name == "nt"
# -EP keeps PYTHONPATH and the project, which is the server's working folder, off the import path.
_AS_MODULE = ["-EP", "-m", "ctx_mcp"]
# PowerShell takes typographic quotes for plain ones.
_NEEDS_SINGLE_QUOTES = re.compile(r'([$`"“”„]+)')
_FOLDER_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
)


def program() -> list[str]:
    """This installation, by absolute path: a desktop app has no useful PATH."""
    script = Path(sysconfig.get_path("scripts"), f"{APP}.exe" if _WINDOWS else APP)
    return [str(script)] if script.is_file() else [sys.executable, *_AS_MODULE]


def command(settings: Settings, *arguments: str) -> list[str]:
    """A command line that reaches this store and settings file from any folder and environment."""
    return [*program(), *_place_words(settings), *arguments]


def sheltered_command(settings: Settings, *arguments: str) -> list[str]:
    """As `command`, for an environment that names another home folder or another Python's files."""
    places = ["--db", str(settings.store_path), "--config", str(settings.config_path)]
    return [sys.executable, *_AS_MODULE, *places, *arguments]


def run_line(settings: Settings) -> str:
    """How a model starts `run`. Its shell has neither this program on its PATH nor this store."""
    return shell_line([*program(), "run", *_place_words(settings)])


def _place_words(settings: Settings) -> list[str]:
    words = []
    if settings.db or os.environ.get("XDG_DATA_HOME"):
        words += ["--db", str(settings.store_path)]
    if settings.config or os.environ.get("XDG_CONFIG_HOME"):
        words += ["--config", str(settings.config_path)]
    return words


def folder_variables() -> dict[str, str]:
    """The variables that relocate the user's folders. Codex and desktop apps drop them."""
    return {
        name: str(Path(value).expanduser().absolute())
        for name in _FOLDER_VARIABLES
        if (value := os.environ.get(name))
    }


def own_arguments(words: list[str]) -> list[str]:
    """The words after the program, without --db and --config. Empty unless it is ctx-mcp."""
    if not (start := len(own_program(words))):
        return []
    for option in ("--db", "--config"):
        if at := _position(option, words):
            words = words[:at] + words[at + 2 :]
    return words[start:]


def own_program(words: list[str]) -> list[str]:
    if words and PureWindowsPath(words[0]).name in (APP, f"{APP}.exe"):
        return words[:1]
    return words[:4] if words[1:4] == _AS_MODULE else []


def named_file(option: str, words: list[str]) -> str:
    return words[at + 1] if (at := _position(option, words)) else ""


def _position(option: str, words: list[str]) -> int | None:
    options = words[: words.index("--") if "--" in words else -1]
    return options.index(option) if option in options else None


def shell_line(words: list[str]) -> str:
    """A line for a hook or a model. On Windows its shell may be PowerShell, Git Bash or cmd."""
    return " ".join(map(_windows_word, words)) if _WINDOWS else shlex.join(words)


def _windows_word(word: str) -> str:
    """Quotes open after the drive, as in C:/"My Tools/ctx-mcp.exe".

    PowerShell takes a line that starts with a quote for a string, unless it follows an `&`, which
    the other shells refuse.
    """
    word = word.replace("\\", "/")  # Git Bash drops backslashes.
    if re.fullmatch(r"[\w./:~-]+", word):
        return word
    start, rest = re.findall(r"(?s)^([A-Za-z]:/|/*)(.*)", word)[0]
    pieces = _NEEDS_SINGLE_QUOTES.split(rest)
    quoted = (f"'{text}'" if at % 2 else f'"{text}"' for at, text in enumerate(pieces) if text)
    return f"{start}{''.join(quoted)}"


def fails_in_powershell(line: str) -> bool:
    return _WINDOWS and line.startswith('"')


def shell_words(line: str) -> list[str]:
    """The words of a line, without the `&` that a user may have put first for PowerShell."""
    try:
        return shlex.split(line.removeprefix("&"))
    except ValueError:
        return []


def passes_unchanged(words: list[str]) -> bool:
    """On Windows, npm's programs are batch files, whose arguments cmd parses again."""
    is_batch = words[0].lower().endswith((".cmd", ".bat"))
    return not is_batch or not re.search(r'[\s"%!^&|<>()]', "".join(words))


def run_unattended(words: list[str], seconds: int, **options: Any) -> CompletedProcess[str]:
    """Run a command with no input, and capture its output."""
    options |= {"stdin": DEVNULL, "capture_output": True, "encoding": "utf-8", "errors": "replace"}
    return run(exact_command(words), timeout=seconds, **options)

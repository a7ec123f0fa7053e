"""One of a host's settings files: read with care, backed up, and replaced in one step."""

import codecs
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from ctx_mcp.errors import CtxError
from ctx_mcp.private_file import private_file
from ctx_mcp.records import Json
from ctx_mcp.setup import json_text, toml_text
from ctx_mcp.setup.changes import Change, changes


class Syntax(NamedTuple):
    name: str
    parse: Callable[[str], Any]
    edit: Callable[[str, list[Change]], str]


JSON = Syntax("JSON", json_text.parse, json_text.edit)
JSON_WITH_COMMENTS = Syntax("JSON", json_text.parse_with_comments, json_text.edit)
TOML = Syntax("TOML", toml_text.parse, toml_text.edit)


@dataclass(frozen=True)
class ConfigFile:
    path: Path
    syntax: Syntax
    content: bytes | None
    """None where there is no such file."""
    data: Json

    @classmethod
    def read(cls, path: Path, syntax: Syntax) -> Self:
        content = _content(path)
        try:
            data = syntax.parse((content or b"").decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise CtxError(f"{path} is not UTF-8. Save it as UTF-8, then try again.") from error
        except (ValueError, RecursionError) as error:
            raise CtxError(
                f"{path} is not valid {syntax.name}: {error}. Correct it, then try again."
            ) from error
        if not isinstance(data, dict):
            raise CtxError(f"{path} does not hold a JSON object. Correct it, then try again.")
        return cls(path, syntax, content, data)

    @property
    def is_plain(self) -> bool:
        """Whether the file has neither a byte-order mark nor Windows line ends."""
        content = self.content or b""
        return not content.startswith(codecs.BOM_UTF8) and b"\r\n" not in content

    def edited(self, data: Json) -> bytes:
        """The content with the least change that makes it hold `data`."""
        content = self.content or b""
        text = content.decode("utf-8-sig")
        newline = "\r\n" if 0 < text.count("\n") == text.count("\r\n") else "\n"
        text = text.replace(newline, "\n")
        with suppress(ValueError, LookupError):
            text = self.syntax.edit(text, list(changes(self.data, data)))
            if _same(self.syntax.parse(text), data):
                encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
                return text.replace("\n", newline).encode(encoding)
        raise CtxError(
            f"Cannot edit {self.path} without changing other settings. "
            "If it has one key twice, remove one, then try again."
        )

    def backups(self) -> list[Self]:
        """Earlier versions of this file, newest first."""
        found = []
        for _, path in sorted(self._backup_paths().items(), reverse=True):
            with suppress(CtxError):
                found.append(self.read(path, self.syntax))
        return found

    def back_up(self) -> Path:
        number = max(self._backup_paths(), default=0) + 1
        path = self.path.with_name(f"{self.path.name}.ctx-mcp-{number}.bak")
        _write(path, self.content or b"")
        return path

    def check_writable(self) -> None:
        if self.content is not None and not os.access(self.path, os.W_OK):
            raise CtxError(f"{self.path} is read-only. Make it writable, then try again.")

    def replace(self, content: bytes | None) -> None:
        """Write through any link, keeping the mode and owner. None removes the file."""
        if _content(self.path) != self.content:
            raise CtxError(f"{self.path} changed in the meantime. Run the command again.")
        if content is None:
            self.path.unlink(missing_ok=True)
        elif content != self.content:
            _write(self.path, content)

    def _backup_paths(self) -> dict[int, Path]:
        name = re.compile(re.escape(self.path.name) + r"\.ctx-mcp-(\d+)\.bak")
        paths = self.path.parent.glob("*.bak")
        return {int(found[1]): path for path in paths if (found := name.fullmatch(path.name))}


def _same(written: Json, wanted: Json) -> bool:
    """TOML has no text for a table whose last subtable went, so it may vanish."""
    return all(
        not change.removed and all(map(_is_hollow, change.added))
        for change in changes(written, wanted)
    )


def _is_hollow(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_hollow, value.values()))


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise CtxError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _write(path: Path, content: bytes) -> None:
    try:
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
        with private_file(path, keep_access=True) as write:
            write(content)
    except OSError as error:
        raise CtxError(
            f"Cannot write {path}: {error.strerror}. Check its folder's permissions and free space."
        ) from error

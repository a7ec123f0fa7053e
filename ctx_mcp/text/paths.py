"""The parts of a path that may come from any system."""

import posixpath
import re


def path_names(path: str) -> list[str]:
    """The components of a POSIX or Windows path."""
    return re.split(r"[\\/]+", path)


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def relative_to(folder: str | None, path: str) -> str:
    """The path from `folder` if it is under it, or else as it is."""
    root = (folder or "").replace("\\", "/").rstrip("/") + "/"
    is_under = root != "/" and path.replace("\\", "/").startswith(root)
    return path[len(root) :] if is_under else path.removeprefix("./")


def is_absolute(path: str) -> bool:
    return re.match(r"[/\\]|[A-Za-z]:[/\\]", path) is not None


def joined(folder: str | None, path: str) -> str:
    """`path` as seen from `folder`, with forward slashes and without "." or ".." where possible."""
    whole = path if is_absolute(path) or not folder else f"{folder.rstrip('/')}/{path}"
    return posixpath.normpath(whole.replace("\\", "/"))

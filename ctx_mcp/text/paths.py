"""The parts of a path that may come from any system."""

import re


def path_names(path: str) -> list[str]:
    """The components of a POSIX or Windows path."""
    return re.split(r"[\\/]+", path)


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]

"""Path arguments. Windows' shells leave `~` and wildcards for the program to expand."""

import glob
import os
from pathlib import Path
from typing import Any

import click


class UserPath(click.Path):
    """A path that may start with `~`."""

    def __init__(self, **checks: Any) -> None:
        super().__init__(readable=False, path_type=Path, **checks)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


def expand_paths(
    ctx: click.Context, param: click.Parameter, written: tuple[str, ...]
) -> tuple[Path, ...]:
    """A callback for an argument that names files to read. A file's own name is no pattern."""
    paths = []
    for each in written:
        if not os.path.lexists(each):
            each = os.path.expanduser(each)
        matches = [] if os.path.lexists(each) else sorted(glob.glob(each, recursive=True))
        paths += matches or [each]
    return tuple(map(Path, paths))


def expand_existing_paths(
    ctx: click.Context, param: click.Parameter, written: tuple[str, ...]
) -> tuple[Path, ...]:
    paths = expand_paths(ctx, param, written)
    for path in paths:
        click.Path(exists=True).convert(path, param, ctx)
    return paths

"""Fails if installing on macOS or Windows would build a package from source.

python .ci/wheels.py [PYPROJECT]

A plain install takes the newest version that fits, even if it must be built. `--only-binary` would
hide that by falling back on older versions, so this resolves without it and looks for the wheels.
"""

import os
import subprocess
import sys
import tomllib
from itertools import product
from pathlib import Path

PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
PLATFORMS = (
    *("aarch64-apple-darwin", "x86_64-apple-darwin"),
    *("x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc"),
)
OLDEST_MACOS = dict.fromkeys(PYTHONS, "13.0") | {"3.15": "15.0"}


def requirements(pyproject: Path) -> str:
    """All that the README's commands install, with what builds the project itself."""
    tables = tomllib.loads(pyproject.read_text("utf-8"))
    project = tables["project"]
    tests = project["optional-dependencies"]["test"]
    return "\n".join([*project["dependencies"], *tests, *tables["build-system"]["requires"]])


def resolve(wanted: str, python: str, *options: str) -> str:
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", *options]
    command += ["--python", sys.executable, "--python-version", python]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS[python]}
    return subprocess.check_output(command, input=wanted, env=environment, text=True)


def built_from_source(wanted: str, platform: str, python: str) -> list[str]:
    lock = resolve(wanted, python, "--python-platform", platform, "--format", "pylock.toml")
    packages = tomllib.loads(lock)["packages"]
    return [f"{each['name']} {each['version']}" for each in packages if not each.get("wheels")]


if __name__ == "__main__":
    wanted = requirements(Path(sys.argv[1] if sys.argv[1:] else "pyproject.toml"))
    # pip chooses for its own system. `uv run` first locks versions for all systems at once.
    installers = {"pip": wanted, "uv run": resolve(wanted, PYTHONS[0], "--universal")}
    faults = [
        f"{installer} on {platform}, Python {python}, builds {', '.join(built)}."
        for installer, platform, python in product(installers, PLATFORMS, PYTHONS)
        if (built := built_from_source(installers[installer], platform, python))
    ]
    if faults:
        sys.exit("\n".join([*faults, "Constrain each in pyproject.toml, with a marker."]))
    print(f"Wheels alone, on {len(PLATFORMS)} platforms with Python {PYTHONS[0]} to {PYTHONS[-1]}.")

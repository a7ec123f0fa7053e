"""Small programs that stand in for those a user has installed."""

import os
import sys


def program(folder, name, code):
    """Runs this Python code. On Windows it is a `.cmd` shim, as npm's programs are."""
    folder.mkdir(parents=True, exist_ok=True)
    if os.name == "nt":
        (folder / f"{name}.py").write_text(code, "utf-8")
        path = folder / f"{name}.cmd"
        path.write_text(f'@"{sys.executable}" "%~dp0{name}.py" %*\n')
    else:
        path = folder / name
        path.write_text(f"#!{sys.executable}\n{code}", "utf-8")
        path.chmod(0o755)
    return path

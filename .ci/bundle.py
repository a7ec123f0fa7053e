"""Builds the Claude Desktop bundle, which Desktop installs and runs with its own uv.

python .ci/bundle.py dist/ctx-mcp.mcpb
"""

import json
import sys
import zipfile
from pathlib import Path

import tomlkit

from ctx_mcp import __version__
from ctx_mcp.tools.catalog import TOOLS

ROOT = Path(__file__).resolve().parent.parent


def pyproject():
    """uv would download the newest Python that is allowed, for which an older Mac lacks a wheel."""
    tables = tomlkit.parse((ROOT / "pyproject.toml").read_text("utf-8"))
    tables["project"]["requires-python"] = (ROOT / ".python-versions").read_text().strip()
    return tables


def manifest():
    project = pyproject()["project"]
    return {
        "manifest_version": "0.4",
        "name": project["name"],
        "version": __version__,
        "description": project["description"],
        "author": {"name": "The ctx-mcp developers"},
        "server": {
            "type": "uv",
            "entry_point": "ctx_mcp/__main__.py",
            "mcp_config": {
                "command": "uv",
                "args": ["run", "--directory", "${__dirname}", "ctx-mcp"],
            },
        },
        "tools": [{"name": tool.name, "description": tool.description} for tool in TOOLS],
        "prompts_generated": True,
        "compatibility": {"runtimes": {"python": project["requires-python"]}},
    }


def build(target: Path):
    package = [file for file in (ROOT / "ctx_mcp").rglob("*") if "__pycache__" not in file.parts]
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest(), indent=2))
        bundle.writestr("pyproject.toml", tomlkit.dumps(pyproject()))
        for file in sorted([ROOT / "README.md", *package]):
            if file.is_file():
                bundle.write(file, file.relative_to(ROOT))


if __name__ == "__main__":
    build(Path(sys.argv[1]))

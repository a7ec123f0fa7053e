"""Where the tests marked `hosts` find real hosts and servers."""

import os
from pathlib import Path

import pytest

PREFIX_VARIABLE = "CTX_MCP_TEST_NPM_PREFIX"


def installed(package, pattern):
    """A file of that package, by a pattern under `node_modules`. Skips the test without it."""
    if not (prefix := os.environ.get(PREFIX_VARIABLE)):
        pytest.skip(f"set {PREFIX_VARIABLE} to a folder where `npm install {package}` was run")
    if not (found := next(Path(prefix, "node_modules").glob(pattern), None)):
        pytest.skip(f"run `npm install {package}` in {prefix}")
    return found.resolve()

import os
import shutil
import sys
from functools import partial

import pytest

from tests.real_hosts.drivers import ClaudeCode, Codex
from tests.real_hosts.scripted_model import DIRECT_MODEL, ScriptedModel

DRIVERS = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "codex-direct": partial(Codex, model_name=DIRECT_MODEL),
}
SYSTEM_PROGRAMS = ("node", "bash", "sh", "env", "git", "ps")


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """The whole PATH: neither a host of this machine's own nor ctx-mcp can be found on it."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in SYSTEM_PROGRAMS:
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    (folder / "python").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel() as model:
        # It refuses to act as a proxy, so that a host's other requests go nowhere.
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, model.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield model


@pytest.fixture
def project(tmp_path, monkeypatch, home):
    folder = tmp_path / "my project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def start_host(model, programs, project, home, monkeypatch):
    return lambda name: DRIVERS[name](model, programs, home, monkeypatch)


@pytest.fixture(params=DRIVERS)
def host(request, start_host):
    return start_host(request.param)

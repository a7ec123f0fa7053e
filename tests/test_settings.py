import json

import pytest

from tests.capture.commands import configure, ctx_mcp, posix_only
from tests.clients import cli, cli_json
from tests.transcripts import ClaudeSession


@pytest.mark.parametrize("name", ["confg.toml", ".confg/ctx-mcp/config.toml"])
def test_a_missing_settings_file_is_refused_before_anything_is_stored(home, name):
    ClaudeSession(home).user("hello")
    assert "does not exist" in cli("sync", "--config", home / name, status=1).stderr
    assert not list(home.rglob("store.db"))


def test_the_default_file_that_install_pins_need_not_exist(home):
    (home / "settings").mkdir()
    assert cli_json("sync", "--config", home / "settings/ctx-mcp/config.toml")["problems"] == {}


@pytest.mark.parametrize("in_use", [None, "work"])
def test_every_listed_folder_of_a_host_is_read(home, monkeypatch, in_use):
    for account in ("own", "work"):
        ClaudeSession(home / account).assistant("hello")
    configure('claude_config_dir = ["~/own/.claude", "~/work/.claude"]')
    if in_use:
        monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / in_use / ".claude"))
    assert cli_json("usage")["totals"]["requests"] == 2


@posix_only
def test_settings_from_a_pipe_keep_their_exclusions(home):
    ClaudeSession(home).user("hello")
    excluded = b'exclude_projects = ["/work/shop"]'
    done = ctx_mcp("sync", "--json", "--config", "/dev/stdin", input=excluded)
    assert json.loads(done.stdout)["sessions_stored"] == 0

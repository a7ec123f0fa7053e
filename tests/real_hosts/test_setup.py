"""Install and uninstall, judged by the hosts themselves."""

import json
import os
import subprocess

import pytest

from tests.real_hosts.drivers import TIMEOUT, ctx_mcp, expose
from tests.setup.configs import servers_file

pytestmark = pytest.mark.hosts


def test_codex_still_trusts_the_users_hook_after_uninstall(start_host):
    codex = start_host("codex")
    ctx_mcp("install", "codex")
    assert [hook["trustStatus"] for hook in codex.hooks()] == ["untrusted"] * 2
    path = codex.folder / "hooks.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["PostToolUse"].append({"hooks": [{"type": "command", "command": "lint"}]})
    path.write_text(json.dumps(settings))
    codex.trust_hooks()

    ctx_mcp("uninstall", "codex")

    assert [(hook["command"], hook["trustStatus"]) for hook in codex.hooks()] == [
        ("lint", "trusted")
    ]


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_the_hosts_own_command_leaves_a_linked_file_linked_with_its_mode(name, start_host, home):
    start_host(name).add_server("db", "db")
    link, target = servers_file(name), home / "in dotfiles"
    link.rename(target).chmod(0o640)
    link.symlink_to(target)
    assert " mcp add " in ctx_mcp("install", name)
    assert "ctx-mcp" in target.read_text()
    assert " mcp remove " in ctx_mcp("uninstall", name)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640


def test_gemini_connects_and_gets_its_settings_back(programs, project, home, model):
    gemini = expose("gemini", "@google/gemini-cli", "@google/gemini-cli/bundle/gemini.js", programs)
    settings = home / ".gemini" / "settings.json"
    settings.parent.mkdir()
    text = '{\n  // Mine.\n  "mcpServers": {"db": {"command": "db", "env": {"K": "$HOME"}}}\n}\n'
    settings.write_text(text)
    (settings.parent / "trustedFolders.json").write_text(json.dumps({os.getcwd(): "TRUST_FOLDER"}))

    ctx_mcp("install", "gemini", "--db", home / "my store.db")

    listing = subprocess.check_output(
        [gemini, "mcp", "list"], stderr=subprocess.STDOUT, encoding="utf-8", timeout=TIMEOUT
    )
    assert "my store.db serve (stdio) - Connected" in listing
    ctx_mcp("uninstall", "gemini")
    assert settings.read_text() == text

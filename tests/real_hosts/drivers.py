"""Real hosts from npm, run headless against the scripted model."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import tomlkit

from tests.npm import installed
from tests.real_hosts.scripted_model import SCRIPTING_MODEL

TIMEOUT = 180


def ctx_mcp(*arguments):
    return run(sys.executable, "-m", "ctx_mcp", *arguments)


def run(*command):
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=TIMEOUT
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def expose(program, package, pattern, folder):
    """Put the npm folder's copy of a host, and no other, on the test's PATH."""
    (folder / program).symlink_to(installed(package, pattern))
    return str(folder / program)


class Driver:
    def __init__(self, model):
        self.model = model
        self.session = None

    def converse(self, prompt, script=None, *, resume=False):
        """One run of the host. Failures in the script are raised here."""
        self.model.follow(script)
        self.session = self.run(prompt, resume)
        if self.model.failure:
            raise self.model.failure
        assert self.model.finished, "the host stopped before the script's end"


class ClaudeCode(Driver):
    name = "claude-code"

    def __init__(self, model, programs, home, monkeypatch):
        super().__init__(model)
        package = "@anthropic-ai/claude-code"
        self.program = expose("claude", package, f"{package}-*/claude", programs)
        self.allowed = []
        self.settings = home / ".claude" / "settings.json"
        self.settings.parent.mkdir()
        self.settings.write_text('{\n  "includeCoAuthoredBy": false\n}\n')
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
        monkeypatch.setenv("CLAUDE_CODE_TMPDIR", os.environ["TMPDIR"])
        # On a busy machine, the two seconds that it waits for servers by default are too few.
        monkeypatch.setenv("CLAUDE_CODE_MCP_STARTUP_WAIT_MS", "20000")
        for switch in ("AUTOUPDATER", "TELEMETRY", "ERROR_REPORTING"):
            monkeypatch.setenv(f"DISABLE_{switch}", "1")
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")

    def add_server(self, name, *command):
        run(self.program, "mcp", "add", name, "--", *command)
        self.allowed.append(f"mcp__{name}")

    def take_steps(self, printed):
        assert "allow mcp__ctx-mcp" in printed
        self.allowed.append("mcp__ctx-mcp")

    def approve(self, command):
        self.allowed.append(f"Bash({command})")

    def user_settings(self):
        """The rest of .claude.json is Claude Code's own running state."""
        state = json.loads((Path.home() / ".claude.json").read_text())
        scopes = [state, *state.get("projects", {}).values()]
        servers = [scope["mcpServers"] for scope in scopes if scope.get("mcpServers")]
        return self.settings.read_bytes(), servers

    def run(self, prompt, resume):
        options = ["--output-format", "json", "--permission-mode", "manual"]
        options += ["--continue"] if resume else []
        options += ["--allowedTools", *self.allowed] if self.allowed else []
        return json.loads(run(self.program, "-p", prompt, *options))["session_id"]


class Codex(Driver):
    name = "codex"
    advised = b""
    """The line that the user added on `install`'s advice, and that is theirs to keep."""

    def __init__(self, model, programs, home, monkeypatch, model_name=SCRIPTING_MODEL):
        super().__init__(model)
        self.program = expose("codex", "@openai/codex", "@openai/codex/bin/codex.js", programs)
        self.folder = Path(os.environ.get("CODEX_HOME", home / ".codex"))
        self.folder.mkdir()
        provider = {"base_url": f"{model.url}/v1", "env_key": "KEY", "wire_api": "responses"}
        config = {
            "model": model_name,
            "model_provider": "scripted",
            "sandbox_mode": "workspace-write",
            # The test's home is under /tmp. A real one, with the store, is outside the sandbox.
            "sandbox_workspace_write": {"exclude_slash_tmp": True},
            "model_providers": {"scripted": {"name": "Scripted", **provider}},
            "projects": {os.getcwd(): {"trust_level": "trusted"}},
        }
        (self.folder / "config.toml").write_text("# The user's own.\n" + tomlkit.dumps(config))
        monkeypatch.setenv("KEY", "dummy")

    def add_server(self, name, *command):
        run(self.program, "mcp", "add", name, "--", *command)

    def take_steps(self, printed):
        assert "/hooks" in printed
        self.trust_hooks()
        self.advised = re.search(r"put `(.+?)` at the top", printed)[1].encode() + b"\n"
        config = self.folder / "config.toml"
        config.write_bytes(self.advised + config.read_bytes())

    def approve(self, command):
        """Codex runs it in its sandbox without asking."""

    def hooks(self):
        return self._ask("hooks/list", {"cwds": [os.getcwd()]})["data"][0]["hooks"]

    def trust_hooks(self):
        """What /hooks records, written by Codex itself."""
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in self.hooks()}
        edit = {"keyPath": "hooks.state", "value": state, "mergeStrategy": "upsert"}
        self._ask("config/batchWrite", {"edits": [edit]})

    def user_settings(self):
        paths = (self.folder / "config.toml", self.folder / "hooks.json")
        return [path.read_bytes().removeprefix(self.advised) for path in paths if path.exists()]

    def run(self, prompt, resume):
        options = ["--skip-git-repo-check", "--json", *(["resume", self.session] if resume else [])]
        return json.loads(run(self.program, "exec", *options, prompt).splitlines()[0])["thread_id"]

    def _ask(self, method, params):
        messages = [
            {
                "id": 1,
                "method": "initialize",
                "params": {"clientInfo": {"name": "t", "version": "1"}},
            },
            {"method": "initialized"},
            {"id": 2, "method": method, "params": params},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen([self.program, "app-server"], **pipes) as server:
            print(*map(json.dumps, messages), sep="\n", file=server.stdin, flush=True)
            answer = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2)
            server.communicate(timeout=TIMEOUT)
        assert "result" in answer, answer
        return answer["result"]

"""Reading and writing hosts' settings in tests."""

import json

from ctx_mcp.settings import load_settings
from ctx_mcp.setup.catalog import SETUPS
from tests import clients

JSON_SETTINGS = """{
    "theme": "caf\\u00e9 日本",  "ratio": 1.50,
    "mcpServers": {
        "files": {"command": "npx", "args": ["-y", "files", "--", "--db", "a b"], "timeout": 5},
        "bare": {"command": "bare", "env": {"TOKEN": "hunter2"}},
        "remote": {"url": "https://example.com/mcp"}
    }
}
"""
SETTINGS = {
    "claude-desktop": JSON_SETTINGS,
    "claude-code": JSON_SETTINGS,
    "gemini": "// Mine.\n" + JSON_SETTINGS.replace('"remote"', '/* far */ "remote"'),
    "codex": """# Mine.
model = "gpt-5.5"  # for now

[mcp_servers.files]
command = 'npx' # why
args = [
  "-y", # no prompt
  "files", "--", "--db", "a b",
]
timeout = 5

[mcp_servers.bare]
command = "bare"
env = { TOKEN = "hunter2" }

# About features.
[features]
hooks = true

[mcp_servers.remote]
url = "https://example.com/mcp"
""",
}


def cli(*arguments, status=0):
    return clients.cli(*arguments, status=status).output


def servers_file(host):
    return SETUPS[host].servers_file(load_settings())


def hooks_file(host):
    return SETUPS[host].hooks_file(load_settings())


def servers(host):
    text = servers_file(host).read_text("utf-8-sig")
    return SETUPS[host].syntax.parse(text)[SETUPS[host].servers_key]


def hooks(host):
    return json.loads(hooks_file(host).read_text())["hooks"]


def command_line(host, name="ctx-mcp"):
    entry = servers(host)[name]
    return [entry["command"], *entry["args"]]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def files_under(folder, *, backups=True):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in found if backups or path.suffix != ".bak"}

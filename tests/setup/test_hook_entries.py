import tomllib

import tomlkit

from tests.setup.configs import cli, hooks, hooks_file, save, servers_file

USERS_HOOK = {"hooks": [{"type": "command", "command": "lint"}]}


def trust(*places):
    state = {f"{hooks_file('codex')}:{place}": {"trusted_hash": place} for place in places}
    path = servers_file("codex")
    save(path, path.read_text() + tomlkit.dumps({"hooks": {"state": state}}))


def trusted():
    state = tomllib.loads(servers_file("codex").read_text()).get("hooks", {}).get("state", {})
    prefix = f"{hooks_file('codex')}:"
    return {key.removeprefix(prefix): record["trusted_hash"] for key, record in state.items()}


def test_the_users_later_hooks_stay_trusted_after_uninstall():
    cli("install", "codex")
    events = hooks("codex")
    events["PostToolUse"] += [USERS_HOOK, USERS_HOOK]
    save(hooks_file("codex"), {"hooks": events})
    trust("session_start:0:0", "post_tool_use:0:0", "post_tool_use:1:0")
    cli("uninstall", "codex")
    assert hooks("codex") == {"PostToolUse": [USERS_HOOK, USERS_HOOK]}
    assert trusted() == {"post_tool_use:0:0": "post_tool_use:1:0"}


def test_a_changed_hook_must_be_trusted_again():
    cli("install", "codex")
    trust("session_start:0:0", "post_tool_use:0:0")
    assert "/hooks" not in cli("install", "codex")
    assert "/hooks" in cli("install", "codex", "--db", "other.db")
    assert trusted() == {}


def test_a_hook_that_the_user_put_in_the_same_group_stays():
    cli("install", "claude-code")
    events = hooks("claude-code")
    events["SessionStart"][0]["hooks"] += USERS_HOOK["hooks"]
    save(hooks_file("claude-code"), {"hooks": events})
    cli("uninstall", "claude-code")
    assert hooks("claude-code") == {"SessionStart": [{"matcher": "compact", **USERS_HOOK}]}

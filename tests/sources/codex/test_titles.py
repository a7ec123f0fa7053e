import json
import os

import pytest

from ctx_mcp.settings import settings_path
from tests.clients import cli, cli_json, connected
from tests.stores import contents
from tests.transcripts import PROJECT, CodexThread


def rename(thread, name):
    row = {"id": thread.id, "thread_name": name, "updated_at": thread.tick()}
    index = thread.home / ".codex" / "session_index.jsonl"
    with index.open("a") as file:
        file.write(json.dumps(row) + "\n")
    return index


def titles():
    return [session["title"] for session in cli_json("sessions")["sessions"]]


def exclude(project):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(f'exclude_projects = ["{project}"]')


@pytest.mark.parametrize("index_first", [True, False])
def test_the_last_rename_wins(home, index_first):
    thread = CodexThread(home)
    thread.user("look at this")
    thread.event("thread_name_updated", thread_name="Draft")
    rename(thread, "Draft")
    index = rename(thread, "Oven timer")
    os.utime(thread.path if index_first else index, (1, 1))
    [session] = cli_json("sessions")["sessions"]
    assert (session["title"], session["project"]) == ("Oven timer", PROJECT)
    rename(thread, "Oven clock")
    assert titles() == ["Oven clock"]


def test_a_name_waits_for_its_session(home):
    thread = CodexThread(home)
    rename(thread, "Oven timer")
    assert titles() == []
    thread.user("look at this")
    assert titles() == ["Oven timer"]


@pytest.mark.anyio
async def test_a_running_server_sees_renames(home):
    thread = CodexThread(home)
    thread.user("look at this")
    async with connected() as tools:
        assert "look at this" in await tools.text("list_sessions")
        for name in ("Oven timer", "Oven clock"):
            rename(thread, name)
            assert name in await tools.text("list_sessions")


def test_an_imported_folder_brings_its_names(home):
    thread = CodexThread(home / "copy")
    thread.user("look at this")
    for name in ("Oven timer", "Oven clock"):
        rename(thread, name)
        assert cli_json("import", home / "copy")["passed_over"] == {}
        assert titles() == [name]


@pytest.mark.parametrize("how", ["forgotten", "excluded", "excluded later"])
def test_the_name_of_a_session_that_is_kept_out_is_not_stored(home, how):
    thread = CodexThread(home)
    thread.user("look at this")
    if how != "excluded":
        cli("sync")
    if how == "forgotten":
        cli("forget", thread.id, "--yes")
    else:
        exclude(PROJECT)
    rename(thread, "Severance")
    cli("sync")
    assert b"Severance" not in contents()

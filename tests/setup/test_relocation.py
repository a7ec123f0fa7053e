"""Stores and settings that version 0.1.0 left in AppData, or in Desktop's private copy of it."""

import asyncio
import os
import sqlite3
import tomllib
from contextlib import closing

import pytest

from ctx_mcp import places
from ctx_mcp.records import Batch, Entry, Session, entry_id, now
from ctx_mcp.settings import Settings, load_settings
from ctx_mcp.store.captures import WrappedCall, note_calls
from ctx_mcp.store.save import save as save_batch
from ctx_mcp.store.store import open_store
from tests.clients import cli, cli_json
from tests.setup.configs import save
from tests.stores import assert_intact, query
from tests.transcripts import ClaudeSession

USUAL = "AppData/Local/ctx-mcp"
PRIVATE = "AppData/Local/Packages/Claude_a1b2/LocalCache/Local/ctx-mcp"
STORE = ".local/share/ctx-mcp/store.db"
SETTINGS = ".config/ctx-mcp/config.toml"


@pytest.fixture(autouse=True)
def windows(home, monkeypatch):
    monkeypatch.setattr(places, "WINDOWS", True)
    monkeypatch.setattr("platformdirs.user_data_path", lambda *_, **__: home / USUAL)


@pytest.fixture
def packaged(home):
    (home / PRIVATE).parent.mkdir(parents=True)


def capture(store, text):
    """Stores the text as `wrap` would, in a session named after it. Returns its id."""

    async def write():
        session = Session(text, "wrap")
        entry = Entry(entry_id(text), text, now(), "user", "result", original=text.encode())
        async with open_store(Settings(db=str(store))) as opened:
            await save_batch(opened, Batch.of(session, entry))
            await note_calls(opened, session, [WrappedCall(now(), "claude-ai", "read", 9, 1)])

    store.parent.mkdir(parents=True, exist_ok=True)
    store.touch()
    asyncio.run(write())
    return entry_id(text)


def stores(home):
    return [path.relative_to(home).as_posix() for path in home.rglob("store.db")]


def test_a_new_store_is_outside_app_data(home):
    cli("sync")
    assert stores(home) == [STORE]


def test_without_the_packaged_app_a_store_and_its_settings_stay(home):
    id = capture(home / USUAL / "store.db", "plum")
    settings = save(home / USUAL / "config.toml", "")
    assert cli("fetch", id).stdout == "plum"
    assert stores(home) == [f"{USUAL}/store.db"]
    assert load_settings().config_path == settings


@pytest.mark.parametrize(("folder", "used"), [(USUAL, f"{USUAL}/config.toml"), (PRIVATE, SETTINGS)])
def test_a_lone_settings_file_ends_where_both_can_read_it(home, packaged, folder, used):
    save(home / folder / "config.toml", 'exclude_projects = ["/work/pay"]')
    cli("sync")
    settings = load_settings()
    assert (settings.config_path, settings.exclude_projects) == (home / used, ("/work/pay",))


@pytest.mark.parametrize("folders", [[USUAL], [PRIVATE], [USUAL, PRIVATE]])
def test_every_store_ends_in_the_shared_one(home, packaged, folders):
    ids = {
        f"text {n}": capture(home / at / "store.db", f"text {n}") for n, at in enumerate(folders)
    }
    save(home / folders[0] / "store.db.token", "token")
    cli("install", "gemini", "--dry-run")
    assert STORE not in stores(home)
    assert "Moved the store" in cli("sessions").stderr
    assert {text: cli("fetch", id).stdout for text, id in ids.items()} == {
        each: each for each in ids
    }
    assert query("SELECT count(*) FROM wrapped_calls") == [(len(folders),)]
    assert stores(home) == [STORE]
    assert (home / f"{STORE}.token").read_text() == "token"
    assert not places.needs_relocation()
    assert_intact()


@pytest.mark.parametrize("forgetful", [USUAL, PRIVATE])
def test_what_one_store_forgot_does_not_return_from_the_other(home, packaged, forgetful):
    kept, secret = ClaudeSession(home), ClaudeSession(home)
    kept.assistant("plum", {"input_tokens": 5})
    secret.assistant("quince", {"input_tokens": 7})
    with pytest.MonkeyPatch.context() as released:
        released.setattr(places, "WINDOWS", False)
        for folder in (USUAL, PRIVATE):
            cli("sync", "--db", home / folder / "store.db")
        cli("forget", secret.id, "--yes", "--db", home / forgetful / "store.db")
    assert [each["id"] for each in cli_json("sessions")["sessions"]] == [kept.id]
    assert cli_json("usage")["totals"]["requests"] == 1


def test_a_private_log_of_the_usual_store_is_not_lost(home, packaged):
    store = home / USUAL / "store.db"
    first = capture(store, "plum")
    before = store.read_bytes()
    with closing(sqlite3.connect(store)) as reader:
        reader.execute("BEGIN")  # This keeps the log from being emptied.
        reader.execute("SELECT * FROM sessions").fetchall()
        second = capture(store, "quince")
        save(home / PRIVATE / "store.db-wal", store.with_name("store.db-wal").read_bytes())
    store.write_bytes(before)
    assert [cli("fetch", id).stdout for id in (first, second)] == ["plum", "quince"]


def test_both_settings_files_hold_also_for_an_entry_that_names_the_old_places(home, packaged):
    id = capture(home / USUAL / "store.db", "plum")
    save(home / USUAL / "config.toml", 'exclude_projects = ["/work/pay"]\ncodex_home = "~/a"')
    save(home / PRIVATE / "config.toml", 'exclude_projects = ["/work/law"]\ncodex_home = "~/b"')
    for project in ("/work/pay", "/work/law"):
        session = ClaudeSession(home)
        session.project = project
        session.user("secret")
    pinned = ["--db", home / USUAL / "store.db", "--config", home / USUAL / "config.toml"]
    assert cli(*pinned, "fetch", id).stdout == "plum"
    cli(*pinned, "sync")
    assert query("SELECT id FROM sessions") == [("plum",)]
    assert tomllib.loads((home / SETTINGS).read_text())["codex_home"] == "~/a"
    assert stores(home) == [STORE]


def test_a_process_with_another_home_folder_moves_nothing(home, packaged, monkeypatch):
    capture(home / USUAL / "store.db", "plum")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home / "trial"))
    cli("sessions")
    assert stores(home) == [f"{USUAL}/store.db"]


def test_a_move_that_was_stopped_is_finished(home):
    cli("sync")
    id = capture(places.arrivals() / "stopped" / "store.db", "plum")
    assert cli("fetch", id).stdout == "plum"
    assert stores(home) == [STORE]


def test_a_damaged_store_is_kept_aside(home, packaged):
    id = capture(home / USUAL / "store.db", "plum")
    save(home / PRIVATE / "store.db", "not a store" * 100)
    done = cli("fetch", id)
    assert done.stdout == "plum" and "Could not read a store" in done.stderr
    [kept] = (home / STORE).parent.glob("unreadable-*/store.db")
    assert kept.read_text() == "not a store" * 100
    assert cli("fetch", id).stderr == ""


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to move an open file")
def test_a_store_in_use_is_used_where_it_is_until_it_is_free(home, packaged):
    id = capture(home / USUAL / "store.db", "plum")
    with closing(sqlite3.connect(home / USUAL / "store.db")) as server:
        server.execute("SELECT * FROM sessions").fetchall()
        assert cli("fetch", id).stdout == "plum"
        assert stores(home) == [f"{USUAL}/store.db"]
    assert cli("fetch", id).stdout == "plum"
    assert stores(home) == [STORE]

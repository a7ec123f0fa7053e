"""A process outlives what it assumed: the store's file, the settings, a writer that lets go."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from types import SimpleNamespace

import anyio
import pytest

from ctx_mcp.errors import StoreError
from ctx_mcp.records import Batch, Entry, Session
from ctx_mcp.settings import load_settings, settings_path
from ctx_mcp.store.locks import ProcessLock, Wait, waiting_at_most
from ctx_mcp.store.save import save
from ctx_mcp.store.store import open_store
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import configure, ctx_mcp, python
from tests.clients import COMMAND, cli, cli_json, connected, connected_over_stdio
from tests.released.archives import unpacked
from tests.stores import assert_intact, contents, query
from tests.transcripts import ClaudeSession

replaces_open_files = pytest.mark.skipif(
    os.name == "nt", reason="Windows keeps open files in place"
)


def store():
    return load_settings().store_path


def capture(word):
    """The id of some output that only the store holds."""
    return stubbed_entry(ctx_mcp("run", *python(f"print('{word} ' * 9000)")).stdout.decode())


def fill(home, calls):
    session = ClaudeSession(home)
    return [session.bash("make", os.urandom(3000).hex(" ", 4)) for _ in range(calls)][-1]


@replaces_open_files
@pytest.mark.anyio
async def test_a_server_moves_on_to_the_store_that_replaces_a_deleted_one(home):
    old = capture("quince")
    async with connected_over_stdio() as tools:
        assert "quince" in await tools.text("fetch_full_result", id=old)
        shutil.rmtree(store().parent)
        new = capture("medlar")
        assert "medlar" in await tools.text("fetch_full_result", id=new)
        await tools.error("fetch_full_result", id=old)
    assert_intact()


@replaces_open_files
@pytest.mark.parametrize("restore", [shutil.move, shutil.copyfile])
@pytest.mark.parametrize("first_to_notice", ["command", "server", "nobody"])
@pytest.mark.anyio
async def test_a_backup_can_be_restored_under_a_running_server(home, restore, first_to_notice):
    kept = capture("quince")
    shutil.copyfile(store(), home / "backup.db")
    lost = capture("medlar")
    fill(home, 50)
    ctx_mcp("sync")
    async with connected_over_stdio() as tools:
        await tools.text("fetch_full_result", id=(newest := fill(home, 50)))
        restore(home / "backup.db", store())
        if first_to_notice == "command":
            assert ctx_mcp("sync").returncode == 0
        if first_to_notice != "nobody":
            await tools.error("fetch_full_result", id=lost)
            await tools.text("fetch_full_result", id=newest)
    assert ctx_mcp("fetch", kept).stdout.startswith(b"quince")
    assert query("SELECT count(*) FROM requests") == [(100,)]
    assert_intact()


def killed_after_storing(word):
    code = f"""
import asyncio, os
from ctx_mcp.records import Batch, Entry, Session
from ctx_mcp.settings import load_settings
from ctx_mcp.store.save import save
from ctx_mcp.store.store import Store
async def main():
    entry = Entry('{word}', 's', 1, 'user', 'result', '{word} ' + os.urandom(90_000).hex())
    await save(await Store.open(load_settings()), Batch.of(Session('s', 'test'), entry))
    os._exit(0)
asyncio.run(main())"""
    subprocess.run(python(code), check=True)
    assert store().with_name("store.db-wal").stat().st_size


def test_a_killed_process_leaves_no_log_for_a_restored_backup(home):
    kept = capture("quince")
    shutil.copyfile(store(), home / "backup.db")
    capture("medlar")
    killed_after_storing("sloe")
    shutil.copyfile(home / "backup.db", store())
    assert cli("fetch", kept).stdout.startswith("quince")
    assert_intact()
    assert b"sloe" not in contents()


@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_the_log_of_a_killed_process_travels_with_its_folder(home, carry):
    killed_after_storing("sloe")
    carry(store().parent, home / "moved")
    assert cli("fetch", "sloe", "--db", home / "moved" / "store.db").stdout.startswith("sloe")


@pytest.mark.anyio
async def test_an_idle_servers_store_is_whole_in_one_file(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.store.store._IDLE_SECONDS", 0)
    async with connected() as tools:
        await tools.text("fetch_full_result", id=fill(home, 3))
        with anyio.fail_after(30):
            while store().with_name("store.db-wal").stat().st_size:
                await anyio.sleep(0.01)
        with closing(sqlite3.connect(f"{store().as_uri()}?immutable=1", uri=True)) as alone:
            assert alone.execute("SELECT count(*) FROM requests").fetchall() == [(3,)]


@replaces_open_files
@pytest.mark.anyio
async def test_a_write_to_a_file_that_is_removed_meanwhile_is_not_reported_as_stored(home):
    async def remove(_):
        shutil.rmtree(store().parent)

    batch = Batch.of(Session("s", "test"), Entry("e", "s", 1, "user", "user", "hello"))
    async with open_store(load_settings()) as opened:
        with pytest.raises(StoreError, match="removed or replaced"):
            await save(opened, batch, remove)
    assert not store().parent.exists()


@pytest.mark.anyio
async def test_a_running_server_stops_writing_to_a_store_that_a_newer_release_upgraded(home):
    async with connected() as tools:
        await tools.text("list_sessions")
        query("PRAGMA user_version = 999")
        ClaudeSession(home).user("hello")
        assert "newer ctx-mcp" in await tools.text("list_sessions")
        assert not query("SELECT * FROM sessions")


@pytest.mark.anyio
async def test_a_running_server_follows_its_settings(home):
    session = ClaudeSession(home, project="/work/payroll")
    session.user("before")
    async with connected() as tools:
        assert session.id in await tools.text("list_sessions")
        configure('exclude_projects = ["/work/payroll"]')
        call_id = session.bash("cat salaries", "quince")
        await tools.error("fetch_full_result", id=call_id)
        assert not query("SELECT id FROM entries WHERE call_id = ?", call_id)
        settings_path().write_text('exclude_projects = ["/work/payroll"')
        assert "Correct that file" in await tools.error("fetch_full_result", id=call_id)
        settings_path().write_text("")
        assert "quince" in await tools.text("fetch_full_result", id=call_id)


@contextmanager
def our_writer():
    lock = ProcessLock(store(), "write")
    assert lock.try_acquire()
    yield
    lock.release()


@contextmanager
def another_program():
    with closing(sqlite3.connect(store(), isolation_level=None)) as shell:
        shell.execute("BEGIN IMMEDIATE")
        yield


@pytest.mark.parametrize("stuck", [our_writer, another_program])
def test_a_command_answers_from_what_is_stored_while_a_writer_is_stuck(home, monkeypatch, stuck):
    monkeypatch.setattr("ctx_mcp.store.locks._BRIEF_SECONDS", 0.05)
    session = ClaudeSession(home)
    session.user("quince one")
    cli("sync")
    with stuck():
        session.user("quince two")
        found = cli_json("search", "quince")
    assert len(found["hits"]) == 1
    assert "Incomplete" in found["notes"][0] and "holding the store" in found["notes"][0]
    assert len(cli_json("search", "quince")["hits"]) == 2


def without_write_access(folder, *arguments):
    """Runs a command while the folder and its files are read-only, even to root."""
    unprivileged = []
    if os.name == "nt" or (os.getuid() == 0 and not shutil.which("setpriv")):
        pytest.skip("needs a folder that cannot be written")
    elif os.getuid() == 0:
        unprivileged = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
    before = {file: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    for file in before:
        file.chmod(0o400)
    folder.chmod(0o500)
    try:
        done = subprocess.run([*unprivileged, *COMMAND, *arguments], capture_output=True, text=True)
    finally:
        folder.chmod(0o700)
    assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == before
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("command", [["search", "quince"], ["export"], ["sessions"]])
def test_a_store_on_a_read_only_disk_can_be_read(home, command):
    session = ClaudeSession(home)
    session.user("quince jelly")
    cli("sync")
    session.user("not stored")
    assert "quince jelly" in without_write_access(store().parent, *command)


@pytest.mark.parametrize("has_shared_memory", [True, False])
def test_a_read_only_store_is_read_with_its_log(home, has_shared_memory):
    killed_after_storing("sloe")
    if not has_shared_memory:
        store().with_name("store.db-shm").unlink()
    assert without_write_access(store().parent, "fetch", "sloe").startswith("sloe")


def test_a_read_only_store_of_an_earlier_format_can_be_read(tmp_path):
    folder = unpacked("0.1.0", tmp_path) / "home/.local/share/ctx-mcp"
    arguments = ["search", "quince", "--db", str(folder / "store.db")]
    assert "claude" in without_write_access(folder, *arguments)


def test_doctor_finds_an_index_that_disagrees_with_its_table(home):
    ClaudeSession(home).user("hello")
    cli("sync")
    with closing(sqlite3.connect(store(), isolation_level=None)) as db:
        db.execute("PRAGMA writable_schema = ON")
        db.execute("UPDATE sqlite_master SET sql = replace(sql, '(at)', '(kind)')")
    assert query("PRAGMA quick_check") == [("ok",)]
    assert "is damaged" in cli("doctor", status=1).output


def test_touching_the_store_does_not_cost_a_killed_process_its_log(home):
    capture("quince")
    killed_after_storing("sloe")
    os.utime(store(), (1, 1))
    assert cli("fetch", "sloe").stdout.startswith("sloe")


@pytest.mark.anyio
async def test_another_programs_checkpoint_costs_nothing(home):
    async with connected_over_stdio() as tools:
        await tools.text("fetch_full_result", id=fill(home, 5))
        with closing(sqlite3.connect(store(), isolation_level=None)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM entries").fetchall()
            kept = capture("quince")
            query("PRAGMA wal_checkpoint")
            assert "quince" in await tools.text("fetch_full_result", id=kept)
    assert_intact()


def test_another_program_can_vacuum_the_store_and_go_on_using_it(home):
    cli("sync")
    with closing(sqlite3.connect(store(), isolation_level=None)) as browser:
        browser.execute("SELECT * FROM sessions").fetchall()
        capture("quince")
        browser.execute("VACUUM")
        browser.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        capture("medlar")
        assert browser.execute("SELECT count(*) FROM entries").fetchall() == [(2,)]


@pytest.mark.anyio
async def test_a_busy_writers_log_stays_bounded(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.store.store._LOG_BYTES", 200_000)
    async with open_store(load_settings()) as opened:
        for number in range(40):
            entry = Entry(str(number), "s", 1, "user", "result", os.urandom(50_000).hex())
            await save(opened, Batch.of(Session("s", "test"), entry))
        assert store().with_name("store.db-wal").stat().st_size < store().stat().st_size


def test_doctor_reports_a_stuck_writer(home, monkeypatch):
    monkeypatch.setattr("ctx_mcp.store.locks._BRIEF_SECONDS", 0.05)
    cli("sync")
    with our_writer():
        assert "holding the store" in cli("doctor", status=1).output


@pytest.mark.anyio
async def test_a_brief_wait_goes_on_while_other_writers_commit(tmp_path, monkeypatch):
    seconds = iter(range(100))
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("ctx_mcp.store.locks.time", clock)

    def another_commit():
        clock.now = next(seconds)
        (tmp_path / "store.db-wal").write_bytes(b"x" * clock.now)
        return False

    with waiting_at_most(3), pytest.raises(StoreError):
        await Wait(tmp_path / "store.db").until(another_commit)
    assert clock.now == 12

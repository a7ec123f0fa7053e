import os
from contextlib import contextmanager

import pytest

from ctx_mcp.settings import load_settings
from ctx_mcp.store.entries import entries_by_id
from ctx_mcp.store.store import open_store
from ctx_mcp.sync import spool_places
from ctx_mcp.sync.spool import SpooledRun, collect
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import ctx_mcp, posix_only, python

pytestmark = pytest.mark.anyio


@pytest.fixture
def store_out_of_reach(home, monkeypatch):
    """For a while, a file stands where the store's folder belongs."""
    monkeypatch.setenv("CTX_MCP_DB", str(home / "data" / "store.db"))

    @contextmanager
    def blocked():
        (home / "data").touch()
        try:
            yield
        finally:
            (home / "data").unlink()

    return blocked


@pytest.fixture
def leave_run(store_out_of_reach, tmp_path, monkeypatch):
    """Leaves a run behind as a sandboxed process would, whose environment differs as given."""
    (tmp_path / "shared").mkdir()
    monkeypatch.setattr(spool_places, "_SHARED", tmp_path / "shared")

    def leave(**variables):
        with monkeypatch.context() as sandbox, store_out_of_reach():
            for name, folder in variables.items():
                folder.mkdir(parents=True, exist_ok=True)
                sandbox.setenv(name, str(folder))
            run = SpooledRun.start(load_settings(), None)
        run.output_path.write_bytes(b"output")
        run.release()
        return run

    return leave


async def is_collected(run):
    async with open_store(load_settings()) as store:
        await collect(store)
        return bool(await entries_by_id(store.db, [run.id]))


def test_a_run_that_cannot_reach_the_store_is_fetched_after_all(store_out_of_reach, tmp_path):
    with store_out_of_reach():
        ran = ctx_mcp("run", *python("print('x' * 9000)"))
    assert b"out of reach" in ran.stderr
    assert ctx_mcp("demo").returncode == 0
    assert ctx_mcp("search", "--db", str(tmp_path / "other.db"), "x").returncode == 0
    assert ctx_mcp("fetch", stubbed_entry(ran.stdout.decode())).stdout.strip() == b"x" * 9000
    assert not [path for path in (tmp_path / "tmp").rglob("*") if path.is_file()]


@posix_only
async def test_a_run_is_found_in_a_temporary_folder_that_the_server_does_not_know(
    leave_run, tmp_path
):
    run = leave_run(TMPDIR=tmp_path / "elsewhere")
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "elsewhere").rglob("*")} == {0}
    assert await is_collected(run)
    assert not run.folder.exists()
    assert not list((tmp_path / "shared").glob("*/*"))


@posix_only
async def test_a_run_is_found_where_a_sandbox_could_leave_no_pointer(leave_run, tmp_path):
    run = leave_run(TMPDIR=tmp_path / "shared" / f"claude-{os.getuid()}")
    (tmp_path / "shared" / run.folder.parent.name / run.folder.name).unlink()
    assert await is_collected(run)


@posix_only
async def test_a_run_from_another_home_reaches_the_store_that_it_names(leave_run, tmp_path):
    run = leave_run(TMPDIR=tmp_path / "elsewhere", HOME=tmp_path / "other")
    assert await is_collected(run)


async def test_a_run_in_progress_is_left_alone(leave_run):
    run = SpooledRun(leave_run().folder)
    assert not await is_collected(run)
    run.release()
    assert await is_collected(run)


@posix_only
async def test_a_folder_that_others_can_write_is_neither_read_nor_written(leave_run):
    run = leave_run()
    run.folder.parent.chmod(0o777)
    with pytest.raises(PermissionError, match="not a private folder"):
        leave_run()
    assert not await is_collected(run)


@posix_only
async def test_a_folder_of_another_user_is_not_read(leave_run, monkeypatch):
    run = leave_run()
    monkeypatch.setattr(spool_places, "_USER", os.getuid() + 1)
    assert not await is_collected(run)


@posix_only
async def test_a_link_in_place_of_the_output_is_not_followed(leave_run, home):
    run = leave_run()
    (home / "private").write_text("not output")
    run.output_path.unlink()
    run.output_path.symlink_to(home / "private")
    assert not await is_collected(run)


async def test_a_damaged_run_is_reported_and_does_not_stop_the_others(leave_run):
    damaged, sound = leave_run(), leave_run()
    (damaged.folder / "about").write_text("{")
    assert await is_collected(sound)
    async with open_store(load_settings()) as store:
        assert list(await collect(store)) == [str(damaged.folder)]

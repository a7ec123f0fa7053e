import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ctx_mcp.settings import load_settings
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import (
    COMMAND,
    Lifeline,
    configure,
    ctx_mcp,
    file_size_limit,
    patched,
    posix_only,
    python,
    windows_only,
)

LOG = b"".join(
    b"fatal: the widget is gone\n" if n == 20_000 else b"building part %d\n" % n
    for n in range(40_000)
)
PRINT_LOG = """\
import sys
sys.stdout.buffer.write(b"".join(
    b"fatal: the widget is gone\\n" if n == 20_000 else b"building part %d\\n" % n
    for n in range(40_000)))
"""
SLEEP = "import time; time.sleep(60)\n"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and any file name")


def fetched(stub):
    return ctx_mcp("fetch", stubbed_entry(stub.decode()))


def only_stored_text():
    with closing(sqlite3.connect(load_settings().store_path)) as store:
        [(entry,)] = store.execute("SELECT id FROM entries")
    return ctx_mcp("fetch", entry).stdout


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_short_output_is_printed_whole_in_order_and_is_stored():
    code = "import sys; print(input()); print('two', file=sys.stderr); print('three'); sys.exit(3)"
    ran = ctx_mcp("run", "--", *python(code), input=b"zebra\n")
    assert (ran.returncode, ran.stdout.split(), ran.stderr) == (
        3,
        [b"zebra", b"two", b"three"],
        b"",
    )
    assert only_stored_text() == ran.stdout


@pytest.mark.parametrize(("length", "is_whole"), [(7999, True), (8000, False)])
def test_the_threshold_counts_characters(length, is_whole):
    code = f"import sys; sys.stdout.buffer.write('\\u4e2d'.encode() * {length})"
    assert (ctx_mcp("run", *python(code)).stdout.decode() == "中" * length) == is_whole


def test_long_output_becomes_a_digest_and_is_stored_whole(home):
    ran = ctx_mcp("run", "--", *python(PRINT_LOG + "sys.exit(7)"))
    assert (ran.returncode, ran.stderr) == (7, b"")
    assert b"20001: fatal: the widget is gone" in ran.stdout
    assert len(ran.stdout.decode()) <= 2001
    assert not [path for path in files_under(home) if path.name == "output"]
    assert fetched(ran.stdout).stdout == LOG


def test_binary_output_comes_back_byte_for_byte():
    code = "import random, sys; sys.stdout.buffer.write(random.Random(1).randbytes(9_000_000))"
    assert fetched(ctx_mcp("run", *python(code)).stdout).stdout == random.Random(1).randbytes(
        9_000_000
    )


def test_a_missing_program_exits_as_in_a_shell():
    ran = ctx_mcp("run", "--", "no-such-program")
    assert ran.returncode == 127
    assert b"Cannot run no-such-program" in ran.stderr


def test_output_up_to_a_time_out_is_kept():
    ran = ctx_mcp("run", "--timeout", "5", "--", *python("print('x' * 9000)\n" + SLEEP))
    assert ran.returncode == 124
    assert b"stopped after 5 s" in ran.stderr
    assert fetched(ran.stdout).stdout.strip() == b"x" * 9000


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_command_and_all_it_started_and_keeps_the_output(name):
    line, number = Lifeline(), getattr(signal, name)
    code = "import signal; signal.signal(2, signal.SIG_DFL)\n" + PRINT_LOG + line.hold + SLEEP
    command = [*COMMAND, "run", "--", "sh", "-c", '"$@"; exit', "sh", *python(code)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as running:
        with line:
            running.send_signal(number)
        stub = running.stdout.read()
    assert running.returncode == 128 + number
    assert fetched(stub).stdout == LOG


def test_a_killed_run_takes_its_command_along_and_sync_finds_its_output():
    line = Lifeline()
    with (
        subprocess.Popen([*COMMAND, "run", *python(PRINT_LOG + line.hold + SLEEP)]) as running,
        line,
    ):
        running.kill()
    ctx_mcp("sync")
    kept = only_stored_text()  # All but what was still in the pipe.
    assert b"widget" in kept
    assert LOG.startswith(kept)


@pytest.mark.parametrize("keeps_output", [True, False])
def test_a_process_left_in_the_background_lives_on_and_does_not_hold_the_run(keeps_output):
    line, output = Lifeline(), 1 if keeps_output else subprocess.DEVNULL
    start = f"subprocess.Popen({python(line.pause)}, stdout={output}, stderr={output})"
    ran = ctx_mcp("run", *python(f"import subprocess; {start}; print('started')"))
    with line:
        line.resume()
    assert (ran.returncode, ran.stdout.strip()) == (0, b"started")
    assert (b"left a process running" in ran.stderr) == keeps_output


@pytest.mark.parametrize("deleted", ["the store's folder", "output", "about"])
@pytest.mark.parametrize("more", [b"", b"more\n"])
def test_output_whose_spool_is_deleted_midway_is_stored_all_the_same(deleted, more, home):
    if os.name == "nt" and deleted == "output":
        pytest.skip("Windows cannot delete an open file")
    line = Lifeline()
    command = python(f"{PRINT_LOG}{line.pause}sys.stdout.buffer.write({more})")
    with subprocess.Popen([*COMMAND, "run", *command], stdout=subprocess.PIPE) as running:
        with line:
            if deleted in ("output", "about"):
                next(home.rglob(deleted)).unlink()
            else:
                shutil.rmtree(load_settings().store_path.parent, ignore_errors=True)
            line.resume()
        stub = running.stdout.read()
    assert fetched(stub).stdout == LOG + more
    assert not list(home.rglob("output"))


@posix_only
def test_output_whose_spool_is_deleted_and_cannot_be_made_again_arrives_whole(tmp_path):
    line = Lifeline()
    command = [*COMMAND, "run", *python(PRINT_LOG + line.pause)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
        with line:
            for folder in (load_settings().store_path.parent, tmp_path / "tmp"):
                shutil.rmtree(folder)
                folder.touch()
            line.resume()
        assert running.stdout.read() == LOG


def test_line_ends_and_ctrl_z_pass_unchanged_in_both_directions():
    sent = b"a\nb\r\nc\x1ad\0\xff\r"
    code = "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())"
    assert ctx_mcp("run", *python(code), input=sent).stdout == sent == only_stored_text()


@windows_only
def test_the_exit_code_of_a_crash_is_passed_on():
    assert ctx_mcp("run", *python("import os; os._exit(-1073741819)")).returncode == 0xC0000005


def test_a_reader_that_has_left_is_no_failure():
    command = [*COMMAND, "run", *python("print(input())")]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as running:
        running.stdout.close()
        running.stdin.write(b"unread\n")
        running.stdin.close()
        assert (running.stderr.read(), running.wait()) == (b"", 0)


def test_with_nowhere_to_write_the_whole_output_arrives(home, monkeypatch):
    (home / "file").touch()
    for name in ("CTX_MCP_DB", "TMPDIR", "TEMP"):
        monkeypatch.setenv(name, str(home / "file" / "below"))
    ran = ctx_mcp("run", *python(PRINT_LOG + "sys.exit(5)"))
    assert (ran.returncode, ran.stdout) == (5, LOG)
    assert b"cannot be stored" in ran.stderr


@posix_only
@pytest.mark.parametrize("limit", [0, 100_001], ids=["at once", "midway"])
def test_with_the_disk_full_the_whole_output_arrives(limit, home):
    ran = ctx_mcp("run", *python(PRINT_LOG), preexec_fn=file_size_limit(limit))
    assert (ran.returncode, ran.stdout) == (0, LOG)
    assert b"cannot be stored" in ran.stderr
    assert not files_under(home)


def test_with_a_damaged_store_the_whole_output_arrives():
    store = load_settings().store_path
    store.parent.mkdir(parents=True)
    store.write_text("not a database" * 100)
    ran = ctx_mcp("run", *python(PRINT_LOG))
    assert (ran.returncode, ran.stdout) == (0, LOG)
    assert b"damaged" in ran.stderr


def test_output_past_the_store_limit_arrives_whole():
    command = patched("store.packing", MAX_RESULT_BYTES=300_000)
    ran = subprocess.run([*command, "run", *python(PRINT_LOG)], capture_output=True)
    assert ran.stdout == LOG
    assert b"past the store's limit of 300 KB" in ran.stderr


def test_an_excluded_project_leaves_nothing_on_disk(tmp_path):
    (project := tmp_path / "secret").mkdir()
    configure(f"exclude_projects = ['{project}']")
    ran = ctx_mcp("run", *python(PRINT_LOG), cwd=project)
    assert (ran.stdout, ran.stderr) == (LOG, b"")
    assert [path.name for path in files_under(tmp_path)] == ["config.toml"]


@posix_only
def test_the_command_gets_the_descriptors_that_run_was_handed(tmp_path):
    (tmp_path / "handed").write_text("over")
    with open(tmp_path / "handed") as file:
        ran = ctx_mcp("run", "cat", f"/dev/fd/{file.fileno()}", pass_fds=[file.fileno()])
    assert ran.stdout == b"over"


@linux_only
def test_a_folder_whose_name_is_not_utf8_is_a_project_like_any_other(tmp_path):
    (project := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    assert fetched(ctx_mcp("run", *python(PRINT_LOG), cwd=project).stdout).stdout == LOG


@linux_only
def test_output_that_cannot_be_printed_is_a_failure():
    with open("/dev/full", "wb") as full:
        ran = subprocess.run([*COMMAND, "run", "echo", "hi"], stdout=full, stderr=subprocess.PIPE)
    assert (ran.returncode, only_stored_text()) == (1, b"hi\n")
    assert b"cannot print the output: No space left" in ran.stderr

"""What `run` says while a slow command runs."""

import subprocess
from contextlib import contextmanager

import pytest

from ctx_mcp.text.stub import footer, stubbed_entry
from tests.capture.commands import COMMAND, configure, ctx_mcp, patched, posix_only, python

IMPATIENT = patched("capture.progress", _NOTICE_SECONDS=0)
# It prints what it is sent, so that a test decides what comes when.
MIRROR = """\
import sys
while chunk := sys.stdin.buffer.read1():
    sys.stdout.buffer.write(chunk)
"""


@contextmanager
def slow_command(program=IMPATIENT, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*program, "run", "--timeout", "60", *python(MIRROR)]
    with subprocess.Popen(command, bufsize=0, **pipes, **options) as running:
        yield running


def hear(running, lines=1):
    return [running.stderr.readline().decode().removeprefix("ctx-mcp: ") for _ in range(lines)]


def test_a_servers_first_line_is_shown_while_it_runs():
    with slow_command(COMMAND) as running:
        running.stdin.write(b"listening on port 80\n")
        assert hear(running, 2) == [
            "the command is still running after 3 s.\n",
            "> listening on port 80\n",
        ]
        assert running.communicate() == (b"listening on port 80\n", b"")


def test_a_line_or_a_prompt_that_comes_after_the_notice_is_shown_once():
    with slow_command() as running:
        assert "still running" in hear(running)[0]
        for sent, shown in [(b"\nready\r\n", "ready"), (b"Name: ", "Name:"), (b"\nok\n", "ok")]:
            running.stdin.write(sent)
            assert hear(running) == [f"> {shown}\n"]
        assert running.communicate() == (b"\nready\r\nName: \nok\n", b"")


@pytest.mark.parametrize("ask", [b"Sure? ", b"Sure?\n"])
def test_much_output_shows_ten_short_lines_and_the_prompt_at_its_end(ask):
    with slow_command() as running:
        running.stdin.write(b"".join(b"%d %s\n" % (n, b"x" * 500) for n in range(100)) + ask)
        heard = hear(running)
        while heard[-1] not in ("> Sure?\n", ""):
            heard += hear(running)
        assert heard[1:] == [*(f"> {n} {'x' * 157}…\n" for n in range(10)), "> Sure?\n"]
        assert running.communicate()[1] == b""


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        (b"\x1b]0;title\x07\x1b[2Jclear\x1bc\x08\xc2\x9b\xff\n", "clearc\ufffd"),
        (b"token ghp_" + b"a1" * 18 + b"\n", "token [masked]"),
        (b"x" * 20_000 + b"\n", "x" * 159 + "…"),
    ],
    ids=["codes", "credential", "long"],
)
def test_a_line_is_made_safe_to_show(sent, shown):
    with slow_command() as running:
        running.stdin.write(sent)
        assert hear(running, 2)[1] == f"> {shown}\n"


def test_a_quoted_stub_does_not_hide_the_runs_own():
    output = f"{footer('0123456789abcd', 9000, 9)}\n".encode() + b"line\n" * 5000
    with slow_command() as running:
        running.stdin.write(output)
        said = "".join(hear(running, 2))
        assert "0123456789abcd" in said
        assert stubbed_entry(said) is None
        stub = running.communicate()[0].decode().splitlines()[-1]
    assert ctx_mcp("fetch", stubbed_entry(said + stub)).stdout == output


def test_output_that_is_passed_straight_on_is_not_repeated(tmp_path):
    configure(f"exclude_projects = ['{tmp_path}']")
    with slow_command(cwd=tmp_path) as running:
        running.stdin.write(b"first\n")
        assert running.stdout.readline() == b"first\n"
        assert "still running" in hear(running)[0]
        assert running.communicate() == (b"", b"")


@posix_only
def test_with_standard_error_closed_the_notice_goes_nowhere():
    command = [*IMPATIENT, "run", "sh", "-c", "sleep 1; echo done; exit 3"]
    ran = subprocess.run(["sh", "-c", '"$@" <&- 2>&-', "sh", *command], stdout=subprocess.PIPE)
    assert (ran.returncode, ran.stdout) == (3, b"done\n")

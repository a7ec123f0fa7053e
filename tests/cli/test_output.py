import base64
import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.clients import COMMAND, cli, cli_json
from tests.transcripts import ClaudeSession

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs terminals and devices")

CODES = "\x1b]52;c;aGk=\x07 \x9b2J \u202e \x08"
AS_TEXT = r"\x1b]52;c;aGk=\x07 \x9b2J \u202e \x08"


def on_terminal(*arguments, typed=b""):
    ours, theirs = os.openpty()
    with subprocess.Popen([*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        with suppress(OSError):  # How Linux says that the other side has closed.
            while data := os.read(ours, 65536):
                shown += data
    os.close(ours)
    text = shown.decode()
    assert set(text).isdisjoint("\x1b\x07\x9b\u202e\x08")
    return text


@pytest.fixture
def session(home):
    session = ClaudeSession(home, project=f"/srv/{CODES}")
    session.user(f"Paint it {CODES}")
    session.result(session.call(f"paint{CODES}", {}, "toolu_paint"), CODES)
    session.assistant("Done.", model=f"model{CODES}")
    return session


def test_fetch_shows_codes_on_a_terminal_and_is_exact_into_a_pipe(session):
    assert on_terminal("fetch", "toolu_paint") == AS_TEXT
    assert subprocess.check_output([*COMMAND, "fetch", "toolu_paint"]) == CODES.encode()


def test_a_character_split_between_pieces_is_shown_whole(home):
    session = ClaudeSession(home)
    session.result(session.call("Bash", {}, "toolu_long"), "a" + "\u202e→" * 20_000)
    assert on_terminal("fetch", "toolu_long") == "a" + r"\u202e→" * 20_000
    assert on_terminal("fetch", "toolu_long", "--max-bytes", "3") == r"a\xe2\x80"


def test_an_attachment_is_shown_as_text_on_a_terminal(home):
    data = base64.b64encode(b"\x89PNG\x1b[2J").decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    session = ClaudeSession(home)
    session.result(session.call("Read", {}, "toolu_image"), [image])
    assert on_terminal("fetch", "toolu_image", "--attachment", "1") == r"\x89PNG\x1b[2J"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("export", r"\x9b2J"),
        ("export -o /dev/stdout", r"\x9b2J"),
        ("export --format markdown", "Paint it"),
        ("report -o -", "</html>"),
        ("sessions --json", r"\u009b2J"),
        ("usage --explain", r"\x9b2J"),
    ],
)
def test_no_command_drives_the_terminal(session, command, expected):
    assert expected in on_terminal(*command.split())


def test_json_keeps_its_values(session):
    assert json.loads(on_terminal("fetch", "toolu_paint", "--json"))["text"] == CODES
    assert cli_json("fetch", "toolu_paint")["text"] == CODES


def test_questions_and_errors_show_codes_as_text(session):
    project = f"/srv/{CODES}"
    assert f"{AS_TEXT} for good?" in on_terminal("forget", "--project", project, typed=b"n\n")
    assert AS_TEXT in on_terminal("forget", "--project", f"/nowhere/{CODES}")
    assert AS_TEXT in on_terminal("sessions", CODES)


WRITERS = ["export", "fetch toolu_paint", "report -o -", "sessions", "usage --json", "--help"]


def run_into(output, command):
    return subprocess.run([*COMMAND, *command.split()], stdout=output, stderr=subprocess.PIPE)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("command", WRITERS)
def test_output_that_cannot_be_written_ends_in_one_line(session, command):
    with open("/dev/full", "wb") as full:
        done = run_into(full, command)
    assert done.returncode == 1
    assert done.stderr.decode().splitlines() == [
        "Error: Cannot write the output: No space left on device. Send it somewhere else."
    ]


@pytest.mark.parametrize("command", [*WRITERS, "export -o /dev/stdout"])
def test_a_closed_pipe_ends_quietly(session, command):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = run_into(pipe, command)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_server_whose_host_has_gone_ends_quietly():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(COMMAND, **pipes) as server:
        server.stdout.close()
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        assert (server.wait(60), server.stderr.read()) == (1, b"")


def test_closed_standard_output_is_an_error(session):
    done = subprocess.run(["sh", "-c", '"$@" >&-', "sh", *COMMAND, "export"], capture_output=True)
    assert done.returncode == 1 and b"standard output is closed" in done.stderr


def test_a_file_that_cannot_be_written_is_named(session, home):
    assert "Cannot write" in cli("report", "-o", home / "none" / "a.html", status=1).stderr

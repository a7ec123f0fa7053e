"""Crowds, kills and a full disk: nothing acknowledged is lost, and the store stays sound."""

import asyncio
import json
import os
import random
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ctx_mcp.errors import StoreError
from ctx_mcp.records import Batch, Entry, Session
from ctx_mcp.settings import load_settings
from ctx_mcp.store.save import save
from ctx_mcp.store.store import open_store
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import patched
from tests.clients import COMMAND, cli, cli_json, connected_over_stdio
from tests.stores import assert_intact, query, synced
from tests.transcripts import ClaudeSession

KILLS = 200
KILLER = Path(__file__).with_name("killer.py")
BIG_SERVER = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        text = message["params"]["arguments"]["word"] * 10_000
        result = {"content": [{"type": "text", "text": text}]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def noise(seed, size):
    return random.Random(seed).randbytes(size // 2).hex(" ", 4)


def write_history(home, sessions, calls):
    for number in range(sessions):
        session = ClaudeSession(home)
        for call in range(calls):
            session.bash("make", noise(f"{number} {call}", 2000))
    return sessions * calls


def assert_succeeded(done):
    """On a slow machine, a process in a crowd may say that it is waiting for its turn."""
    complaints = [line for line in done.stderr.splitlines() if "waiting for another" not in line]
    assert (done.returncode, complaints) == (0, [])


def requests_stored():
    return cli_json("usage")["totals"]["requests"]


def test_sixteen_processes_start_on_one_new_store(home):
    """The first starts also race each other to create the schema."""
    expected = write_history(home, sessions=10, calls=20)
    rounds = 10

    def serve(number):
        async def ask():
            session = ClaudeSession(home)
            async with connected_over_stdio() as tools:
                for turn in range(rounds):
                    call_id = session.bash("ls", f"answer {number} {turn}")
                    fetched = await tools.text("fetch_full_result", id=call_id)
                    assert f"answer {number} {turn}" in fetched

        asyncio.run(ask())
        return {}

    def wrap(number):
        words = [f"w{number}x{turn} " for turn in range(rounds)]
        call = '{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":%s}\n'
        calls = [
            call % (id, f'{{"name":"say","arguments":{{"word":"{word}"}}}}')
            for id, word in enumerate(words)
        ]
        # On a slow machine, a relay in this crowd would pass its result on whole.
        patient = patched("capture.child", _STORE_SECONDS=120)
        command = [*patient, "wrap", "--", sys.executable, "-c", BIG_SERVER]
        done = subprocess.run(command, input="".join(calls), capture_output=True, text=True)
        assert_succeeded(done)
        answers = {json.loads(line)["id"]: line for line in done.stdout.splitlines()}
        return {stubbed_entry(answers[id]): word * 10_000 for id, word in enumerate(words)}

    def sync(_):
        for _ in range(2):
            done = subprocess.run([*COMMAND, "sync"], capture_output=True, text=True)
            assert_succeeded(done)
        return {}

    jobs = [serve] * 5 + [wrap] * 6 + [sync] * 5
    with ThreadPoolExecutor(len(jobs)) as pool:
        captures = list(pool.map(lambda job, number: job(number), jobs, range(len(jobs))))
    for id, text in (each for captured in captures for each in captured.items()):
        assert cli("fetch", id).stdout == text
    assert requests_stored() == expected + 5 * rounds
    assert_intact()


@pytest.mark.skipif(os.name == "nt", reason="starts its processes by forking")
def test_kills_at_random_moments_of_sync_and_capture(home, tmp_path):
    chance, output, log = random.Random(7), tmp_path / "output", tmp_path / "log"
    session, acknowledged, lifetimes, killed, calls = ClaudeSession(home), {}, {}, 0, 0
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, KILLER, output], text=True, **pipes) as killer:
        while killed < KILLS:
            kind = chance.choice(["sync", "run"])
            text = noise(chance.random(), 100_000)
            log.write_text(text)
            for start in range(0, 40_000 if kind == "sync" else 0, 8000):
                session.bash("make", text[start : start + 8000])
                calls += 1
            arguments = ["sync"] if kind == "sync" else ["run", "--", "cat", str(log)]
            # Some run to their end, which shows how long one takes on this machine.
            spared = kind not in lifetimes or chance.random() < 0.1
            lifetime = None if spared else chance.uniform(0, lifetimes[kind])
            print(json.dumps([arguments, lifetime]), file=killer.stdin, flush=True)
            status, lived = json.loads(killer.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            killed += status != 0
            if spared:
                lifetimes[kind] = lived
            if id := stubbed_entry(output.read_text()):
                acknowledged[id] = text

    assert acknowledged
    for id, text in acknowledged.items():
        assert cli("fetch", id).stdout == text
    assert requests_stored() == calls
    assert query("SELECT count(*) FROM entries WHERE tool = 'Bash'") == [(2 * calls,)]
    assert_intact()


@pytest.mark.anyio
async def test_a_call_cancelled_at_any_moment_of_a_write(home):
    def batch(number):
        entry = Entry(f"{number:014x}", "s", 1, "user", "result", noise(number, 60_000))
        return Batch.of(Session("s", "test"), entry)

    chance, acknowledged = random.Random(3), set()
    async with open_store(load_settings()) as store:
        began = time.monotonic()
        await save(store, batch(0))
        took = time.monotonic() - began
        for number in range(1, 100):
            saving = asyncio.create_task(save(store, batch(number)))
            await asyncio.wait([saving], timeout=chance.uniform(0, took) * chance.random())
            if not saving.cancel():
                acknowledged.add(f"{number:014x}")
        await save(store, batch(100))
    assert len(acknowledged) < 99
    assert acknowledged <= {id for (id,) in query("SELECT id FROM entries")}
    assert_intact()


@pytest.mark.anyio
async def test_a_full_disk_loses_nothing_and_the_next_sync_catches_up(home):
    expected = write_history(home, sessions=1, calls=2)
    async with open_store(load_settings()) as store:
        await synced(store)
        # SQLite reports a file at this limit exactly as it reports a full disk.
        await store.write(lambda db: db.rows("PRAGMA max_page_count = 1"))
        more = write_history(home, sessions=5, calls=40)
        with pytest.raises(StoreError, match="disk is full"):
            await synced(store)
        assert await store.db.value("SELECT count(*) FROM requests") == expected
    assert await asyncio.to_thread(requests_stored) == expected + more
    assert_intact()


@pytest.mark.skipif(os.name == "nt", reason="limits the size of files with setrlimit")
def test_when_writes_fail_a_command_answers_from_what_is_stored_and_says_so(home):
    write_history(home, sessions=1, calls=2)
    cli("sync")
    write_history(home, sessions=5, calls=40)
    limited = ["sh", "-c", 'ulimit -f 200 && exec "$@"', "sh", *COMMAND]
    answer = subprocess.run([*limited, "usage"], capture_output=True, text=True, check=True).stdout
    assert re.search("Incomplete: .* not read yet. Cannot use the store", answer)
    assert "for 2 requests" in answer
    assert requests_stored() == 202
    assert_intact()

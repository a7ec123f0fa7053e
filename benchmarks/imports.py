"""Imports a corpus, round-trips it through export, and times refusals. Exits 1 on any difference.

python benchmarks/imports.py CORPUS
"""

import gzip
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import zipfile
from pathlib import Path

from harness import CTX_MCP, Home

from ctx_mcp.messages.lists import read_messages
from ctx_mcp.messages.thread import Thread

MEMORY_CAP = 1_500_000_000
MEGABYTE = 1_000_000
MESSAGE = b'{"role":"user","content":"a"},'


def check(what, is_right):
    print(f"{'ok' if is_right else 'DIFFERS'}: {what}")
    return is_right


def report(what, run):
    print(f"{what}: {run.seconds:.1f} s, {run.peak_mb:.0f} MB")


def records(export):
    return sorted(line for line in export.splitlines() if not line.startswith(b'{"session"'))


def corpus_checks(corpus, scratch):
    home, copy = Home(scratch), Home(scratch)
    run = home.ctx("import", corpus / "public", corpus / "current", "--json")
    read = json.loads(run.output)
    report(f"import of {read['files']} files, {read['bytes_read'] / MEGABYTE:.0f} MB", run)
    served = json.loads((corpus / "current" / "served-usage.json").read_text())["gemini"]
    for session, expected in served.items():
        totals = home.json("usage", session)["totals"]
        yield check("Gemini's usage", expected == {name: totals[name] for name in expected})
    for file in sorted(corpus.glob("current/gemini/tmp/*/tool-outputs/*/*")):
        yield check(file.name, home.ctx("fetch", file.stem).output == file.read_bytes())
    report("export", home.ctx("export", "-o", scratch / "all.jsonl"))
    copy.ctx("import", scratch / "all.jsonl")
    exported = records((scratch / "all.jsonl").read_bytes())
    yield check(
        f"round trip of {len(exported):,} rows", records(copy.ctx("export").output) == exported
    )


def large_export(scratch):
    text = " ".join(f"word{number}" for number in range(250))
    with (scratch / "conversations.json").open("w") as file:
        for chat in range(2500):
            messages = [
                {"uuid": str(n), "sender": "assistant" if n % 2 else "human", "text": text}
                for n in range(40)
            ]
            file.write("," if chat else "[")
            json.dump({"uuid": f"chat {chat}", "chat_messages": messages}, file)
        file.write("]")
        size = file.tell() / MEGABYTE
    report(f"a generated claude.ai export of {size:.0f} MB", Home(scratch).ctx("import", file.name))


def linking():
    turn = [
        {"role": "user", "content": "hello there " * 20},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "t", "name": "x", "input": {}}],
        },
        {"role": "tool", "tool_call_id": "t", "content": "x" * 2000},
        {"role": "assistant", "content": "ok"},
    ]
    seconds = timeit.repeat(
        lambda: read_messages(turn * 250, "s", Thread(), 1), number=1, repeat=31
    )
    print(f"1,000 messages to entries: {statistics.median(seconds) * 1000:.1f} ms")


def oversized_files(scratch):
    with (
        zipfile.ZipFile(scratch / "2.1 GB.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zip,
        zip.open("conversations.json", "w", force_zip64=True) as member,
    ):
        for _ in range(2100):
            member.write(b" " * MEGABYTE)
    yield scratch / "2.1 GB.zip"
    for name, opening, filling in [
        ("3 GB of one string", b'{"messages":"', b"x"),
        ("3 GB of spaces", b"[", b" "),
        ("3 GB of brackets", b"", b"["),
        ("3 GB of empty lists", b'{"messages":[', b"[],"),
        ("3 GB of messages", b"[", MESSAGE),
    ]:
        path = scratch / f"{name}.json.gz"
        part = gzip.compress(filling * (MEGABYTE // len(filling)))
        path.write_bytes(gzip.compress(opening) + part * 3000)
        yield path


def refused(path, scratch):
    began = time.perf_counter()
    ran = subprocess.run(
        [*CTX_MCP, "import", path],
        env=Home(scratch).environment,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP)),
    )
    said = ran.stderr.strip().replace(f"Cannot read {path}: ", "")
    took = time.perf_counter() - began
    return check(f"{path.name}, {took:.1f} s: {said}", ran.returncode == 1 and " over " in said)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        linking()
        large_export(scratch)
        outcomes = list(corpus_checks(Path(sys.argv[1]).resolve(), scratch))
        outcomes += [refused(path, scratch) for path in oversized_files(scratch)]
    sys.exit(not all(outcomes))

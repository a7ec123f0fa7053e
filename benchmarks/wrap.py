"""What `ctx-mcp wrap` and `ctx-mcp run` add in time and memory. POSIX only.

    python benchmarks/wrap.py CORPUS

Large outputs are the logs in CORPUS/outputs, repeated. The store is a temporary one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

# It answers at once, so that the relay's share is all that differs.
SERVER = """\
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    path = request["params"].get("path")
    text = open(path, errors="replace").read() if path else "x" * request["params"]["size"]
    result = {"content": [{"type": "text", "text": text}]}
    print(json.dumps({"id": request["id"], "result": result}))
"""


def start(prefix: list[str]) -> subprocess.Popen[bytes]:
    command = [*prefix, sys.executable, "-u", "-c", SERVER]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def call(server: subprocess.Popen[bytes], **params: object) -> float:
    """Milliseconds until the answer."""
    assert server.stdin and server.stdout
    request = {"id": 1, "method": "tools/call", "params": {"name": "read", **params}}
    line = json.dumps(request).encode() + b"\n"
    began = time.perf_counter()
    server.stdin.write(line)
    server.stdin.flush()
    answer = server.stdout.readline()
    took = (time.perf_counter() - began) * 1000
    assert b'"content"' in answer
    return took


def first_answer(prefix: list[str]) -> float:
    began = time.perf_counter()
    with start(prefix) as server:
        call(server, size=1)
        return (time.perf_counter() - began) * 1000


def measure_run(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main(corpus: Path, scratch: Path) -> None:
    program = [sys.executable, "-m", "ctx_mcp", "--db", str(scratch / "store.db")]
    wrap, run = [*program, "wrap", "--"], [*program, "run", "--"]
    logs = b"".join(path.read_bytes() for path in sorted((corpus / "outputs").glob("*.log")))
    (megabyte := scratch / "1.log").write_bytes(logs[:1_000_000])

    for megabytes in (0, 1, 50, 300):
        command = ["cat", *[str(megabyte)] * megabytes] if megabytes else ["echo", "hello"]
        seconds, peak = measure_run([*run, *command])
        print(f"run, {megabytes} MB of output: {seconds:.2f} s, {peak:.0f} MB of memory")

    bare_start, wrapped_start = (median(first_answer(p) for _ in range(7)) for p in ([], wrap))
    print(f"start to first answer: {bare_start:.0f} ms bare, {wrapped_start:.0f} ms wrapped")
    with start([]) as bare, start(wrap) as wrapped:

        def compare(name: str, times: int, **params: object) -> None:
            pairs = [(call(bare, **params), call(wrapped, **params)) for _ in range(times)]
            without, through = map(median, zip(*pairs, strict=True))
            print(f"{name}: {without:,.2f} ms bare, {through:,.2f} ms wrapped (medians)")

        for size in (100, 25_000):
            compare(f"a result of {size:,} characters", 2000, size=size)
        compare("a result of 1 MB", 9, path=str(megabyte))
        (scratch / "50.log").write_bytes(megabyte.read_bytes() * 50)
        compare("a result of 50 MB", 3, path=str(scratch / "50.log"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))

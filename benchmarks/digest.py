"""How often a digest keeps the cause of a failure, and how long it takes.

    python benchmarks/digest.py FOLDER...

Each folder holds logs and a `causes.tsv` of file names and the text that must be kept.
`failing_logs.py` makes such folders.
"""

import random
import sys
import time
from pathlib import Path

from failing_logs import noise

from ctx_mcp.text.digest import digest

ENTRY = "0" * 14
LOG_BYTES = 3_000_000


def score(folder: Path) -> bytes:
    """Print the folder's scores, and return all its logs."""
    rows = [row.split("\t") for row in (folder / "causes.tsv").read_text().splitlines()[1:]]
    logs = [(name, (folder / name).read_bytes(), cause) for name, cause in rows]
    print(folder)
    for budget in (2000, 330):
        missed = [name for name, log, cause in logs if cause not in digest(log, ENTRY, budget)]
        print(f"  digest of {budget}: {len(logs) - len(missed)} of {len(logs)}; missed:", *missed)
    ends = sum(cause.encode() in log[:1000] + log[-1000:] for _, log, cause in logs)
    print(f"  head and tail of 2000: {ends} of {len(logs)}")
    return b"".join(log for _, log, _ in logs)


def clock(name: str, log: bytes) -> None:
    log = (log * (LOG_BYTES // len(log) + 1))[:LOG_BYTES]
    times = []
    for _ in range(5):
        start = time.process_time()
        digest(log, ENTRY)
        times.append(time.process_time() - start)
    print(f"  3 MB of {name}: {sorted(times)[2] * 1000:.0f} ms of CPU")


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        clock("these logs", score(Path(folder)))
    print("Simulated logs")
    dice = random.Random(0)
    words = ["".join(dice.choices("ghijklmnopqrstuvwxyz", k=8)) for _ in range(70_000)]
    clock("build chatter", "\n".join(noise("tuning", 90_000, dice)).encode())
    clock(
        "distinct errors",
        "".join(f"src/{word}.c:12:5: error: '{word}' undeclared here\n" for word in words).encode(),
    )
    clock("numbers", "\n".join(map(str, range(500_000))).encode())

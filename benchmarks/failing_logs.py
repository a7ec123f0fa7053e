"""Make failing logs with real tools, for `benchmarks/digest.py` to score.

    python benchmarks/failing_logs.py FOLDER

Each case is a small project with one planted fault. The tool's real output is set between
simulated build steps. Both the project and those steps print harmless lines about errors.
FOLDER gets `tuning/` and `held-out/`, which share no fault and no harmless line. Cases whose tool
is not on PATH are left out.
"""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from faults import HELD_OUT, PROJECTS, TUNING

NOUNS = """account basket cache ledger mailer order parser queue router schema session tenant token
upload vendor widget worker invoice catalog gateway""".split()  # noqa: SIM905

ROUTINE = """\
INFO {a}.{b}: handled {n} items in {m} ms
Downloading {a}-{b} {m}.{n} ({n} kB)
copying build/lib/{a}/{b}.py -> dist/{a}
GET /api/{a}/{n} 200 {m}ms
[{m}/{n}] Generating {a}_{b}.h"""

HARMLESS = {
    "tuning": """\
ERROR {a}.{b}: connection reset by peer, retrying in {m} s
ERROR [{a}] request {n} to {b} was rejected with status 429
checking for {a}_error in -l{b}... no
Compiling {a}-error v0.{m}.{n}
gcc -Wall -Werror=format-security -c src/{a}/error_{b}.c
{a} lint: 0 errors, {m} warnings
WARNING: failed to read the {a} cache for {b}: No such file or directory
test_{a}_raises_error_on_{b} ... ok
Error: could not send {a} metrics for {b}
level=error msg="health probe failed" service={a} attempt={m}""",
    "held-out": """\
{a}_{b} ERROR Slow query took {n} ms on table {b}
[error] {a}: stale lock on {b} removed
installing /usr/include/{a}/{b}_errors.h
ValueError: bad {a} in row {n} of {b}.csv, row skipped
Validation of {a} finished with no errors
npm warn deprecated {a}-{b}@{m}.0.1: error handling moved to core
E0{m} {a}.go:{n}] Failed to watch {b}: context canceled
PASS {a}/{b} returns an error when the input is invalid
error_rate{{service="{a}"}} 0.00{n}
Unable to find image '{a}/{b}:latest' locally""",
}


def noise(name: str, count: int, dice: random.Random) -> list[str]:
    """Routine lines, with one in eight harmless and alarming."""
    alarming = dice.sample(HARMLESS[name].splitlines(), 7)
    return [
        dice.choice(alarming if dice.random() < 0.125 else ROUTINE.splitlines()).format(
            a=dice.choice(NOUNS),
            b=dice.choice(NOUNS),
            n=dice.randrange(1, 9999),
            m=dice.randrange(1, 99),
        )
        for _ in range(count)
    ]


def real_output(project: str, fault: str, chatter: list[str]) -> str | None:
    tool, command, files = PROJECTS[project]
    if not shutil.which(tool):
        return None
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {**files, "chatter.txt": "\n".join(chatter)}.items():
            path = Path(folder, name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(content.replace("FAULT", fault))
        ran = subprocess.run(
            command, shell=True, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    assert ran.returncode, f"{project} did not fail on {fault}"
    return ran.stdout.decode(errors="replace")


def make(folder: Path, name: str, cases: list[tuple[str, str, str]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    causes = ["file\ttext that a digest must keep"]
    for index, (project, fault, cause) in enumerate(cases):
        dice = random.Random(f"{name} {index}")
        output = real_output(project, fault, noise(name, 600, dice))
        if output is None:
            print(f"left out {project}: its tool is not on PATH")
            continue
        if cause not in output:
            print(f"left out {name} case {index}: this version of {project} words it otherwise")
            continue
        before, after = (noise(name, dice.randrange(100, 3000), dice) for _ in range(2))
        lines = [*before, *output.splitlines(), *after, "Process completed with exit code 1."]
        if index % 3 == 0:
            lines = [
                f"2026-03-01T10:{at // 600:02}:{at / 10 % 60:010.7f}Z {line}"
                for at, line in enumerate(lines)
            ]
        file = f"{index:02}-{project}.log"
        (folder / file).write_text("\n".join(lines) + "\n")
        causes.append(f"{file}\t{cause}")
    (folder / "causes.tsv").write_text("\n".join(causes) + "\n")


if __name__ == "__main__":
    for name, cases in (("tuning", TUNING), ("held-out", HELD_OUT)):
        make(Path(sys.argv[1], name), name, cases)

"""Makes docs/report.png from a made-up session. Needs `chromium` and `pngquant`.

python -m benchmarks.report_picture docs/report.png
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.usage.metered import MeteredSession, build_log

FILES = ("cart/totals.py", "cart/discounts.py", "api/checkout.py", "tests/test_checkout.py")


def write_sample(home: Path) -> str:
    session = MeteredSession(home, prompt=18_000, id="7c1e4b52-90d3-4f6a-b1c8-2e5d8a3f6b70")
    chance = random.Random(4)

    def work(prompt: str, steps: int) -> None:
        session.user(prompt)
        for _ in range(steps):
            arguments = {"file_path": chance.choice(FILES)}
            output = "x" * int(chance.lognormvariate(7.2, 0.8))
            session.tool("Read", arguments, output, thinking=chance.choice((0, 80, 400)))
            session.wait(seconds=25)

    work("Fix the flaky checkout tests", 14)
    session.bash("pytest -vv tests/checkout", build_log())
    work("Find the cause", 24)
    session.idle(47)
    work("Go on", 9)
    session.tool("mcp__ci__get_job_log", {"query": "job 4182"}, build_log(90_000))
    work("Does it fail there too?", 22)
    session.compact("s" * 16_000)
    work("Now the discounts", 12)
    session.bash("git diff main", build_log(60_000))
    work("Review it", 12)
    session.model, session.cached = "claude-sonnet-5-6", 0
    work("Write the changelog", 8)
    return session.id


def take_picture(target: Path, home: Path) -> None:
    page, shot = home / "report.html", home / "shot.png"
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "USERPROFILE": str(home)}
    browser = ("chromium", "--headless", "--no-sandbox", "--disable-background-networking")
    view = ("--hide-scrollbars", "--window-size=1120,1256", "--force-device-scale-factor=1.5")
    for command in (
        (sys.executable, "-m", "ctx_mcp", "report", write_sample(home), "-o", page),
        (*browser, *view, f"--screenshot={shot}", page.as_uri()),
        ("pngquant", "--force", "--output", target, shot),
    ):
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("target", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        take_picture(parser.parse_args().target, Path(folder))

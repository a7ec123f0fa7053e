"""Runs the product and its peers as users do, each with a scratch home and a clean environment."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mcp import Client, StdioServerParameters

CTX_MCP = [sys.executable, "-m", "ctx_mcp"]


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: bytes


def note_peaks(process, peaks, ended):
    """Each process's peak memory. `wait4` would give only the largest, and count ours in it."""
    while not ended.wait(0.1):
        with suppress(OSError, TypeError):
            tasks = Path(f"/proc/{process}/task").iterdir()
            children = [pid for task in tasks for pid in (task / "children").read_text().split()]
            for pid in (process, *children):
                status = Path(f"/proc/{pid}/status").read_text()
                peaks[pid] = int(re.search(r"VmHWM:\s*(\d+)", status)[1])


class Home:
    def __init__(self, parent: Path, **variables):
        self.path = Path(tempfile.mkdtemp(dir=parent))
        self.environment = {"HOME": str(self.path), "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        self.environment |= {name: str(value) for name, value in variables.items()}

    def run(self, *command) -> Run:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            env=self.environment,
            cwd=self.path,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=(errors := tempfile.TemporaryFile()),  # noqa: SIM115
        )
        ended, peaks = threading.Event(), {}
        threading.Thread(target=note_peaks, args=(process.pid, peaks, ended)).start()
        with process, errors:
            output = process.stdout.read()
            ended.set()
            status = process.wait()
            seconds = time.perf_counter() - began
            if status:
                errors.seek(0)
                raise RuntimeError(f"{command} failed: {errors.read().decode(errors='replace')}")
        return Run(seconds, sum(peaks.values()) * 1024 / 1e6, output)

    def ctx(self, *arguments) -> Run:
        return self.run(*CTX_MCP, *arguments)

    def json(self, *arguments):
        return json.loads(self.ctx(*arguments, "--json").output)

    @asynccontextmanager
    async def client(self, command=CTX_MCP, **options):
        program, *arguments = map(str, command)
        server = StdioServerParameters(
            command=program, args=arguments, env=self.environment, cwd=self.path
        )
        async with Client(server, **options) as client:
            yield client

    def megabytes(self) -> float:
        return sum(file.stat().st_size for file in self.path.rglob("*") if file.is_file()) / 1e6


async def ask(client, tool, **arguments) -> str:
    result = await client.call_tool(tool, arguments)
    text = "".join(part.text for part in result.content if part.type == "text")
    if result.is_error:
        raise RuntimeError(f"{tool}({arguments}) failed: {text}")
    return text

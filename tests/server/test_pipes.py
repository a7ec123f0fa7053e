import os
import sys

import anyio
import pytest

from ctx_mcp.server.pipes import Pipe, standard_pipes

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the SDK's streams serve there")


@pytest.mark.anyio
async def test_lines_larger_than_the_pipe_pass_whole_without_blocking_the_reader():
    lines = ["é" * 300_000, "", "short", "no line end"]
    reading, writing = os.pipe()

    async def send():
        await Pipe(writing).write("\n".join(lines))
        os.close(writing)

    async with anyio.create_task_group() as group:
        group.start_soon(send)
        assert [line async for line in Pipe(reading)] == lines
    os.close(reading)


def test_streams_that_are_files_are_left_to_the_sdk(capfd):
    with standard_pipes() as pipes:
        assert pipes == ()

"""Whatever is done to a real row, the file is read, and the rows around it are kept."""

import copy
import json
import shutil

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.clients import cli, cli_json
from tests.stores import assert_intact
from tests.transcripts import ClaudeSession, CodexThread

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from([2**63, -1, 1e308, "", "\ud800", "\0", "0001-01-01T00:00:00+23:00"])
    | st.sampled_from(["9999-12-31T23:59:59Z", "text", "tool_use", "tool_result", "image"])
    | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "content", "id"]), inner, max_size=3)
    ),
    max_leaves=4,
)


def sample_rows(home):
    session, thread = ClaudeSession(home), CodexThread(home)
    session.user([{"type": "text", "text": "go"}])
    session.assistant([{"type": "thinking", "thinking": "hm", "signature": "s"}])
    session.saved("make", b"log")
    session.tool("Read", {"file_path": "a"}, [{"type": "text", "text": "b"}])
    session.row("attachment", attachment={"type": "queued_command", "prompt": "also"})
    session.row("progress", data={"type": "agent_progress", "message": session.rows()[1]})
    session.compact()
    thread.user("go")
    call_id = thread.call("exec_command", {"cmd": "ls"})
    thread.executed("exec-1", "ls", "a")
    thread.output(call_id, [{"type": "input_text", "text": "a"}])
    thread.usage(record=False)
    thread.usage()
    thread.row("compacted", message="so far")
    return {session.path: session.rows(), thread.path: thread.rows()}


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(st.integers(0, 10_000), VALUES), min_size=10, max_size=30))
def test_damaged_rows_never_stop_a_sync(home, damages):
    for folder in home.iterdir():
        shutil.rmtree(folder)
    for path, rows in sample_rows(home).items():
        lines = []
        for place, value in damages:
            row = copy.deepcopy(rows[place % len(rows)])
            fields = list(places(row))
            container, key = fields[place // len(rows) % len(fields)]
            container[key] = value
            lines.append(json.dumps(row))
        path.write_text("\n".join([*lines, *map(json.dumps, rows)]) + "\n")
    cli("usage", "--group-by", "day")
    assert cli_json("sync")["problems"] == {}
    assert cli_json("usage")["totals"]["requests"] >= 3
    cli("sessions")
    assert_intact()

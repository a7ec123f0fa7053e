"""Whatever is wrong with the store, the model call succeeds, and the request goes out whole."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager

import pytest
from filelock import FileLock

from ctx_mcp.agent import CtxError
from ctx_mcp.agent.middleware import shut_down
from ctx_mcp.conversation import guard
from ctx_mcp.messages.blocks import blocks_of
from ctx_mcp.settings import load_settings, settings_path
from tests.agent.agents import (
    MODEL,
    answer,
    asking,
    fetch,
    output,
    query,
    read_file,
    stored_totals,
    texts,
    user,
)
from tests.agent.test_tool_runner import read, two_reads
from tests.clients import cli_json

HUGE = output(90_000)


def sent_results(api):
    blocks = (block for message in api.last["messages"] for block in blocks_of(message))
    return [block["content"] for block in blocks if block["type"] == "tool_result"]


@contextmanager
def failing_writes():
    query("CREATE TRIGGER broken BEFORE INSERT ON entries BEGIN SELECT raise(FAIL, 'full'); END")
    yield
    query("DROP TRIGGER broken")


@contextmanager
def held_by_another_process():
    with (
        pytest.MonkeyPatch.context() as patch,
        FileLock(f"{load_settings().store_path}.write-lock"),
    ):
        patch.setattr(guard, "WAIT_SECONDS", 0.2)
        yield


@pytest.fixture(params=["damaged", "no folder"])
def unusable(request, home):
    (home / "file").write_text("This is no database. " * 100)
    return home / "file" if request.param == "damaged" else home / "file" / "store.db"


@pytest.mark.parametrize("mode", ["pinned", "managed"])
def test_a_store_that_cannot_be_opened(api, start, unusable, mode, caplog):
    client, context = start(mode, db=unusable)
    messages = [user("Read them.")]
    for _ in range(3):
        read_file(api, client, context, messages, HUGE, thought="Hm")
    answer(api, client, context, messages)
    assert sent_results(api) == [HUGE] * 3
    assert api.served["cache_read_tokens"] > 0
    assert len(caplog.messages) == 2
    assert all(str(unusable) in message for message in caplog.messages)
    with pytest.raises(CtxError, match="store"):
        context.history()


def test_a_thread_goes_on_without_a_store(api, start, unusable):
    two_reads(api)
    start(db=unusable)[0].beta.messages.tool_runner(**asking("Go", tools=[read])).until_done()
    assert api.served["requests"] == 3


@pytest.mark.parametrize("outage", [failing_writes, held_by_another_process])
def test_an_outage_inside_a_turn_that_holds_thinking_loses_nothing(api, start, outage):
    client, context = start("managed")
    messages = [user("Read them.")]
    first, _ = [read_file(api, client, context, messages, HUGE, thought="Hm") for _ in range(2)]
    assert HUGE not in sent_results(api)
    with outage():
        for _ in range(2):
            read_file(api, client, context, messages, HUGE, thought="Hm")
        assert sent_results(api) == [HUGE] * 3
        assert "row 0 holds" in fetch(context, id=first["id"])["content"]
    assert len(context.history()) == 8
    read_file(api, client, context, messages, HUGE, thought="Hm")
    answer(api, client, context, messages)
    assert sent_results(api)[-1] != HUGE
    assert len(start()[1].history()) == 12
    assert stored_totals("chat") == api.served


@pytest.mark.parametrize("rollback", ["off", "pinned"])
def test_a_rollback_while_the_store_cannot_be_opened(api, start, unusable, monkeypatch, rollback):
    client, context = start("managed")
    messages = [user("Read them.")]
    for _ in range(3):
        read_file(api, client, context, messages, HUGE, thought="Hm")
    monkeypatch.setenv("CONTEXT_MANAGEMENT_MODE", rollback)
    for db in unusable, None:
        client, context = start("managed", db=db)
        read_file(api, client, context, messages, HUGE, thought="Hm")
        answer(api, client, context, messages)
        assert set(sent_results(api)) == {HUGE}
        messages.append(user("Again."))


def test_a_rollback_while_the_store_cannot_be_written(api, start):
    client, context = start("managed")
    messages = [user("Read them.")]
    for _ in range(3):
        read_file(api, client, context, messages, HUGE, thought="Hm")
    client, context = start("pinned")
    with failing_writes():
        read_file(api, client, context, messages, HUGE, thought="Hm")
        answer(api, client, context, messages)
    assert sent_results(api) == [HUGE] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="A folder in use cannot be deleted there.")
def test_a_program_whose_folder_was_deleted_is_recorded(start, home, monkeypatch):
    (home / "gone").mkdir()
    monkeypatch.chdir(home / "gone")
    (home / "gone").rmdir()
    client, context = start()
    client.messages.create(**asking("Hi"))
    assert texts(context.history()) == ["Hi", "Done."]


def test_an_excluded_project_is_neither_stored_nor_shortened(api, start, home, caplog):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f"exclude_projects = ['{home}']")
    client, context = start("managed")
    messages = [user("Read it.")]
    read_file(api, client, context, messages, HUGE, thought="Hm")
    answer(api, client, context, messages)
    assert sent_results(api) == [HUGE]
    assert query("SELECT * FROM entries") == query("SELECT * FROM session_state") == []
    assert "exclude_projects" in caplog.text


def test_what_the_store_could_not_take_is_written_at_exit(api, start):
    client, context = start()
    assert context.history() == []
    with failing_writes():
        client.messages.create(**asking("Hi"))
    shut_down()
    assert texts(start()[1].history()) == ["Hi", "Done."]


ENDINGS = {
    "at once": "ask(); os._exit(0)",
    "with a stream open": "stream = ask(stream=True); [next(stream) for _ in range(4)]",
    "in a child": """
        client.middleware[0].history()
        if hasattr(os, "fork") and os.fork():
            os.wait()
        else:
            ask()
    """,
    "after its main thread": """
        def late():
            threading.main_thread().join()
            ask()
        threading.Thread(target=late).start()
    """,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_process_ends_quietly_with_nothing_lost(api, ending):
    program = f"""
        import functools, os, threading
        from anthropic import Anthropic
        from ctx_mcp.agent import ContextMiddleware
        client = Anthropic(base_url="{api.url}", api_key="x", middleware=[ContextMiddleware("s")])
        ask = functools.partial(client.messages.create, **{asking("Hi")})
    """
    code = textwrap.dedent(program) + textwrap.dedent(ENDINGS[ending])
    run = subprocess.run(
        [sys.executable, "-W", "ignore:This process", "-c", code],
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert (run.returncode, run.stderr) == (0, "")
    assert [group["key"] for group in cli_json("usage", "s")["groups"]] == [MODEL]
    assert query("SELECT kind FROM entries") == [("user",), ("assistant",)]

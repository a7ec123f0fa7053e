"""An agent outlives its store, its settings, and a `forget`."""

import json
import os
import re
import shutil

import pytest

from ctx_mcp.settings import load_settings
from tests.agent.agents import answer, fetch, output, read_file, texts, user
from tests.capture.commands import configure
from tests.clients import cli
from tests.stores import query


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps open files in place")
def test_every_id_that_is_sent_fetches_after_the_store_is_deleted(api, start):
    client, context = start("managed")
    messages = [user("Read it.")]
    read_file(api, client, context, messages, output(90_000), thought="Hm")
    answer(api, client, context, messages)
    shutil.rmtree(load_settings().store_path.parent)
    answer(api, client, context, [*context.history(), user("And now?")])
    [id] = set(re.findall(r"\b[0-9a-f]{14}\b", json.dumps(api.last["messages"][2])))
    assert "row 2000" in fetch(context, id=id, grep="row 2000")["content"]
    assert cli("fetch", id).stdout == output(90_000)


def test_an_exclusion_stops_a_running_agent_from_storing(api, start, home):
    client, context = start()
    answer(api, client, context, messages := [user("One.")])
    before = query("SELECT id FROM entries")
    configure(f"exclude_projects = ['{home}']")
    answer(api, client, context, [*messages, user("Two.")])
    assert query("SELECT id FROM entries") == before


def test_a_restarted_agent_does_not_restore_a_forgotten_history(api, start):
    answer(api, *start(), messages := [user("The safe opens with quince.")])
    cli("forget", "chat", "--yes")
    client, context = start()
    answer(api, client, context, [*messages, user("Next.")], "Yes.")
    assert texts(context.history()) == ["Next.", "Yes."]
    assert "quince" not in cli("export").stdout


def test_a_forgotten_session_can_be_begun_again_with_the_same_words(api, start):
    answer(api, *start(), [user("Hello.")])
    cli("forget", "chat", "--yes")
    client, context = start()
    answer(api, client, context, [user("Hello.")])
    assert texts(context.history()) == ["Hello.", "Done."]


def test_a_trimmed_history_does_not_restore_what_was_forgotten(api, start):
    client, context = start()
    messages = []
    for turn in range(3):
        messages.append(user(f"Secret {turn} is quince."))
        answer(api, client, context, messages, f"Noted quince {turn}.")
    cli("forget", "chat", "--yes")
    for turn in range(3):
        sent = [*messages[-4:], user(f"Question {turn}.")]
        answer(api, client, context, sent, f"Answer {turn}.")
        messages += sent[-2:]
    exported = cli("export").stdout
    assert "quince" not in exported
    assert all(f"Question {turn}" in exported and f"Answer {turn}" in exported for turn in range(3))

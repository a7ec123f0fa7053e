"""A relay outlives its store and its settings."""

import os
import shutil

import pytest

from ctx_mcp.settings import load_settings
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import configure
from tests.clients import cli
from tests.stores import contents


def result(word):
    return {"content": [{"type": "text", "text": f"{word} " * 9000}]}


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps open files in place")
def test_a_result_reaches_the_store_that_replaces_a_deleted_one(start_relay):
    wire = start_relay()
    wire.call(result("quince"))
    (folder := load_settings().store_path.parent).rename(gone := folder.with_name("gone"))
    shutil.rmtree(gone, ignore_errors=True)
    id = stubbed_entry(wire.call(result("medlar"))["content"][0]["text"])
    assert cli("fetch", id).stdout == "medlar " * 9000


def test_an_exclusion_stops_a_running_relay_from_storing(start_relay, home):
    wire = start_relay()
    assert wire.call(result("quince")) != result("quince")
    configure(f"exclude_projects = ['{home}']")
    assert wire.call(result("medlar")) == result("medlar")
    wire.finish()
    assert b"medlar" not in contents()

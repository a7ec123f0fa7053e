"""A store that a release wrote opens whole, and carries on."""

import json
import shutil

import msgspec
import pytest

from ctx_mcp.context.plan import State
from ctx_mcp.settings import load_settings
from ctx_mcp.text.stub import stubbed_entry
from tests.agent.agents import COUNTS, answer, fetch, output, user
from tests.clients import cli, cli_json
from tests.messages_api.prompt import canonical
from tests.released.archives import RELEASES, unpacked
from tests.stores import assert_intact, contents, query


@pytest.fixture(params=RELEASES)
def facts(request, home, tmp_path):
    """Makes the scratch home the release's, and gives what the release said of it."""
    folder = unpacked(request.param, tmp_path)
    facts = json.loads((folder / "facts.json").read_text())
    shutil.move(folder / "home/.local/share/ctx-mcp/store.db", folder)
    shutil.copytree(folder / "home", home, dirs_exist_ok=True)
    store = load_settings().store_path
    store.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(folder / "store.db", store)
    for (path,) in query("SELECT path FROM files"):
        moved = home / path.decode().removeprefix(facts["home"] + "/")
        query("UPDATE files SET path = ? WHERE path = ?", bytes(moved), path)
    return facts


def records(export):
    """Without the costs, which follow the price table, and without what later formats added."""
    rows = [json.loads(line, object_hook=_filled) for line in export.splitlines()]
    for row in rows:
        row.get("request", {}).pop("cost_usd", None)
        row.get("session", {}).pop("repository", None)
    return rows


def _filled(fields):
    return {name: value for name, value in fields.items() if value is not None}


def hits(text):
    return cli_json("search", "--scope", "all", text)["hits"]


def test_it_is_whole_without_the_hosts_files(home, facts):
    for host in (".claude", ".codex", ".gemini"):
        shutil.rmtree(home / host)
    assert records(cli("export").stdout) == records(facts["export"])
    totals = cli_json("usage")["totals"]
    assert [totals[name] for name in COUNTS] == [facts["totals"][name] for name in COUNTS]
    assert cli("fetch", hits("object 5000")[0]["id"]).stdout == output(90_000, "object")
    assert cli("fetch", stubbed_entry(facts["stub"])).stdout.split() == [*map(str, range(5000))]
    assert_intact()


def test_each_transcript_is_read_on_from_where_the_release_stopped(home, facts):
    for name, rows in facts["pending"].items():
        with (home / name).open("ab") as transcript:
            transcript.write(rows.encode())
    assert cli_json("sync")["bytes_read"] == sum(map(len, facts["pending"].values()))
    assert records(cli("export").stdout) == records(facts["export_after_pending"])


def test_the_files_that_an_older_reader_read_are_read_again_once(facts):
    assert cli_json("sync")["bytes_read_again"] > 0
    assert cli_json("sync")["bytes_read_again"] == 0
    assert records(cli("export").stdout) == records(facts["export"])
    assert b"gooseberry" not in contents()
    assert_intact()


def test_reading_every_file_again_adds_nothing_and_brings_nothing_back(home, facts):
    for transcript in home.rglob("*.jsonl"):
        transcript.touch()
    assert cli_json("sync")["files"] == 5
    assert records(cli("export").stdout) == records(facts["export"])
    assert b"gooseberry" not in contents()


def test_what_the_release_indexed_can_be_forgotten(facts):
    assert hits("quince") and hits("medlar")
    cli("forget", "claude", "--yes")
    assert b"quince" not in contents() and b"medlar" not in contents()
    # The index compresses its words, so a leftover one may not show in the file's bytes.
    assert not query("SELECT term FROM search_words WHERE term IN ('quinc', 'medlar')")
    assert_intact()


def test_the_planners_state_loses_no_field(facts):
    saved = [value for (value,) in query("SELECT value FROM session_state WHERE name LIKE 'plan%'")]
    assert all(any(f'"{name}"'.encode() in each for each in saved) for name in ("rent", "slack"))
    for each in saved:
        assert msgspec.json.encode(msgspec.json.decode(each, type=State)) == each


def test_a_managed_conversation_goes_on_with_the_same_prefix(facts, api, start):
    before = canonical(facts["last_request"]["messages"])
    assert "[ctx-mcp log]" in json.dumps(before)
    client, context = start("managed", session="managed")
    history = context.history()
    answer(api, client, context, [*history, user("And now?")])
    assert canonical(api.last["messages"][: len(before)]) == before
    assert output(4_000, "file0") in fetch(context, id=history[1]["content"][0]["id"])["content"]

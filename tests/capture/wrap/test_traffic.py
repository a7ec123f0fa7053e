"""The relay, on the wire."""

import json

from ctx_mcp.capture.wrap.results import seen_bytes
from ctx_mcp.text.stub import stubbed_entry
from tests.capture.commands import configure, ctx_mcp, file_size_limit, posix_only

BIG = "".join(f"línea {n}\n" for n in range(9000))
IMAGE = {"type": "image", "mimeType": "image/png", "data": "QUJD" * 50_000}


def text(content):
    return {"content": [{"type": "text", "text": content}]}


def stored(stub):
    return ctx_mcp("fetch", stubbed_entry(stub)).stdout.decode()


def test_everything_else_passes_byte_for_byte(start_relay):
    wire = start_relay()
    for line in (
        b'{ "jsonrpc":"2.0",  "method":"notifications/progress", "x-new": [1.0, 1e999] }\r\n',
        b'{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"slow"}}\n',
        b'{"jsonrpc":"2.0","id":"7","result":{"content":[{"type":"text","text":"%s"}]}}\n'
        % (b"another id " * 9000),
        b'{"jsonrpc":"2.0","id":7,"error":{"code":-1,"message":"%s"}}\n' % (b"long " * 9000),
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":{}}}\n',
        b'{"id":8,"method":"tools/call","params":3}\n',
        b'{ "id":8, "result":{"content":"not a list"}}\n',
        b"not JSON \xff \x1a\n",
        b"[]\n",
        b"[" * 100_000 + b"\n",
        b"\n",
    ):
        assert wire.exchange(line) == line
    assert wire.finish() == ""


def test_results_pass_up_to_the_threshold_and_media_at_any_size(start_relay):
    wire = start_relay()
    media = {"content": [IMAGE], "structuredContent": {"content": [IMAGE]}}
    escaped_twin = text("\n" * 29_000) | {"structuredContent": {"content": "\n" * 29_000}}
    for result in (text("é" * 30_000), media, escaped_twin):
        assert wire.call(result) == result
    assert wire.ask("resources/read", {}, text(BIG)) == text(BIG)
    assert stubbed_entry(wire.call(text("é" * 30_001))["content"][0]["text"])


def test_a_large_result_keeps_all_but_its_text(start_relay):
    resource = {"type": "resource", "resource": {"uri": "file:///a", "text": "embedded"}}
    first = {"type": "text", "text": BIG, "annotations": {"priority": 1}}
    rest = {"isError": True, "_meta": {"a": 1}, "x-new": 2}
    short = start_relay().call({"content": [first, IMAGE, resource], **rest})
    stub = short["content"][0]["text"]
    assert short == {"content": [first | {"text": stub}, IMAGE], **rest}
    assert stored(stub) == BIG + "\n==> file:///a <==\nembedded"


def test_a_lone_resource_keeps_its_address_and_is_stored_as_it_is(start_relay):
    about = {"uri": "file:///a", "mimeType": "text/plain"}
    whole = {"type": "resource", "resource": about | {"text": BIG}}
    [block] = start_relay().call({"content": [whole]})["content"]
    assert stored(block["resource"].pop("text")) == BIG
    assert block == {"type": "resource", "resource": about}


def test_text_nested_too_deep_to_parse_does_not_stop_the_relay(start_relay):
    wire, small = start_relay(), text("[" * 20_000) | {"structuredContent": {"lines": 1}}
    assert wire.call(small) == small
    assert stored(wire.call(small | text("[" * 40_000))["content"][0]["text"]) == "[" * 40_000
    assert wire.finish() == ""


def test_a_call_that_cannot_be_counted_costs_one_warning(start_relay):
    wire = start_relay()
    assert wire.call(text("fine"), tool="\ud83d") == text("fine")
    assert wire.finish().startswith("ctx-mcp: calls are not being counted")
    assert wire.process.returncode == 0


def test_a_structured_twin_is_stored_once_and_keeps_its_short_fields(start_relay):
    short = start_relay().call(text(BIG) | {"structuredContent": {"body": BIG, "status": 200}})
    [block] = short["content"]
    assert short["structuredContent"] == {"body": block["text"], "status": 200}
    assert stored(block["text"]) == BIG


def test_structured_content_that_says_more_than_the_text_is_stored_too(start_relay):
    wire, rows = start_relay(), {"rows": list(range(20_000))}
    short = wire.call(text("20,000 rows") | {"structuredContent": rows})
    assert "structuredContent" not in short
    assert json.loads(stored(short["content"][0]["text"])) == rows
    assert short["content"][1]["text"] == "20,000 rows"
    both = wire.call(text(BIG) | {"structuredContent": rows})["content"]
    assert [stored(block["text"]) for block in both] == [BIG, json.dumps(rows)]


def test_a_list_sent_both_as_blocks_and_as_structure_is_counted_once():
    listed = {"result": ["an item"] * 100}
    result = {"content": text("an item")["content"] * 100, "structuredContent": listed}
    assert seen_bytes(result) == len(json.dumps(listed))


def test_half_a_character_does_not_stop_a_result_being_stored(start_relay):
    stub = start_relay().call(text(BIG + "\ud83d"))["content"][0]["text"]
    assert ctx_mcp("fetch", stubbed_entry(stub)).stdout == BIG.encode() + b"\xed\xa0\xbd"


def test_results_in_a_batch_and_of_a_task_are_shortened(start_relay):
    wire = start_relay()
    reply = json.dumps([{"id": 1, "result": text(BIG)}, {"id": 2, "result": {}}]) + "\n"
    batch = [{"id": 1, "method": "tools/call", "reply": reply}, {"id": 2, "method": "ping"}]
    large, ping = json.loads(wire.exchange(json.dumps(batch).encode() + b"\n"))
    assert stubbed_entry(large["result"]["content"][0]["text"])
    assert ping == {"id": 2, "result": {}}
    assert wire.call({"task": {"taskId": "t"}}) == {"task": {"taskId": "t"}}
    assert stubbed_entry(wire.ask("tasks/result", {"taskId": "t"}, text(BIG))["content"][0]["text"])


def test_the_fetch_tool_is_listed_once_unless_the_host_has_it(start_relay):
    def names(wire, params, *tools):
        listing = wire.ask("tools/list", params, {"tools": [{"name": name} for name in tools]})
        return [tool["name"] for tool in listing["tools"]]

    wire = start_relay()
    assert names(wire, {}, "a") == ["a", "fetch_full_result"]
    assert names(wire, {"cursor": "2"}, "b", "fetch_full_result") == ["b"]
    assert wire.call(text(BIG), "fetch_full_result") == text(BIG)
    assert names(start_relay("--no-fetch-tool"), {}, "a") == ["a"]


def test_what_a_wrapped_fetch_tool_returns_is_not_shortened(start_relay):
    assert start_relay("--no-fetch-tool").call(text(BIG), "fetch_full_result") == text(BIG)


def test_with_nowhere_to_write_the_whole_result_arrives(start_relay, home):
    (home / "file").touch()
    wire = start_relay("--db", str(home / "file" / "store.db"))
    assert wire.call(text(BIG)) == text(BIG)
    assert "passed on whole" in wire.finish()
    assert wire.process.returncode == 0


@posix_only
def test_with_the_disk_full_the_whole_result_arrives(start_relay):
    wire = start_relay(preexec_fn=file_size_limit(20_000))
    assert wire.call(text(BIG)) == text(BIG)
    assert "passed on whole" in wire.finish()


def test_in_an_excluded_project_nothing_is_stored(start_relay, tmp_path):
    (project := tmp_path / "secret").mkdir()
    configure(f"exclude_projects = ['{project}']")
    wire = start_relay(cwd=project)
    assert wire.call(text(BIG)) == text(BIG)
    assert wire.finish() == ""
    assert not list(tmp_path.rglob("store.db*"))


def test_the_servers_last_words_and_exit_status_are_passed_on(start_relay):
    wire = start_relay(
        server="import sys; print('bye'); print('why', file=sys.stderr); sys.exit(9)"
    )
    assert wire.process.wait(30) == 9
    assert [said.strip() for said in wire.process.communicate()] == [b"bye", b"why"]


def test_an_answer_still_arrives_after_the_host_has_sent_its_last_request(start_relay):
    request = {"id": 1, "method": "tools/call", "reply": json.dumps({"id": 1, "result": text(BIG)})}
    answer, _ = start_relay().process.communicate(json.dumps(request).encode() + b"\n", timeout=30)
    assert stubbed_entry(answer.decode())

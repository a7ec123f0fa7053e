import asyncio
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctx_mcp.pricing import Rates, Tariff
from ctx_mcp.records import Batch, Request, Session, Usage
from ctx_mcp.settings import load_settings
from ctx_mcp.store.contexts import ContextItem
from ctx_mcp.store.save import save
from ctx_mcp.store.store import open_store
from ctx_mcp.usage.attribution import attribute, charge_of
from tests.clients import cli, cli_json
from tests.transcripts import START, ClaudeSession, CodexThread, claude_usage
from tests.usage.metered import MeteredSession, build_log, planted

# claude-opus-5-6, per token.
READ, WRITE = 0.2e-6, 5e-6


def explained(session, *options):
    report = cli_json("usage", session.id, "--explain", *options)
    found = report["explanation"]
    found["by_key"] = {part["key"]: part["cost_usd"] for part in found["parts"]}
    assert sum(found["by_key"].values()) == pytest.approx(report["totals"]["cost_usd"], abs=1e-9)
    return found


@pytest.mark.parametrize("bytes_per_token", [2.2, 3.5, 5])
def test_a_result_pays_for_one_write_and_a_read_in_each_later_request(home, bytes_per_token):
    session, _ = planted(home, bytes_per_token=bytes_per_token)
    found = explained(session)
    log, tokens = found["costliest"][0], len(build_log()) / bytes_per_token
    assert (log["tool"], log["label"], log["requests"]) == ("Bash", "make all", 16)
    assert log["tokens"] == pytest.approx(tokens, rel=0.005)
    assert log["cost_usd"] == pytest.approx(tokens * (WRITE + 15 * READ), rel=0.005)
    assert found["by_key"]["prompt"] == pytest.approx(12_000 * (WRITE + 21 * READ), rel=0.005)
    assert cli("fetch", log["id"]).stdout == build_log()


def test_a_saved_output_is_charged_for_its_stub_alone(home):
    session = MeteredSession(home)
    session.user("Build")
    session.saved("make", build_log().encode())
    session.bash("ls", "x" * 4000)
    session.assistant("Done.")
    assert [each["label"] for each in explained(session)["costliest"][:2]] == ["ls", "make"]


def test_omitted_thinking_is_not_blamed_on_the_result_beside_it(home):
    session = MeteredSession(home)
    session.user("Think")
    session.bash("ls", "x" * 3500, thinking=9000)
    session.assistant("Done.")
    thinking, result = explained(session)["costliest"][:2]
    assert (thinking["kind"], result["kind"]) == ("thinking", "result")
    assert thinking["tokens"] == pytest.approx(9000, abs=100)
    assert result["tokens"] == pytest.approx(1000, abs=100)


def test_an_image_takes_the_growth_that_text_does_not_explain(home):
    session = MeteredSession(home)
    session.user("Look")
    source = {"type": "base64", "media_type": "image/png", "data": "A" * 7000}
    session.tool("Read", {"file_path": "shot.png"}, [{"type": "image", "source": source}])
    session.assistant("A cat.")
    image = explained(session)["costliest"][0]
    assert (image["label"], image["seen_bytes"]) == ("shot.png", 0)
    assert image["tokens"] == pytest.approx(2000, abs=100)


def test_growth_without_an_entry_is_called_so(home):
    session = MeteredSession(home)
    session.user("Go")
    session.work(1)
    session.context += 20_000
    session.assistant("Done.")
    found = explained(session)
    assert found["by_key"]["unrecorded"] == pytest.approx(20_000 * WRITE, rel=0.02)
    assert found["costliest"][0]["tokens"] < 300


def test_a_compaction_ends_the_charges_for_what_it_removed(home):
    session = MeteredSession(home)
    session.user("Go")
    session.bash("make all", build_log())
    session.work(3)
    session.compact("s" * 14_000)
    session.work(8)
    log, summary = explained(session)["costliest"][:2]
    assert (log["requests"], summary["kind"], summary["requests"]) == (3, "summary", 8)


def test_a_rewind_ends_the_charges_for_the_abandoned_branch(home):
    session = MeteredSession(home)
    session.user("Go")
    session.bash("cat notes", "n" * 35_000)
    session.assistant("Read.")
    point = session.parent, session.context, session.cached
    session.user("Build")
    session.bash("make all", build_log())
    session.assistant("Built.")
    session.parent, session.context, session.cached = point
    session.user("No, test")
    session.work(5)
    found = explained(session)
    carried = {each["label"]: each["requests"] for each in found["costliest"]}
    assert (carried["make all"], carried["cat notes"]) == (1, 8)
    assert found["rebuilds"] == []


def test_a_subagent_has_a_context_and_a_cache_of_its_own(home):
    session = MeteredSession(home)
    session.user("Go")
    session.work(2)
    agent = MeteredSession(home, id=session.id, agent="a1", start=session.clock, prompt=4000)
    agent.user("Build it")
    agent.bash("make all", build_log())
    agent.work(2)
    session.work(6)
    found = explained(session)
    log = found["costliest"][0]
    assert (log["name"], log["requests"]) == ("Bash result in a subagent", 2)
    assert found["rebuilds"] == []


@pytest.mark.parametrize("says_whose", [True, False])
def test_a_fork_pays_for_carrying_what_it_inherited_but_not_for_writing_it(home, says_whose):
    parent = MeteredSession(home, bytes_per_token=2.5)
    parent.user("Go")
    parent.bash("make all", build_log())
    parent.assistant("Built.")
    fork = parent.fork(says_whose=says_whose)
    fork.user("And now?")
    fork.assistant("This.", claude_usage(input=0, read=parent.cached, write_5m=30))
    log = explained(fork)["costliest"][0]
    assert (log["label"], log["requests"]) == ("make all", 1)
    assert log["cost_usd"] == pytest.approx(80_000 * READ, rel=0.01)


def test_a_span_of_time_charges_only_its_own_requests(home):
    session, _ = planted(home)
    found = explained(session, "--since", (START + timedelta(minutes=20)).isoformat())
    assert found["costliest"][0]["requests"] == 5
    assert [each["cause"] for each in found["rebuilds"]] == ["idle"]


def test_codex_pays_the_input_price_where_claude_pays_for_a_write(home):
    thread = CodexThread(home)
    thread.user("Build")
    call = thread.call("exec_command", {"cmd": "make all"})
    thread.usage(input=9000, output=20)
    thread.output(call, build_log(35_000))
    thread.message("assistant", "Built.")
    thread.usage(input=19_000, cached=8960)
    thread.wait(hours=2)
    thread.user("Again")
    thread.message("assistant", "Done.")
    thread.usage(input=19_030)
    found = explained(thread)
    assert found["costliest"][0]["label"] == "make all"
    (rebuild,) = found["rebuilds"]
    assert (rebuild["tokens"], rebuild["cause"]) == (19_000, "idle")


def test_counts_that_do_not_fit_the_text_still_add_up_and_are_pointed_out(home):
    session = ClaudeSession(home)
    session.user("Go")
    session.bash("make all", build_log())
    session.assistant("Done.")
    session.user("Thanks")
    session.assistant("Welcome.")
    found = explained(session)
    assert "make all" in [each["label"] for each in found["costliest"][:2]]
    assert "too few" in found["notes"][0]


def test_a_result_that_the_host_cut_on_sending_takes_nothing_from_earlier_ones(home):
    session = MeteredSession(home)
    session.user("Go")
    session.bash("cat notes", "n" * 70_000)
    session.bash("make all", build_log())
    session.context -= session.count(build_log()) - 10_000
    session.assistant("Done.")
    notes, log = explained(session)["costliest"][:2]
    assert log["tokens"] == pytest.approx(10_000, rel=0.01)
    assert notes["cost_usd"] == pytest.approx(20_000 * (WRITE + READ), rel=0.01)


def test_without_a_price_there_are_shares_and_no_dollars(home):
    session = MeteredSession(home)
    session.model = "house-model"
    session.user("Go")
    session.bash("make all", build_log())
    session.assistant("Done.")
    found = cli_json("usage", session.id, "--explain")["explanation"]
    assert {part["cost_usd"] for part in found["parts"]} == {None}
    assert sum(part["share"] for part in found["parts"]) == pytest.approx(1, abs=1e-5)
    assert found["costliest"][0]["label"] == "make all"
    assert "$" not in cli("usage", session.id, "--explain").stdout


def test_billed_listed_and_unpriced_requests_add_up_together():
    session, usage = Session("mixed", "agent"), Usage(input=1000, output=100)
    batch = Batch.of(session)
    batch.requests = [
        Request("billed", "mixed", 1, "house-model", usage, billed_usd=0.3),
        Request("no counts", "mixed", 2, "house-model", Usage(), billed_usd=0.05),
        Request("unpriced", "mixed", 3, "house-model", usage),
        Request("title", "mixed", 1_790_000_000_000, "claude-opus-5-6", usage, purpose="title"),
    ]

    async def stored():
        async with open_store(load_settings()) as store:
            await save(store, batch)

    asyncio.run(stored())
    parts = {"prompt": 0.2, "output": 0.1, "unrecorded": 0.05, "side": 0.006}
    assert explained(session)["by_key"] == pytest.approx(parts)


TARIFF = Tariff((Rates(3, 0.3, 3.75, 6, 15, 0.01), Rates(6, 0.6, 7.5, 12, 22, 0.01, 200_000)))
counts = st.sampled_from([0, 0, 1, 900, 5000, 40_000, 150_000])
names = st.sampled_from([None, *"abcdefghij"])
any_items = st.dictionaries(
    st.sampled_from("abcdefgh"),
    st.tuples(
        names, st.sampled_from(["result", "thinking", "call", "summary"]), counts, st.booleans()
    ),
)
any_request = st.builds(
    Request,
    id=st.just(""),
    session=st.just("s"),
    at=st.integers(0, 10**7),
    model=st.sampled_from(["claude", "gpt", "unpriced"]),
    usage=st.builds(Usage, counts, counts, counts, counts, counts, st.integers(0, 2)),
    after=names,
    agent=st.sampled_from(["", "", "a"]),
    purpose=st.sampled_from(["", "", "", "compaction"]),
    billed_usd=st.sampled_from([None, None, 0.0, 0.5]),
)


@settings(max_examples=300, deadline=None, database=None)
@given(any_items, st.lists(any_request, max_size=8))
def test_any_records_add_up_to_their_bill_with_no_negative_part(shapes, requests):
    items = {id: ContextItem(id, up, kind, None, *rest) for id, (up, kind, *rest) in shapes.items()}
    charges = {}
    for number, request in enumerate(requests):
        tariff = None if request.model == "unpriced" else TARIFF
        listed = tariff and tariff.cost(request.usage)
        request.id = str(number)
        request.cost_usd = listed if request.billed_usd is None else request.billed_usd
        charges[request.id] = charge_of(request, tariff, in_dollars=True)
    ledger = attribute("s", requests, items, charges)
    bill = sum(request.cost_usd or 0 for request in requests)
    assert sum(ledger.parts.values()) == pytest.approx(bill, abs=1e-9)
    assert min(ledger.parts.values(), default=0) > -1e-9

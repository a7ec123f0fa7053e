import pytest

from ctx_mcp.context.breakpoints import pin_system, pin_tail
from ctx_mcp.context.cache import bill
from ctx_mcp.context.models import traits
from ctx_mcp.context.prompt import as_read
from ctx_mcp.records import Usage
from tests.context.conversations import assistant, call, request, result, thought, user

MINUTE = 60_000
FIRST = pin_tail(request(user("go")))


def usage(*sends, tokens=2000):
    """Of the last of several (body, minute) pairs, with every block of the same size."""
    cache = {}
    for body, minute in sends:
        billed, cache = bill(body, as_read(body)[0], cache, minute * MINUTE, lambda _: tokens)
    return billed


def test_a_longer_request_reads_the_last_and_writes_the_rest():
    second = pin_tail(request(user("go"), assistant("ok"), user("on")))
    assert usage((FIRST, 0), (second, 1)) == Usage(cache_read=2000, cache_write_5m=4000)


def test_an_entry_lasts_five_minutes_from_its_last_use():
    assert usage((FIRST, 0), (FIRST, 4), (FIRST, 8)).cache_read == 2000
    assert usage((FIRST, 0), (FIRST, 6)).cache_read == 0


def test_each_part_is_billed_and_kept_by_its_own_ttl():
    body = pin_tail(pin_system(request(user("go"), system="Rules."), "1h"))
    assert usage((body, 0)) == Usage(cache_write_1h=2000, cache_write_5m=2000)
    assert usage((body, 0), (body, 30)) == Usage(cache_read=2000, cache_write_5m=2000)


def test_a_short_prefix_is_not_cached():
    assert usage((FIRST, 0), (FIRST, 1), tokens=1000) == Usage(input=1000)


@pytest.mark.parametrize(("added", "read"), [(19, 2000), (20, 0)])
def test_a_marker_looks_back_twenty_positions(added, read):
    second = pin_tail(request(user("go", *["more"] * added)))
    assert usage((FIRST, 0), (second, 1)).cache_read == read


def test_parallel_calls_share_a_position():
    names = [str(number) for number in range(30)]
    second = request(user("go"), assistant(*map(call, names)), user(*map(result, names)))
    assert usage((FIRST, 0), (pin_tail(second), 1)).cache_read == 2000


@pytest.mark.parametrize("change", [{"model": "claude-opus-5"}, {"tool_choice": {"type": "any"}}])
def test_a_changed_setting_misses(change):
    assert usage((FIRST, 0), (FIRST | change, 1)).cache_read == 0


@pytest.mark.parametrize(("model", "blocks"), [("claude-sonnet-4-5", 3), ("claude-sonnet-4-6", 4)])
def test_older_models_discard_a_finished_turns_thinking(model, blocks):
    body = request(user("go"), assistant(thought("t"), "ok"), user("on"), model=model)
    assert usage((body, 0)).input == blocks * 2000


@pytest.mark.parametrize(
    ("model", "binds", "minimum"),
    [
        ("claude-3-5-haiku-20241022", False, 2048),
        ("claude-sonnet-4-20250514", False, 1024),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", False, 4096),
        ("claude-fable-5", False, 512),
        ("claude-fable-5-1", True, 512),
        ("anthropic/claude-sonnet-5.5", True, 512),
        ("claude-opus-6", True, 512),
        ("llama3", False, 1024),
    ],
)
def test_a_model_is_known_by_any_of_its_names(model, binds, minimum):
    assert (traits(model).binds_thinking, traits(model).minimum_cached) == (binds, minimum)

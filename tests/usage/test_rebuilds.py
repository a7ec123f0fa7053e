import pytest

from tests.clients import cli_json
from tests.transcripts import ClaudeSession, claude_usage
from tests.usage.metered import MeteredSession, build_log


def begun(home, **details):
    session = MeteredSession(home, **details)
    session.user("Go")
    session.bash("make all", build_log(70_000))
    session.work(2)
    return session


def explanation(session):
    return cli_json("usage", session.id, "--explain")["explanation"]


def switch_model(session):
    session.model, session.cached = "claude-sonnet-5-6", 0


def drop_results(session):
    session.context, session.cached = session.context - 10_000, session.prompt


@pytest.mark.parametrize(
    ("event", "cause", "detail"),
    [
        (lambda session: session.idle(47), "idle", "47 min gap; the cache lasts 5 min"),
        (switch_model, "model change", "claude-opus-5-6 to claude-sonnet-5-6"),
        (lambda session: (session.idle(90), switch_model(session)), "idle", "1 h 30 min gap"),
        (lambda session: session.compact("s" * 14_000), "compaction", "context went from 32,"),
        (lambda session: setattr(session, "cached", 9000), "changed prefix", "first 9,000 tokens"),
        (drop_results, "changed prefix", "earlier content was dropped"),
        (lambda session: setattr(session, "cached", 0), "unknown", "4 s after the last request"),
    ],
)
def test_each_cause_is_told_apart(home, event, cause, detail):
    session = begun(home)
    event(session)
    session.work(3)
    (rebuild,) = explanation(session)["rebuilds"]
    assert rebuild["cause"] == cause
    assert detail in rebuild["detail"]


def test_the_extra_cost_is_the_write_less_the_read_that_it_replaced(home):
    session = begun(home)
    lost = session.cached
    session.idle(6)
    session.work(1)
    (rebuild,) = explanation(session)["rebuilds"]
    assert rebuild["tokens"] == lost
    assert rebuild["cost_usd"] == pytest.approx(lost * (5 - 0.2) / 1e6)


@pytest.mark.parametrize(("minutes", "cause"), [(20, "unknown"), (61, "idle")])
def test_a_gap_is_blamed_only_past_the_lifetime_that_was_paid_for(home, minutes, cause):
    session = begun(home, ttl="1h")
    session.idle(minutes)
    session.work(1)
    assert [each["cause"] for each in explanation(session)["rebuilds"]] == [cause]


def test_a_gap_that_the_cache_survived_is_no_rebuild(home):
    session = begun(home)
    session.wait(hours=3)
    session.work(1)
    assert explanation(session)["rebuilds"] == []


def test_a_session_that_never_caches_has_no_rebuilds_but_is_told_to_cache(home):
    session = ClaudeSession(home)
    for _ in range(4):
        session.user("Again")
        session.assistant("Yes.", claude_usage(input=20_000))
    found = explanation(session)
    assert found["rebuilds"] == []
    assert found["actions"][0]["advice"] == "Turn on prompt caching."
    assert found["actions"][0]["cost_usd"] == pytest.approx(3 * 20_000 * 3.8e-6, rel=0.01)

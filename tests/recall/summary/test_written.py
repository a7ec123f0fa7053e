import json

import pytest

from ctx_mcp.settings import settings_path
from tests.clients import cli_json
from tests.messages_api.server import MessagesApi, say
from tests.recall.summary.sessions import GOAL, begin, summary

MODEL = "claude-haiku-4-5"


@pytest.fixture
def api(monkeypatch):
    with MessagesApi() as api:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        yield api


@pytest.fixture
def session(home, api):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text(f'summary_model = "{MODEL}"')
    return begin(home)


def sent(api):
    """The material of the requests since the last look."""
    texts = [request.body["messages"][0]["content"] for request in api.received]
    api.received.clear()
    return texts


def test_a_key_alone_spends_nothing(home, api):
    assert GOAL in summary(begin(home))
    assert not api.received


def test_the_model_writes_and_the_users_rules_are_quoted(session, api):
    session.user("Never edit vendor/.")
    api.script.append([say("The export is half done.")])
    text = summary(session)
    assert f"Written by {MODEL}" in text
    assert "- Turn 1: Never edit vendor/." in text
    assert text.endswith("The export is half done.")


def test_only_new_messages_are_paid_for(session, api):
    api.script.extend([say(each)] for each in ("First notes.", "More notes.", "Both."))
    assert summary(session) == summary(session)
    assert len(sent(api)) == 1
    session.assistant("The header row is written.")
    assert summary(session).endswith("Both.")
    new, combined = sent(api)
    assert json.loads(new) | {"id": ""} == {
        "turn": 1,
        "id": "",
        "from": "assistant",
        "text": "The header row is written.",
    }
    assert GOAL not in new + combined
    assert combined.index("First notes.") < combined.index("More notes.")


def test_a_long_session_goes_in_chunks_and_a_failed_one_alone_is_sent_again(session, api):
    for number in range(50):
        session.assistant(f"Part {number}. " + "word " * 1100)
    api.failures.append(400)
    assert "Made offline" in summary(session)
    sent(api)
    assert "Written by" in summary(session)
    again, combined = sent(api)
    assert len(again) < 130_000
    assert combined.count("<notes>") == 3


def test_notes_on_a_rewound_branch_are_dropped(session, api):
    session.assistant("Which way?")
    fork = session.parent
    session.user("With pandas.")
    api.script.append([say("They chose pandas.")])
    summary(session)
    sent(api)
    session.parent = fork
    session.user("With the csv module.")
    assert "pandas" not in summary(session) + "".join(sent(api))


def test_its_cost_is_recorded(session, api):
    summary(session)
    usage = cli_json("usage", session.id, "--group-by", "subagent")
    assert "main (summary)" in json.dumps(usage["groups"])
    assert usage["totals"]["requests"] == 1
    assert usage["totals"]["input_tokens"] == api.served["input_tokens"] > 0
    assert usage["totals"]["cost_usd"] > 0


def test_credentials_are_not_sent_and_a_long_reply_is_cut(session, api):
    session.bash("env", "TOKEN=ghp_" + "a1" * 18)
    api.script.extend([[say("word " * 2000)]] * 2)
    assert len(summary(session, "--max-tokens", 200).encode()) <= 700
    assert "ghp_" not in "".join(sent(api))


@pytest.mark.parametrize("trouble", ["refused", "empty", "slow", "no key"])
def test_any_failure_gives_the_offline_summary_and_says_so(session, api, monkeypatch, trouble):
    if trouble == "refused":
        api.failures.append(401)
    elif trouble == "empty":
        api.script.append([])
    elif trouble == "slow":
        monkeypatch.setattr("ctx_mcp.recall.summary.model._PATIENCE_SECONDS", 0)
    else:
        monkeypatch.delenv("ANTHROPIC_API_KEY")
    text = summary(session)
    assert f"Made offline, since {MODEL} wrote none: " in text
    assert GOAL in text

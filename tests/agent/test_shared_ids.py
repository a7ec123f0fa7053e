from types import SimpleNamespace

import pytest

from tests.agent.agents import asking, query, user


@pytest.mark.parametrize("sessions", [("a", "a", "a"), ("a", "b", "c")])
def test_each_call_counts_though_a_relay_gives_all_one_id(api, start, monkeypatch, sessions):
    monkeypatch.setattr("tests.messages_api.server.uuid4", lambda: SimpleNamespace(hex="a" * 32))
    for session, words in zip(sessions, ["Hi", "Hi", "Any rye today?"], strict=True):
        client, _ = start(session=session)
        client.messages.create(**asking(user(words)))
    served = (3, api.served["output_tokens"])
    assert query("SELECT count(*), sum(output) FROM requests") == [served]

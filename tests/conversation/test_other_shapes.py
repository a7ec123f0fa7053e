"""What `record_messages` takes from other APIs, and `prepare_context` makes of it."""

import pytest
from anthropic.types import MessageParam
from pydantic import TypeAdapter

from tests.agent.agents import entry_count, query
from tests.clients import connected
from tests.conversation.test_agent_tools import Agent, agent, send
from tests.exports import assistant, completion, user
from tests.messages import samples
from tests.messages.samples import PDF, PNG, REDACTED, SAMPLES, SIGNED, text
from tests.messages_api import rules

__all__ = ["agent"]
pytestmark = pytest.mark.anyio

MESSAGE = TypeAdapter(MessageParam)


def blocks(request, *types):
    found = (block for message in request["messages"] for block in message["content"])
    return [block for block in found if block["type"] in types]


def as_the_sdk_reads(value):
    """Its types check lists only as they are iterated, and leave out unknown fields."""
    if isinstance(value, dict):
        return {name: as_the_sdk_reads(each) for name, each in value.items()}
    return value if isinstance(value, str | int | None) else list(map(as_the_sdk_reads, value))


@pytest.mark.parametrize("mode", ["off", "managed"])
@pytest.mark.parametrize("name", SAMPLES)
async def test_each_shape_becomes_a_request_that_the_api_accepts(agent, name, mode):
    await agent.record(*SAMPLES[name], user("Thanks"))
    async with connected() as restarted:
        request = await Agent(restarted).prepare(mode=mode)
    rules.check_messages(request["messages"])
    rules.check_pairing(request["messages"])
    for message in request["messages"]:
        assert as_the_sdk_reads(MESSAGE.validate_python(message)) == message
    assert any("quince" in str(result) for result in blocks(request, "tool_result"))
    assert "quince" in await agent.tools.text("search_history", query="quinc", session="job")


@pytest.mark.parametrize("name", SAMPLES)
async def test_one_message_at_a_time_is_the_same_as_all_at_once(agent, name):
    for message in SAMPLES[name]:
        answer = await agent.record(message)
        count = entry_count()
        assert await agent.record(message) == answer | {"added": 0}
    assert await agent.record(*SAMPLES[name]) == answer | {"added": 0}
    assert entry_count() == count


async def test_the_ai_sdks_files_and_results(agent):
    await agent.record(*samples.AI_SDK)
    request = await agent.prepare(mode="off")
    image = {"type": "base64", "media_type": "image/png", "data": PNG}
    assert request["messages"][0]["content"] == [
        text("Any rye?"),
        {"type": "image", "source": image},
        {"type": "document", "source": image | {"media_type": "application/pdf", "data": PDF}},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "rye"}},
        text("[Left out, since this API cannot take it: a.wav]"),
    ]
    assert blocks(request, "thinking") == [SIGNED]
    assert [(each["content"], "is_error" in each) for each in blocks(request, "tool_result")] == [
        ('[{"title":"Rye"}]', False),
        ([text("quince\nloaf"), {"type": "image", "source": image}], False),
        ("The user denied this call. Reason: Too dear", True),
    ]


@pytest.mark.parametrize("word", ["medlar", "damson", "sloe", "bullace", "rowan", "loquat"])
async def test_responses_items_without_a_call_id_are_searchable(agent, api, word):
    await agent.record(*samples.RESPONSES, user("Thanks"))
    found = await agent.tools.text("search_history", query=word[:-1], session="job")
    assert word in found
    request = await agent.prepare()
    assert "system" not in request
    send(api, request)


@pytest.mark.parametrize("name", ["litellm", "litellm-no-summary"])
async def test_litellms_signed_thinking_comes_back(agent, name):
    await agent.record(*SAMPLES[name][:3])
    assert (await agent.prepare(mode="off"))["messages"][1]["content"][:2] == [SIGNED, REDACTED]


async def test_langchains_calls_failures_and_model(agent):
    await agent.record(*samples.LANGCHAIN_DICTS)
    request = await agent.prepare(mode="off", model=None)
    [call], [result] = blocks(request, "tool_use"), blocks(request, "tool_result")
    assert (call["input"], result["is_error"]) == ({"item": "rye"}, True)
    assert (request["model"], blocks(request, "thinking")) == ("claude-sonnet-4-5", [SIGNED])


@pytest.mark.parametrize("order", [1, -1])
async def test_a_history_goes_on_with_or_without_its_hosted_calls(agent, order):
    bare = [samples.RESPONSES[1], samples.RESPONSES[-1]]
    first, second = [bare, samples.RESPONSES][::order]
    await agent.record(*first)
    before = (await agent.prepare(mode="off"))["messages"]
    await agent.record(*second, user("Thanks"))
    assert (await agent.prepare(mode="off"))["messages"] == [*before, user([text("Thanks")])]
    assert query("SELECT count(*) FROM requests") == [(1,)]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"type": "UserMessage", "content": "Hi", "source": "me"}, "'UserMessage' is not known"),
        ({"type": "user", "id": "msg_1", "text": "Hi"}, "'user' is not known"),
        ({"role": "user", "text": "Hi"}, "`text`"),
        (assistant("Hi", toolCalls=[{"name": "stock"}]), "`toolCalls`"),
        (user([{"saying": {"text": "Hi"}}]), "saying"),
        ({"kind": "request", "parts": [{"content": "Hi"}]}, "no role"),
        (assistant("Hi", usage={"tokens_in": 5, "tokens_out": 1}), "`tokens_in`"),
        (assistant("Hi", usage={"sent": 5, "service_tier": "standard"}), "`sent`"),
        (assistant("Hi", usage={"total_input": 5}), "`total_input`"),
        (assistant("Hi", usage={"input_tokens": 5, "generated": 1}), "`generated`"),
        (assistant("Hi", usage={"input": 5, "output": 1, "cache": {"read": 9}}), "`cache`"),
    ],
)
async def test_what_is_half_understood_is_refused(agent, message, cause):
    assert cause in await agent.tools.error("record_messages", session="job", messages=[message])


@pytest.mark.parametrize("inputs", [(100, 200, 300), (100, 100, 100)])
@pytest.mark.parametrize("answers", ["ABC", "AAA"])
async def test_replies_that_share_an_id_each_count_once(agent, inputs, answers):
    history = []
    for number, (answer, tokens) in enumerate(zip(answers, inputs, strict=True)):
        history += [user(f"Question {number}"), completion(answer, prompt_tokens=tokens)]
        for _ in range(2):
            await agent.record(*history[-2:])
    await agent.record(*history)
    await agent.record(*history, session="copy")
    await agent.record(user("Other"), completion("D", prompt_tokens=7), session="other")
    assert query("SELECT count(*), sum(input) FROM requests") == [(4, sum(inputs) + 7)]

"""One short conversation in each shape that agent frameworks write."""

from tests.exports import assistant, user

PNG = "iVBORw0KGgoAAAANSUhEUg=="
PDF = "JVBERi0xLjQ="
SIGNED = {"type": "thinking", "thinking": "Count them.", "signature": "c2lnbmVk"}
REDACTED = {"type": "redacted_thinking", "data": "aGlkZGVu"}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def ai_call(id, **fields):
    return {"type": "tool-call", "toolCallId": id, "toolName": "stock", "input": {}, **fields}


def ai_result(id, **output):
    return {"type": "tool-result", "toolCallId": id, "toolName": "stock", "output": output}


def tool(*content):
    return {"role": "tool", "content": list(content)}


AI_SDK = [
    user(
        [
            text("Any rye?", providerOptions={"openai": {}}),
            {"type": "image", "image": PNG},
            {"type": "file", "data": PDF, "mediaType": "application/pdf"},
            {"type": "file", "data": "cnll", "mediaType": "text/csv"},
            {"type": "file", "data": "UklGRg==", "mediaType": "audio/wav", "filename": "a.wav"},
        ]
    ),
    assistant(
        [
            {
                "type": "reasoning",
                "text": "Count them.",
                "providerOptions": {"anthropic": {"signature": "c2lnbmVk"}},
            },
            ai_call("own"),
            ai_call("hosted", providerExecuted=True),
            ai_result("hosted", type="json", value=[{"title": "Rye"}]),
            text("Looking."),
        ]
    ),
    tool(
        ai_result(
            "own",
            type="content",
            value=[text("quince\nloaf"), {"type": "media", "data": PNG, "mediaType": "image/png"}],
        )
    ),
    assistant([ai_call("asked"), {"type": "tool-approval-request", "approvalId": "a"}]),
    tool(
        {"type": "tool-approval-response", "approvalId": "a", "approved": False},
        ai_result("asked", type="execution-denied", reason="Too dear"),
    ),
    assistant([text("Three.")]),
]

UI = [
    {"id": "u", "role": "user", "parts": [text("Any rye?")]},
    {
        "id": "a",
        "role": "assistant",
        "metadata": {"usage": {"inputTokens": 100, "outputTokens": 9}},
        "parts": [
            {"type": "source-url", "url": "https://example.com/rye"},
            {
                "type": "tool-sell",
                "toolCallId": "c",
                "state": "output-denied",
                "input": {},
                "approval": {"approved": False, "reason": "No quince"},
            },
            {"type": "step-start"},
            text("Three."),
        ],
    },
]

RESPONSES = [
    {"type": "mcp_list_tools", "id": "mcpl_1", "tools": [{"name": "medlar"}]},
    user("Any rye?"),
    {"type": "web_search_call", "id": "ws_1", "action": {"query": "damson"}},
    {
        "type": "mcp_call",
        "id": "mcp_1",
        "server_label": "shop",
        "name": "stock",
        "arguments": '{"item": "rye"}',
        "output": "quince",
    },
    {
        "type": "code_interpreter_call",
        "id": "ci_1",
        "code": "print(sloe)",
        "outputs": [{"type": "logs", "logs": "bullace"}],
    },
    {"type": "file_search_call", "id": "fs_1", "queries": ["q"], "results": [{"text": "rowan"}]},
    {"type": "image_generation_call", "id": "ig_1", "revised_prompt": "mulberry", "result": PNG},
    {"type": "hologram", "id": "holo_1", "scene": "loquat"},
    {
        "type": "message",
        **assistant([{"type": "output_text", "text": "Three."}]),
        "usage": {"input_tokens": 100, "output_tokens": 9},
    },
]

_CALL = {"id": "c", "function": {"name": "stock", "arguments": "{}"}}


def litellm(**fields):
    return [
        user("Any rye?"),
        assistant(None, tool_calls=[_CALL], thinking_blocks=[SIGNED, REDACTED], **fields),
        {"role": "tool", "tool_call_id": "c", "content": "quince"},
        assistant("Three.", usage={"prompt_tokens": 100, "completion_tokens": 9}),
    ]


def _langchain(type, content, **fields):
    return {"type": type, "content": content, "additional_kwargs": {}, **fields}


LANGCHAIN = [
    _langchain("system", "You sell bread."),
    _langchain(
        "human",
        [text("Any rye?", id="lc_1"), {"type": "image", "base64": PNG, "mime_type": "image/png"}],
    ),
    _langchain(
        "ai",
        [SIGNED | {"index": 0}, {"type": "tool_use", "id": "c", "name": "stock", "input": {}}],
        tool_calls=[{"type": "tool_call", "id": "c", "name": "stock", "args": {"item": "rye"}}],
        response_metadata={"model_name": "claude-sonnet-4-5"},
        usage_metadata={
            "input_tokens": 100,
            "output_tokens": 9,
            "input_token_details": {"cache_read": 60, "cache_creation": 10},
        },
    ),
    _langchain("tool", "quince", tool_call_id="c", status="error"),
    _langchain("ai", "Three."),
]
LANGCHAIN_DICTS = [{"type": each["type"], "data": each} for each in LANGCHAIN]
LANGCHAIN_DUMPD = [
    {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": each}
    for name, each in zip(
        ["SystemMessage", "HumanMessage", "AIMessageChunk", "ToolMessage", "AIMessage"],
        LANGCHAIN,
        strict=True,
    )
]

CONVERSE = [
    user([{"text": "Any rye?"}, {"cachePoint": {"type": "default"}}]),
    {
        "output": {
            "message": assistant([{"toolUse": {"toolUseId": "c", "name": "stock", "input": {}}}])
        },
        "stopReason": "tool_use",
        "usage": {"inputTokens": 100, "outputTokens": 9},
    },
    user([{"toolResult": {"toolUseId": "c", "content": [{"text": "quince"}]}}]),
    assistant([{"text": "Three."}]),
]

GEMINI = [
    {"role": "user", "parts": [{"text": "Any rye?"}]},
    {
        "role": "model",
        "parts": [{"text": "Hm", "thought": True}, {"functionCall": {"name": "stock"}}],
        "usageMetadata": {
            "promptTokenCount": 100,
            "candidatesTokenCount": 5,
            "thoughtsTokenCount": 4,
        },
    },
    {"role": "user", "parts": [{"functionResponse": {"name": "stock", "response": "quince"}}]},
    {"role": "model", "parts": [{"text": "Three."}]},
]

OLLAMA = [
    user("Any rye?", images=[PNG]),
    {
        "message": assistant("", thinking="Hm", tool_calls=[{"function": {"name": "stock"}}]),
        "prompt_eval_count": 100,
        "eval_count": 9,
    },
    {"role": "tool", "tool_name": "stock", "content": "quince"},
    assistant("Three."),
]

AGENTS_SDK = [
    user("Any rye?"),
    {"type": "function_call", "callId": "c", "name": "stock", "arguments": "{}"},
    {"type": "function_call_result", "callId": "c", "output": text("quince")},
    assistant("Three.", usage={"inputTokens": 100, "outputTokens": 9}),
]


def _pi(id, **fields):
    return {"type": "message", "id": id, "parentId": None, "timestamp": 1_780_000_000, **fields}


def _pi_usage(input, output):
    return {"input": input, "output": output, "cacheRead": 20, "cost": {"total": 0.5}}


PI = [
    {"type": "session", "id": "one", "cwd": "/srv/bakery"},
    _pi("1", type="model_change"),
    _pi("2", message=user([text("Any rye?")])),
    _pi(
        "3",
        message=assistant(
            [{"type": "toolCall", "id": "c", "name": "stock", "arguments": {}}],
            model="claude-sonnet-4-5",
            usage=_pi_usage(40, 5),
        ),
    ),
    _pi("4", message={"role": "toolResult", "toolCallId": "c", "content": [text("quince")]}),
    _pi("5", message=assistant([text("Three.")])),
    _pi("6", type="compaction", summary="Rye was counted.", usage=_pi_usage(20, 4)),
]

SAMPLES = {
    "ai-sdk": AI_SDK,
    "ui": UI,
    "responses": RESPONSES,
    "litellm": litellm(reasoning_content="Count them."),
    "litellm-no-summary": litellm(),
    "langchain": LANGCHAIN,
    "langchain-dicts": LANGCHAIN_DICTS,
    "langchain-dumpd": LANGCHAIN_DUMPD,
    "converse": CONVERSE,
    "gemini": GEMINI,
    "ollama": OLLAMA,
    "agents-sdk": AGENTS_SDK,
    "pi": PI[2:],
}

"""The `usage` object of Anthropic's API, as requests."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from ctx_mcp.records import Request, Usage

Count = Annotated[int, Meta(ge=0, le=10**12)] | None

# The top-level counts leave these iterations out.
_BILLED_APART = {"compaction": "compaction", "advisor_message": "advisor"}


class _CacheCreation(Struct):
    ephemeral_5m_input_tokens: Count = None
    ephemeral_1h_input_tokens: Count = None


class _ServerToolUse(Struct):
    web_search_requests: Count = None


class _Tokens(Struct):
    input_tokens: Count = None
    output_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    cache_creation: _CacheCreation | None = None
    server_tool_use: _ServerToolUse | None = None

    def usage(self) -> Usage:
        split = self.cache_creation or _CacheCreation()
        for_an_hour = split.ephemeral_1h_input_tokens or 0
        written = self.cache_creation_input_tokens
        if written is None:
            written = for_an_hour + (split.ephemeral_5m_input_tokens or 0)
        return Usage(
            input=self.input_tokens or 0,
            cache_read=self.cache_read_input_tokens or 0,
            cache_write_5m=max(written - for_an_hour, 0),
            cache_write_1h=min(for_an_hour, written),
            output=self.output_tokens or 0,
            web_searches=(self.server_tool_use or _ServerToolUse()).web_search_requests or 0,
        )


class _Iteration(_Tokens):
    type: str = "message"
    model: str | None = None


class AnthropicUsage(_Tokens):
    service_tier: str | None = None
    speed: str | None = None
    inference_geo: str | None = None
    iterations: list[_Iteration] | None = None

    def requests(
        self, id: str, session: str, at: int, model: str, after: str | None, agent: str = ""
    ) -> list[Request]:
        """The request itself, then the work that the server billed apart from it."""
        request = Request(id, session, at, model, self.usage(), after, agent)
        request.tier, request.speed = self.service_tier or "", self.speed or ""
        request.region = self.inference_geo or ""
        return [request] + [
            replace(
                request,
                id=f"{id}#{number}",
                model=iteration.model or model,
                usage=iteration.usage(),
                purpose=_BILLED_APART[iteration.type],
            )
            for number, iteration in enumerate(self.iterations or ())
            if iteration.type in _BILLED_APART
        ]

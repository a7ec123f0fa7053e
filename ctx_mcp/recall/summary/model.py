"""Calls the model named in `summary_model`, and records what each call cost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ctx_mcp.errors import CtxError
from ctx_mcp.messages.usage import AnthropicUsage
from ctx_mcp.records import Batch, Session, now
from ctx_mcp.store.save import save
from ctx_mcp.store.store import Store
from ctx_mcp.text.masking import mask

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic

PURPOSE = "summary"

_PATIENCE_SECONDS = 55
"""For a whole summary. Codex gives up on a tool after a minute."""
_WORDS_PER_TOKEN = 0.4
"""Low, because ids and paths are dear, and an answer over its limit loses its end."""


class ModelError(CtxError):
    """Its message completes the sentence "The model wrote no summary: …"."""


class _Block(Struct):
    text: str = ""


class _Reply(Struct):
    id: str
    model: str
    content: list[_Block]
    usage: AnthropicUsage
    stop_reason: str | None = None


class Model(Struct):
    client: "AsyncAnthropic"
    store: Store
    session: Session

    async def write(self, task: str, material: str, max_tokens: int) -> str:
        reply = await self._ask(task, material, max_tokens)
        requests = reply.usage.requests(reply.id, self.session.id, now(), reply.model, None)
        for request in requests:
            request.purpose = PURPOSE
        await save(self.store, Batch({self.session.id: self.session}, requests=requests))
        text = "".join(block.text for block in reply.content).strip()
        if not text or reply.stop_reason == "refusal":
            raise ModelError(f"it stopped with {reply.stop_reason}")
        return mask(text)

    async def _ask(self, task: str, material: str, max_tokens: int) -> _Reply:
        from anthropic import AnthropicError

        try:
            response = await self.client.messages.with_raw_response.create(
                model=self.store.settings.summary_model,
                # Room for models that think first.
                max_tokens=max_tokens + 2000,
                system=f"{task} Write at most {int(max_tokens * _WORDS_PER_TOKEN)} words.",
                messages=[{"role": "user", "content": material}],
            )
            return msgspec.json.decode(await response.http_response.aread(), type=_Reply)
        except AnthropicError as error:
            raise ModelError(str(error)) from error
        except msgspec.DecodeError as error:
            raise ModelError("the reply was not a message") from error
        except TypeError as error:  # How the SDK reports that it has no credentials.
            raise ModelError("ANTHROPIC_API_KEY is not set where ctx-mcp runs") from error


@asynccontextmanager
async def connect(store: Store, session: Session) -> AsyncIterator[Model]:
    # The import takes a second, during which the server should go on answering.
    anthropic = await asyncio.to_thread(import_module, "anthropic")
    try:
        async with (
            asyncio.timeout(_PATIENCE_SECONDS),
            anthropic.AsyncAnthropic(max_retries=1, timeout=_PATIENCE_SECONDS) as client,
        ):
            yield Model(client, store, session)
    except TimeoutError as error:
        raise ModelError(f"it took over {_PATIENCE_SECONDS} seconds") from error
    except anthropic.AnthropicError as error:
        raise ModelError(str(error)) from error

"""Streamable HTTP, for agents on other machines. Whoever has the token has the whole store."""

import os
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ctx_mcp.errors import CtxError
from ctx_mcp.settings import Settings

TOKEN_VARIABLE = "CTX_MCP_TOKEN"
MAX_REQUEST_BYTES = 32_000_000
"""Anthropic's API has the same limit. `record_messages` may be sent a whole conversation."""

_SHORTEST_TOKEN = 16
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SHUTDOWN_SECONDS = 5


def bearer_token(settings: Settings) -> tuple[str, str]:
    """The token and where it is kept: the environment, or else a file made on first use."""
    source, token = f"${TOKEN_VARIABLE}", os.environ.get(TOKEN_VARIABLE)
    if token is None:
        file = settings.store_path.with_name(f"{settings.store_path.name}.token")
        source, token = str(file), _token_in(file)
    if len(token) < _SHORTEST_TOKEN:
        raise CtxError(f"The token in {source} needs at least {_SHORTEST_TOKEN} characters.")
    return token, source


def http_app(server: Server[None], token: str, host_names: Sequence[str] = ()) -> ASGIApp:
    """`host_names` are the names that clients may reach the server by, besides loopback's."""
    names = [in_url(name) for name in (*_LOOPBACK, *host_names)]
    hosts = [*names, *(f"{name}:*" for name in names)]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    app = server.streamable_http_app(
        # Clients cap a streamed event at 1 MiB, which an image or a prepared request can pass.
        json_response=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
    )

    # The SDK's own check is for OAuth, and would advertise an authorization server.
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = dict(scope.get("headers", ())).get(b"authorization", b"").partition(b" ")
        allowed = scheme.lower() == b"bearer" and secrets.compare_digest(given, token.encode())
        if allowed or scope["type"] == "lifespan":
            await app(scope, receive, send)
        else:
            advice = "Send the server's token as `Authorization: Bearer TOKEN`."
            refusal = PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guarded


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CtxError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port."
        ) from error
    # Accepted sockets inherit this option. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_http(app: ASGIApp, listener: socket.socket) -> None:
    config = uvicorn.Config(
        app, log_level="warning", ws="none", timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    await uvicorn.Server(config).serve([listener])


def in_url(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host


def _token_in(file: Path) -> str:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with open(descriptor, "w", encoding="ascii") as new:
                new.write(secrets.token_urlsafe(32))
        return file.read_text("utf-8-sig").strip()
    except OSError as error:
        raise CtxError(f"Cannot keep a token in {file}: {error}. Set {TOKEN_VARIABLE}.") from error

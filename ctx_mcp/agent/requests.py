"""Reading and rewriting the SDK's request."""

import copy

from anthropic import APIRequest

from ctx_mcp.context.plan import Plan

_BETAS = "anthropic-beta"


def asks_model(request: APIRequest) -> bool:
    """Whether the request creates a message. Token counting and batches have other paths."""
    is_create = request.method.lower() == "post" and request.path == "/v1/messages"
    return is_create and isinstance(request.json, dict)


def call_key(request: APIRequest) -> str:
    """A key that is the same for every retry of a call."""
    return str(request.options.idempotency_key)


def as_planned(request: APIRequest, plan: Plan) -> APIRequest:
    if plan.body is request.json:
        return request
    headers = dict(request.headers)
    if plan.betas:
        name = next((name for name in headers if name.lower() == _BETAS), _BETAS)
        given = headers.get(name)
        own = given.replace(",", " ").split() if isinstance(given, str) else []
        headers[name] = ",".join(dict.fromkeys([*own, *plan.betas]))
    # `APIRequest.copy` would copy the whole history, which takes longer than the rest of a step.
    bodiless = copy.copy(request)
    bodiless.options = copy.copy(request.options)
    bodiless.options.json_data = None
    return bodiless.copy(body=plan.body, headers=headers)

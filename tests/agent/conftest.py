from contextlib import ExitStack

import pytest

from ctx_mcp.agent import ContextMiddleware
from ctx_mcp.agent.middleware import shut_down
from tests.agent.agents import client_of
from tests.messages_api.server import MessagesApi


@pytest.fixture
def api(home):
    with MessagesApi() as server:
        yield server
    shut_down()


@pytest.fixture
def start(api):
    """Starts a run of an agent: it returns a client and its middleware, which know nothing yet."""
    with ExitStack() as clients:

        def run(mode=None, session="chat", **options):
            context = ContextMiddleware(session, mode, **options)
            return clients.enter_context(client_of(api, context)), context

        yield run

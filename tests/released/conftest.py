from tests.agent.conftest import api, start

__all__ = ["api", "start"]

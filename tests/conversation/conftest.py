from tests.agent.conftest import api

__all__ = ["api"]

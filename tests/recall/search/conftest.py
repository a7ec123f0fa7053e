import pytest


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Also takes a few entries down the paths that a large store takes."""
    if request.param == "large":
        monkeypatch.setattr("ctx_mcp.store.search._MOST_LISTED", 2)
        monkeypatch.setattr("ctx_mcp.store.search._FIRST_PAGE", 2)
        monkeypatch.setattr("ctx_mcp.recall.search.exact._SORTED_AT_ONCE", 1)
        monkeypatch.setattr("ctx_mcp.recall.search.fragments._FEW_CHUNKS", 0)
        monkeypatch.setattr("ctx_mcp.recall.search.terms._LEAST_COMMON", 3)

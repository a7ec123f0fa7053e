import pytest


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The whole PATH, so that no test can start a host that this machine has."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder

import pytest
from click.testing import CliRunner

from ctx_mcp.cli import main


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """The whole PATH, so that no test can start a host that this machine has."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture
def cli():
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke

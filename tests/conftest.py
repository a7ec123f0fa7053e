import os
import time

import pytest

# All that a test, or a process that it starts, inherits from the real environment.
KEPT_VARIABLES = ("PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT", "PYTEST_CURRENT_TEST")
# Without its own variables, Wine has no random numbers for OpenSSL.
KEPT_PREFIXES = ("CTX_MCP_TEST_", "WINE")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def move_to():
    """Puts this process in a time zone, until the test ends."""
    if not hasattr(time, "tzset"):
        pytest.skip("A process cannot change its time zone on this system.")
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home folder and a clean environment: no test may see real transcripts."""
    folder, temporary = tmp_path / "home", tmp_path / "tmp"
    folder.mkdir()
    temporary.mkdir()
    for name in list(os.environ):
        if name not in KEPT_VARIABLES and not name.startswith(KEPT_PREFIXES):
            monkeypatch.delenv(name)
    places = {
        "HOME": folder,
        "USERPROFILE": folder,
        "APPDATA": folder / "AppData" / "Roaming",
        "LOCALAPPDATA": folder / "AppData" / "Local",
        # On Windows, platformdirs asks the system for these two unless it is told.
        "WIN_PD_OVERRIDE_APPDATA": folder / "AppData" / "Roaming",
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": folder / "AppData" / "Local",
        "TMPDIR": temporary,
        "TEMP": temporary,
        "TMP": temporary,
    }
    for name, place in places.items():
        monkeypatch.setenv(name, str(place))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.chdir(folder)
    return folder

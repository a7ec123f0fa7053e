import pytest

from ctx_mcp.private_file import private_file
from tests.capture.commands import posix_only


@posix_only
@pytest.mark.parametrize(("keep_access", "mode"), [(False, 0o600), (True, 0o644)])
def test_a_file_is_replaced_through_its_link(home, keep_access, mode):
    (real := home / "real").write_text("old")
    real.chmod(0o644)
    (link := home / "link").symlink_to(real)
    with private_file(link, keep_access=keep_access) as write:
        write(b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", mode)


def test_a_failure_leaves_the_earlier_file_and_no_draft(home):
    (path := home / "report").write_text("old")
    with pytest.raises(KeyboardInterrupt), private_file(path) as write:
        write(b"half")
        raise KeyboardInterrupt
    assert [(each, each.read_text()) for each in home.iterdir()] == [(path, "old")]

"""The releases that `make.py` froze."""

import tarfile
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
RELEASES = sorted(path.name[: -len(".tar.xz")] for path in Path(__file__).parent.glob("*.tar.xz"))
TODAY = "today"


def unpacked(release, parent):
    """A folder with the release's `docs`, `examples`, `home` and `facts.json`."""
    if release == TODAY:
        return CHECKOUT
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(parent / release, filter="data")
    return parent / release

"""One line of `doctor`'s report."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    status: Literal["ok", "absent", "warning", "problem"]
    """`absent` is a host or a folder that the user may simply not use."""
    subject: str
    text: str
    mend: str = ""
    """What to do about it, unless the text says."""

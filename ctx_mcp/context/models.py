"""What differs between Claude models. A model newer than this file counts as the newest."""

import re
from functools import lru_cache
from typing import NamedTuple

_NAME = re.compile(
    r"claude-(?:(?P<family>[a-z]+)-)?(?P<major>\d)(?:[-.](?P<minor>\d)(?!\d))?"
    r"(?:-(?P<old_family>opus|sonnet|haiku))?"
)
_Version = tuple[int, int]

# By family, the first version with the trait. For other families it is 5.0.
_KEEPS_THINKING: dict[str, _Version] = {"opus": (4, 5), "sonnet": (4, 6), "haiku": (5, 5)}
_BINDS_THINKING: dict[str, _Version] = {
    "opus": (5, 5),
    "sonnet": (5, 5),
    "haiku": (5, 5),
    "fable": (5, 1),
    "mythos": (5, 1),
}
_MINIMUM_CACHED: dict[str, list[tuple[_Version, int]]] = {
    "opus": [((5, 0), 512), ((4, 8), 1024), ((4, 7), 2048), ((4, 5), 4096), ((0, 0), 1024)],
    "sonnet": [((5, 5), 512), ((0, 0), 1024)],
    "haiku": [((5, 5), 512), ((4, 5), 4096), ((0, 0), 2048)],
}


class Traits(NamedTuple):
    binds_thinking: bool = False
    """A thinking block is valid only after the very prefix that produced it."""
    keeps_thinking: bool = True
    """Earlier turns' thinking stays in context, and is billed, unless an edit clears it."""
    edits_context: bool = False
    """The API accepts `context_management`."""
    minimum_cached: int = 1024
    """A prefix with fewer tokens than this is not cached."""


@lru_cache(maxsize=256)
def traits(model: str) -> Traits:
    name = _NAME.search(model)
    if name is None:
        return Traits()
    family = name["family"] or name["old_family"] or ""
    version = (int(name["major"]), int(name["minor"] or 0))
    minimums = _MINIMUM_CACHED.get(family, [((0, 0), 512)])
    return Traits(
        binds_thinking=version >= _BINDS_THINKING.get(family, (5, 0)),
        keeps_thinking=version >= _KEEPS_THINKING.get(family, (5, 0)),
        edits_context=version >= (4, 0),
        minimum_cached=next(tokens for since, tokens in minimums if version >= since),
    )

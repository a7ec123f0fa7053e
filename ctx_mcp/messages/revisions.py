"""Lets a reader get more from a message without changing the ids that stores hold for it.

In a list, each entry's id hashes its block and the entry before it. So a block that release 0.1.0
read in another form is `Revised`, and one that it left out is `Inserted`.
"""

from collections.abc import Iterable

from ctx_mcp.records import Entry, Json

INSERTED = "inserted"
"""The key in `Entry.block` that marks an `Inserted` block's entry."""


class Revised(Json):
    """A block whose id is that of `first_form`."""

    first_form: Json


class Inserted(Json):
    """A block that the ids of the following entries do not depend on."""


def revised(block: Json, first_form: Json) -> Json:
    made = Revised(block)
    made.first_form = first_form
    return made


def inserted(blocks: Iterable[Json]) -> list[Json]:
    return [Inserted(block) for block in blocks]


def is_inserted(entry: Entry) -> bool:
    """The entry's `block` must be loaded."""
    return entry.block is not None and INSERTED in entry.block

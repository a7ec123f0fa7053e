"""Gives each reply a request id of its own, though a relay may send one id with all of them.

One reply keeps the provider's id, and each other gets it with a suffix made from what the reply
says and used. So a reply that is read again, in any file or session, finds its own request.
"""

from collections.abc import Container, Iterator, Sequence
from itertools import count

from msgspec import Struct, field

from ctx_mcp.records import Request, Usage, entry_id


class Charge(Struct, gc=False):
    """What one message says was billed."""

    requests: list[Request]
    """The request, then any work that was billed separately."""
    first_usage: Usage
    """The usage as release 0.1.0 read it, which stored ids depend on."""
    provider_id: str | None = None
    said: str | None = None
    """A hash of a whole reply. None for a piece of a stream, whose output is still growing."""
    place: str | None = None
    """What the reply answers. The pieces of a stream, and a history saved twice, have the same."""

    @property
    def mark(self) -> str:
        usage = self.requests[0].usage
        return entry_id(self.said, usage.context, usage.output if self.said else None)

    def fits(self, stored: Usage) -> bool:
        return any(
            stored.context == usage.context and (stored.output == usage.output or not self.said)
            for usage in (self.requests[0].usage, self.first_usage)
        )

    def rename(self, id: str) -> None:
        old = self.requests[0].id
        for request in self.requests:
            request.id = id + request.id.removeprefix(old)


class ReplyIds(Struct):
    usage: dict[str, Usage] = field(default_factory=dict)
    """The usage of each request that is stored or was just read, by its id."""
    said: dict[str, str] = field(default_factory=dict)
    """What the reply with a provider's bare id said, if it was just read."""

    def candidates(self, charge: Charge, prefix: str) -> Iterator[str]:
        """The ids for replies that look like this one: the stored ones first, then new ones."""
        bare = str(charge.provider_id)
        suffixed = (f"{prefix}{number}" for number in count())
        while (id := next(suffixed)) in self.usage:
            yield id
        is_like_it = not charge.said or self.said.get(bare, charge.said) == charge.said
        if bare not in self.usage or (is_like_it and charge.fits(self.usage[bare])):
            yield bare
        yield id
        yield from suffixed

    def note(self, id: str, charge: Charge) -> None:
        usage = charge.requests[0].usage
        if id not in self.usage or usage.output > self.usage[id].output:
            self.usage[id] = usage
        if charge.said and id == charge.provider_id:
            self.said[id] = charge.said


class Replies(Struct):
    """The replies of one list or log. Those in different places are different requests."""

    known: ReplyIds
    taken: Container[str] = ()
    """Stored requests that belong to other replies."""
    _ids: dict[tuple[str, str | None], str] = field(default_factory=dict)
    _candidates: dict[str, Iterator[str]] = field(default_factory=dict)

    def tell_apart(self, charges: Sequence[Charge]) -> None:
        for charge in charges:
            if charge.provider_id is None:
                continue
            prefix = id_prefix(charge)
            if (prefix, charge.place) not in self._ids:
                ids = self._candidates.setdefault(prefix, self.known.candidates(charge, prefix))
                self._ids[prefix, charge.place] = next(id for id in ids if id not in self.taken)
            id = self._ids[prefix, charge.place]
            self.known.note(id, charge)
            charge.rename(id)


def id_prefix(charge: Charge) -> str:
    """How the ids with a suffix begin, for replies that look like this one."""
    return f"{charge.provider_id}~{charge.mark}-"

"""Follows a file's text through one session, and knows at each change whether it is certain.

A text is certain if the change's own record gives it, or if it follows from an earlier text of the
same session and nothing on record suggests that the file changed in between.
"""

from msgspec import Struct, field

from ctx_mcp.hosts.edits import Edit
from ctx_mcp.hosts.views import View, view_in
from ctx_mcp.projects import path_key
from ctx_mcp.recall.files.events import Event, commands_around, events_of
from ctx_mcp.recall.turns.stored import turn_numbers
from ctx_mcp.records import Session
from ctx_mcp.store.database import Database
from ctx_mcp.store.entries import last_prompt_time, load_texts
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.paths import base_name

_COMMAND_SHOWN = 90


class Version(Struct):
    """The file after one change."""

    event: Event
    edit: Edit
    turn: int | None
    """None if the user rewound the conversation to before it."""
    text: str | None = None
    why_not: str = ""
    """Why there is no text."""
    rebuilt_from: str | None = None
    """The entry with the last whole text, if that is not the change's own."""
    afterwards: str = ""
    """The first sign that the file changed again, before the session next edited it."""
    read_later: str | None = None
    """The last result in that time that shows the whole file, if this text is not the same."""


class _Follower(Struct):
    """Takes a file's events in order."""

    versions: list[Version] = field(default_factory=list)
    text: str | None = None
    why_not: str = "the session's record does not have the whole file before this change"
    source: str | None = None
    """The entry that last gave the whole text."""
    unconfirmed: list[Version] = field(default_factory=list)
    """The versions that were rebuilt since then."""

    def lose(self, sign: str) -> None:
        """`sign` says what may have changed the file."""
        self._warn(sign)
        if self.text is not None:
            self.text, self.why_not, self.unconfirmed = None, sign, []

    def contradict(self, entry: str) -> None:
        """The file changed at an unknown time, so none of the rebuilt texts is certain."""
        sign = f"{entry} shows that something unrecorded changed the file"
        for version in self.unconfirmed:
            version.text, version.why_not = None, sign
        self.lose(sign)

    def see(self, view: View, entry: str) -> None:
        if self.text is not None and not view.agrees_with(self.text):
            self.contradict(entry)
        if view.text is None:
            return
        last = self.versions[-1] if self.versions else None
        if last and last.text is not None and view.agrees_with(last.text):
            # A view hides CRLF line ends, so the text that is known already is the better one.
            self.text, last.afterwards, last.read_later = last.text, "", None
        else:
            self.text = view.text if self.text is None else self.text
            if last:
                last.read_later = entry
        self.source, self.unconfirmed = entry, []

    def change(self, version: Version) -> None:
        edit, id = version.edit, version.event.entry.id
        if edit.by:
            self._warn(f"{_quoted(edit.by)} ({id}) changed the file")
        if edit.found_changed:
            self.lose(f"the host found the file changed on disk at {id}")
        if edit.before is not None:
            if self.text is None or edit.before not in (self.text, self.text.replace("\r\n", "\n")):
                if self.text is not None:
                    self.contradict(id)
                self.text = edit.before
            self.source, self.unconfirmed = id, []
        if edit.after is not None:
            self.text, self.source, self.unconfirmed = edit.after, id, []
        elif edit.apply is None:
            self.text, self.why_not, self.unconfirmed = None, _why_unknown(version), []
        elif self.text is not None:
            self._apply(edit, id)
        version.text, version.why_not = self.text, self.why_not if self.text is None else ""
        if self.text is not None and self.source != id:
            version.rebuilt_from = self.source
            self.unconfirmed.append(version)
        self.versions.append(version)
        if edit.moved_to:
            self.text, self.why_not, self.unconfirmed = None, f"{id} moved the file away", []

    def _warn(self, sign: str) -> None:
        if self.versions and not self.versions[-1].afterwards:
            self.versions[-1].afterwards = sign

    def _apply(self, edit: Edit, id: str) -> None:
        assert edit.apply and self.text is not None
        if (after := edit.apply(self.text)) is None:
            self.contradict(id)
            self.why_not = f"{id} does not fit the last known text exactly"
        self.text = after


async def versions_in(db: Database, session: Session, events: list[Event]) -> list[Version]:
    """One for each of the session's changes among `events`, which are all those of one file."""
    turns = await turn_numbers(db, session.id)
    own = [each for each in events if each.is_in(session, turns)]
    if not any(each.edit for each in own):
        return []
    await load_texts(db, [each.result for each in own if each.read and each.result])
    shared = {each.identity for each in own}
    others = [
        each
        for each in events
        if each.edit and each.order > own[0].order and each.identity not in shared
    ]
    commands = await commands_around(db, session, own[0].path, own[0].entry.at)
    follower, ours = _Follower(), set(map(id, own))
    abandoned: int | None = None  # When the rewound turn began that last changed the file.
    for event in sorted([*own, *others, *commands], key=lambda each: each.order):
        entry = event.entry
        if event.command:
            follower.lose(f"{_quoted(event.command)} ({entry.id}) may have changed the file")
        elif id(event) not in ours:
            follower.lose(f"session {entry.session} changed the file ({entry.id})")
        else:
            # When the user rewinds, the host may or may not restore the files.
            rewound = entry.id not in turns
            prompt = await last_prompt_time(db, session.id, entry.at) if rewound else None
            if abandoned not in (None, prompt):
                follower.lose("the user rewound the conversation, which may have restored the file")
                abandoned = None
            abandoned = prompt if event.edit else abandoned
            await _take(db, session, follower, event, turns.get(entry.id))
    return follower.versions


async def _take(
    db: Database, session: Session, follower: _Follower, event: Event, turn: int | None
) -> None:
    if event.edit:
        if event.edit.moved_from:
            event.edit.after = await _moved_text(db, session, event.edit.moved_from, event)
        follower.change(Version(event, event.edit, turn))
    elif event.read and event.result:
        # Only the main thread's results are sure to say that they were cut.
        is_cut = event.result.partial or (None if event.entry.agent else False)
        if view := view_in(event.read, event.result.text, is_cut):
            follower.see(view, event.result.id)
    else:
        follower.lose(f"the host saw the file change on disk after {event.entry.id}")


async def _moved_text(db: Database, session: Session, source: str, move: Event) -> str | None:
    events = (await events_of(db, base_name(source))).get(path_key(source), [])
    earlier = [each for each in events if each.order < move.order]
    leaving = [
        e for e in events if e.entry.id == move.entry.id and e.edit and not e.edit.moved_from
    ]
    versions = await versions_in(db, session, earlier + leaving) if leaving else []
    return versions[-1].text if versions and versions[-1].edit.moved_to else None


def _why_unknown(version: Version) -> str:
    edit, id = version.edit, version.event.entry.id
    if edit.doubt:
        return f"{id} {edit.doubt}"
    if edit.kind == "delete":
        return f"{id} deleted the file"
    if edit.kind == "command":
        return f"the record does not show what {_quoted(edit.by)} ({id}) left in the file"
    if edit.moved_from:
        return f"the text of {masked_line(edit.moved_from, 200)} is not known at the move"
    return f"the record does not show exactly what {id} did to the file"


def _quoted(command: str) -> str:
    return f"`{masked_line(command, _COMMAND_SHOWN)}`"

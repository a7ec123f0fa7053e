"""Where a session stands: what the work is now, what is open, and which files it changed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from ctx_mcp.hosts.boilerplate import spoken_part
from ctx_mcp.hosts.catalog import CODEX
from ctx_mcp.hosts.git import Commit
from ctx_mcp.hosts.todos import CLOSED, Todos, todos_after
from ctx_mcp.recall.turns import Turn
from ctx_mcp.recall.turns.actions import RecordedAction
from ctx_mcp.recall.turns.failures import open_failures
from ctx_mcp.recall.turns.requests import Request
from ctx_mcp.recall.turns.wording import describe, failure_lines
from ctx_mcp.records import Entry, Session
from ctx_mcp.text.cues import cues_in
from ctx_mcp.text.layout import count, one_line
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.paths import relative_to
from ctx_mcp.text.prose import ends_of, outline, run_together, terms

_HOUSEKEEPING = terms(
    "add branch check commit continue create fix going implement merge new open pr push start step"
    " test try update work"
)
_GO_ON = terms("continue going")
_NOT_THE_WORK = re.compile(r"(?:/private)?/tmp/|[/~].*/\.(?:claude/(?:projects|plans)|codex)/")
_AHEAD = ("offer", "next")
_STALE_CALLS, _STALE_TURNS = 60, 3
"""A to-do list that went untouched through more of both was abandoned."""


class State:
    def __init__(self, turns: Sequence[Turn], project: str | None) -> None:
        self._turns, self._project = turns, project
        self._unread = [turn.number for turn in turns if any(map(_is_unread_call, turn.entries))]
        # What happened before calls that were not read may have been undone by them.
        entries = [entry for turn in turns for entry in turn.entries] if self._unread else []
        start = next(
            (at for at in reversed(range(len(entries))) if _is_unread_call(entries[at])), 0
        )
        self._actions = [each for turn in turns for each in turn.actions if each.place >= start]
        self._failing, self._passed = open_failures(self._actions)
        self._git = [action.git for action in self._actions if action.git]
        self._changes: list[tuple[RecordedAction, str]] = []
        """Without the files that were removed again."""
        for action in self._actions:
            self._changes += [(action, path) for path in action.changed]
            for gone in action.removed:
                self._changes = [each for each in self._changes if not _is_in(each[1], gone)]

    def work(self, requests: Sequence[Request]) -> list[str]:
        """The request behind most of the recent work, and the latest one."""
        if not requests:
            return []
        main = self._main_request(requests) or requests[-1]
        labels = {"Main request": main} if main is not requests[-1] else {}
        labels["Latest request" if labels else "Request"] = requests[-1]
        return [f"{label} (turn {each.turn}): {each.gist()}" for label, each in labels.items()]

    def git(self, session: Session | None) -> list[str]:
        seen = next((each.branch for each in reversed(self._git) if each.branch), None)
        recorded = session.branch if session else None
        # Codex records the branch only when a session starts.
        branch = seen or recorded if session and session.host == CODEX.name else recorded or seen
        facts = [f"branch {branch}"] if branch else []
        commits, unpushed = list[Commit](), 0
        for work in self._git:
            standing = [commit for commit in work.commits if not commit.is_undone]
            commits += standing
            unpushed = 0 if work.pushed or work.pull_request else unpushed + len(standing)
        if commits:
            made_on = commits[-1].branch or seen
            where = f" on {made_on}" if made_on not in (None, branch) else ""
            which = f" of the last {unpushed}" if unpushed < len(commits) else ""
            pushed = f"no push{which} on record" if unpushed else "pushed"
            facts.append(f"{count(len(commits), 'commit')}{where}, {pushed}")
        opened = list(dict.fromkeys(each.pull_request for each in self._git if each.pull_request))
        facts += [f"opened {address}" for address in opened[-3:]]
        return [masked_line(f"Git: {'; '.join(facts)}.", 400)] if facts else []

    def unread(self) -> list[str]:
        left_out = "Not covered here: commits, changes and failures up to turn {}."
        return [left_out.format(number) for number in self._unread[-1:]]

    def checks(self) -> list[str]:
        """Those that passed since the last change or, failing that, before it."""
        changed_at = self._changes[-1][0].place if self._changes else -1
        fresh = [run for run, action in self._passed if action.place >= changed_at]
        runs = (fresh or [run for run, _ in self._passed])[-3:]
        listed = ", ".join(f"`{masked_line(run.text, 70)}`" for run in runs)
        return [f"Passed{'' if fresh else ' before the last change'}: {listed}."] if runs else []

    def open_items(self) -> Iterator[str]:
        yield from self._ending()
        for action in reversed(self._failing):
            what = self._describe(action) + self._why(action) + self._since(action)
            yield f"Failed [{action.id}]: {what}"
        committed = [each.place for each in self._actions if each.git and each.git.commits]
        later = [
            path for action, path in self._changes if committed and action.place > committed[-1]
        ]
        if names := list(dict.fromkeys(filter(None, map(self._named, later)))):
            yield masked_line(f"Changed after the last commit: {', '.join(names)}", 240)
        yield from self._todos()

    def files(self) -> list[str]:
        """The most changed first."""
        changes = Counter(path for _, path in reversed(self._changes)).most_common()
        return list(dict.fromkeys(filter(None, (self._named(path) for path, _ in changes))))

    def _main_request(self, requests: Sequence[Request]) -> Request | None:
        commits = [commit.subject for each in self._git for commit in each.commits]
        branches = [each.branch or "" for each in self._git]
        worked_on = terms(" ".join([*self.files(), *branches, *commits]))
        latest = {each.turn: each for each in requests}
        topics = {
            each.turn: each
            for each in requests
            if len(about := each.terms - _HOUSEKEEPING) > 1 and not each.is_assent
            if each is requests[0] or not worked_on or not about.isdisjoint(worked_on)
        }
        efforts: dict[int, float] = {}
        current = None
        for turn in self._turns:
            # Work after "yes" goes to the last request that had a subject, and work after
            # "continue" to the largest so far. A review that is passed on is only an aside.
            asked = topics.get(turn.number)
            if not asked and efforts and (said := latest.get(turn.number)) and said.terms & _GO_ON:
                current = topics[max(efforts, key=efforts.__getitem__)]
            if asked and not (asked.is_document and current):
                current = asked
            if asked := asked or current:
                effort = 1 + sum(0.2 + bool(action.changed) for action in turn.actions)
                effort *= 0.85 ** (len(self._turns) - turn.number) / (3 if asked.is_question else 1)
                efforts[asked.turn] = efforts.get(asked.turn, 0) + effort
        return topics[max(efforts, key=efforts.__getitem__)] if efforts else None

    def _ending(self) -> Iterator[str]:
        turn = self._turns[-1]
        spoken = ("user", "assistant", "call")
        last = next((e for e in reversed(turn.entries) if e.kind in spoken and not e.agent), None)
        own = [action for action in turn.actions if not action.call.agent]
        if last and last.kind == "assistant":
            ending = [each.text for each in outline(ends_of(spoken_part(last.text), 8000))[-5:]]
            ahead = (at for at, each in enumerate(ending) if not cues_in(each).isdisjoint(_AHEAD))
            if (start := next(ahead, None)) is not None:
                yield f"The assistant ended with: {one_line(run_together(ending[start:]), 500)}"
        elif last and own:
            endings = {None: "has no result", "done": "worked", "running": "was still running"}
            how = endings.get(own[-1].ending, "failed" if own[-1].finished else "was refused")
            is_listed = any(each is own[-1] for each in self._failing)
            why = self._why(own[-1]) if own[-1].ending == "failed" and not is_listed else ""
            yield (
                f"Turn {turn.number} is unfinished. Its last call {how}"
                f" [{own[-1].id}]: {self._describe(own[-1])}{why}"
            )
        elif last:
            yield f"Turn {turn.number} is not yet answered."

    def _todos(self) -> Iterator[str]:
        todos: Todos = {}
        calls_since = turn_listed = 0
        for turn in self._turns:
            for action in (each for each in turn.actions if not each.call.agent):
                calls_since += 1
                if (changed := todos_after(todos, action, action.output)) is not None:
                    todos, calls_since, turn_listed = changed, 0, turn.number
        if calls_since <= _STALE_CALLS or len(self._turns) - turn_listed <= _STALE_TURNS:
            for title, status in todos.values():
                if status not in CLOSED:
                    label = "In progress" if status == "in_progress" else "To do"
                    yield f"{label} (listed in turn {turn_listed}): {masked_line(title, 140)}"

    def _describe(self, action: RecordedAction) -> str:
        return describe(action, self._project)

    def _why(self, action: RecordedAction) -> str:
        return ": " + (" | ".join(failure_lines(action)[:2]) or "no output")

    def _since(self, action: RecordedAction) -> str:
        is_outdated = self._changes and self._changes[-1][0].place > action.place
        return " (files changed since)" if is_outdated else ""

    def _named(self, path: str) -> str | None:
        """None for a scratch file, or one of the host's own."""
        relative = relative_to(self._project, path).replace("\\", "/")
        return None if self._project and _NOT_THE_WORK.match(relative) else relative


def _is_unread_call(entry: Entry) -> bool:
    return entry.kind == "call" and not (entry.text or entry.original)


def _is_in(path: str, removed: str) -> bool:
    """A command's path may be relative, a folder or a glob."""
    if not removed.strip("*/."):
        return False
    pattern = removed if removed.startswith("/") else f"*/{removed}"
    return fnmatchcase(f"/{path.lstrip('/')}", pattern) or f"/{removed.strip('/')}/" in f"/{path}"

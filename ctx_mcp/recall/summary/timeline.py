"""The story of a session: each request, and what came of it."""

from collections.abc import Sequence
from math import log2

from ctx_mcp.hosts.boilerplate import spoken_part
from ctx_mcp.recall.summary.page import Page, Piece
from ctx_mcp.recall.turns import Turn
from ctx_mcp.recall.turns.accounts import accounts_in
from ctx_mcp.recall.turns.requests import Request
from ctx_mcp.records import Entry
from ctx_mcp.text.cues import Cue, cues_in
from ctx_mcp.text.layout import count
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.prose import STOPS, Sentence, ends_of, outline, share_held, terms

# What a sentence is worth by where it stands, against 1 for one in a closing reply.
_PROMPT, _REST_OF_PROMPT = 2.0, 1.3
_COMMIT, _COMMIT_BODY, _REMARK, _RETOLD = 1.6, 0.45, 0.6, 0.2
_ON_TOPIC = 8
_LONGEST_MESSAGE = 12_000
_SHORT_PROMPT = 300
_TELLING_TERMS = 5
_RECENT_TURNS, _RECENT_REMARKS, _SENTENCES_OF_OLD_REPLY = 6, 40, 25
"""Older text is read only in part, unless it is on the topic: a page has little room for it."""


class Timeline:
    """Puts turns on a page, where their sentences compete for room."""

    def __init__(self, page: Page, turns: int, topic: frozenset[str], cite_all: bool) -> None:
        self._page, self._turns, self._topic, self._cite_all = page, turns, topic, cite_all
        self._heading = page.add(f"\n\n## Timeline ({count(turns, 'turn')})", None)
        self.commits: list[Piece] = []

    def add(self, turn: Turn, requests: Sequence[Request]) -> list[Piece]:
        """Returns its outline: the requests, and the opening of the reply."""
        age = self._turns - turn.number
        # The latest turns count for most, and so do those in which much was done.
        weight = (0.55 + 0.45 * 0.7**age if age else 1.7) * (1 + log2(1 + len(turn.actions)) / 10)
        number = f"\n{turn.number}." + ("" if requests else " …")
        opening = self._page.add(number, self._heading)
        main: list[Piece] = []
        for request in requests:
            main.append(self._add_request(request, opening, "\n   " * bool(main), weight))
            opening = main[0]
        for account in accounts_in(turn, is_latest=not age):
            label = self._page.add(f"\n   {account.source} [{account.entry}]:", opening)
            self._add_text(account.text, label, weight * (_RETOLD if account.is_retold else 1))
        return main + self._add_work(turn, opening, weight, age)

    def _add_work(self, turn: Turn, needs: Piece, weight: float, age: int) -> list[Piece]:
        """The remarks, commits and replies. Returns the openings of the main replies."""
        remarks, closing = turn.replies()
        speaker = "Assistant" if closing else "Assistant, in mid-work"
        remarks, closing = (remarks, closing) if closing else (remarks[:-1], remarks[-1:])
        reported = sum(len(each.text) for each in closing)
        # The fuller the closing report, the less the remarks before it add.
        unreported = min(1, 12 * len(turn.actions) / (1 + reported)) ** 0.5
        is_recent = age < _RECENT_TURNS
        self._add_remarks(remarks, needs, weight * _REMARK * unreported, is_recent)
        self._add_commits(turn, needs, weight)
        openings = []
        for entry in closing:
            cited = f" [{entry.id}]" * (self._cite_all or not age)
            label = self._page.add(f"\n   {speaker}{cited}:", needs)
            is_main = len(entry.text) * 3 > reported or (not age and entry is closing[-1])
            is_read_whole = is_recent or share_held(entry.text, self._topic)
            most = None if is_read_whole else _SENTENCES_OF_OLD_REPLY
            worth = weight if is_main else weight / 3
            pieces = self._add_text(spoken_part(entry.text), label, worth, most)
            openings += _lead_with_opening(pieces, label) if is_main else []
        return openings

    def _add_request(self, request: Request, needs: Piece, start: str, weight: float) -> Piece:
        """Returns the piece that brings a short request whole, or else its opening."""
        cited = f" [{request.entry}]" * (self._cite_all or request.has_paste)
        lead = self._page.add(f"{start}User{cited}:", needs)
        sentences = request.current
        is_short = sum(len(said.text) for said in sentences) <= _SHORT_PROMPT
        for at, said in enumerate(sentences):
            # The latest request is worth as much as its reply, however long it is.
            worth = _REST_OF_PROMPT * max(weight, 1) / (1 + at / 6) if at else _PROMPT
            worth *= len(said.terms) > 1 or not said.text.endswith("!")
            stop = "" if said.text.endswith(STOPS) or said is sentences[-1] else ";"
            piece = self._quote(said.text + said.remark + stop, lead, worth, said.terms)
            lead = piece if is_short or not at or (at < 3 and len(lead.terms) < 4) else lead
        if request.context:
            lead = self._quote(request.context, lead, _PROMPT, terms(request.context))
        return lead

    def _add_remarks(
        self, remarks: Sequence[Entry], needs: Piece, worth: float, is_recent: bool
    ) -> None:
        """Most only announce the next call. Those that give a finding stand on their own."""
        label = self._page.add("\n   Along the way:", needs)
        for age, entry in zip(range(len(remarks), 0, -1), remarks, strict=True):
            is_read = (is_recent and age <= _RECENT_REMARKS) or share_held(entry.text, self._topic)
            if not (is_read or "decision" in cues_in(entry.text)):
                continue
            for sentence in outline(ends_of(entry.text, 1200)):
                cues = cues_in(sentence.text)
                leads_on = "narration" in cues or sentence.text.endswith(":")
                its_terms = terms(sentence.text)
                stands = not (leads_on or sentence.refers_back or len(its_terms) < _TELLING_TERMS)
                share = 2 if "decision" in cues else 0.5 + 1 / (1 + age / 5)
                self._quote(sentence.text, label, worth * share * stands, its_terms)

    def _add_commits(self, turn: Turn, needs: Piece, weight: float) -> None:
        for commit in turn.commits():
            label = self._page.add(f"\n   Commit {commit.hash}".rstrip() + ":", needs)
            subject = masked_line(commit.subject, 140)
            self.commits.append(self._quote(subject, label, weight * _COMMIT, terms(subject)))
            self._add_text(commit.body, self.commits[-1], weight * _COMMIT_BODY, most=4)

    def _add_text(
        self, text: str, label: Piece, worth: float, most: int | None = None
    ) -> list[Piece]:
        pieces: list[Piece] = []
        cues: list[frozenset[Cue]] = []
        for at, sentence in enumerate(outline(ends_of(text, _LONGEST_MESSAGE), most)):
            needs = label if sentence.under is None else pieces[sentence.under]
            its_terms = terms(sentence.text)
            cues.append(cues_in(sentence.text))
            lead = at if sentence.under is None else sentence.under
            # A message says the most at its start.
            share = _share(sentence, its_terms, cues[at]) * (1 + 1.5 / (1 + at)) / (1 + at / 50)
            share *= 1.4 if "open" in cues[at] | cues[lead] else 1
            pieces.append(self._quote(sentence.text, needs, worth * share, its_terms))
        return pieces

    def _quote(self, text: str, needs: Piece, worth: float, its_terms: frozenset[str]) -> Piece:
        worth += _ON_TOPIC * share_held(text, self._topic)
        return self._page.add(text, needs, worth, its_terms)


def _share(sentence: Sentence, its_terms: frozenset[str], cues: frozenset[Cue]) -> float:
    """How much a sentence counts, by its place in its paragraph and by its wording."""
    if sentence.text.endswith(":") or (sentence.is_lead and (len(its_terms) < 4 or "open" in cues)):
        return 0  # It only labels what follows.
    if sentence.text.endswith("!") and len(its_terms) < 2:
        return 0  # "Perfect!"
    share = 0.65 if sentence.rank else 1
    return share * (1.2 if "decision" in cues else 0.3 if cues & {"narration", "offer"} else 1)


def _lead_with_opening(pieces: list[Piece], label: Piece) -> list[Piece]:
    """A reply's opening, which the rest of it is then never shown without.

    "No." is the answer, but says little, so more is shown with it.
    """
    if not (said := [each for each in pieces if each.worth]):
        return []
    for piece in pieces[pieces.index(said[0]) + 1 :]:
        piece.needs = said[0] if piece.needs is label else piece.needs
    return [said[0], max(said[:4], key=lambda each: min(len(each.terms), _TELLING_TERMS))]

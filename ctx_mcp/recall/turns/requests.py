"""What the user asked and laid down, in their own words."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ctx_mcp.hosts.boilerplate import own_words
from ctx_mcp.recall.turns import Turn
from ctx_mcp.recall.turns.wording import describe
from ctx_mcp.text.cues import Cue, cues_in
from ctx_mcp.text.failures import FAILURE, failure_weight
from ctx_mcp.text.layout import one_line
from ctx_mcp.text.masking import masked_line
from ctx_mcp.text.pasted import typed_and_pasted
from ctx_mcp.text.prose import Sentence, ends_of, outline, run_together, share_held, terms

_LONGEST_MESSAGE = 20_000
_LONG_MESSAGE = 12
"""Sentences. Past this, a message's middle is likely a document that the user passed on."""
_CLOSELY_READ = 600
"""Of older prompts, only those on the topic or with an instruction are read."""
_SHORT_ANSWER, _SHORT_ASSENT = 60, 20
_LONGEST_RULE = 300
_GIST = 240
_RULES_PER_TERM = 12
_CLAUSE_JOINS = (" and ", " or ", ", ", "; ", "，", "、")
_CHANGES: frozenset[Cue] = frozenset(["change of mind", "withdrawal"])
_BINDING: frozenset[Cue] = _CHANGES | frozenset[Cue](["rule", "choice", "permission"])
_LAST_CLAUSE = re.compile(r"(?:^|,| but )(?:(?!,| but ).)*$")
_READS_AS_PROSE = re.compile(r"^(?!\W*(?i:error|warn|fatal)).{0,30}(?:[^\W\d_]+,? ){5}")
_OPTION = re.compile(r"(?<![\w.#/-])(?:\d{1,2}|[A-F](?! [a-z]))(?![A-Za-z\d/-]|\.\w)")
_LABEL = re.compile(r"(?:[^\W\d]+ )?\(?(\d{1,2}|[A-F])(?:[.):] |\)?$)")
_NAMES_OPTIONS = re.compile(r"(?i)option|choice|alternative")
_COUNTS = re.compile(r"(?i)\b(?:first|last|top|next|all|these|those) \d")


class Said(Struct, gc=False):
    """One of the user's sentences."""

    turn: int
    entry: str
    text: str
    terms: frozenset[str]
    cues: frozenset[Cue]
    is_buried: bool
    firmness: float = 0
    """How surely it lays something down; 0 if it does not."""
    remark: str = ""
    is_replaced: bool = False


class Request(Struct, gc=False):
    """A prompt, an answer to a question, or a reason for refusing a call."""

    turn: int
    entry: str
    sentences: list[Said]
    terms: frozenset[str]
    """What it is about, by its opening."""
    context: str = ""
    """What it answers, or the gist of what was pasted."""
    has_paste: bool = False
    is_prompt: bool = True

    @property
    def current(self) -> list[Said]:
        return [said for said in self.sentences if not said.is_replaced]

    @property
    def is_question(self) -> bool:
        return bool(self.sentences) and all(_asks(said.text) for said in self.sentences)

    @property
    def is_assent(self) -> bool:
        """Such as "yes, please do" or "ok, do that"."""
        said = self.sentences
        return len(said) == 1 and "assent" in said[0].cues and len(said[0].text) <= _SHORT_ASSENT

    @property
    def is_document(self) -> bool:
        return len(self.sentences) > _LONG_MESSAGE

    def gist(self) -> str:
        """Its first sentences, and its context."""
        texts = [said.text + said.remark for said in self.current]
        while len(texts) > 1 and sum(map(len, texts)) > _GIST:
            texts.pop()
        return f"{run_together(texts)} {self.context}".strip()


def requests_in(turns: Sequence[Turn], topic: frozenset[str] = frozenset()) -> list[Request]:
    prompts = [turn.own("user") for turn in turns]
    left, requests = sum(map(len, prompts)), list[Request]()
    for before, turn, entries in zip([None, *turns], turns, prompts, strict=False):
        for entry in entries:
            left -= 1
            is_old = requests and left >= _CLOSELY_READ and share_held(entry.text, topic) <= 0.5
            if is_old and _BINDING.isdisjoint(cues_in(entry.text[:_LONGEST_MESSAGE])):
                continue
            requests.append(_request(turn.number, entry.id, own_words(entry.text)))
            if before and entry is entries[0]:
                _add_what_it_answers(requests[-1], before)
        requests += _answers(turn)
    _apply_changes_of_mind([said for request in requests for said in request.sentences])
    for request in requests:
        if request.sentences and not request.current:
            request.context = "(an instruction that was later replaced)"
    return [request for request in requests if request.sentences or request.context]


def _request(turn: int, entry: str, words: str) -> Request:
    typed, pasted = typed_and_pasted(ends_of(words, _LONGEST_MESSAGE))
    texts = [each.text for each in outline(typed)]
    texts = texts or typed.split()[:1]  # A thumb or a sign is an answer too.
    is_document = len(texts) > _LONG_MESSAGE and "rules follow" not in cues_in(texts[0])
    sentences = []
    for at, text in enumerate(texts):
        is_buried = is_document and 3 <= at < len(texts) - 2
        said = Said(turn, entry, text, terms(text), cues_in(text), is_buried)
        said.firmness = _firmness(said)
        sentences.append(said)
    gist = pasted and _gist(pasted)
    about = terms(gist).union(*(said.terms for said in sentences[:3]))
    context = f"(pasted: “{gist}”)" if gist else "(pasted text)" * bool(pasted)
    return Request(turn, entry, sentences, about, context, bool(pasted))


def _firmness(said: Said) -> float:
    # A question lays nothing down, but a clause before it may.
    cues = cues_in(_LAST_CLAUSE.sub("", said.text)) if _asks(said.text) else said.cues
    if said.is_buried or not said.terms or len(said.text) > _LONGEST_RULE:
        return 0.7 * ("command" in cues and bool(said.terms))
    return 2 if "command" in cues else 1.5 if "rule" in cues else "choice" in cues


def _asks(text: str) -> bool:
    """ "Can you fix it?" is no question."""
    return text.endswith(("?", "？", "؟")) and not text.lower().startswith(("can ", "could "))


def _gist(pasted: str) -> str:
    """The first line of a text, or the line of a log that says what failed."""
    lines = [one_line(line, 2000).strip("=>❯$* ") for line in pasted.splitlines()[:400]]
    # A line that is worded as a rule could be taken for the user's own.
    lines = [each for each in lines if each and _BINDING.isdisjoint(cues_in(each[:300]))] or [""]
    lines = [each for each in lines if len(terms(each[:200])) > 1] or lines
    line = next((each for each in lines[:3] if re.match(r"#{1,4} \w", each)), lines[0])
    if not _READS_AS_PROSE.search(line):
        weights = [failure_weight(each[:300].encode(errors="replace")) for each in lines]
        line = lines[weights.index(max(weights))] if max(weights) >= FAILURE else line
    line = line.lstrip("# ")
    return line if len(line) <= 170 else f"{one_line(line, 100)} {line[-60:].partition(' ')[2]}"


def _answers(turn: Turn) -> Iterator[Request]:
    for action in turn.actions:
        for answer in action.answers:
            assert action.result
            request = _request(turn.number, action.result.id, answer.text)
            request.context = f"(on refusing {describe(action)})"
            if answer.question is not None:
                request.context = f"(asked: “{masked_line(answer.question, 160)}”)"
            # A user may meet a question with one of their own, which the assistant then answers.
            request.is_prompt = request.is_question
            for said in request.sentences[:3] * (not request.is_question):
                said.firmness = max(said.firmness, 0.9)
            yield request


def _option_picked(request: Request, reply: list[Sentence]) -> str:
    """For a prompt such as "3" or "fix 1 and 2"."""
    text = request.sentences[0].text
    if request.sentences[1:] or len(request.terms) > 1 or _COUNTS.search(text):
        return ""
    picked = []
    for name in _OPTION.findall(text.upper() if len(text) < 3 else text)[:3]:
        items = [each for each in reply if _label_of(each.text) == _label_of(name)]
        # Of two lists with that number, one may be called the options. Otherwise both are given.
        leads = ((each, reply[each.under].text) for each in items if each.under is not None)
        picked += [each for each, lead in leads if _NAMES_OPTIONS.search(lead)] or items
    return run_together(each.text for each in picked)


def _label_of(text: str) -> str | int | None:
    """The number or letter that an item starts with. Digits may be of any script."""
    found = _LABEL.match(text)
    return found and (int(found[1]) if found[1].isdigit() else found[1])


def _offer_taken(request: Request, offered: list[str]) -> str:
    """For a prompt such as "yes": the question or the offer that it answers."""
    first, is_alone = request.sentences[0], not request.sentences[1:]
    is_bare = not (first.text.startswith("/") or _asks(first.text))
    # "Sure. And how long will it take?" answers and then goes on.
    if not (request.is_assent or (is_bare and (is_alone or "assent" in first.cues))):
        return ""
    places = [at for at in range(len(offered))[-3:] if "offer" in cues_in(offered[at])]
    if not places:
        return run_together(offered[-2:]) if request.is_assent else ""
    # "Shall I add that?" needs the sentence before it.
    start = places[-1] - (len(terms(offered[places[-1]])) < 3)
    return run_together(offered[max(start, 0) : places[-1] + 1])


def _add_what_it_answers(request: Request, before: Turn) -> None:
    first = request.sentences[0] if request.sentences and not request.context else None
    if (
        not first
        or len(first.text) > _SHORT_ANSWER
        or not (len(first.terms) < 2 or request.is_assent)
    ):
        return
    replies = before.replies()[1][-1:]
    reply = outline(ends_of(replies[0].text, 8000)) if replies else []
    option = _option_picked(request, reply)
    if meant := option or _offer_taken(request, [each.text for each in reply]):
        request.context = f"(in reply to “{one_line(meant, 240)}”)"
        request.terms |= terms(option)


def _apply_changes_of_mind(sentences: list[Said]) -> None:
    """Mark the rules that later sentences contradict."""
    rules: dict[str, list[Said]] = {}
    for before, later in zip([None, *sentences], sentences, strict=False):
        # "Scratch that. Use spaces." says so in one sentence, and what in the next.
        leads = before and before.entry == later.entry and len(before.text) < 40
        cues = later.cues | before.cues & _CHANGES if before and leads else later.cues
        if (later.firmness or cues & _BINDING) and not (later.is_buried or _asks(later.text)):
            related = (each for term in sorted(later.terms) for each in rules.get(term, ()))
            for rule in {id(each): each for each in related if not each.is_replaced}.values():
                _compare(rule, later, cues)
        for term in later.terms if later.firmness else ():
            rules[term] = [*rules.get(term, [])[-_RULES_PER_TERM:], later]


def _compare(rule: Said, later: Said, cues: frozenset[Cue]) -> None:
    """Only a rule that is plainly and wholly reversed is left out. In doubt both stay, linked."""
    shared = len(rule.terms & later.terms)
    covered = shared / len(rule.terms) if shared * 8 > len(later.terms) else 0
    opposed = ("negation" in rule.cues) != ("negation" in later.cues)
    directs = bool(later.firmness) or "permission" in cues
    changes = "withdrawal" in cues or ("change of mind" in cues and directs)
    if rule.entry == later.entry or covered < (0.25 if changes else 0.5):
        return
    if not (changes or (opposed and (directs or "change of mind" in cues))):
        return
    # Whatever the room, the earlier is never shown without the later.
    later.firmness = max(later.firmness, rule.firmness + 0.01)
    is_whole = covered > 0.6 and not any(join in rule.text[12:] for join in _CLAUSE_JOINS)
    if changes and is_whole and (opposed or cues & {"choice", "withdrawal"}):
        rule.is_replaced = True
        later.remark = " (replaces an earlier instruction)"
    else:
        rule.remark = f" (but see the later one in turn {later.turn})"

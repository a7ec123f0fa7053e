"""The goal, the standing instructions and the other requests, in the user's own words."""

from collections.abc import Sequence

from msgspec import Struct

from ctx_mcp.recall.summary import cues
from ctx_mcp.recall.summary.page import Quote
from ctx_mcp.recall.summary.prose import novelty, terms
from ctx_mcp.recall.summary.typed import UserMessage

_LONG_MESSAGE = 12
"""Sentences. Past this, a message's middle is likely a document that the user passed on."""
_GOAL_TERMS = 2
_RULES_PER_TERM = 12
_CLAUSE_JOINS = (" and ", " or ", ", ", "; ", "，", "、")


class Requests(Struct):
    goal: list[Quote]
    rules: list[Quote]
    earlier: list[Quote]
    latest: list[Quote]


class _Sentence(Struct, gc=False):
    quote: Quote
    lower: str
    terms: frozenset[str]
    buried: bool
    is_rule: bool = False
    replaced: bool = False


def requests_in(messages: Sequence[UserMessage]) -> Requests:
    said = [sentence for message in messages for sentence in _sentences(message)]
    found = Requests([], [], [], [])
    if not said:
        return found
    for rank, new in enumerate(novelty([each.terms for each in said])):
        _weigh(said[rank], new, rank / len(said))
    _apply_changes_of_mind(said)
    # A greeting is no goal.
    first = next((each for each in said if len(each.terms) >= _GOAL_TERMS), said[0]).quote.entry
    for sentence in said:
        quote = sentence.quote
        opening = 3 / (1 + quote.place[1])
        if sentence.replaced:
            continue
        if sentence.is_rule and (quote.entry, quote.place[1]) != (first, 0):
            found.rules.append(quote)
        elif quote.entry == first:
            quote.worth += opening
            found.goal.append(quote)
        elif quote.entry == messages[-1].entry:
            quote.worth += opening
            found.latest.append(quote)
        elif sentence.terms and not (quote.text.isascii() and quote.text.strip(".!").isalpha()):
            # A lone word, such as "continue", means nothing away from its place.
            found.earlier.append(quote)
    # "Good. Always use tabs." is among the rules, and "Good." alone would mislead.
    if found.rules and found.rules[-1].entry == messages[-1].entry:
        found.latest = [each for each in found.latest if len(terms(each.text)) >= _GOAL_TERMS]
    return found


def _sentences(message: UserMessage) -> list[_Sentence]:
    texts = message.sentences or [message.pasted]
    remark = message.remark.rstrip() if message.sentences else " (pasted)"
    lists_rules = bool(cues.RULES_FOLLOW.search(texts[0].lower()))
    found = []
    for at, text in enumerate(texts):
        quote = Quote(message.entry, (message.place, at), text, 0, "" if at else remark, 400)
        buried = len(texts) > _LONG_MESSAGE and 3 <= at < len(texts) - 2 and not lists_rules
        sentence = _Sentence(quote, text[:1000].lower(), terms(text[:1000]), buried)
        is_question = text.endswith(("?", "？")) and not sentence.lower.startswith(("can", "could"))
        if message.sentences and sentence.terms and not is_question:
            quote.worth = _firmness(sentence.lower, bool(message.remark), buried)
            sentence.is_rule = quote.worth > 0
        found.append(sentence)
    return found


def _firmness(lower: str, is_answer: bool, buried: bool) -> float:
    """How surely the sentence lays something down; 0 if it does not."""
    if buried:
        return 2.6 if cues.COMMAND.match(lower) else 0
    if rule := cues.RULE.search(lower):
        return 1 if rule.start() else 1.5
    return 0.8 if is_answer or cues.CHOICE.search(lower) else 0


def _weigh(sentence: _Sentence, new: float, lateness: float) -> None:
    """A rule does not fade with age. Another request does, since it was likely carried out."""
    quote = sentence.quote
    fading = 1.0 if sentence.is_rule else 0.7 + 0.3 * lateness**2
    if not sentence.is_rule and cues.ERRAND.search(sentence.lower):
        fading *= 0.7
    quote.worth = (quote.worth + new + 0.01) * fading * (0.3 if sentence.buried else 1)


def _apply_changes_of_mind(said: list[_Sentence]) -> None:
    """Mark the rules that later sentences contradict.

    Only one that is plainly and wholly reversed is left out. In doubt both stay, linked.
    """
    rules: dict[str, list[_Sentence]] = {}
    for before, later in zip([None, *said], said, strict=False):
        # "Scratch that. Use spaces." says so in one sentence, and what in the next.
        lead = before.lower if before and before.quote.entry == later.quote.entry else ""
        asks = later.lower.endswith(("?", "？"))
        if rules and not later.buried and not asks:
            changed = bool(
                cues.CHANGE_OF_MIND.search(later.lower)
                or (len(lead) < 40 and cues.CHANGE_OF_MIND.search(lead))
            )
            if changed or later.is_rule or cues.PERMISSION.search(later.lower):
                related = {
                    rule.quote.place: rule
                    for term in later.terms
                    for rule in rules.get(term, [])[-_RULES_PER_TERM:]
                    if rule.quote.entry != later.quote.entry and not rule.replaced
                }
                for place in sorted(related):
                    _compare(related[place], later, changed)
        if later.is_rule:
            for term in later.terms:
                rules.setdefault(term, []).append(later)


def _compare(rule: _Sentence, later: _Sentence, changed: bool) -> None:
    shared = len(rule.terms & later.terms)
    if shared * 8 <= len(later.terms):
        return
    covered = shared / len(rule.terms)
    if covered < (0.25 if changed else 0.5):
        return
    opposed = bool(cues.NEGATION.search(rule.lower)) != bool(cues.NEGATION.search(later.lower))
    later.is_rule = later.is_rule or changed or opposed
    # Whatever the room, the earlier is never shown without the later.
    later.quote.worth = max(later.quote.worth, rule.quote.worth + 0.01)
    one_clause = not any(join in rule.lower[12:] for join in _CLAUSE_JOINS)
    if changed and covered > 0.6 and one_clause:
        rule.replaced = True
        later.quote.remark = f" (replaces [{rule.quote.entry}])"
    elif changed or opposed:
        rule.quote.remark = f" (but see the later [{later.quote.entry}])"

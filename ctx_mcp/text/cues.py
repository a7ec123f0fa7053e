"""Wording that marks a rule, a change of mind, a decision and so on.

A sentence with no cue, or in another language, still competes on how much it says that is new.
"""

import re
from functools import cache
from typing import Any, Literal

Cue = Literal[
    "rule", "command", "rules follow", "choice", "change of mind", "withdrawal", "negation",
    "permission", "decision", "open", "next", "offer", "narration", "assent",
]  # fmt: skip

# RE2's \b knows only ASCII.
_EDGE = r"[ -&(-/:-@\[-^`—–“”«»]"
_WORD = r"[^ ,.;:!?]+"
_NOT = r"(?:do not|don't|dont)"
_CLAUSE = r"(?:^ (?:also |just )?|[,;:.!?—–-] |\n| and | but | please )"


def _words(spaced: str, *, opening: str = "", unspaced: str = "") -> str:
    """`opening` counts only at the start of a clause. `unspaced` is for scripts with no spaces."""
    starts = f"{_EDGE}(?:{spaced})" + (f"|{_CLAUSE}(?:{opening})" if opening else "")
    return f"(?:{starts}){_EDGE}" + (f"|{unspaced}" if unspaced else "")


_PATTERNS: dict[Cue, str] = {
    "rule": _words(
        r"(?:you|we|should|to|i) (?:never|always)|must|mustn't"
        r"|(?:should|may|shall) not|shouldn't|(?:rule|constraint|requirement|important)s?:"
        rf"|{_NOT} (?:ever|want|use|touch|change|edit|modify|add|commit|push|run|delete)"
        r"|from (?:now|here) on|going forward|in (?:the )?future|at all times|for the rest of"
        r"|as you go|(?:going|continue|work\w*) until|after (?:each|every)|under no circumstances"
        r"|(?:whenever|every time) (?:you|we)|keep in mind|i prefer|i'd rather|i wouldn't|ask me"
        r"|off[- ]limits|forbidden|not allowed|(?:ha(?:s|ve)|needs?) to (?:stay|remain)"
        r"|(?:all|every|each|any) (?:\S+ ){1,5}(?:should|needs? to|ha(?:s|ve) to)"
        r"|nunca|siempre|sempre|jam[aá]s|jamais|toujours|a partir de (?:ahora|agora)|désormais"
        r"|n[oã]o? (?:uses|toques|cambies|modifiques)|não (?:use|altere|mexa)|evita|évite"
        rf"|ne {_WORD} (?:pas|plus)|nie(?:mals)?|immer|ab (?:jetzt|sofort)|auf keinen fall"
        rf"|(?:darfs?t?|bitte) (?:{_WORD} ){{0,3}}(?:nicht|keine?n?)|nooit|altijd|nigdy|zawsze|asla"
        r"|non (?:usare|toccare|modificare)|никогда|всегда|нельзя|обязательно|отныне"
        rf"|не {_WORD}(?:ай|яй|уй)(?:те)?|ніколи|завжди|أبد[^ ]*|دائم[^ ]*|يجب",
        opening=rf"{_NOT}|never|always|avoid|only|stop|remember|prefer|(?:make|be) sure"
        r"|no \w+s in|no (?:new|more) \w+|keep (?:it|the|all|this|to|\w+s)|stick (?:to|with)"
        r"|leave .+ (?:alone|as is|untouched|unchanged)",
        unspaced="不要|不能|不得|不准|不许|禁止|必须|必須|务必|一定要|始终|永远|千万|记住|以后|只能"
        "|别(?:动|改|用)|ないで|必ず|絶対|常に|今後|べからず|てはいけ|ないこと"
        "|하지 ?마|지 마세요|반드시|항상|절대|금지",
    ),
    # The few forms that still mark a rule deep inside a long document.
    "command": rf"^ (?:\d+[.)] )?(?:please )?(?:{_NOT}|never|always|avoid) | from now on",
    "rules follow": r" (?:rules|constraints|instructions|conventions|guidelines)\b.{0,40}$",
    "choice": _words(
        r"(?:let'?s|we'll|we will|we|want to|should) (?:use|go with)|source of truth",
        opening=r"use|prefix|indent|(?:answer|reply|respond) (?:in|with)|call me",
    ),
    "change of mind": _words(
        r"actually|instead|after all|correction|update:|switch(?:ing)? (?:back|to)|en realidad"
        r"|en (?:vez|lugar) de|na verdade|finalement|en fait|plutôt|doch|stattdessen|invece"
        r"|на самом деле|вместо",
        unspaced="其实|改为|改成|改用|还是|やっぱり|やはり|代わりに|訂正|대신",
    ),
    "withdrawal": _words(
        r"changed? (?:of|my) (?:mind|plans?)|on second thoughts?|scratch that|never ?mind|disregard"
        r"|ignore (?:what|my|the last)|take (?:that|it) back|lift(?:ed|ing)|i was wrong"
        r"|(?:you|we) (?:can|may) now|now (?:you|we) (?:can|may)|(?:fine|ok|okay|allowed) now"
        r"|no longer (?:needs?|ha(?:s|ve) to|applies)|(?:need|have to|want) .*any ?more"
        r"|olvida|oublie|vergiss|забудь|передумала?",
        opening="forget",
        unspaced="不再|算了|撤回|취소",
    ),
    "negation": _words(
        r"not|no|never|\w+n't|dont|avoid|stop|without|nunca|jamais|pas|nicht|nie(?:mals)?|kein\w*"
        r"|não|non|не|никогда|нельзя",
        unspaced="不|别|禁止|ない|지 ?마|금지",
    ),
    "permission": _words(
        r"you (?:can|may)|feel free|go ahead|(?:fine|ok|okay|allowed|free) to|puedes|tu peux"
        r"|darfst|kannst|можно",
        unspaced="可以|てもいい|해도",
    ),
    "decision": _words(
        r"decid\w+|decision|chose|opted|going with|go with|settled on|agreed|recommend\w*"
        r"|(?:i|we)(?:'ll| will) (?:use|keep)|instead of|rather than|root cause|turns out"
        r"|the (?:real |actual )?(?:cause|bug|issue|problem|fix|reason) (?:is|was)|caused by"
        r"|because|deliberately|intentionally|trade-?off|ruled out"
        r"|(?:won't|doesn't|didn't|does not|did not) (?:work|support)"
        r"|porque|décidé|parce que|entschieden|weil|ursache|решил|потому что|причина",
        unspaced="决定|原因|因为|选择|采用|ことにし|採用|理由|결정|원인",
    ),
    "open": _words(
        r"next|remain(?:s|ing)|still|todo|not yet|follow-?ups?|limitations?|caveats?|deferred"
        r"|pending|unresolved|skipped|missing|(?:did|could|have) ?n[o']t"
    ),
    "next": _words(
        r"next (?:\w+ )?(?:steps?|up|thing|task|move)|next[:,.]|siguiente|ensuite|nächste\w*|далее",
        unspaced="下一步|接下来|次[はに]|다음",
    ),
    "offer": _words(r"want me to|should i|shall i|if you(?: want|'d like)|let me know|i can")
    + r"|[?？؟] $",
    "narration": r"^ (?:(?:\w+[,!] )?(?:now|first|next|then),? )?"
    r"(?:let me|let's|i'm \w+ing|i'll|i need to|i will) |^ (?:now|here's|here is) ",
    "assent": r"^ (?:yes|yeah|yep|ok|okay|sure|no|nope|ja|nein|sí|si|sim|oui|да|нет|نعم|لا)[ ,.!]"
    r"| (?:do|try|fix|for) (?:it|that|this|both|them|all)\b|^ (?:はい|いいえ|好的|是的|네)",
}
_NAMES = list(_PATTERNS)
_LOOK_ALIKES = re.compile(
    r" (?:must(?: have|'ve) |(?:it|that|you) must (?:be|feel) (?=so |\w+(?:y|ing)\b)"
    r"|(?:always|never) (?:here|had|been|was|thought|good|great|nice)\b)"
)
"""Remarks such as "that must have been hard", which lay nothing down."""


def cues_in(sentence: str) -> frozenset[Cue]:
    padded = f" {sentence.lower().replace('’', chr(39))} "
    if "must" in padded or "always" in padded or "never" in padded:
        padded = _LOOK_ALIKES.sub(" ", padded)
    return _named(tuple(_automaton().Match(padded.encode(errors="replace")) or ()))


@cache
def _named(numbers: tuple[int, ...]) -> frozenset[Cue]:
    return frozenset(_NAMES[number] for number in numbers)


@cache
def _automaton() -> Any:
    """It finds all the cues in one pass."""
    import re2

    patterns = re2.Set.SearchSet()
    for pattern in _PATTERNS.values():
        patterns.Add(pattern.encode())
    patterns.Compile()
    return patterns

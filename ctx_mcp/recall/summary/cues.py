"""Wording that marks a rule, a change of mind or a decision.

A sentence with no cue, or in another language, still competes on how much it says that is new.
"""

import re


def _any_of(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    """For lower-case text. `unspaced` is for scripts that show no edges of words."""
    return re.compile(rf"\b(?:{spaced})\b" + (f"|{unspaced}" if unspaced else ""))


_NOT = r"(?:do not|don['’]?t)"
_CLAUSE_START = r"(?:^|(?<=[,;:—–-] )|(?<=\band )|(?<=\bbut )|(?<=please )|(?<=^also )|(?<=^just ))"

RULE = _any_of(
    rf"{_CLAUSE_START}(?:{_NOT}|never|always|avoid|only|no (?!\w+ (?:is|was|are)\b)\w+ \w+|stop"
    r"|remember"
    r"|keep(?! going)|stick (?:to|with)|prefer|leave .{1,60} (?:alone|as is|untouched|unchanged))"
    r"|(?:you|we|should|to|i) (?:never|always)"
    r"|must(?:n['’]t)?(?! have been|['’]ve)|(?:should|may|shall) not|shouldn['’]t"
    rf"|{_NOT} (?:ever|want|use|touch|change|edit|modify|add|commit|push|run|delete)"
    r"|from (?:now|here) on|going forward|in (?:the )?future|at all times|under no circumstances"
    r"|(?:whenever|every time)(?! i\b)|(?<!to )make sure|be sure"
    r"|keep in mind|i prefer|i['’]d rather"
    r"|off[- ]limits|forbidden|not allowed|(?:ha(?:s|ve)|needs?) to (?:stay|remain)"
    r"|(?:rule|constraint|requirement|important|convention)s?(?=:)|for the rest of"
    r"|(?:all|every|each|any) (?:\S+ ){1,5}(?:should|needs? to|ha(?:s|ve) to)"
    r"|nunca|siempre|sempre|jam[aá]s|jamais|toujours|a partir de (?:ahora|agora)|désormais|n[oã]o? "
    r"(?:uses|toques|cambies|modifiques)|não (?:use|altere|mexa)|ne \w+ (?:pas|plus)|evita|évite"
    r"|nie(?:mals)?|immer|ab (?:jetzt|sofort)|auf keinen fall|(?:darfs?t?|bitte) (?:\w+ ){0,3}"
    r"(?:nicht|keine?n?)|nooit|altijd|nigdy|zawsze|asla|non (?:usare|toccare|modificare)"
    r"|никогда|всегда|нельзя|обязательно|отныне|не \w+(?:ай|яй|уй)(?:те)?|ніколи|завжди",
    "不要|不能|不得|不准|不许|禁止|必须|必須|务必|一定要"
    "|始终|永远|千万|记住|以后|只能|别(?:动|改|用)"
    "|ないで|必ず|絶対|常に|今後|べからず|てはいけ"
    "|ないこと|하지 ?마|지 마세요|반드시|항상|절대|금지",
)
COMMAND = re.compile(rf"(?:please )?(?:{_NOT}|never|always|avoid)\b|.*\b(?:must|from now on)\b")
"""The few forms that still mark a rule deep inside a long document."""
RULES_FOLLOW = re.compile(r"\b(?:rules|constraints|instructions|conventions|guidelines)\b.{0,40}$")
CHOICE = _any_of(
    rf"{_CLAUSE_START}(?:use|prefix|indent|(?:answer|reply|respond) (?:in|with)|call me)"
    r"|(?:let['’]?s|we['’]ll|we will|we|want to|should) (?:use|go with)|source of truth"
)
ERRAND = re.compile(r"[?？]$|\b(?:can|could) you\b")
"""A question or an errand is done with once it is answered, while a statement stays true."""
CHANGE_OF_MIND = _any_of(
    r"actually|instead|no longer|any ?more|after all|changed? (?:of|my) (?:mind|plans?)|correction"
    r"|on second thoughts?|scratch that|never ?mind|forget|disregard|ignore (?:what|my|the last)"
    r"|take (?:that|it) back|switch(?:ing)? (?:back|to)"
    r"|revert|lift(?:ed|ing)|i was wrong|update(?=:)"
    r"|(?:can|may) now|now (?:you )?(?:can|may|fine|ok|allowed)|(?:fine|ok|okay|allowed) now"
    r"|en realidad|ya no|olvida|en (?:vez|lugar) de|na verdade|finalement|en fait|plutôt|oublie"
    r"|doch|stattdessen|nicht mehr|vergiss|invece"
    r"|на самом деле|вместо|больше не|забудь|передумала?",
    "其实|改为|改成|改用|不再|算了|还是|やっぱり|やはり|代わりに|撤回|訂正|대신|취소",
)
NEGATION = _any_of(
    r"not|no|never|\w+n['’]t|dont|avoid|stop|without|nunca|jamais|pas|nicht|nie(?:mals)?|kein\w*"
    r"|não|non|не|никогда|нельзя",
    "不|别|禁止|ない|지 ?마|금지",
)
PERMISSION = _any_of(r"you (?:can|may)|feel free|go ahead|(?:fine|ok|okay|allowed|free) to")
DECISION = _any_of(
    r"decid\w+|decision|chose|opted|going with|go with"
    r"|settled on|(?:i|we)(?:['’]ll| will) (?:use|keep)"
    r"|instead of|rather than|root cause"
    r"|the (?:real |actual )?(?:cause|bug|issue|problem|fix|reason)"
    r" (?:is|was)|turns out|caused by|because|deliberately|intentionally|trade-?off|recommend\w*"
    r"|(?:won['’]t|doesn['’]t|didn['’]t|does not|did not) work|ruled out|agreed"
    r"|decid[ií]\w*|porque|décidé|parce que|entschieden|weil|ursache|решил\w*|потому что|причина",
    "决定|原因|因为|选择|采用|ことにし|採用|理由|결정|원인",
)
NEXT_STEP = _any_of(
    r"next|remain(?:s|ing)|still|todo|not yet|i['’]ll|let me|want me to|should i|siguiente|ensuite"
    r"|nächste\w*|далее",
    "下一步|接下来|次[はに]|다음",
)
NARRATION = re.compile(r"(?:now|first|next|then|let me|let['’]s|i['’]m \w+ing|i['’]ll|i need to)\b")

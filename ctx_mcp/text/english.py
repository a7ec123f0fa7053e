"""What search needs to know about English words and their stems."""

import re

FUNCTION_WORDS = frozenset(
    """
    a an the this that these those some any each every all both either neither other another such
    i me my mine myself we us our ours you your yours he him his himself she her hers herself
    it its itself they them their theirs themselves
    what which who whom whose when where why how whether
    am is are was were be been being do does did doing done has have had having
    can could may might must shall should will would
    s t d m ll re ve don doesn didn isn aren wasn weren hasn haven
    and or but nor so if then than because as while though although
    of in on at to for from by with without about into onto over under between among through during
    before after since until up down out off not no there here also too
    very just many much more most
    """.split()  # noqa: SIM905
)

_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, forget forgot forgotten, freeze froze frozen,
    get got gotten, give gave given, go goes went gone, grow grew grown, hang hung, hear heard,
    hide hid hidden, hold held, keep kept, know knew known, lead led, leave left, lend lent,
    lose lost, make made, mean meant, meet met, override overrode overridden,
    overwrite overwrote overwritten, pay paid, rebuild rebuilt, rerun reran,
    rewrite rewrote rewritten, ride rode ridden, rise rose risen, run ran, say said, see saw seen,
    seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown, sing sang sung,
    sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen,
    stick stuck, swim swam swum, take took taken, teach taught, tell told, think thought,
    throw threw thrown, understand understood, undo undid undone, wake woke woken, wear wore worn,
    win won, write wrote written,
    child children, foot feet, index indices, life lives, man men, matrix matrices, mouse mice,
    person people, tooth teeth, vertex vertices, wife wives, woman women
"""
_FORMS = {form: forms.split() for forms in _IRREGULAR.split(",") for form in forms.split()}


def forms_of(word: str) -> list[str]:
    """The word's irregular forms, which no stemmer links: `choose` should find `chose`."""
    return _FORMS.get(word, [word])


# What Porter's stemmer removes is a few of these suffixes, and then an inflection.
_SUFFIXES = (
    *("abil", "abl", "al", "anc", "ant", "at", "bil", "enc", "ent", "er", "ful", "ibil", "ibl"),
    *("ic", "ion", "ism", "it", "iv", "iz", "ment", "ness", "or", "ous", "ou"),
)
_SUFFIX_STARTS = sorted({each[:end] for each in (*_SUFFIXES, "ing") for end in range(len(each))})
_ENDING_START = (
    f"(?:(?:e|i|il|l)?(?:{'|'.join(_SUFFIXES)})){{0,4}}"
    f"(?:(?:e|i|il|l)?(?:{'|'.join(_SUFFIX_STARTS)})|e?l?l?[yi]?(?:ed|i|ing?)?e?s?)"
)
_LONGEST_ENDING = 20


def root_lengths(piece: str) -> list[int]:
    """For a word that contains `piece`, how many of the piece's letters its stem may keep.
    Zero means that the whole piece may be a suffix, which leaves no trace in the stem."""
    ending = re.compile(_ENDING_START).fullmatch
    # In "running", the ending takes one of the doubled letters with it.
    lengths = [
        cut
        for cut in range(max(len(piece) - _LONGEST_ENDING, 1), len(piece))
        if ending(piece, cut) or (piece[cut] == piece[cut - 1] and _is_inflection(piece[cut + 1 :]))
    ]
    all_ending = len(piece) <= _LONGEST_ENDING and (
        _is_inflection(piece[1:]) or any(ending(lead + piece) for lead in _SUFFIX_STARTS)
    )
    return [0] * all_ending + lengths


def _is_inflection(start: str) -> bool:
    return "ings".startswith(start) or "eds".startswith(start)

"""Text to draw: the user's words, or made-up ones in many scripts."""

import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from craft_export.synth.chance import Chance


def _span(first: int, last: int) -> str:
    return "".join(filter(lambda letter: unicodedata.category(letter) != "Cn", map(chr, range(first, last + 1))))


@dataclass(frozen=True)
class Script:
    """`share` weighs how often it is drawn. `marks` are signs that attach to a letter."""

    share: float
    letters: str
    marks: str = ""
    upright_columns: bool = False


_HAN = (
    "的一是不了人我在有他中大上国地到以要就出也得生自着去之家可天能好都然日起成事只作想看文手用"
    "主行方如前本面公同三已老知民分外但身高新市店部都道路南北西京海山川田水火金木小学校会社物品"
    "食酒茶院城港街区入口二十年月安全警察影展商"
)
# Characters in the first level of both GB 2312 and JIS X 0208, which nearly every Chinese or Japanese font has.
_COMMON_HAN = "".join(
    letter
    for letter in _span(0x4E00, 0x9FA5)
    if b"\xb0" <= letter.encode("gb2312", "ignore") < b"\xd8" and b"\xb0" <= letter.encode("euc_jp", "ignore") < b"\xcf"
)
SIGNS = "−–—±×÷°€£§→≤≥“”’"  # noqa: RUF001
_HANGUL = "가나다라마바사아자차하고노도로모보소오조구누두루무부수우주기니리미시이지한국문장정신학생원동물방별을는"
SCRIPTS = {
    "latin": Script(80, string.ascii_letters + string.digits),
    "chinese": Script(5, _HAN * 4 + "一二三川人入八小" * 12 + _COMMON_HAN[::2], upright_columns=True),
    "japanese": Script(2, _span(0x3041, 0x3093) + _span(0x30A1, 0x30F3) + _HAN[40:110], upright_columns=True),
    "korean": Script(2.5, _HANGUL),
    "cyrillic": Script(3, _span(0x430, 0x44F)),
    "greek": Script(0.5, _span(0x3B1, 0x3C9)),
    "arabic": Script(3, _span(0x627, 0x63A) + _span(0x641, 0x64A) + "االلمنوي"),
    "hebrew": Script(0.5, _span(0x5D0, 0x5EA)),
    "devanagari": Script(2, _span(0x915, 0x928) + _span(0x92A, 0x930), "ािीुूेैों्"),
    "bengali": Script(0.7, _span(0x995, 0x9B0), "ািীুেো্"),
    "tamil": Script(0.7, "கஙசஞடணதநபமயரலவழளறன", "ாிீுெை்"),
    "telugu": Script(0.5, _span(0xC15, 0xC28), "ాిీుెొ"),
    "thai": Script(0.6, _span(0xE01, 0xE23), "ัิีุู่้"),
}  # fmt: skip

_COMMON = (
    "the of and to in a is for on that by with at from as or be this are it an no not all we you if I A up per new "
    "date name total page number item price open sale shop street exit food coffee hotel market city park office "
    "phone fax address report order account amount tax service company home search file edit view help will little "
    "quality program project january supply typing group weekly only mill way free welcome Mr. Inc. No. e.g. N/A"
)
_SHORT_WORDS = _COMMON.split()
_ONSETS = ["", "", *"bcdfghjklmnprsttvwyz", "th", "st", "ch", "pr", "tr", "sh", "pl", "qu", "gr", "c", "s", "m", "r"]
_VOWELS = [*"aaaeeeeiiioooouy", "ea", "ou", "io", "ee"]
_CODAS = ["", "", "", "", *"nnrrssttldmgpxk", "ng", "ll", "nt", "ff"]
_NUMBERS: tuple[str, ...] = (
    "#",
    "#",
    "##",
    "##",
    "###",
    "####",
    "#.##",
    "##.##",
    "$##.##",
    "#,###",
    "##%",
    "##/##/##",
    "##:##",
)
_NUMBERS += ("###-####", "(###)", "#.", "#####", "########", "?#", "??-###", "#?", "-#.#", "??##??")
_NUMBERS += ("-#", "-##", "-#.##", "-###.#", "-##.##", "−#.#", "−###.##", "+#.#", "-$##", "(#.##)", ".##", "##°", "±#")  # noqa: RUF001
_NUMBERS += ("####-##-##", "#,###.##", "€#,##", "#e-#", "-#%", "*##", "#/#")
_OPERATORS = [*"==+-<>&*/|_%@#–—×→≤", "--", "==", "->", "=>", "!=", "<=", "+=", "&&", "::"]  # noqa: RUF001
_CODE = (
    *("{}", "{}", "{}", "{}_{}", "_{}", "__{}__", "{}_", "-{}", "--{}", "--{}={}", "{}.{}", "{}()", "{}({})", "{}({},"),
    *("{}[{}]", "{}):", "{};", "{}:", "'{}'", '"{}",', "<{}>", "</{}>", "./{}", "~/{}", "/{}/{}", ".{}", "${}", "#{}"),
    *("{}@{}:~$", "{}={}", "{}->{}", "*{}", "[{}]", "{{", "}}", "}});", "$", "#", "//", ">>>", "i", "x", "if", "in"),
)


def made_up_code(chance: Chance) -> str:
    """A token of a program or a command line."""
    if chance.happens(0.3):
        return chance.choice(_OPERATORS) if chance.happens(0.55) else made_up_number(chance)
    return chance.choice(_CODE).format(made_up_word(chance, "latin"), made_up_word(chance, "latin"))


def made_up_number(chance: Chance) -> str:
    return fill_in(chance, chance.choice(_NUMBERS))


def fill_in(chance: Chance, form: str) -> str:
    """Put a digit for each "#", and a capital for each "?"."""
    symbols = {"#": string.digits, "?": string.ascii_uppercase}
    return "".join(chance.choice(symbols.get(mark, mark)) for mark in form)


def made_up_word(chance: Chance, script: str) -> str:
    if script != "latin":
        letters, marks = SCRIPTS[script].letters, SCRIPTS[script].marks
        count = chance.randint(2, 5 if marks or script == "korean" else 9)
        return "".join(
            chance.choice(letters) + (chance.choice(marks) if marks and chance.happens(0.5) else "")
            for _ in range(count)
        )
    if chance.happens(0.35):
        return chance.choice(_SHORT_WORDS)
    syllables = range(chance.choice([1, 1, 2, 2, 2, 3, 3, 4]))
    return "".join(chance.choice(_ONSETS) + chance.choice(_VOWELS) + chance.choice(_CODAS) for _ in syllables)


@dataclass(frozen=True)
class Vocabulary:
    """Draws words in one script and one letter case."""

    chance: Chance
    script: str
    case: str
    own_words: Sequence[str] = ()

    def word(self, punctuation: float = 0.1, numbers: float = 0.1) -> str:
        chance = self.chance
        if self.own_words:
            return chance.choice(self.own_words)
        if chance.happens(numbers if self.script == "latin" else 0):
            return made_up_number(chance)
        if chance.happens(0.25 * punctuation if self.script == "latin" else 0):
            return made_up_code(chance)
        text = made_up_word(chance, self.script)
        if self.case == "upper":
            text = text.upper()
        elif self.case == "title" or chance.happens(0.12):
            text = text.capitalize()
        if self.script in ("latin", "cyrillic") and chance.happens(punctuation):
            forms: tuple[str, ...] = (
                "{},",
                "{},",
                "{}.",
                "{}.",
                "{}:",
                "{}:",
                "({})",
                '"{}"',
                "{}'s",
                "{}-{}",
                "{}/{}",
                "{}!",
                "{}?",
            )
            forms += ("{};", "“{}”", "{}’s", "({}", "{}),", "{}-", "{}...")  # noqa: RUF001
            text = chance.choice(forms).format(text, made_up_word(chance, self.script))
        return text

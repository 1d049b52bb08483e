"""Find fonts, and learn which scripts each can write."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from fontTools.ttLib import TTFont
from PIL import ImageFont, features

from craft_export.synth.chance import Chance
from craft_export.synth.words import SCRIPTS, SIGNS
from craft_sdk.errors import UsageError
from craft_sdk.inputs.finding import walk

_SYSTEM_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "~/.fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    "~/Library/Fonts",
    os.environ.get("WINDIR", "/Windows") + "/Fonts",
)
_PICTURE_FONTS = re.compile(r"symbol|dings|dingbat|emoji|math|music|icon|D050000L|initials|hairline", re.IGNORECASE)
_EVERYDAY_FONTS = re.compile(
    r"liberation|nimbus|arial|helvet|times|courier|free|dejavu|roboto|.*typewr|noto|carlito|caladea|opensans|texgyre",
    re.IGNORECASE,
)
SHAPED_SCRIPTS = {"arabic", "hebrew", "devanagari", "bengali", "tamil", "telugu", "thai"}


@dataclass(frozen=True, eq=False)
class Font:
    """A font file, or Pillow's own font where `path` is None."""

    path: str | None
    alphabet: frozenset[str]

    def at(self, size: int, shaped: bool) -> ImageFont.FreeTypeFont:
        if self.path is None:
            built_in = ImageFont.load_default(size)
            assert isinstance(built_in, ImageFont.FreeTypeFont)
            return built_in
        layout = ImageFont.Layout.RAQM if shaped and features.check("raqm") else ImageFont.Layout.BASIC
        return ImageFont.truetype(self.path, size, layout_engine=layout)

    @cached_property
    def is_monospaced(self) -> bool:
        return len({self.at(40, shaped=False).getlength(letter) for letter in "iW.1"}) == 1


_PILLOW_FONT = Font(None, frozenset(map(chr, range(32, 127))))


@cache
def _read_font(path: str, wanted: frozenset[str]) -> Font | None:
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    try:
        with TTFont(path, fontNumber=0, lazy=True) as file:
            # Made-up glyph names spare parsing the outlines, which is most of the time.
            file.setGlyphOrder([f"g{index}" for index in range(file["maxp"].numGlyphs)])
            mapped = file.getBestCmap() or {}
        font = Font(path, frozenset(letter for letter in wanted if ord(letter) in mapped))
        font.at(20, shaped=False)
    except Exception:  # fontTools raises many types on damaged files
        return None
    return font


def _member(chance: Chance, family: list[Font], upright_share: float) -> Font:
    upright = [font for font in family if not re.search("italic|oblique|thin", font.path or "", re.IGNORECASE)]
    return chance.choice((chance.happens(upright_share) and upright) or family)


class FontLibrary:
    """The user's fonts, or the system's. Families are drawn evenly, however many weights each has."""

    def __init__(self, paths: Sequence[Path] = (), words: Sequence[str] = ()) -> None:
        letters = "".join(script.letters + script.marks for script in SCRIPTS.values())
        wanted = frozenset(letters + letters.upper() + SIGNS + "".join(words)) | _PILLOW_FONT.alphabet
        roots = paths or [Path(folder).expanduser() for folder in _SYSTEM_FOLDERS]
        files = [file for root in roots for file in (walk(str(root)) if root.is_dir() else [str(root)])]
        fonts = []
        for file in files:
            if file.lower().endswith((".ttf", ".otf", ".ttc")) and (
                paths or not _PICTURE_FONTS.search(Path(file).name)
            ):
                if font := _read_font(file, wanted):
                    fonts.append(font)
                elif paths:
                    raise UsageError(f"{file}: not a readable font")
        if paths and not fonts:
            raise UsageError(f"{paths[0]}: found no .ttf, .otf or .ttc font")
        fonts += [] if paths else [_PILLOW_FONT]

        self._families: dict[str, list[list[Font]]] = {}
        self._everyday: dict[str, list[list[Font]]] = {}
        for name, script in ({"latin": SCRIPTS["latin"]} if words else SCRIPTS).items():
            if name in SHAPED_SCRIPTS and not features.check("raqm"):
                continue
            needed = frozenset(script.letters + script.marks)
            families = defaultdict(list)
            for font in fonts:
                if any(map(font.alphabet.issuperset, words)) if words else needed <= font.alphabet:
                    # Noto has a family for each script, and all of them draw Latin alike.
                    family = re.split(r"[-_ ]|(?<=NotoSans)|(?<=NotoSerif)|(?<=^cmun)", Path(font.path or "").stem)[0]
                    families[family].append(font)
            if families:
                self._families[name] = list(families.values())
                self._everyday[name] = [members for key, members in families.items() if _EVERYDAY_FONTS.match(key)]
        if not self._families:
            raise UsageError("no font can write these words; give --fonts that cover their script")

    def can_write(self, script: str) -> bool:
        return script in self._families

    def pick_script(self, chance: Chance) -> str:
        return chance.choices(list(self._families), [SCRIPTS[name].share for name in self._families])[0]

    def pick(self, chance: Chance, script: str, everyday: float) -> Font:
        """`everyday` is the chance of an office typeface, where there is one."""
        families = (chance.happens(everyday) and self._everyday[script]) or self._families[script]
        return _member(chance, chance.choice(families), upright_share=0.7)

    def pick_monospaced(self, chance: Chance) -> Font:
        """A Latin font whose letters are all as wide, where there is one."""
        return _member(chance, chance.choice(self._monospaced), upright_share=0.92)

    @cached_property
    def _monospaced(self) -> list[list[Font]]:
        families = self._families.get("latin") or next(iter(self._families.values()))
        chosen = [[font for font in members if font.is_monospaced] for members in families]
        return [members for members in chosen if members] or families

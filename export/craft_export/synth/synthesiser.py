"""An endless, seeded supply of labelled images."""

from collections.abc import Callable, Sequence
from pathlib import Path

from craft_export.synth.backgrounds import Backgrounds
from craft_export.synth.chance import Chance
from craft_export.synth.charts import draw_chart
from craft_export.synth.copies import draw_copy
from craft_export.synth.documents import draw_document
from craft_export.synth.fonts import FontLibrary
from craft_export.synth.grids import draw_grid
from craft_export.synth.listings import draw_listing
from craft_export.synth.materials import Materials
from craft_export.synth.passages import draw_marked, draw_passage
from craft_export.synth.placards import draw_banner, draw_display, draw_poster
from craft_export.synth.scenes import draw_scene
from craft_export.synth.screens import draw_screen
from craft_export.synth.terminals import draw_terminal
from craft_sdk.errors import UsageError
from craft_sdk.evaluation.datasets import Label, Sample
from craft_sdk.inputs.finding import find_images
from craft_sdk.support.arrays import Array
from craft_sdk.support.files import read_text

KINDS = {
    "scene": draw_scene,
    "document": draw_document,
    "passage": draw_passage,
    "marked": draw_marked,
    "copy": draw_copy,
    "grid": draw_grid,
    "listing": draw_listing,
    "screen": draw_screen,
    "terminal": draw_terminal,
    "chart": draw_chart,
    "display": draw_display,
    "poster": draw_poster,
    "banner": draw_banner,
}
DEFAULT_KINDS = (
    *("scene", "document", "screen", "scene", "document", "display", "scene", "poster"),
    *("document", "scene", "terminal", "scene", "document", "scene", "chart"),
)


def check_kinds(kinds: Sequence[str]) -> None:
    if not kinds or not set(kinds) <= set(KINDS):
        raise UsageError(f"kinds must be among {', '.join(KINDS)}, not {list(kinds)}")


class Synthesiser:
    """`synthesiser[n]` is always the same image and labels, for the same arguments and fonts.

    Args:
        kinds: Drawn in turn; repeat one to get more of it.
        fonts: Font files or folders. The default is the system's, or Pillow's own on a machine with none.
        words: A text file of words. The default is made-up words, in every script that the fonts cover.
        backgrounds: Photos without text, as files or folders; or labelled samples, whose text is covered over.
        may_keep: Says whether a decoded background may stay in memory. By default the first 200 do.
    """

    def __init__(
        self,
        kinds: Sequence[str] = DEFAULT_KINDS,
        size: int = 640,
        seed: int = 0,
        fonts: Sequence[Path] = (),
        words: Path | None = None,
        backgrounds: Sequence[Path | Sample] = (),
        may_keep: Callable[[Array], bool] | None = None,
    ) -> None:
        check_kinds(kinds)
        if not 256 <= size <= 4096:
            raise UsageError(f"size must be between 256 and 4096, not {size}")
        self._kinds, self._size, self._seed = kinds, size, seed
        self._words = read_text(words).split() if words else []
        if words and not self._words:
            raise UsageError(f"{words}: it holds no words")
        self._fonts = FontLibrary(fonts, self._words)
        photos = [item for item in backgrounds if isinstance(item, Sample)]
        photos += [Sample(Path(path), []) for path in find_images(p for p in backgrounds if isinstance(p, Path))]
        if backgrounds and not photos:
            raise UsageError(f"{backgrounds[0]}: found no images")
        self.backgrounds = Backgrounds(photos, may_keep)

    def __getitem__(self, index: int) -> tuple[Array, list[Label]]:
        return self.draw(index)

    def draw(self, index: int, more_kinds: Sequence[str] = ()) -> tuple[Array, list[Label]]:
        """The nth image, where `more_kinds` take their turns after the synthesiser's own."""
        chance, kinds = Chance(f"{self._seed}/{index}"), (*self._kinds, *more_kinds)
        materials = Materials(chance, self._size, self._fonts.pick_script(chance), self._fonts, self._words)
        return KINDS[kinds[index % len(kinds)]](materials, self.backgrounds)

"""Backgrounds with no text in them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from craft_export.synth.chance import Chance

_SIDE = 1280
_COLLAGES = 300


def backgrounds(wallpapers: Sequence[Path], cut_outs: Sequence[Path]) -> Iterator[Image.Image]:
    """Each wallpaper, then collages of real things on them, which have far more edges to mistake for letters."""
    grounds = [_shrunk(path, _SIDE).convert("RGB") for path in wallpapers]
    yield from grounds
    things = [_shrunk(path, _SIDE // 4).convert("RGBA") for path in cut_outs]
    chance = Chance(0)
    for _ in range(_COLLAGES):
        collage = chance.choice(grounds).copy()
        for _ in range(chance.randint(20, 90)):
            thing = chance.choice(things).rotate(chance.gauss(0, 25), Image.Resampling.BILINEAR, expand=True)
            thing.thumbnail((round(chance.log_uniform(30, 450)),) * 2)
            x, y = (chance.randrange(side) - 50 for side in collage.size)
            for step in range(chance.choice([1, 1, 1, 6])):  # a row of one thing, as on a shelf
                collage.paste(thing, (x + step * thing.width, y), thing)
        yield collage


def _shrunk(path: Path, side: int) -> Image.Image:
    with Image.open(path) as image:
        image.thumbnail((side, side))
        return image.copy()

"""python -m craft_export.gather FOLDER"""

import shutil
import tempfile
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from craft_export.gather import pages, pictures
from craft_export.gather.debian import files_in, unpack
from craft_sdk.cli import command
from craft_sdk.support.terminal import say

_PACKAGES = tomllib.loads(Path(__file__).with_name("packages.toml").read_text())


def gather(output: Path) -> None:
    """Fill OUTPUT with fonts/, backgrounds/, pages/ and unseen-pages/. Run it again to finish an interrupted run."""
    output = output.resolve()
    store = output / "packages"
    _make(output / "fonts", partial(_copy_fonts, store))
    _make(output / "backgrounds", partial(_draw_backgrounds, store))
    for part, folder in (("pdf_pages", "pages"), ("unseen_pages", "unseen-pages")):
        for package, count in _PACKAGES[part].items():
            files = files_in([unpack(package, store)], ".pdf", ".pdf.gz")
            _make(output / folder / package, partial(pages.take_pages, files, count))
    for package, count in _PACKAGES["web_pages"].items():
        files = files_in([unpack(package, store)], ".html")
        _make(output / "pages" / package, partial(pages.print_web_pages, files, count, output / "fonts"))


def _make(folder: Path, fill: Callable[[Path], None]) -> None:
    """A folder appears whole or not at all."""
    if folder.exists():
        return
    say(f"making {folder}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        fill(draft)
        draft.rename(folder)


def _copy_fonts(store: Path, folder: Path) -> None:
    left_out = tuple(_PACKAGES["fonts_left_out"].split())
    for name in _PACKAGES["fonts"].split():
        kept = tuple(_PACKAGES["only_fonts"].get(name, "").split() or [""])
        for font in files_in([unpack(f"fonts-{name}", store)], ".ttf", ".otf", ".ttc"):
            if font.name.startswith(kept) and not font.name.startswith(left_out):
                shutil.copy(font, folder)


def _draw_backgrounds(store: Path, folder: Path) -> None:
    for index, picture in enumerate(
        pictures.backgrounds(_pictures("backgrounds", store), _pictures("cut_outs", store))
    ):
        picture.save(folder / f"{index:03}.webp", quality=70)


def _pictures(part: str, store: Path) -> list[Path]:
    folders = [
        folder
        for package, patterns in _PACKAGES[part].items()
        for pattern in patterns
        for folder in unpack(package, store).glob(pattern)
    ]
    left_out = _PACKAGES["pictures_left_out"].split()
    files = files_in(folders, ".jpg", ".png", ".webp")
    return [file for file in files if not any(name in file.relative_to(store).as_posix() for name in left_out)]


if __name__ == "__main__":
    command(gather)()

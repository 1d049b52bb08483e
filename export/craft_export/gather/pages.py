"""Pages that label themselves: some of each PDF's, and web pages printed to PDF."""

import gzip
import os
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from shutil import which
from xml.sax.saxutils import escape

import pypdfium2
from playwright.sync_api import sync_playwright

from craft_export.synth.chance import Chance
from craft_sdk.errors import UsageError

_LARGEST_PAGE = 1000  # points; posters would cost much and teach little
_FAMILIES = (
    *("Liberation Sans", "Liberation Serif", "DejaVu Sans", "DejaVu Serif", "Open Sans", "Roboto", "Lato", "Inter"),
    *("Noto Sans", "Noto Serif", "Carlito", "Caladea", "Cantarell", "PT Sans", "PT Serif", "Vollkorn", "Courier Prime"),
)
_CODE_FAMILIES = "Liberation Mono", "DejaVu Sans Mono", "Hack", "Inconsolata", "JetBrains Mono", "Go Mono"


def take_pages(files: Sequence[Path], count: int, folder: Path) -> None:
    """Copy `count` pages, spread over as many of the files as can be."""
    chance = Chance(folder.name)
    for index, file in enumerate(chance.sample(list(files), min(count, len(files)))):
        content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        _save_some(content, max(1, count // len(files)), chance, folder / f"{index:03}.pdf")


def print_web_pages(files: Sequence[Path], count: int, fonts: Path, folder: Path) -> None:
    """One screenful each of `count` pages, restyled with the fonts in a folder."""
    if not (chromium := which("chromium")):
        raise UsageError("printing web pages needs Chromium: run `apt-get install chromium`")
    chance = Chance(folder.name)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        settings = Path(scratch, "fonts.conf")
        cache = fonts.with_name("font-cache")
        settings.write_text(
            f"<fontconfig><dir>{escape(str(fonts))}</dir><cachedir>{escape(str(cache))}</cachedir></fontconfig>"
        )
        browser = playwright.chromium.launch(
            executable_path=chromium, env={**os.environ, "FONTCONFIG_FILE": str(settings)}
        )
        tab = browser.new_page(offline=True, java_script_enabled=False)
        tab.emulate_media(media="screen")
        for index, file in enumerate(chance.sample(list(files), min(count, len(files)))):
            tab.goto(file.as_uri())
            tab.evaluate("css => document.head.insertAdjacentHTML('beforeend', css)", _style(chance))
            width = chance.randint(560, 900)
            printed = tab.pdf(width=f"{width}px", height="800px", print_background=True, page_ranges="1-4")
            _save_some(printed, 1, chance, folder / f"{index:03}.pdf")


def _style(chance: Chance) -> str:
    rules = [
        f"* {{ font-family: '{chance.choice(_FAMILIES)}', 'Noto Sans CJK SC', 'Noto Naskh Arabic' !important }}",
        f"pre, pre *, code, code *, tt {{ font-family: '{chance.choice(_CODE_FAMILIES)}' !important }}",
        f"p, li, td, dd {{ line-height: {chance.uniform(1.05, 1.6):.2f} !important }}",
    ]
    if chance.happens(0.25):
        rules.append("* { background: #1e2127 !important; border-color: #556 !important; color: #ccd !important }")
        rules.append("a, a *, code { color: #6af !important }")
    return f"<style>{' '.join(rules)}</style>"


def _save_some(content: bytes, count: int, chance: Chance, path: Path) -> None:
    with closing(pypdfium2.PdfDocument(content)) as source, closing(pypdfium2.PdfDocument.new()) as copy:
        fitting = [index for index in range(len(source)) if max(source.get_page_size(index)) <= _LARGEST_PAGE]
        if fitting:
            copy.import_pages(source, sorted(chance.sample(fitting, min(count, len(fitting)))))
            copy.save(path)

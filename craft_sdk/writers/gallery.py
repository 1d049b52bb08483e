"""One self-contained HTML page for looking through a run."""

import base64
from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.passes.canvas import rescale
from craft_sdk.support.arrays import Array, rounded
from craft_sdk.writers.labels import Rows
from craft_sdk.writers.pictures import encode
from craft_sdk.writers.rows import Row

_PREVIEW_PIXELS = 700_000
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>craft-detect results</title>
<style>
:root { color-scheme: light dark; font: 14px system-ui, sans-serif }
body { margin: 0 }
header { position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; gap: 1.5em; align-items: center;
  padding: .7em 1em; background: Canvas; border-bottom: 1px solid GrayText }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: 1em; padding: 1em }
figure { margin: 0; content-visibility: auto; contain-intrinsic-size: auto 320px; overflow-wrap: anywhere }
svg { width: 100%; height: 280px; cursor: zoom-in; background: #8882 }
.open { grid-column: 1 / -1 } .open svg { height: 88vh; cursor: zoom-out }
polygon { fill: #f002; stroke: #f22; vector-effect: non-scaling-stroke }
polyline { fill: none; stroke: #06fa; vector-effect: non-scaling-stroke }
text { fill: #06f; text-anchor: end; dominant-baseline: middle }
.order { display: none; pointer-events: none } body:has(#order:checked) .order { display: inline }
.error { color: #d22 } .weak { display: none }
</style>
<header>
<input id="name" type="search" placeholder="Filter by name" aria-label="Filter by name">
<label>Show <select id="kind"><option value="">everything<option value="found">with detections
<option value="empty">with none<option value="error">errors</select></label>
<label>Least score <input id="score" type="range" min="0" max="1" step="0.01" value="0"></label>
<label><input id="order" type="checkbox" checked> Lines and their order</label>
<span id="count"></span>
</header>
<main>
"""
_TAIL = """</main>
<script>
const field = id => document.getElementById(id), figures = [...document.querySelectorAll("figure")];
function filter() {
  const name = field("name").value.toLowerCase(), kind = field("kind").value;
  for (const figure of figures)
    figure.hidden = !figure.dataset.name.toLowerCase().includes(name) || (kind && !figure.classList.contains(kind));
  field("count").textContent = `${figures.filter(figure => !figure.hidden).length} of ${figures.length} images`;
}
field("name").oninput = field("kind").oninput = filter;
field("score").oninput = event => document.querySelectorAll("polygon").forEach(
  shape => shape.classList.toggle("weak", +shape.dataset.score < +event.target.value));
for (const figure of figures) figure.onclick = () => {
  figure.classList.toggle("open");
  figure.scrollIntoView({block: "center"});
};
filter();
</script></html>
"""


def preview(image: Array) -> str:
    """A small copy, as base64 JPEG."""
    scale = min(1, (_PREVIEW_PIXELS / (image.shape[0] * image.shape[1])) ** 0.5, 16_000 / max(image.shape))
    return base64.b64encode(encode(rescale(image, scale), ".jpg", 70)).decode()


def reading_paths(words: Detections) -> list[list[list[float]]]:
    """For each line in reading order, the points from its start through the middle of each word."""
    if words.labels is not None:
        return []
    middles = words.quads.mean(1)
    ahead = np.column_stack([np.cos(np.radians(words.angles)), np.sin(np.radians(words.angles))])
    reach = abs((words.quads - middles[:, None]) @ ahead[..., None]).max(1) * ahead * (-1 if words.right_to_left else 1)
    return [rounded(np.vstack([middles[line[0]] - reach[line[0]], middles[line]]), 1) for line in words.lines]


def is_gallery(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>craft-detect results</title>" in file.read(256)


def gallery(rows: Rows, _: Path) -> Iterator[str]:
    yield _HEAD
    yield from map(_figure, rows())
    yield _TAIL


def _figure(row: Row) -> str:
    page = f", page {row['page']}" if row.get("page", 1) > 1 else ""
    name = escape(row["source"] + (f", {row['time']:.2f} s" if "time" in row else page))
    if "error" in row:
        caption = f"<figcaption>{name}: {escape(row['error'])}</figcaption>"
        return f'<figure class="error" data-name="{name}">{caption}</figure>\n'
    shapes = "".join(
        f'<polygon points="{" ".join(f"{x},{y}" for x, y in item["polygon"])}" data-score="{item["score"]}">'
        f"<title>{escape(item.get('label', ''))} {item['score']:.2f}</title></polygon>"
        for item in row["detections"]
    )
    width, height = row["width"], row["height"]
    order = "".join(
        f'<polyline points="{" ".join(f"{x},{y}" for x, y in path)}"/>'
        f'<text x="{path[0][0]}" y="{path[0][1]}">{number}</text>'
        for number, path in enumerate(row.get("paths", ()), 1)
    )
    return (
        f'<figure class="{"found" if shapes else "empty"}" data-name="{name}"><svg viewBox="0 0 {width} {height}">'
        f'<image width="{width}" height="{height}" href="data:image/jpeg;base64,{row["preview"]}"/>{shapes}'
        f'<g class="order" font-size="{max(width, height) / 75:.1f}">{order}</g></svg>'
        f"<figcaption>{name}: {len(row['detections'])} found</figcaption></figure>\n"
    )

"""Read craft-detect's rows as the results to score, and pair them with the labelled images."""

import filecmp
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from craft_sdk.errors import LabelError
from craft_sdk.evaluation.datasets import Sample
from craft_sdk.evaluation.datasets.frames import scale_between, upright_size
from craft_sdk.evaluation.datasets.json_formats import json_rows
from craft_sdk.evaluation.datasets.labels import located, to_points, to_size
from craft_sdk.evaluation.namesakes import Namesakes
from craft_sdk.evaluation.scoring import Predicted
from craft_sdk.support.files import read_text


class _Row(NamedTuple):
    place: str
    found: Predicted
    size: tuple[int, int] | None
    failed: bool


def read_predictions(path: Path, samples: Sequence[Sample], quads: bool = False) -> list[Predicted]:
    """Each sample's detections, in its own pixels. An error row found nothing."""
    rows: dict[tuple[Path, int], _Row] = {}
    for place, content in json_rows(path, read_text(path)):
        with located(path, place):
            key = Path(content["source"].replace("\\", "/")), int(content.get("page", 1))
            row = _to_row(place, content, quads)
            earlier = rows.setdefault(key, row)
            if earlier.failed:
                rows[key] = row
            elif not (row.failed or _same(earlier.found, row.found)):
                raise ValueError(f"{earlier.place} has other detections for {key[0]}; keep the rows of one run")
    sources = _sources_of(samples, list(rows), path)
    return [_fitted(rows[source, sample.page], sample, path) for source, sample in zip(sources, samples, strict=True)]


def _to_row(place: str, content: Any, quads: bool) -> _Row:
    items = [] if "error" in content else content["detections"]
    outlines = [to_points(item["quad"] if quads else item.get("polygon") or item["quad"]) for item in items]
    labels = np.array([item["label"] for item in items]) if items and "label" in items[0] else None
    found = Predicted(outlines, np.array([item.get("score", 1) for item in items], float), labels)
    return _Row(place, found, to_size(content.get("width"), content.get("height")), "error" in content)


def _same(first: Predicted, second: Predicted) -> bool:
    ones, others = first.outlines, second.outlines
    return len(ones) == len(others) and all(map(np.array_equal, ones, others, strict=True))


def _sources_of(samples: Sequence[Sample], keys: list[tuple[Path, int]], file: Path) -> list[Path]:
    """Pair by the file itself where a row's path still leads to it, and else by the ends of the paths."""
    exact = {(source.resolve(), page): source for source, page in keys}
    by_name = defaultdict(list)
    for source, page in keys:
        by_name[source.name, page].append(source)
    namesakes = {key: Namesakes(paths) for key, paths in by_name.items()}
    owners: dict[tuple[Path, int], Path] = {}
    sources = []
    for sample in samples:
        image, page = sample.image, sample.page
        missing = f"{file}: it has no row for {image}" + (f", page {page}" if page > 1 else "")
        if (image.resolve(), page) in exact:
            source = exact[image.resolve(), page]
        elif (image.name, page) in namesakes:
            source, *others = namesakes[image.name, page].ending_like(image.absolute()).paths
            if others:
                raise LabelError(f"{file}: the rows of both {source} and {others[0]} could be for {image}")
            if _is_another_picture(source, image, file):
                raise LabelError(f"{missing}; {source} is another picture")
        else:
            raise LabelError(missing)
        if (owner := owners.setdefault((source, page), image.resolve())) != image.resolve():
            raise LabelError(f"{file}: it has one row, {source}, for both {owner} and {image}")
        sources.append(source)
    return sources


def _is_another_picture(source: Path, image: Path, file: Path) -> bool:
    """Whether a row's path, from wherever craft-detect may have run, leads only to files that differ from the image."""
    starts = (Path(), file.parent, *image.absolute().parents)
    found = [start / source for start in starts if (start / source).is_file()]
    return bool(found) and not any(path.samefile(image) or filecmp.cmp(path, image, shallow=False) for path in found)


def _fitted(row: _Row, sample: Sample, file: Path) -> Predicted:
    """A row made at another resolution, scaled to that of the labels."""
    if row.size is None or row.size == (size := upright_size(sample)):
        return row.found
    if (scale := scale_between(row.size, size)) is None:
        raise LabelError(f"{file}, {row.place}: the row is for an image of {row.size}, but {sample.image} is {size}")
    return row.found._replace(outlines=[outline * scale for outline in row.found.outlines])

"""SynthText's gt.mat."""

from pathlib import Path

import numpy as np

from craft_sdk.errors import import_extra
from craft_sdk.evaluation.datasets.labels import Entry, Label, located
from craft_sdk.support.arrays import Array


def read_synthtext(file: Path) -> list[Entry]:
    """The entries of a MATLAB file, or none if it holds something else."""
    scipy_io = import_extra("scipy.io", "synthtext")
    with located(file):
        try:
            content = scipy_io.loadmat(file)
        except scipy_io.matlab.MatReadError as error:
            raise ValueError(error) from error
        if "imnames" not in content:
            return []
        columns = [content[key].ravel() for key in ("imnames", "wordBB", "charBB", "txt")]
    entries = []
    for number, (name, word_boxes, character_boxes, texts) in enumerate(zip(*columns, strict=True), 1):
        with located(file, f"image {number}"):
            words = " ".join(map(str, np.ravel(texts))).split()
            quads, characters = _quads(word_boxes), _quads(character_boxes)
            stops = np.cumsum([0, *map(len, words)])
            if len(words) != len(quads) or stops[-1] != len(characters):
                raise ValueError(
                    f"{len(words)} words of {stops[-1]} characters, but {len(quads)} and {len(characters)} boxes"
                )
            labels = [Label(quads[i], text, False, characters[stops[i] : stops[i + 1]]) for i, text in enumerate(words)]
            entries.append(Entry(file, "SynthText", str(np.ravel(name)[0]), labels))
    return entries


def _quads(boxes: Array) -> Array:
    """MATLAB stores (2, 4, N), and drops the last axis when N is 1."""
    return np.ascontiguousarray(boxes.reshape(2, 4, -1).T, np.float32)

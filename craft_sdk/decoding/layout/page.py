"""Put the frames of a page together."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from craft_sdk.decoding.layout.columns import split_columns
from craft_sdk.decoding.layout.frames import Frame, find_frames
from craft_sdk.decoding.layout.paragraphs import paragraph_starts
from craft_sdk.decoding.layout.words import Words
from craft_sdk.support.arrays import Array


class Orientation(NamedTuple):
    """The page's text runs `turn` + `skew` degrees clockwise from level. `turn` is 0, 90, 180 or 270."""

    turn: int = 0
    skew: float = 0.0


class Line(NamedTuple):
    """The indices of a line's words in reading order, and the frame that it is in."""

    words: Array
    frame: Frame


@dataclass(frozen=True)
class Layout:
    """`blocks` are in reading order, and so are the lines of each."""

    blocks: list[list[Line]]
    orientation: Orientation


def arrange(words: Words, right_to_left: bool = False) -> Layout:
    if not len(words.middles):
        return Layout([], Orientation())
    page, *others = find_frames(words)
    blocks = _blocks(words, page, right_to_left)
    if extras := [block for frame in others for block in _blocks(words, frame, right_to_left)]:
        # A stamp or a sideways label is read before the first of the page's own blocks that starts below it.
        def start(block: list[Line]) -> complex:
            return complex(words.middles[block[0].words].mean() / page.direction)

        extras.sort(key=lambda block: start(block).imag)
        reached = np.maximum.accumulate([start(block).imag for block in blocks])
        places = [*range(len(blocks)), *np.searchsorted(reached, [start(block).imag for block in extras]) - 0.5]
        everything = blocks + extras
        blocks = [everything[index] for index in np.argsort(places, kind="stable")]
    degrees = float(np.degrees(np.angle(page.direction)))
    quarters = round(degrees / 90)
    return Layout(blocks, Orientation(90 * (quarters % 4), round(degrees - 90 * quarters, 2) + 0.0))


def _blocks(words: Words, frame: Frame, right_to_left: bool) -> list[list[Line]]:
    if frame.is_arc:
        return [[Line(frame.members[::-1] if right_to_left else frame.members, frame)]]
    boxes = words.boxes(frame.members, frame.direction)
    if right_to_left:
        boxes = boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1]
    return [
        [Line(frame.members[row], frame) for row in rows[start:stop]]
        for rows in split_columns(boxes)
        for start, stop in pairwise([*paragraph_starts(boxes, rows), len(rows)])
    ]

"""Sort words by the way that they run: the page's own text, stamps, sideways labels, curved signs."""

from typing import NamedTuple

import numpy as np

from craft_sdk.decoding.layout.chains import chain_words
from craft_sdk.decoding.layout.words import Words
from craft_sdk.support.arrays import Array

_SHORT = 1.7  # heights; a shorter word's own direction is not trusted
_PARALLEL = np.radians(6)  # between the chains of one frame, and more for a short chain
_SAG, _SAG_FOR_LENGTH = 0.35, 0.04  # a chain is an arc if it leaves a straight line by both of these shares
_LEVEL_FAVOUR = 3.0  # a chart is upright, though most of its labels may be turned
_MANY_STEPS = 120
_SKEWS = np.radians(np.linspace(-1, 1, 11)[[5, 4, 6, 3, 7, 2, 8, 1, 9, 0, 10]])  # the nearest wins a tie


class Frame(NamedTuple):
    """Words that run along `direction`. Those of an arc are one line, and are in order."""

    members: Array
    direction: complex
    is_arc: bool = False


def find_frames(words: Words) -> list[Frame]:
    """Every word in one frame. The first frame is the page's own."""
    chains = chain_words(words)
    counts = np.array([len(chain) for chain in chains])
    firsts, order = np.cumsum(counts) - counts, np.concatenate(chains)
    owners = np.empty_like(order)
    owners[order] = np.repeat(np.arange(len(chains)), counts)

    slenderness = words.lengths / words.heights
    spans = np.bincount(owners, slenderness)
    axes, sags = _fit_lines(words.spines[order], firsts, counts)
    heights = np.bincount(owners, words.heights) / counts
    is_arc = sags > heights * np.maximum(_SAG, _SAG_FOR_LENGTH * spans)
    is_vague = (spans < _SHORT) & (not words.is_directed)
    votes = np.bincount(owners, np.sqrt(slenderness.clip(1, 9))) * np.where(is_vague, 0.25, 1)

    steps = np.zeros(len(order), complex)  # from each word to the next in its chain
    steps[order[:-1]] = np.diff(words.middles[order]) * (np.diff(owners[order]) == 0)

    frames: list[Frame] = []
    left = ~is_arc
    while left.any():
        favour = 1 if frames else np.where(abs(axes.real) > abs(axes.imag), _LEVEL_FAVOUR, 1)
        axis = _commonest(axes[left], (votes * favour)[left])
        taken = left & ((_between(axes, axis) < _PARALLEL + 0.4 / spans.clip(1)) | is_vague)
        left &= ~taken
        members = np.flatnonzero(taken[owners])
        ahead = (words.directions[members] / axis).real
        # On the page itself, a word that seems to be upside down is more likely misjudged.
        groups = [members[ahead >= 0], members[ahead < 0]] if frames and words.is_directed else [members]
        frames += [Frame(group, _direction(words, group, axis, steps[group])) for group in groups if len(group)]
    return frames + [_arc(words, np.array(chains[index])) for index in np.flatnonzero(is_arc)]


def _fit_lines(spines: Array, firsts: Array, counts: Array) -> tuple[Array, Array]:
    """Each chain's axis, and how far the chain strays from it."""
    centred = spines - np.repeat(np.add.reduceat(spines.mean(1), firsts) / counts, counts)[:, None]
    # Doubling an angle makes a direction and its opposite the same.
    axes = np.exp(0.5j * np.angle(np.add.reduceat((centred**2).sum(1), firsts)))
    return axes, np.maximum.reduceat(abs((centred / np.repeat(axes, counts)[:, None]).imag).max(1), firsts)


def _between(first: Array, second: Array | complex) -> Array:
    """The angle between axes, from 0 to a quarter turn."""
    result: Array = abs(np.angle((first / second) ** 2)) / 2
    return result


def _commonest(axes: Array, votes: Array) -> complex:
    """The middle one of the axes within the 15 degrees that have the most votes."""
    bins = np.rint(np.degrees(np.angle(axes)) / 5).astype(int) % 36
    tally = np.bincount(bins, votes, 36)
    peak = np.exp(1j * np.radians(5 * (np.roll(tally, 1) + 1.1 * tally + np.roll(tally, -1)).argmax()))
    turns = np.angle((axes / peak) ** 2) / 2
    order = np.flatnonzero(abs(turns) < np.radians(7.6))
    order = order[turns[order].argsort()]
    weights = np.cumsum(votes[order])
    return complex(axes[order[np.searchsorted(weights, weights[-1] / 2)]])


def _direction(words: Words, members: Array, axis: complex, steps: Array) -> complex:
    """The way along the axis that most of the text reads, turned a little if that lines the words up better."""
    direction = axis if (words.directions[members] / axis).real @ words.lengths[members] >= 0 else -axis
    if len(members) < 8:
        return direction
    # Small words' rectangles snap to the pixel grid, so their middles say more than their sides.
    if len(steps := steps[steps != 0]) >= _MANY_STEPS:
        turns = np.angle((steps / direction) ** 2) / 2
        low, high = np.quantile(turns, (0.25, 0.75))  # without the steps across a gutter, or up to a superscript
        return complex(direction * np.exp(1j * np.average(turns.clip(low, high), weights=abs(steps))))
    # A table has few neighbours, but long rows.
    middles, cell = words.middles[members], max(float(np.median(words.heights[members])), 1) / 4
    for reach in (1.25, 0.25):
        candidates = direction * np.exp(1j * reach * _SKEWS)
        depths = (middles / candidates[:, None]).imag
        cells = ((depths - depths.min(1, keepdims=True)) / cell).astype(int)
        width = cells.max() + 3
        counts = np.bincount((cells + width * np.arange(len(cells))[:, None]).ravel(), minlength=width * len(cells))
        smooth = np.convolve(counts, [1, 2, 1])[:-2].reshape(len(cells), -1)
        direction = complex(candidates[(smooth**2).sum(1).argmax()])
    return direction


def _arc(words: Words, chain: Array) -> Frame:
    travel = (np.diff(words.middles[chain]) / words.directions[chain[1:]]).real.sum()
    direction = np.exp(1j * np.angle(words.directions[chain] @ words.lengths[chain]))
    return Frame(chain if travel >= 0 else chain[::-1], complex(direction), is_arc=True)

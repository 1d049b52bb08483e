"""Find the notes in a page's left margin, which belong to none of the lines beside them."""

import numpy as np

from craft_sdk.support.arrays import Array

# In word heights:
_FLUSH = 0.5  # edges that are nearer than this are lined up
_LONG_LINE = 20
_LEAST_NOTE = 2.5  # anything shorter is a bullet or a number
_NEAR = 1.5  # from a note to the text, and from one of its rows to the next

_LEAST_LINES = 3
_MOST_ROWS = 0.6  # a share; with more, the margin is a column of a table or a form


def split_at_notes(boxes: Array, rows: list[Array]) -> list[Array]:
    """The words in parts, with each note of several rows just before the text that it stands beside; or nothing.

    Notes are set flush against the text, so their own left edge is ragged. A list's labels are lined up on the left.
    """
    if len(rows) <= _LEAST_LINES:
        return []
    words = np.concatenate(rows)
    owners = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    left, top, right, bottom = boxes[words].T
    unit = float(np.median(bottom - top))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    is_long = np.maximum.reduceat(right, firsts) - left[firsts] > _LONG_LINE * unit
    starts = np.sort(left[firsts][is_long])
    sharing = np.searchsorted(starts, starts + _FLUSH * unit) - np.arange(len(starts))
    if sharing.max(initial=0) < _LEAST_LINES:
        return []
    edge = starts[sharing.argmax()]
    is_note = left < edge - _FLUSH * unit
    noted = np.unique(owners[is_note])
    if not 2 <= len(noted) <= _MOST_ROWS * len(rows) or right[is_note].max() > edge + _FLUSH * unit:
        return []
    note_starts = left[firsts[noted]]
    note_stops = np.maximum.reduceat(np.where(is_note, right, -np.inf), firsts)[noted]
    is_ragged = np.ptp(note_starts) > unit and np.median(note_stops) > edge - _NEAR * unit
    if not is_ragged or np.median(note_stops - note_starts) < _LEAST_NOTE * unit:
        return []

    gaps = top[firsts[noted[1:]]] - bottom[firsts[noted[:-1]]]
    notes = [note for note in np.split(noted, np.flatnonzero(gaps > _NEAR * unit) + 1) if len(note) > 1]
    if not notes:
        return []
    above, *sections = np.split(np.arange(len(words)), firsts[[note[0] for note in notes]])
    parts = [above]
    for note, section in zip(notes, sections, strict=True):
        is_own = is_note[section] & (owners[section] <= note[-1])
        parts += [section[is_own], section[~is_own]]
    return [words[part] for part in parts if len(part)]

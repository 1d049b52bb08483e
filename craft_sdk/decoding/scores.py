"""How sure a model that predicts shapes is of each word.

A pattern can look like text in one spot. But its core is seldom strong all over, and it has no clear direction.
"""

import numpy as np

from craft_sdk.support.arrays import Array

_FIRM = 0.4  # a core's fainter rim is left out, or a lower link threshold would lower every score
_TEXT_WEIGHT, _DIRECTION_WEIGHT = 0.15, 0.13  # beside the core's mean, which is near 0.8 for a clear word

_CLEAR = 0.9  # the score of a word that shows that the image holds print
_MANY_WORDS = 20  # so many clear words give a lone character half of its bonus
_SHORT = 0.5  # a core's area, in squared heights: about that of three letters
_SHORT_BONUS = 0.13
_SUBJECT = 0.4  # the span of a character that is what the picture shows


def word_scores(cores: Array, firsts: Array, text: Array, sureness: Array, sizes: Array, spans: Array) -> Array:
    """Scores from 0 to 1.

    Args:
        cores: The core map's values, word after word.
        firsts: Where each word starts in `cores`.
        text, sureness: Each word's mean text value, and the length of its mean direction.
        sizes: Each core's area, in squared heights.
        spans: Each word's height, as a share of the maps' shorter side.
    """
    floors = np.minimum(np.maximum.reduceat(cores, firsts), _FIRM)
    is_firm = cores >= np.repeat(floors, np.diff(firsts, append=len(cores)))
    strengths = np.add.reduceat(cores * is_firm, firsts) / np.add.reduceat(is_firm, firsts)
    scores: Array = strengths + _TEXT_WEIGHT * text.clip(0, 1) + _DIRECTION_WEIGHT * sureness.clip(0, 1)

    # A lone digit is mostly rim, and may look alike both ways up. That is a sign of clutter, unless it is
    # on a page or fills the picture.
    clear = np.count_nonzero(scores >= _CLEAR)
    trust = np.where(spans > _SUBJECT, 1, clear / (clear + _MANY_WORDS))
    scores += _SHORT_BONUS * (1 - sizes / _SHORT).clip(0) * trust
    return scores.clip(0, 1)

"""Array types, and index arithmetic for ragged data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Any array. Each function's docstring gives the shape and type."""


def ragged_range(counts: Array) -> Array:
    """Concatenated ranges: counts (2, 3) give 0, 1, 0, 1, 2."""
    positions: Array = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return positions


def frozen(array: Array) -> Array:
    """A read-only view."""
    view = array.view()
    view.flags.writeable = False
    return view


def rounded(array: Array, digits: int = 2) -> Any:
    """Nested lists of short floats, for JSON."""
    return np.round(array.astype(np.float64), digits).tolist()

"""From words to a page: lines, blocks, and the order in which they are read.

Neighbouring words are joined into chains, and chains that run the same way into frames. Each frame is turned level,
and cut into columns, lines and paragraphs. Points and directions are complex numbers, so that a product turns them.
"""

from craft_sdk.decoding.layout.page import Layout, Line, Orientation, arrange
from craft_sdk.decoding.layout.words import Words

__all__ = ["Layout", "Line", "Orientation", "Words", "arrange"]

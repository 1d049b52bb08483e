"""From maps to words, from rows to boxes, and from words to lines. Pure functions of arrays."""

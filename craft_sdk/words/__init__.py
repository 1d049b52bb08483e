"""From region and affinity maps to words, their outlines, characters and lines."""

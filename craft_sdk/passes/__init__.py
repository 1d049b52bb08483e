"""Canvases, tiles, and the choice of where and at what scale to look: all that calls the network."""

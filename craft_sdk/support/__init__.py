"""Geometry, arrays, files, threads and the terminal."""

"""Gathers the fonts, backgrounds and pages that the built-in model learns from, out of Debian's packages."""

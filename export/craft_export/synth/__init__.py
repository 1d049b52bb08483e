"""Synthetic images with a box for every character."""

from craft_export.synth.synthesiser import KINDS, Synthesiser

__all__ = ["KINDS", "Synthesiser"]

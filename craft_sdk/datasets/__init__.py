"""Labelled images, in the formats that people have them in."""

from craft_sdk.datasets.discovery import read_dataset
from craft_sdk.datasets.frames import LabelFrame
from craft_sdk.datasets.labels import Dataset, Label, Sample

__all__ = ["Dataset", "Label", "LabelFrame", "Sample", "read_dataset"]

"""Labelled images, in the formats that people have them in."""

from craft_sdk.evaluation.datasets.discovery import read_dataset
from craft_sdk.evaluation.datasets.frames import LabelFrame
from craft_sdk.evaluation.datasets.labels import Dataset, Label, Sample

__all__ = ["Dataset", "Label", "LabelFrame", "Sample", "read_dataset"]

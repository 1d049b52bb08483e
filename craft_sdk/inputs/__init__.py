"""From a path, bytes, a file object, a PIL image or an array to upright RGB pixels."""

from craft_sdk.inputs.loading import Page, ReadOptions, count_pages, held_page, load_image, load_page
from craft_sdk.inputs.sources import Frame, ImageLike, source_name
from craft_sdk.inputs.video import read_frames

__all__ = [
    "Frame",
    "ImageLike",
    "Page",
    "ReadOptions",
    "count_pages",
    "held_page",
    "load_image",
    "load_page",
    "read_frames",
    "source_name",
]

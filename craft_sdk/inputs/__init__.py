"""From a path, bytes, a file object, a PIL image or an array to upright RGB pixels."""

from craft_sdk.inputs.loading import Page, ReadOptions, count_pages, held_page, load_image, load_page
from craft_sdk.inputs.sources import ImageLike, source_name

__all__ = ["ImageLike", "Page", "ReadOptions", "count_pages", "held_page", "load_image", "load_page", "source_name"]

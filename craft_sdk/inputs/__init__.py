"""From a path, bytes, a PIL image or an array to upright RGB pixels."""

from craft_sdk.inputs.loading import ImageLike, Page, ReadOptions, count_pages, load_image, load_page, source_name

__all__ = ["ImageLike", "Page", "ReadOptions", "count_pages", "load_image", "load_page", "source_name"]

"""The entry point: joins sources, images, the engine and decoding."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, cast

import numpy as np

from craft_sdk.detections import Detections
from craft_sdk.engine import BUILT_IN_MODEL, Engine, Provider
from craft_sdk.errors import ImageError, UsageError, is_out_of_memory
from craft_sdk.inputs import Frame, ImageLike, ReadOptions, held_page, load_page, source_name
from craft_sdk.inputs.jobs import Job, list_jobs, memory_share
from craft_sdk.inputs.pixels import MAX_PIXELS
from craft_sdk.model_info import MAP_STRIDE, ModelInfo, Settings
from craft_sdk.passes.finders import find
from craft_sdk.passes.fitting import fitted_network
from craft_sdk.passes.search import first_pass
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import ordered_map


class Thresholds(TypedDict, total=False):
    """What one call may set. A threshold that is left out, or None, stays the detector's own."""

    text_threshold: float | None
    link_threshold: float | None
    low_text: float | None
    score_threshold: float | None


class Detector:
    """Finds text. One instance can be shared by threads, and pickled.

    >>> words = Detector().detect("photo.jpg")
    >>> words.quads.shape
    (12, 4, 2)

    Args:
        model: An ONNX file from `craft-export`, or a plain CRAFT export. The default is the built-in model, which
            runs in int8 on an x86 CPU and in float16 on an NVIDIA GPU. "lite-fp32" is that model in float32 everywhere.
        provider: A named provider runs or raises. "auto" takes the first of cuda, webgpu and cpu that works.
        canvas_size, mag_ratio: Giving either asks for the CRAFT authors' single pass at that size, in place of scales
            chosen from the image.
        text_threshold, link_threshold, low_text, score_threshold: Override the model's own.
        favour_recall: Miss as little text as can be, for redaction. Words then merge and overlap, and some are false.
        right_to_left: Lines, and columns, are read from the right, as in Arabic and Hebrew.
        dpi: The resolution of PDF pages.
        bgr: Arrays are BGR or BGRA, as OpenCV reads them.
        max_pixels: Larger images are refused.
        device_id: One GPU, or several to use at once.
        threads: CPU threads for the network. The default is every core that the container's quota allows.
        provider_options: Passed to ONNX Runtime's provider, over our own.

    Attributes:
        network: Runs one canvas whose sides are multiples of 32, padded or tiled as the model and provider need.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        provider: Provider = "auto",
        *,
        canvas_size: int | None = None,
        mag_ratio: float | None = None,
        text_threshold: float | None = None,
        link_threshold: float | None = None,
        low_text: float | None = None,
        score_threshold: float | None = None,
        favour_recall: bool = False,
        right_to_left: bool = False,
        dpi: float = ReadOptions.dpi,
        bgr: bool = False,
        max_pixels: int = MAX_PIXELS,
        device_id: int | Sequence[int] = 0,
        threads: int | None = None,
        provider_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.reading = ReadOptions(dpi, bgr, max_pixels)
        Settings().overridden(canvas_size=canvas_size)  # refuse a wrong size before a GPU is set up for it
        devices = [device_id] if isinstance(device_id, int) else device_id
        path = None if model is None else BUILT_IN_MODEL if str(model) == "lite-fp32" else Path(model)
        self.engine = Engine(path, provider, devices, threads, provider_options, canvas_size)
        self.network = fitted_network(self.engine)
        self.single_pass = canvas_size is not None or mag_ratio is not None
        self.right_to_left = right_to_left
        own = self.engine.info.settings
        self._settings = (own.for_recall() if favour_recall else own).overridden(
            canvas_size=canvas_size,
            mag_ratio=mag_ratio,
            text_threshold=text_threshold,
            link_threshold=link_threshold,
            low_text=low_text,
            score_threshold=score_threshold,
        )

    @property
    def info(self) -> ModelInfo:
        """What the model in use says about itself, with the settings given here."""
        return replace(self.engine.info, settings=self._settings)

    @property
    def provider(self) -> str:
        """The provider in use: what "auto" chose."""
        return self.engine.provider

    def __repr__(self) -> str:
        return f"<Detector: {self.info.architecture} on {self.provider}>"

    def detect(self, image: ImageLike, page: int = 1, **thresholds: Unpack[Thresholds]) -> Detections:
        """Detect in a path, bytes, a file object, a PIL image or an RGB array. `page` is one of a PDF's or TIFF's.

        `text_threshold`, `link_threshold`, `low_text` and `score_threshold` apply to this call alone.
        """
        return self.detect_with_pixels(image, page, **thresholds)[0]

    def detect_with_pixels(
        self, image: ImageLike, page: int = 1, **thresholds: Unpack[Thresholds]
    ) -> tuple[Detections, Array]:
        """As `detect`, with the upright RGB pixels that the result refers to."""
        with self.detecting(image, page, **thresholds) as result:
            return result

    @contextmanager
    def detecting(
        self, image: ImageLike, page: int = 1, **thresholds: Unpack[Thresholds]
    ) -> Iterator[tuple[Detections, Array]]:
        """As `detect_with_pixels`, with the page counted among the pixels in flight until the block ends.

        Do not detect again inside the block: that could wait for room which the block itself holds.
        """
        if unknown := thresholds.keys() - Thresholds.__annotations__.keys():
            raise UsageError(f"one call cannot set {min(unknown)}; it can set {', '.join(Thresholds.__annotations__)}")
        info = replace(self.info, settings=self._settings.overridden(**thresholds))
        name = source_name(image)
        page, time = (image.number, image.time) if isinstance(image, Frame) else (page, None)
        try:
            with held_page(image, page, self.reading) as loaded:
                found = find(self.network, loaded.pixels, info, self.single_pass)
                found = replace(found, right_to_left=self.right_to_left, _reading=self.reading)
                yield replace(found, source=name, page=page, time=time, to_pdf=loaded.to_pdf), loaded.pixels
        except Exception as error:
            if is_out_of_memory(error):
                raise ImageError.from_cause(name, error, page) from error
            raise

    def detect_many(
        self,
        images: Iterable[ImageLike],
        on_error: Callable[[ImageError], object] | None = None,
        *,
        fps: float | None = None,
        videos: bool = False,
    ) -> Iterator[Detections]:
        """One result for each image or page, lazily and in order, with the stages overlapped. Folders are searched.

        A bad input raises at its turn, or is handed to `on_error` and passed over. `images` is read ahead, on
        another thread.

        A video's path gives a result for each frame, or for `fps` frames a second. A folder's videos are read only
        with `videos`.
        """
        if isinstance(images, str | bytes | os.PathLike) or hasattr(images, "readinto"):
            images = [cast(ImageLike, images)]
        elif isinstance(images, np.ndarray) and images.ndim != 4:
            raise UsageError(f"expected several images, got one array of shape {images.shape}: use detect")

        def attempt(job: Job) -> Detections | ImageError:
            try:
                return self.detect(*job)
            except ImageError as error:
                return error

        jobs = list_jobs(images, self.reading, fps, videos)
        with closing(ordered_map(attempt, jobs, self.engine.workers, memory_share)) as results:
            for result in results:
                if isinstance(result, Detections):
                    yield result
                elif on_error:
                    on_error(result)
                else:
                    raise result

    def maps(self, image: ImageLike, page: int = 1) -> tuple[Array, float]:
        """The raw (H, W, 2) region and affinity maps of the first pass, and their scale relative to the image."""
        return self.maps_of(load_page(image, page, self.reading).pixels)

    def maps_of(self, pixels: Array) -> tuple[Array, float]:
        """As `maps`, for RGB pixels from `detect_with_pixels`."""
        if self.info.task != "text":
            raise UsageError("only a text model has region and affinity maps")
        maps, scale, _ = first_pass(self.network, pixels, self.info.settings, self.single_pass)
        height, width = (math.ceil(side * scale / MAP_STRIDE) for side in pixels.shape[:2])
        return maps[:height, :width, :2], scale / MAP_STRIDE

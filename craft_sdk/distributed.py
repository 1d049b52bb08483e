"""Detection on Ray Data, for jobs past one machine. Needs the `ray` extra."""

import json
import math
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from craft_sdk.detector import Detector
from craft_sdk.errors import ImageError, import_extra
from craft_sdk.inputs.finding import find_images
from craft_sdk.inputs.jobs import Job, list_jobs
from craft_sdk.support.concurrency import ordered_map
from craft_sdk.writers.rows import error_row

_FILES_PER_BLOCK = 64  # an actor overlaps the pages of one block, and falls idle at its end


class DetectRows:
    """For `Dataset.flat_map`: a record with a `path`, and optionally its `bytes`, gives one record for each page.

    Those have `source`, `page`, and `row`: the JSON that craft-detect would print.
    """

    def __init__(self, include: Collection[str] = (), **detector_options: Any) -> None:
        self._detector, self._include = Detector(**detector_options), include

    def __call__(self, record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        return self.overlapped([record])

    def overlapped(self, records: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
        """The results of several records, with some pages being decoded while the network runs others."""
        pages = (
            (str(record["path"]), job)
            for record in records
            for job in list_jobs([record.get("bytes", str(record["path"]))])
        )
        return ordered_map(lambda page: self._detect(*page), pages, self._detector.engine.workers)

    def _detect(self, source: str, job: Job) -> dict[str, Any]:
        try:
            row = self._detector.detect(*job).to_dict(self._include)
        except ImageError as error:
            row = error_row(error)
        return {"source": source, "page": job.page, "row": json.dumps(row | {"source": source})}


class DetectBatches:
    """As `DetectRows`, for `Dataset.map_batches`. It is faster, since it overlaps the pages of different files too."""

    def __init__(self, include: Collection[str] = (), **detector_options: Any) -> None:
        self._rows = DetectRows(include, **detector_options)

    def __call__(self, batch: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
        records = (dict(zip(batch, values, strict=True)) for values in zip(*batch.values(), strict=True))
        results = list(self._rows.overlapped(records))
        return {column: [result[column] for result in results] for column in ("source", "page", "row")}


def detect_on_ray(
    paths: Iterable[str | os.PathLike[str]], workers: int, cpus: int = 1, gpus: float = 0, **options: Any
) -> Any:
    """A lazy `ray.data.Dataset` of results, in no set order, for files and folders that every node can read.

    Each of the `workers` gets `cpus` and `gpus`. `options` are `include` and those of `Detector`.
    """
    data = import_extra("ray.data", "ray")
    records = [{"path": path} for path in find_images(paths)]
    blocks = workers * math.ceil(max(len(records), 1) / (workers * _FILES_PER_BLOCK))  # as many for each
    return data.from_items(records, override_num_blocks=blocks).map_batches(
        DetectBatches,
        batch_size=max(len(records) // blocks, 1),  # for a larger one, Ray would join blocks and leave workers idle
        fn_constructor_kwargs={"threads": cpus, **options},
        compute=data.ActorPoolStrategy(size=workers),
        num_cpus=cpus,
        num_gpus=gpus,
    )

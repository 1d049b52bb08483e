"""Detection on Ray Data, for jobs past one machine. Needs the `ray` extra."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from craft_sdk.detector import Detector, list_jobs
from craft_sdk.errors import ImageError, import_extra
from craft_sdk.inputs.finding import find_images
from craft_sdk.writers.rows import error_row, to_row

_FILES_PER_BLOCK = 16


class DetectRows:
    """For `Dataset.flat_map`: a record with a `path`, and optionally its `bytes`, gives one record for each page.

    Those have `source`, `page`, and `row`: the JSON that craft-detect would print.
    """

    def __init__(self, include: Collection[str] = (), **detector_options: Any) -> None:
        self._detector, self._include = Detector(**detector_options), include

    def __call__(self, record: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        source = str(record["path"])
        for job in list_jobs([record.get("bytes", source)]):
            try:
                row = to_row(self._detector.detect(*job), self._include)
            except ImageError as error:
                row = error_row(error)
            yield {"source": source, "page": job.page, "row": json.dumps(row | {"source": source})}


def detect_on_ray(
    paths: Iterable[str | os.PathLike[str]], workers: int, cpus: int = 1, gpus: float = 0, **options: Any
) -> Any:
    """A lazy `ray.data.Dataset` of results, in no set order, for files and folders that every node can read.

    Each of the `workers` gets `cpus` and `gpus`. `options` are `include` and those of `Detector`.
    """
    data = import_extra("ray.data", "ray")
    records = [{"path": path} for path in find_images(paths)]
    blocks = max(workers, len(records) // _FILES_PER_BLOCK)
    return data.from_items(records, override_num_blocks=blocks).flat_map(
        DetectRows,
        fn_constructor_kwargs={"threads": cpus, **options},
        compute=data.ActorPoolStrategy(size=workers),
        num_cpus=cpus,
        num_gpus=gpus,
    )

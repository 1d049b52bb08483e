"""The threads on which every request's pages are detected."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from fastapi import HTTPException
from pydantic_core import to_json

from craft_sdk.detector import Detector
from craft_sdk.errors import ImageError, is_out_of_memory
from craft_sdk.server.schemas import Options
from craft_sdk.server.uploads import Upload
from craft_sdk.writers.gallery import preview
from craft_sdk.writers.rows import error_row


class _Result(NamedTuple):
    row: bytes  # as JSON, which takes a fraction of the memory of the lists that it is made from
    refusal: tuple[int, str] | None = None  # a status and a reason; the error itself would keep the page's pixels


class Workers:
    """As many threads as `detect_many` has. They call one engine, which batches their canvases or splits the cores."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._pool = ThreadPoolExecutor(detector.engine.workers, thread_name_prefix="craft")

    async def detect(self, upload: Upload, pages: int, options: Options) -> bytes:
        """The JSON list of a file's rows. A bad page is an error row, unless no page is good."""
        loop = asyncio.get_running_loop()
        turns = asyncio.Semaphore(self._detector.engine.workers)  # or a long PDF would hold up all who come after it

        async def in_turn(page: int) -> _Result:
            async with turns:
                return await loop.run_in_executor(self._pool, self._detect_page, upload, page, options)

        tasks = [asyncio.create_task(in_turn(page)) for page in range(1, pages + 1)]
        try:
            results = await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()  # after a failure, nobody wants the other pages
        refusals = [result.refusal for result in results if result.refusal]
        if len(refusals) == pages:
            raise HTTPException(*refusals[0])
        return b"[" + b",".join(result.row for result in results) + b"]"

    def _detect_page(self, upload: Upload, page: int, options: Options) -> _Result:
        try:
            with self._detector.detecting(
                upload.content,
                page,
                text_threshold=options.text_threshold,
                link_threshold=options.link_threshold,
                low_text=options.low_text,
                score_threshold=options.score_threshold,
            ) as (found, pixels):
                row = found.grouped(options.level).to_dict(options.include)
                if options.preview:
                    row["preview"] = preview(pixels)
            return _Result(to_json(row | {"source": upload.name}))
        except ImageError as error:
            status = 503 if isinstance(error.__cause__, Exception) and is_out_of_memory(error.__cause__) else 422
            return _Result(to_json(error_row(error) | {"source": upload.name}), (status, error.reason))

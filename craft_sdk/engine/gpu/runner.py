"""Run on one GPU or several."""

from collections.abc import Mapping, Sequence
from typing import Any

from craft_sdk.engine.gpu import nvidia
from craft_sdk.engine.gpu.batching import Batcher, Device
from craft_sdk.engine.gpu.session import GpuSession
from craft_sdk.engine.gpu.shapes import MAX_BATCH, choose_shapes
from craft_sdk.engine.model_file import ModelFile

_USABLE_SHARE = 0.5  # of free memory: the arena also keeps the blocks of earlier shapes
_ANY_PIXELS = 1 << 62


class GpuRunner:
    """Attributes: `run` takes one canvas, `shapes` says which, and `workers` callers at once keep every GPU busy."""

    def __init__(
        self,
        model: ModelFile,
        provider: str,
        devices: Sequence[int],
        options: Mapping[str, Any],
        canvas_size: int | None,
    ) -> None:
        self.shapes = choose_shapes(model, provider, canvas_size)
        # Each CUDA run has its own stream, so a second one's copies overlap the first one's compute.
        slots = 1 if provider == "webgpu" else 2
        gpus = []
        for number in devices:
            session = GpuSession(model, provider, number, options, self.shapes)
            gpus.append(
                Device(session.run, slots, self._budget(session, number) if provider == "cuda" else _ANY_PIXELS)
            )
        self.run = Batcher(gpus, self.shapes.batch).run
        self.workers = 2 * MAX_BATCH * len(gpus)

    def _budget(self, session: GpuSession, device: int) -> int:
        """How many pixels fit in the free memory, going by what a second trial run, on a larger canvas, takes."""
        height, width = self.shapes.sizes[:2][-1]
        free = nvidia.free_memory(device)
        session.run_blank((height, width))
        taken = free - nvidia.free_memory(device)
        return int(_USABLE_SHARE * free / taken * height * width) if taken > 0 else _ANY_PIXELS

"""A run's record: TensorBoard events, written without TensorFlow, and a JSON Lines log."""

import io
import json
import time
from collections.abc import Mapping
from pathlib import Path

from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from craft_sdk.support.arrays import Array
from craft_sdk.support.files import write_atomically
from craft_sdk.support.terminal import say


class Journal:
    def __init__(self, folder: Path, steps_done: int) -> None:
        """What a killed run wrote after its last checkpoint is dropped, since those steps will be made again."""
        self._log = folder / "log.jsonl"
        for draft in folder.glob(".draft-*"):
            draft.unlink()
        if self._log.exists():
            rows = [row for row in self._log.read_text().splitlines(keepends=True) if row.endswith("\n")]
            write_atomically(self._log, "".join(row for row in rows if json.loads(row)["step"] <= steps_done))
        self._events = EventFileWriter(str(folder / "tensorboard"))

    def record(self, step: int, values: Mapping[str, float], picture: Array) -> None:
        say(f"step {step}: " + ", ".join(f"{name} {value:.4g}" for name, value in values.items()))
        with self._log.open("a") as log:
            log.write(json.dumps({"step": step, **values}) + "\n")
        png = io.BytesIO()
        Image.fromarray(picture).save(png, "PNG", compress_level=1)
        image = Summary.Image(height=picture.shape[0], width=picture.shape[1], encoded_image_string=png.getvalue())
        entries = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        entries.append(Summary.Value(tag="crop, target, prediction", image=image))
        self._events.add_event(Event(wall_time=time.time(), step=step, summary=Summary(value=entries)))
        self._events.flush()

    def close(self) -> None:
        self._events.close()

"""Where an input's bytes come from: a file, memory, or a stream that can be read only once."""

import io
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, BinaryIO, Self

from PIL import Image

from craft_sdk.errors import ImageError
from craft_sdk.inputs.formats import HEAD_BYTES, format_of_head
from craft_sdk.support.arrays import Array

MAX_STREAM_BYTES = 2_000_000_000
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Snapshot:
    """An input as it was when it was handed over, or the reason why it could not be read then."""

    name: str
    content: bytes | Image.Image | Array | ImageError = field(repr=False)


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of the video `name`. `number` counts all its frames from 1, and `time` is in seconds."""

    name: str
    number: int
    time: float
    pixels: Array = field(repr=False)
    """Upright (H, W, 3) uint8 RGB."""


ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | Array | Snapshot | Frame


def source_name(image: ImageLike) -> str:
    """The path as given, a file object's name, or the kind of object."""
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    name = getattr(image, "name", None)
    return name if isinstance(name, str) else f"<{type(image).__name__}>"


def is_stream(image: object) -> bool:
    """Whether it is a file object or the path of a pipe, which may have nothing to give a second time."""
    if isinstance(image, str | os.PathLike):
        return Path(image).is_fifo()
    return hasattr(image, "read")


def open_source(image: object) -> BinaryIO:
    """A seekable file of the input's bytes, for the caller to close."""
    if isinstance(image, bytes | bytearray | memoryview):
        return io.BytesIO(image)
    if is_stream(image):
        return io.BytesIO(read_stream(image))
    if not isinstance(image, str | os.PathLike):
        raise ValueError("expected a path, bytes, a binary file object, a PIL image or a NumPy array")
    mode = Path(image).stat().st_mode
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise ValueError("a device or socket, not a file")
    if stat.S_ISDIR(mode):
        os.scandir(Path(image)).close()  # a folder that could not be searched fails here, with the cause
    return Path(image).open("rb")


def read_stream(stream: object) -> bytes:
    """All of a pipe or a file object, which is left open."""
    if not isinstance(stream, str | os.PathLike):
        return _read_all(stream)  # type: ignore[arg-type]
    # Without O_NONBLOCK, opening a pipe that nothing writes to would wait for ever.
    with open(stream, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as pipe:
        os.set_blocking(pipe.fileno(), True)
        if content := _read_all(pipe):
            return content
    raise ValueError("a pipe that nothing is writing to")


def _read_all(stream: IO[bytes]) -> bytes:
    if isinstance(stream, io.TextIOBase):
        raise ValueError('the file is open as text; open it with "rb"')
    if hasattr(stream, "seekable") and stream.seekable():
        stream.seek(0)  # as Pillow does: one that was just written, or checked, is at its end
    content = io.BytesIO()
    while content.tell() < HEAD_BYTES and (chunk := stream.read(HEAD_BYTES)):
        content.write(chunk)
    if format_of_head(content.getvalue()):  # anything else is refused by its head, however long it is
        while chunk := stream.read(_CHUNK_BYTES):
            content.write(chunk)
            if content.tell() > MAX_STREAM_BYTES:
                raise ValueError(f"a stream is limited to {MAX_STREAM_BYTES:,} bytes; give a file's path")
    return content.getvalue()


@dataclass(frozen=True)
class FileKey:
    """An open file, as a key for what was learnt from it. Keys are equal while the content is the same."""

    identity: tuple[int, ...]
    file: BinaryIO = field(compare=False)

    @classmethod
    def of(cls, file: BinaryIO) -> Self:
        if isinstance(file, io.BytesIO):
            return cls((hash(file.getvalue()),), file)  # no copy, and `bytes` keeps its hash
        status = os.fstat(file.fileno())
        ends = []  # for a rewrite within one tick of the file system's clock
        for start in (0, max(0, status.st_size - HEAD_BYTES)):
            file.seek(start)
            ends.append(hash(file.read(HEAD_BYTES)))
        return cls((status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, *ends), file)

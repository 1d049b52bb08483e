"""Atomic writes, text files and the cache folder."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from craft_sdk.errors import UsageError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden neighbour of `path`, which replaces it only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EACCES, errno.EISDIR, errno.EFBIG):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # name the file, not its draft
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write a whole file or nothing. Text is UTF-8."""
    with atomic_path(path) as draft:
        draft.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def read_text(path: Path) -> str:
    """A text file's content, as editors and spreadsheets save it."""
    from charset_normalizer import from_bytes

    match = from_bytes(path.read_bytes(), threshold=1, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"]).best()
    if match is None:
        raise UsageError(f"{path}: not a text file in a known encoding; save it as UTF-8")
    return str(match)


def cache_folder() -> Path:
    """Where downloads and TensorRT engines are kept. `CRAFT_CACHE` overrides it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CRAFT_CACHE") or user_cache_path("craft-sdk", appauthor=False))

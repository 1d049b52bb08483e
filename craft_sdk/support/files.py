"""Atomic writes, text files and the cache folder."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from craft_sdk.errors import UsageError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden neighbour of `path`, which replaces it only if the block succeeds.

    A link's target is what is replaced, and it keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    if os.path.lexists(target) and not (target.is_file() or target.is_dir()):
        raise UsageError(f"{path}: not a regular file, so it is not replaced")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".draft-{secrets.token_hex(6)}{path.suffix}")
    try:
        if target.is_file():
            draft.touch(0o600)  # the old file may be private
        yield draft
        with suppress(OSError):  # there is no old file, or the file system has no permissions
            shutil.copymode(target, draft)
        draft.replace(target)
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


def read_text(path: Path, guessed: dict[Path, str] | None = None) -> str:
    """A text file's content. An older code page can only be guessed, so such a file is entered in `guessed`."""
    import chardet

    data = path.read_bytes()
    encoding = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        exclude_encodings=["big5hkscs"],  # it would claim most German and Spanish label files
        no_match_encoding=None,
    )["encoding"]
    if encoding is None:
        raise UsageError(f"{path}: not a text file in a known encoding; save it as UTF-8")
    if guessed is not None and not data.isascii() and not encoding.upper().startswith("UTF"):
        guessed[path] = encoding
    return data.decode(encoding)


def cache_folder() -> Path:
    """Where downloads and TensorRT engines are kept. `CRAFT_CACHE` overrides it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("CRAFT_CACHE") or user_cache_path("craft-sdk", appauthor=False))

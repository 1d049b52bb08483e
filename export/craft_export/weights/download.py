"""Download the official weights into the cache."""

import hashlib
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from craft_sdk.errors import ModelError
from craft_sdk.support.files import atomic_path, cache_folder
from craft_sdk.support.terminal import progress_bar

_REPOSITORY = "boomb0om/CRAFT-text-detector"


class Published(NamedTuple):
    file_name: str
    sha256: str


PUBLISHED = {
    "craft-mlt-25k": Published("craft_mlt_25k.pth", "4a5efbfb48b4081100544e75e1e2b57f8de3d84f213004b14b85fd4b3748db17"),
    "craft-refiner-ctw1500": Published(
        "craft_refiner_CTW1500.pth", "f7000cd3e9c76f2231b62b32182212203f73c08dfaa12bb16ffb529948a01399"
    ),
}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fetch(name: str) -> Path:
    """The cached copy of a published file. `HF_ENDPOINT` names a mirror of the hub."""
    file_name, sha256 = PUBLISHED[name]
    path = cache_folder() / "weights" / file_name
    if path.is_file() and sha256_of(path) == sha256:
        return path
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{hub}/{_REPOSITORY}/resolve/main/{file_name}"
    try:
        with atomic_path(path) as draft, urllib.request.urlopen(url, timeout=60) as response:
            with draft.open("wb") as file, progress_bar(file_name, response.length, in_bytes=True) as advance:
                while chunk := response.read(1 << 20):
                    advance(file.write(chunk))
            if (found := sha256_of(draft)) != sha256:
                raise ModelError(f"{url}: its SHA-256 is {found}, not {sha256}; nothing was kept")
    except (OSError, HTTPException) as error:
        raise ModelError(f"cannot download {url} ({error}); get {file_name} another way and give its path") from error
    return path

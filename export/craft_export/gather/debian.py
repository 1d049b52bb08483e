"""Unpack Debian packages into a folder, without installing them."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from craft_sdk.errors import UsageError


def unpack(package: str, folder: Path) -> Path:
    """The folder that holds a package's files. One that is already there is not fetched again."""
    target = folder / package
    if target.is_dir():
        return target
    if not shutil.which("apt-get"):
        raise UsageError("gathering needs Debian 12's apt-get")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        _run(["apt-get", "download", package], draft)
        _run(["dpkg-deb", "--extract", next(Path(draft).glob("*.deb")).name, "files"], draft)
        Path(draft, "files").rename(target)
    return target


def files_in(folders: Iterable[Path], *suffixes: str) -> list[Path]:
    """Links are left out: they repeat a file, or point into another package."""
    found = (path for folder in folders for path in folder.rglob("*") if path.name.lower().endswith(suffixes))
    return sorted(path for path in found if path.is_file() and not path.is_symlink())


def _run(command: list[str], folder: str) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise UsageError(f"`{' '.join(command)}` failed: {result.stderr.strip()}")

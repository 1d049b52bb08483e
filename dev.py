"""Run a tool in the locked development environment: `python3 dev.py pytest`. It needs only Python and pip."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
UV_FOLDER = ROOT / ".venv-uv"


def find_uv() -> str:
    """This clone's own uv, fetched on first use. `--target` works where the system's Python may not be changed."""
    if not shutil.which("uv", path=UV_FOLDER / "bin"):
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(UV_FOLDER), "uv"]
        subprocess.run(install, check=False)
    return shutil.which("uv", path=UV_FOLDER / "bin") or sys.exit(f"pip could not install uv in {UV_FOLDER}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    command = [find_uv(), "run", "--locked", "--project", str(ROOT), *sys.argv[1:]]
    sys.exit(subprocess.run(command, check=False).returncode)

"""An output name for each page, which no other page of the run shares."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

_FRAME_ENDING = re.compile(r"_frame[0-9]{6,}$")


def frame_name(video_name: Path, number: int) -> Path:
    return video_name.with_name(f"{video_name.name}_frame{number:06}")


def output_names(
    arguments: Sequence[str], pages: Sequence[tuple[str, int]], videos: Collection[str] = ()
) -> list[Path]:
    """Relative paths without a suffix, that mirror the inputs below the arguments' common folder.

    Those of `videos` are for `frame_name`, and keep clear of images that are named like their frames.
    """

    def parts(path: str | Path) -> tuple[str, ...]:
        anchor, *rest = Path(os.path.abspath(path)).parts  # noqa: PTH100 - links keep the names that the user knows
        return anchor.strip(":\\/").replace("\\", "_"), *rest

    folders = [parts(path if os.path.isdir(path) else Path(path).parent) for path in arguments]  # noqa: PTH112
    depth = len(os.path.commonprefix(folders))
    relative = {source: Path(*parts(source)[depth:]) for source, _ in pages}
    stems = Counter(str(path.with_suffix("")).casefold() for path in set(relative.values()))
    paged = {source for source, page in pages if page > 1}
    framed = {_FRAME_ENDING.sub("", stem) for stem in stems if _FRAME_ENDING.search(stem)}
    names, taken = [], set()
    for source, page in pages:
        path = relative[source]
        stem = path.stem if stems[str(path.with_suffix("")).casefold()] == 1 else path.name
        stem = os.fsencode(stem)[:200].decode(errors="ignore") + (f"_page{page}" if source in paged else "")
        name, copy = path.parent / stem, 1
        while str(name).casefold() in taken or (source in videos and str(name).casefold() in framed):
            copy += 1
            name = path.parent / f"{stem}_{copy}"
        taken.add(str(name).casefold())
        names.append(name)
    return names

"""An output name for each page, which no other page of the run shares."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def output_names(arguments: Sequence[str], pages: Sequence[tuple[str, int]]) -> list[Path]:
    """Relative paths without a suffix, that mirror the inputs below the arguments' common folder."""

    def parts(path: str | Path) -> tuple[str, ...]:
        anchor, *rest = Path(os.path.abspath(path)).parts  # noqa: PTH100 - links keep the names that the user knows
        return anchor.strip(":\\/").replace("\\", "_"), *rest

    folders = [parts(path if os.path.isdir(path) else Path(path).parent) for path in arguments]  # noqa: PTH112
    depth = len(os.path.commonprefix(folders))
    relative = {source: Path(*parts(source)[depth:]) for source, _ in pages}
    stems = Counter(str(path.with_suffix("")).casefold() for path in set(relative.values()))
    paged = {source for source, page in pages if page > 1}
    names, taken = [], set()
    for source, page in pages:
        path = relative[source]
        stem = path.stem if stems[str(path.with_suffix("")).casefold()] == 1 else path.name
        stem = os.fsencode(stem)[:200].decode(errors="ignore") + (f"_page{page}" if source in paged else "")
        name, copy = path.parent / stem, 1
        while str(name).casefold() in taken:
            copy += 1
            name = path.parent / f"{stem}_{copy}"
        taken.add(str(name).casefold())
        names.append(name)
    return names

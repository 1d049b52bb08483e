"""Tell apart files that share a name, by their folders."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

Trait = tuple[str, ...]
"""A kind of likeness, then the path parts that show it."""


def _endings(path: Path) -> list[Trait]:
    return [("ends", *path.parts[start:-1]) for start in range(len(path.parts) - 1)]


def _beginnings(path: Path) -> list[Trait]:
    return [("begins", *path.parts[:stop]) for stop in range(len(path.parts) - 1, 0, -1)]


def _folders(path: Path) -> list[Trait]:
    return [("under", part) for part in dict.fromkeys(path.parts[:-1])]


class Namesakes:
    """Paths that could be the same file. Each method narrows them by look-ups, however many there are."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def ending_like(self, path: Path) -> Namesakes:
        """Those that share the most last folders with a path."""
        return self._first_shared(_endings(path))

    def beginning_like(self, path: Path) -> Namesakes:
        """Those that share the most first folders with a path."""
        return self._first_shared(_beginnings(path))

    def named(self, name: str) -> Namesakes:
        """Those with exactly this name, if there are any."""
        return self._first_shared([("named", name)])

    def filed_like(self, path: Path) -> Namesakes:
        """Those under the same folder names as a path: images/val for labels/val. All, if the names disagree."""
        telling = [trait for trait in _folders(path) if trait in self._by_trait]
        group = self
        for trait in telling:
            group = group._first_shared([trait])
        return group if set(telling) <= set(_folders(group.paths[0])) else self

    def _first_shared(self, traits: Iterable[Trait]) -> Namesakes:
        return next((self._by_trait[trait] for trait in traits if trait in self._by_trait), self)

    @cached_property
    def _by_trait(self) -> dict[Trait, Namesakes]:
        groups = defaultdict(list)
        for path in self.paths if len(self.paths) > 1 else ():
            for trait in (*_endings(path), *_beginnings(path), *_folders(path), ("named", path.name)):
                groups[trait].append(path)
        return {trait: self if len(paths) == len(self.paths) else Namesakes(paths) for trait, paths in groups.items()}

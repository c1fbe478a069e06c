"""Finds the extent of a project that has no manifest and no git, by what its files import."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path

from smellscan.core.patterns import regex
from smellscan.environment.disk import read_text

# The quote starts a line of a notebook's cell.
_IMPORT = regex(r'(?m)^[ \t"]*(?:from +([\w.]+) +import +(?:\(\s*)?(\w*)|import +([\w., ]+))')
_LIBRARY_FOLDERS = ("site-packages", "dist-packages")


def loose_root(start: Path, files: Sequence[Path]) -> Path:
    """The lowest folder from `start` up that holds some files' package and all that they import."""
    if not files:
        return start
    folders = [start, *takewhile(_may_be_project, start.parents)]
    packages = [folder for folder in folders if _is_package(folder)]
    needed = [start, *packages]
    for parts in {parts for file in files for parts in _imports(read_text(file))}:
        # A package at the root is known by its folder's name, and what lies beside it stays unread.
        if not (packages and parts[0] == packages[-1].name):
            needed += [folder for folder in folders if _holds(folder, parts)][:1]
    return max(needed, key=folders.index)


def _may_be_project(folder: Path) -> bool:
    """Unrelated code lies side by side in these, and too much of it to read."""
    import tempfile  # slow, and most scans are of a project

    shared = (os.path.expanduser("~"), tempfile.gettempdir())
    is_shared = any(Path(os.path.realpath(one)).is_relative_to(folder) for one in shared)
    return not is_shared and folder != folder.parent and folder.name not in _LIBRARY_FOLDERS


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")


def _imports(text: str) -> Iterator[tuple[str, ...]]:
    """The dotted names, without the dots of a relative one. The text need not parse."""
    for source, member, listed in _IMPORT.findall(text):
        names = [f"{source}.{member}"] if source else re.findall(r"(?:^|,) *([\w.]+)", listed)
        for name in names:
            parts = tuple(filter(None, name.split(".")))
            if parts and name.partition(".")[0] not in sys.stdlib_module_names:
                yield parts


def _holds(folder: Path, parts: tuple[str, ...]) -> bool:
    """A folder of the right name is not enough: the import must come to a module in it."""
    stems = (
        base.joinpath(*parts[: end + 1])
        for base in (folder, folder / "src")
        for end in range(len(parts))
    )
    return any(_is_package(stem) or os.path.isfile(f"{stem}.py") for stem in stems)

"""Where and how a report will be read."""

import os
import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from smellscan.core.location import Location
from smellscan.report.inert import inert

_STYLES = {"error": "1;31", "warning": "1;33", "note": "1;36", "bold": "1", "margin": "34"}


class Display(NamedTuple):
    """What a format may need beyond the result."""

    prefix: str = ""  # the project's folder, as the reader would name it
    colour: bool = False
    notify: Callable[[str], None] = lambda notice: None  # told what a report had to leave out

    def path(self, path: str) -> str:
        """A project file, as the reader would name it."""
        return posixpath.normpath(posixpath.join(self.prefix, path))

    def line(self, location: Location) -> str:
        """`path:line`, safe to print."""
        return inert(f"{self.path(location.path)}:{location.line}")

    def place(self, location: Location) -> str:
        """`path:line:column`, safe to print."""
        return f"{self.line(location)}:{location.column}"

    def paint(self, text: str, style: str) -> str:
        """`text` in the colour of a level, or as `bold` or `margin`."""
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour else text


def prefix_from_folder(root: Path, folder: Path) -> str:
    """Names the project for a reader in `folder`: relative if one holds the other."""
    root, folder = root.resolve(), folder.resolve()
    if root.is_relative_to(folder) or folder.is_relative_to(root):
        return Path(os.path.relpath(root, folder)).as_posix()
    return root.as_posix()


def prefix_in_repository(root: Path) -> str:
    """Names the project for a code host, which counts from the repository's top."""
    root = root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return root.relative_to(top).as_posix()

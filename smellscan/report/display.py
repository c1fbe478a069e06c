"""Where and how a report will be read."""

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
    subfolder: str = ""  # or where in the project the reader is
    colour: bool = False
    notify: Callable[[str], None] = lambda notice: None  # told what a report had to leave out

    def path(self, path: str) -> str:
        """A project file, as the reader would name it."""
        if self.subfolder and not posixpath.isabs(path):
            return posixpath.relpath(f"/{path}", f"/{self.subfolder}")
        return posixpath.normpath(posixpath.join(self.prefix, path))

    def line(self, location: Location) -> str:
        """`path:line`, or `path:cell 3:line`, safe to print."""
        return inert(f"{self.path(location.path)}:{location.line_label}")

    def place(self, location: Location) -> str:
        """`path:line:column`, safe to print."""
        return f"{self.line(location)}:{location.column}"

    def paint(self, text: str, style: str) -> str:
        """`text` in the colour of a level, or as `bold` or `margin`."""
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour else text


def display_in_folder(root: Path, folder: Path) -> Display:
    """For a reader in `folder`. Paths are relative if it holds the project or lies in it."""
    root, folder = root.resolve(), folder.resolve()
    if root.is_relative_to(folder):
        return Display(root.relative_to(folder).as_posix())
    if folder.is_relative_to(root):
        return Display(subfolder=folder.relative_to(root).as_posix())
    return Display(root.as_posix())


def display_in_repository(root: Path) -> Display:
    """For a code host, which counts paths from the repository's top."""
    root = root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    return display_in_folder(root, top)

"""The only way a scan reads the project."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

NOTEBOOK_SUFFIX = ".ipynb"
UNLISTED = ".unlisted"  # stands for the files of an unreadable folder or an absent submodule
VENDOR_FOLDERS = ("vendor", "_vendor", "vendored", "third_party")


class Snapshot(Protocol):
    """One state of a project: the disk, a git revision, or unsaved text over the disk.

    Paths are relative to `root`, with forward slashes.
    """

    @property
    def root(self) -> Path:
        """The project's folder."""

    def files(self) -> Sequence[str]:
        """Every file, sorted; not media, nor those of environments, caches or build output."""

    def read(self, path: str) -> bytes:
        """A file's content. Raises OSError if there is none to read."""

"""Reads and rewrites a project file, keeping every byte that no repair touches."""

import io
import stat
import tokenize
from pathlib import Path

from smellscan.core.atomic import write_in_place
from smellscan.fixes.text import CannotFix

CHANGED = "it changed after the scan"


class EditableFile:
    """One file as it was on disk when opened. Methods raise CannotFix or OSError."""

    def __init__(self, root: Path, path: str) -> None:
        self._target = (root / path).resolve()
        if not self._target.is_relative_to(root.resolve()):
            raise CannotFix("it is a link to a file outside the project")
        if not self._target.stat().st_mode & stat.S_IWUSR:
            raise CannotFix("it is read-only")
        self.path = self._target.relative_to(root.resolve()).as_posix()
        self.data = self._target.read_bytes()
        try:
            self._encoding, _ = tokenize.detect_encoding(io.BytesIO(self.data).readline)
            self.source = self.data.decode(self._encoding)
        except (SyntaxError, UnicodeError, LookupError):
            raise CannotFix("it cannot be decoded") from None
        if self.encoded(self.source) != self.data:
            raise CannotFix(f"writing it as {self._encoding} would change other bytes")

    def encoded(self, source: str) -> bytes:
        """Text in this file's encoding, with its byte order mark if it has one."""
        try:
            return source.encode(self._encoding)
        except UnicodeError:
            raise CannotFix(f"the result cannot be written as {self._encoding}") from None

    def write(self, data: bytes) -> None:
        """Replace the content, unless someone else has changed it meanwhile."""
        if self._target.read_bytes() not in (self.data, data):  # the latter, by another link
            raise CannotFix(CHANGED)
        write_in_place(self._target, data)

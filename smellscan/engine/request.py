"""What one scan is asked for."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from smellscan.core.result import ScanResult
from smellscan.core.settings import Settings

Progress = Callable[[str, int, int], None]  # the stage, how much is done, and of how much


class Baseline(Struct, frozen=True):
    """A file of known findings. Its paths count from its own project."""

    path: str
    is_named: bool = False  # by a setting, so that it must exist
    below: str = ""  # the way from the root down to that project
    above: str = ""  # or from that project down to the root
    data: bytes | None = None


class NestedSettings(Struct, frozen=True):
    """The settings of a sub-project."""

    folder: str
    name: str  # of the file
    settings: Settings

    @property
    def path(self) -> str:
        """That of the file, in the project."""
        return f"{self.folder}/{self.name}"


class Gate(Struct, frozen=True):
    """What decides which findings count, apart from marks in the code.

    All its settings have the same globs: those of every file, as they read from the root.
    """

    settings: Settings
    baselines: tuple[Baseline, ...] = ()  # the project's own comes first
    nested: tuple[NestedSettings, ...] = ()  # outer ones first


class Request(Struct, frozen=True, kw_only=True):
    """The choices that are not settings."""

    paths: tuple[Path, ...] = ()  # whose findings to show; empty means the whole project
    unsaved: Mapping[str, str] = {}  # path in the project to its text
    diff: str | None = None  # show only what is new since the merge base with this revision
    staged: bool = False  # show only what git's index adds to the next commit's parents
    bases: tuple[str, ...] | None = None  # show only what none of these commits has
    commit: str | None = None  # with `bases`: scan this commit, not the disk
    earlier_gate: Gate | None = None  # stands in for that of the bases
    flagged: frozenset[str] = frozenset()  # files known to have drawn findings under that gate
    may_be_empty: bool = False  # whether finding no Python is in order, as it is for a change
    verify: bool = False
    stats: bool = False
    import_graph: bool = False
    progress: Progress | None = None
    first: tuple[str, ...] = ()  # files to check before the others
    on_first: Callable[[ScanResult], None] | None = None  # gets the findings of `first`
    gaps_by_file: bool = False  # say in each file what is not checked there, not once in all

    @property
    def is_change(self) -> bool:
        """Whether only what is new is asked for."""
        return self.diff is not None or self.staged or self.bases is not None

"""Everything that can be imported from one environment, read but never run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from smellscan.environment.model import Distribution, Environment, LibraryModule
from smellscan.facts.model import FileFacts


class Libraries(Protocol):
    """Look-ups into an environment. Each is remembered for the life of the object."""

    environment: Environment

    def find(self, name: str) -> LibraryModule | None:
        """The module with a dotted name, if this version and platform have it."""

    def is_stdlib_elsewhere(self, name: str) -> bool:
        """Whether a top-level name is in the standard library of another platform or build."""

    def submodules(self, package: str) -> Sequence[str]:
        """The names directly inside a package, or with "" the top-level names; sorted."""

    def facts(self, path: Path) -> FileFacts:
        """The outline of a source or stub file, through the library cache."""

    def lines(self, path: Path) -> Sequence[str]:
        """The text of a source or stub file."""

    def modules_naming(self, package: str, word: str) -> Sequence[str]:
        """The modules of a top-level package, its tests aside, whose text has a word; sorted."""

    def distribution(self, module: str) -> Distribution | None:
        """The installed package that provides a dotted module name."""

    def distributions(self) -> dict[str, Distribution]:
        """Every installed package, by normalised name."""

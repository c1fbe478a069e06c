"""What is known of an environment and of the things installed in it."""

from pathlib import Path

from msgspec import Struct


class Environment(Struct, frozen=True, kw_only=True):
    """An interpreter and its import path, found without running anything in the scanned tree."""

    label: str  # for the summary: "Python 3.11 in .venv"
    version: tuple[int, int]
    platform: str  # as `sys.platform` would be
    interpreter: Path | None
    stdlib: tuple[Path, ...]  # the standard library's source and compiled modules
    search_paths: tuple[Path, ...]  # site-packages, and what its `.pth` files add
    # Modules that an import hook serves, each with its path less any suffix, if that can be read.
    hooked: tuple[tuple[str, Path | None], ...] = ()
    is_last_resort: bool = False  # nothing chose it: it is just `python` on the search path
    checkout: Path | None = None  # the project's other copy, if it was borrowed from that
    # Where a project has several: whether each of its folders runs in this one, innermost first.
    served: tuple[tuple[str, bool], ...] = ()

    def serves(self, path: str) -> bool:
        """Whether a file of the project belongs to code that runs in this environment."""
        marks = (mark for at, mark in self.served if not at or path.startswith(at + "/"))
        return next(marks, True)


class LibraryModule(Struct, frozen=True, kw_only=True):
    """An importable name outside the project."""

    name: str
    source: Path | None = None
    stub: Path | None = None
    is_compiled: bool = False  # an extension, a built-in module or bytecode alone
    is_stdlib: bool = False
    folders: tuple[Path, ...] = ()  # where its submodules are; empty unless it is a package


class Need(Struct, frozen=True, order=True):
    """A package that an installed one requires."""

    name: str  # normalised, as the extras are
    extras: tuple[str, ...] = ()  # those that it asks for
    for_extra: str = ""  # required only with this extra


class Distribution(Struct, frozen=True, kw_only=True):
    """An installed package."""

    name: str  # normalised
    version: str
    requires: tuple[Need, ...] = ()
    modules: tuple[str, ...] = ()  # its top-level import names


class BrokenPin(Struct, frozen=True):
    """An installed package of a version that the lists of one folder forbid."""

    folder: str  # "" is the root
    package: str
    specifier: str

"""The programs that run a project's files, and the modules that they give to their plug-ins."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import ClassVar

from smellscan.core.knowledge import NO_REGEX, Entry, Regex, Table
from smellscan.program.program import Program
from smellscan.program.store.tracking import query


class Host(Entry, frozen=True):
    """A program that runs files with some names already bound."""

    files: list[str]
    names: list[str]
    metadata: str = ""  # a key that a notebook must have


class Application(Entry, frozen=True):
    """A program that loads plug-ins into its own interpreter."""

    name: str
    modules: tuple[str, ...]
    marks: tuple[str, ...] = ()
    holding: Regex = NO_REGEX


class HostsTable(Table, frozen=True):
    """See `rules/knowledge/hosts.toml`."""

    table_name: ClassVar[str] = "hosts"

    hosts: list[Host]
    applications: list[Application]


def applications_of(program: Program, path: str) -> list[Application]:
    """Those whose mark is in a file, beside it, or in a folder above it."""
    folders = PurePosixPath(path).parents
    return [
        *(one for folder in folders for one in _marked_in(program, "/".join(folder.parts))),
        *(
            one
            for one in program.knowledge.load(HostsTable).applications
            if not one.marks and _holds(program, path, one.holding)
        ),
    ]


def is_supplied_by_host(program: Program, path: str, top_level_name: str) -> bool:
    """Whether a file is part of a plug-in whose application has a module."""
    return any(top_level_name in one.modules for one in applications_of(program, path))


@query(on_cycle=())
def _marked_in(program: Program, folder: str) -> tuple[Application, ...]:
    prefix = folder and folder + "/"
    below = (path[len(prefix) :] for path in program.project.files() if path.startswith(prefix))
    names = [name for name in below if "/" not in name]
    return tuple(
        one
        for one in program.knowledge.load(HostsTable).applications
        if any(
            fnmatchcase(name, mark) and _holds(program, prefix + name, one.holding)
            for mark in one.marks
            for name in names
        )
    )


def _holds(program: Program, path: str, pattern: Regex) -> bool:
    if not pattern:
        return True
    text = (program.project.read(path) or b"").decode("utf-8-sig", errors="replace")
    return re.search(pattern, text, re.MULTILINE) is not None

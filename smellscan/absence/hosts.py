"""The programs that run a project's files, and the modules that they give to their plug-ins."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import ClassVar

from msgspec import Struct

from smellscan.core.knowledge import NO_REGEX, Entry, Regex, Table
from smellscan.environment.distributions import normalised
from smellscan.program.dependencies import could_be_imported_as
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
    installs: Regex = NO_REGEX


class HostsTable(Table, frozen=True):
    """See `rules/knowledge/hosts.toml`."""

    table_name: ClassVar[str] = "hosts"

    hosts: list[Host]
    applications: list[Application]


class Plugin(Struct, frozen=True):
    """A file or folder that an application loads."""

    application: Application
    packages: tuple[str, ...]  # that its mark asks the application to install


def plugins_around(program: Program, path: str) -> list[Plugin]:
    """Those whose mark is in a file, beside it, or in a folder above it."""
    applications = program.knowledge.load(HostsTable).applications
    alone = (_plugin(program, one, path) for one in applications if not one.marks)
    folders = ("/".join(folder.parts) for folder in PurePosixPath(path).parents)
    return [*filter(None, alone), *(one for each in folders for one in _marked_in(program, each))]


def is_supplied_by_host(program: Program, path: str, top_level_name: str) -> bool:
    """Whether a file is part of a plug-in whose application has a module, or installs it."""
    return any(
        top_level_name in plugin.application.modules
        or any(could_be_imported_as(program, one, top_level_name) for one in plugin.packages)
        for plugin in plugins_around(program, path)
    )


@query(on_cycle=())
def _marked_in(program: Program, folder: str) -> tuple[Plugin, ...]:
    prefix = folder and folder + "/"
    below = (path[len(prefix) :] for path in program.project.files() if path.startswith(prefix))
    names = [name for name in below if "/" not in name]
    found = (
        _plugin(program, application, prefix + name)
        for application in program.knowledge.load(HostsTable).applications
        for name in names
        if any(fnmatchcase(name, mark) for mark in application.marks)
    )
    return tuple(filter(None, found))


def _plugin(program: Program, application: Application, mark: str) -> Plugin | None:
    text = (program.project.read(mark) or b"").decode("utf-8-sig", errors="replace")
    if not re.search(application.holding, text, re.MULTILINE):
        return None
    listed = re.search(application.installs, text, re.MULTILINE)
    names = re.findall(r'"(\w[\w.-]*)[^"]*"', listed[0]) if listed else []
    return Plugin(application, tuple(map(normalised, names)))

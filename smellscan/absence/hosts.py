"""The programs that run a project's files, and the modules that they give to their plug-ins."""

import re
from fnmatch import translate
from itertools import compress
from pathlib import PurePosixPath
from posixpath import dirname
from typing import ClassVar

from msgspec import Struct

from smellscan.core.knowledge import NO_REGEX, Entry, Regex, Table
from smellscan.environment.distributions import normalised
from smellscan.program.dependencies import could_be_imported_as, declarations
from smellscan.program.program import Program
from smellscan.program.store.module import Module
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

    magics: list[str]
    hosts: list[Host]
    applications: list[Application]


class Plugin(Struct, frozen=True):
    """A file or folder that an application loads."""

    application: Application
    packages: tuple[str, ...] = ()  # that its mark asks the application to install


def host_of(program: Program, start: Module, path: str) -> str:
    """The application that loads a file, which the import of `start` runs; else empty."""
    plugins = _plugins_around(program, path, start.name)
    return plugins[0].application.name if plugins else ""


def is_supplied_by_host(program: Program, path: str, top_level_name: str) -> bool:
    """Whether a file is part of a plug-in whose application has a module, or installs it."""
    return any(
        top_level_name in plugin.application.modules
        or any(could_be_imported_as(program, one, top_level_name) for one in plugin.packages)
        for plugin in _plugins_around(program, path)
    )


def _plugins_around(program: Program, path: str, entry_point: str = "") -> list[Plugin]:
    """Those whose mark is an entry point, or is in a file, beside it, or in a folder above it."""
    found: list[Plugin | None] = [
        Plugin(Application(name=host, modules=()))
        for declaration in declarations(program)
        for host, name in declaration.plugins
        if name == entry_point and _is_absent(program, host)
    ]
    applications, marks = program.knowledge.load(HostsTable).applications, _marks(program)
    found += (_plugin(program, one, path) for one in applications if not one.marks)
    for folder in PurePosixPath(path).parents:
        found += (_plugin(program, *mark) for mark in marks.get("/".join(folder.parts), ()))
    return list(filter(None, found))


def _is_absent(program: Program, host: str) -> bool:
    """What an installed host brings in is installed too."""
    name = host.replace("-", "_").removesuffix("11")  # pytest's group is "pytest11"
    is_here = program.libraries.find(name) or program.project.layout.anywhere(name)
    return not is_here and not host.endswith("_scripts")


@query(on_cycle={})
def _marks(program: Program) -> dict[str, list[tuple[Application, str]]]:
    """By folder, the files that have the name of a mark. None is read, so no edit redoes this."""
    files = program.project.files()
    names = [path.rpartition("/")[2] for path in files]
    marks: dict[str, list[tuple[Application, str]]] = {}
    for application in program.knowledge.load(HostsTable).applications:
        if application.marks:
            pattern = re.compile("|".join(map(translate, application.marks)))
            for path in compress(files, map(pattern.match, names)):
                marks.setdefault(dirname(path), []).append((application, path))
    return marks


@query(on_cycle=None)
def _plugin(program: Program, application: Application, mark: str) -> Plugin | None:
    text = (program.project.read(mark) or b"").decode("utf-8-sig", errors="replace")
    if not re.search(application.holding, text, re.MULTILINE):
        return None
    listed = re.search(application.installs, text, re.MULTILINE)
    names = re.findall(r'"(\w[\w.-]*)[^"]*"', listed[0]) if listed else []
    return Plugin(application, tuple(map(normalised, names)))

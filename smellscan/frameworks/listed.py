"""The entry points of frameworks that have no model, by the last names in a knowledge table."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.routing import (
    VERBS,
    WebFramework,
    decorated_by,
    given_functions,
    path_in,
    used_name,
)
from smellscan.program.framework import EntryPoint
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


class EntryPoints(Table, frozen=True):
    """See `rules/knowledge/entry-points.toml`."""

    table_name: ClassVar[str] = "entry-points"

    decorators: dict[str, list[str]]
    registrars: dict[str, list[str]]
    functions: dict[str, list[str]]
    bases: dict[str, list[str]]
    modules: dict[str, list[str]]
    applications: list[str]
    loaders: list[str]
    scanners: dict[str, list[str]]
    wrappers: list[str]
    passive_bases: list[str]
    test_tools: list[str]
    without_python: list[str]


class Listed(WebFramework):
    """Also serves a router that a project wraps, or that cannot be traced to its framework."""

    def loads(self, program: Program, module: Module) -> bool:
        """By the table's paths, for the packages that the project imports."""
        stem = "/" + module.path.removesuffix(".py").removesuffix("/__init__")
        return any(
            fnmatchcase(stem, glob)
            for glob in _loaded_paths(program)
            if glob.rstrip("*").rpartition("*")[2] in stem  # a glob is slow to compile
        )

    def declaring_names(self, program: Program) -> Iterator[str]:
        """The table's, and those of the HTTP methods."""
        table = program.knowledge.load(EntryPoints)
        yield from VERBS
        for names in (*table.decorators.values(), *table.registrars.values()):
            yield from names

    def entry_points(self, program: Program, scope: Scope, use: Id) -> Iterator[EntryPoint]:
        """The function under a listed decorator, or those that a listed call is given."""
        table = program.knowledge.load(EntryPoints)
        name, function = used_name(scope, use), decorated_by(scope, use)
        kind = kind_of(table.decorators if function else table.registrars, name)
        if function and name in VERBS and _is_given_a_path(program, scope, use):
            yield from self.routes(program, scope, use, VERBS[name])
        elif kind == "route":
            takes_any = not function or name == "websocket"
            methods = () if takes_any else ("POST",) if name.endswith("POST") else ("GET",)
            yield from self.routes(program, scope, use, methods)
        elif kind and function:
            yield EntryPoint(function, kind, decorator=use)
        elif kind:
            yield from (EntryPoint(given, kind) for given in given_functions(program, scope, use))


@query(on_cycle=())
def _loaded_paths(program: Program) -> tuple[str, ...]:
    return tuple(
        "*/" + name
        for package, names in program.knowledge.load(EntryPoints).modules.items()
        if package == "*" or program.project.paths_with("import:" + package)
        for name in names
    )


def kind_of(names_by_kind: dict[str, list[str]], name: str) -> str:
    """The kind under which one of the table's sections lists a name; else empty."""
    return next((kind for kind, names in names_by_kind.items() if name in names), "")


def _is_given_a_path(program: Program, scope: Scope, use: Id) -> bool:
    """Caches and mocks have decorators that are named like HTTP methods too."""
    path = path_in(program, scope, use)
    is_computed = path.startswith(("<", "{")) and used_name(scope, use) != "patch"
    return scope.get(use, v.Call) is not None and ("/" in path or not path or is_computed)


MODEL = Listed(packages=(), decorators={}, registrars={})

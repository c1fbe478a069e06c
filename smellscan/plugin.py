"""The public interface for plug-in rules: two kinds of rule, and narrow views of the program."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, NamedTuple, final

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls import callgraph
from smellscan.program.names.imports import absolute_name
from smellscan.program.program import Program
from smellscan.program.store.module import Module as StoredModule
from smellscan.program.store.scope import Scope
from smellscan.rules import base
from smellscan.rules.base import RuleOptions, SourceFile

__all__ = [
    "Call",
    "Evidence",
    "FileRule",
    "Finding",
    "Function",
    "Import",
    "Level",
    "Location",
    "Module",
    "ProgramRule",
    "RuleOptions",
    "SourceFile",
]


class FileRule(base.FileRule):
    """Sees the syntax nodes of one file. Set `name` and `nodes`, and define `visit`."""

    family: ClassVar[str] = "plugin"
    level: ClassVar[Level] = Level.WARNING


class ProgramRule(base.ProgramRule):
    """Sees each module with its names resolved. Set `name`, and define `check_module`."""

    family: ClassVar[str] = "plugin"
    level: ClassVar[Level] = Level.WARNING

    def check_module(self, module: Module) -> Iterable[Finding]:
        """Check one module. Keep nothing between calls: results are cached by what they read."""
        raise NotImplementedError

    @final
    def check(self, module: StoredModule, program: Program) -> Iterable[Finding]:
        """The engine's way in."""
        return self.check_module(Module(program, module))


class Import(NamedTuple):
    """`import module`, or one name of `from module import name`."""

    module: str  # absolute, even for a relative import
    name: str
    location: Location


class Module:
    """One of the project's files."""

    def __init__(self, program: Program, module: StoredModule) -> None:
        self._program = program
        self._module = module
        self.name: str = module.name
        self.path: str = module.path

    @property
    def is_test(self) -> bool:
        """Whether it is a test, or support for tests, that no shipped code imports."""
        return self._module.is_test

    @property
    def functions(self) -> list[Function]:
        """Every function and method, nested ones too."""
        scopes = self._module.scopes
        return [Function(self._program, scope) for scope in scopes if scope.kind == "function"]

    @property
    def calls(self) -> list[Call]:
        """Every call, in a function or not."""
        return _calls_in(self._program, self._module.scopes)

    @property
    def imports(self) -> list[Import]:
        """Every import, in a function or not."""
        return [
            Import(absolute_name(self._module, value), value.name, scope.location(value))
            for scope in self._module.scopes
            for _, value in scope.each(scope.body.imports, v.Imported)
        ]


class Function:
    """One of the project's functions or methods. Two views of one function are equal."""

    def __init__(self, program: Program, scope: Scope) -> None:
        self._program = program
        self._scope = scope
        self.name: str = scope.name
        self.full_name: str = scope.full_name
        self.location: Location = scope.name_location
        self.is_async: bool = scope.header.is_async
        self.parameters: tuple[str, ...] = tuple(one.name for one in scope.header.parameters)
        self.module = Module(program, scope.module)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Function) and other._scope is self._scope

    def __hash__(self) -> int:
        return hash(self.location)

    @property
    def decorators(self) -> tuple[str, ...]:
        """The dotted names of its decorators."""
        outer, ids = self._scope.outer, self._scope.header.decorators
        return tuple(name for one in ids for name in _names(self._program, outer, one))

    @property
    def calls(self) -> list[Call]:
        """The calls in its body, those of nested functions included."""
        return _calls_in(self._program, self._scope.walk())

    @property
    def callers(self) -> list[Call]:
        """The project's calls that are seen to reach it."""
        sites = callgraph.callers(self._program, self._scope)
        return [Call(self._program, site.scope, site.id) for site in sites]


class Call:
    """One call in the project."""

    def __init__(self, program: Program, scope: Scope, call_id: Id) -> None:
        call = scope.get(call_id, v.Call)
        assert call is not None
        self._program = program
        self._scope = scope
        self._id = call_id
        self._call = call
        self.name: str = scope.last_name(call_id)  # as it is spelled, which needs no resolving

    @property
    def location(self) -> Location:
        """The range of the name that is called."""
        return self._scope.head(self._id)

    @property
    def module(self) -> Module:
        """The module that it is in."""
        return Module(self._program, self._scope.module)

    @property
    def function(self) -> Function | None:
        """The function that it is in."""
        scope = self._scope
        while scope.kind != "function" and scope.parent:
            scope = scope.parent
        return Function(self._program, scope) if scope.kind == "function" else None

    @property
    def targets(self) -> tuple[str, ...]:
        """The dotted names of what is called, through aliases, re-exports and base classes."""
        return _names(self._program, self._scope, self._id)

    @property
    def callees(self) -> list[Function]:
        """The project's functions that it may run."""
        scopes = [site.callee for site in callgraph.callees(self._program, self._scope, self._id)]
        return [Function(self._program, scope) for scope in scopes if scope.module.in_project]

    def argument(self, position: int | None = None, keyword: str = "") -> str | None:
        """The source text of an argument; None if it is not passed."""
        value_id = self._scope.argument(self._call, position, keyword)
        return None if value_id == NONE else self._scope.source(value_id)

    def literal(self, position: int | None = None, keyword: str = "") -> object:
        """The constant that an argument is, seen through local names; else None."""
        return self._scope.literal(self._scope.argument(self._call, position, keyword))


def _calls_in(program: Program, scopes: Iterable[Scope]) -> list[Call]:
    return [Call(program, scope, call_id) for scope in scopes for call_id in scope.body.calls]


def _names(program: Program, scope: Scope, value_id: Id) -> tuple[str, ...]:
    return tuple(sorted(callgraph.dotted_names(program, scope, value_id)))

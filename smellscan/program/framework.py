"""What a framework can tell the layers below it, which do not know its name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from msgspec import Struct

from smellscan.core.finding import Evidence
from smellscan.facts.values import NONE, Call, Id
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

if TYPE_CHECKING:
    from smellscan.program.program import Program
    from smellscan.program.types.model import (
        Arguments,
        ClassValue,
        Evaluator,
        Function,
        Instance,
        Type,
    )


class EntryPoint(Struct, frozen=True):
    """A function that is called from outside, or a module's top level."""

    scope: Scope
    kind: str  # "route", "command", "tool", "task", "main" or "module"
    methods: tuple[str, ...] = ()  # a route's HTTP methods; empty if it takes any
    path: str = ""
    decorator: Id = NONE  # a value of `scope.outer`
    closed: frozenset[str] = frozenset()  # parameters that a client cannot fill with any text
    is_declared: bool = True  # by a decorator or a call, rather than by its name or its class


class Keys(Struct, frozen=True):
    """All the keys that a library gives to a mapping, or to what is read like one."""

    title: str  # "the reply of the s3 operation head_object"
    names: tuple[str, ...]
    noun: str = "key"
    # Whether a read of the object's attribute, or a call with it, leaves the keys as they are.
    survives: Callable[[Scope, Id], bool] | None = None


class Evaluated(Struct, frozen=True):
    """An annotation that a framework evaluates, though it is postponed or in quotes."""

    by: str  # the framework
    scope: Scope
    annotation: Id
    reads_quoted: bool = True  # the names in quotes within it are needed too
    resolvers: tuple[str, ...] = ()  # the methods that evaluate it again, with their caller's names


class Model:
    """What one framework does at run time. By default each hook says nothing.

    A model keeps no state: what it remembers of a project is a `@query`.
    """

    carriers: tuple[str, ...] = ()  # its generic classes that annotations often leave bare
    untraced_names: tuple[str, ...] = ()  # the last names of the calls that `untraced_result` reads

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """What a function of its own packages returns. A `Modelled` type has members from data."""
        return None

    def forwarded_to(self, program: Program, scope: Scope, call: Call) -> Type | None:
        """What one of its methods hands all of a call's arguments to."""
        return None

    def untraced_result(self, types: Evaluator, scope: Scope, call_id: Id) -> Type | None:
        """What a call returns whose callee is not known, where its arguments show what it is."""
        return None

    def member(self, types: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
        """An attribute of a class of its own packages, or of one below. It outranks the source."""
        return None

    def variable(self, program: Program, module: str, name: str) -> Type | None:
        """What a proxy at the top of one of its modules stands for."""
        return None

    def parameter(self, types: Evaluator, function: Scope, number: int) -> Type | None:
        """What it passes to a function of the project."""
        return None

    def keys(
        self, program: Program, scope: Scope, call: Call, path: Sequence[object]
    ) -> Keys | None:
        """Those of a call's result, or of the part that some keys lead to. `...` is any item."""
        return None

    def receiver_names(self, program: Program, scope: Scope, value_id: Id) -> Iterable[str]:
        """The names by which knowledge tables know an object that has no class to go by."""
        return ()

    def expects_failure(self, program: Program, scope: Scope, call: Call) -> bool:
        """Whether a call demands the exception that it is given first, of a block or callback."""
        return False

    def outcome(self, program: Program, function: Scope, test: Id) -> bool | None:
        """What a test in a function comes to with all the arguments that it passes."""
        return None

    def evaluated(self, program: Program, definition: Scope) -> Iterable[Evaluated]:
        """The annotations of a class's fields, or of a function, that it needs at run time."""
        return ()

    def unwraps_enums(self, program: Program, cls: Scope) -> bool:
        """Whether a class's fields hold the value of each enum member that they are given."""
        return False

    def left_empty(self, program: Program, scope: Scope, value_id: Id) -> Evidence | None:
        """The declaration by which a client may leave a value None, as of a form's field."""
        return None

    def module_marks(self, top: Scope) -> Iterable[Id]:
        """The decorators that it applies to every function of a module."""
        return ()

    def loads(self, program: Program, module: Module) -> bool:
        """Whether it imports a module of the project for its name or its place alone."""
        return False

    def holds_settings(self, program: Program, scope: Scope) -> bool:
        """Whether it reads its configuration from a module or a class."""
        return False

    def declaring_names(self, program: Program) -> Iterable[str]:
        """The last names of the decorators and calls that `entry_points` reads."""
        return ()

    def entry_points(self, program: Program, scope: Scope, use: Id) -> Iterable[EntryPoint]:
        """What a decorator or a call with one of its `declaring_names` registers."""
        return ()


class Framework(Struct, frozen=True):
    """Where a model is, and when it is needed. Until then it is not imported."""

    module: str  # holds it as `MODEL`
    packages: tuple[str, ...] = ()  # a project that uses it imports one; empty for every project
    compatible_majors: int = 0  # for how many more major versions it promises that code runs on

    @property
    def model(self) -> Model:
        """The model."""
        model: Model = import_module(self.module).MODEL
        return model


@query(on_cycle=())
def models_in_use(program: Program) -> tuple[Model, ...]:
    """The models of the frameworks that the project imports, in the order of their list."""
    paths_with = program.project.paths_with
    return tuple(
        framework.model
        for framework in program.frameworks
        if not framework.packages
        or any(paths_with("import:" + package) for package in framework.packages)
    )


@query(on_cycle=())
def models_of(program: Program, package: str) -> tuple[Model, ...]:
    """The models of a library's package. The answer depends on no file of the project."""
    frameworks = program.frameworks
    return tuple(framework.model for framework in frameworks if package in framework.packages)

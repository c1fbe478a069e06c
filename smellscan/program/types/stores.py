"""Finds the assignments to an attribute."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query


class AttributeStore(Struct, frozen=True):
    """`base.name = value`. The `Id`s are values of `scope`; `value` may be NONE."""

    scope: Scope
    target: Id
    base: Id
    value: Id
    annotation: Id

    @property
    def owner(self) -> Scope | None:
        """The class whose method does this to its own `self` or `cls`."""
        method = self.scope.method_of_self(self.base)
        return method.owner if method else None

    def namesakes(self) -> list[tuple[Id, v.Attr]]:
        """The reads of attributes of this name from which the new value is worked out."""
        scope = self.scope
        first = scope.body.statements[scope.statement_of(self.target)].first_value
        name = scope.last_name(self.target)
        reads = scope.each(range(first, self.value + 1), v.Attr)
        return [(number, read) for number, read in reads if read.name == name]

    @property
    def is_update(self) -> bool:
        """Whether this is `+=` or the like."""
        binary = self.scope.get(self.value, v.Binary)
        return binary is not None and binary.in_place


def stores_in(scope: Scope, name: str) -> Iterator[AttributeStore]:
    """The assignments to attributes of one name, in a scope; in a library, also its closures."""
    for one in (scope,) if scope.module.in_project or scope.kind != "function" else scope.walk():
        for store in one.body.stores:
            target = one.values[store.target]
            is_real = store.value != NONE or store.annotation != NONE
            if type(target) is v.Attr and target.name == name and is_real:
                yield AttributeStore(one, store.target, target.base, store.value, store.annotation)


def module_stores(module: Module, name: str) -> Iterator[AttributeStore]:
    """The assignments to attributes of one name anywhere in a module."""
    for scope in module.scopes_with("store:" + name):
        yield from stores_in(scope, name)


def project_stores(program: Program, name: str) -> Iterator[AttributeStore]:
    """The assignments to attributes of one name anywhere in the project."""
    for scope in program.project.scopes_with("store:" + name):
        yield from stores_in(scope, name)


def self_stores(program: Program, cls: Scope, name: str) -> tuple[AttributeStore, ...]:
    """What a class's own methods assign to `self.name` or `cls.name`."""
    if "store:" + name not in cls.module.facts.index:
        return ()
    return _self_stores(program, cls, name)


def is_set_by_methods(program: Program, cls: Scope, name: str) -> bool:
    """Whether a class's own methods create an attribute. `+=` needs one that is there already."""
    return any(not store.is_update for store in self_stores(program, cls, name))


@query(on_cycle=())
def _self_stores(program: Program, cls: Scope, name: str) -> tuple[AttributeStore, ...]:
    return tuple(
        store
        for scope in cls.module.scopes_with("store:" + name)
        if cls.header.line <= (scope.definition.line if scope.definition else 0)
        and scope.header.line <= cls.header.end_line
        for store in stores_in(scope, name)
        if store.owner is cls
    )

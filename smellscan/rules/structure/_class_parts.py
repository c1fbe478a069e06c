"""A class as one unit: the mixins that only it uses, and what its methods do with `self`."""

from collections.abc import Iterable
from typing import NamedTuple

from smellscan.conventions.words import words_of
from smellscan.dataflow.writes.plain import plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import bases, direct_subclasses, unsubscripted

CONSTRUCTORS = ("__init__", "__post_init__")
_DECLARATIONS = frozenset({"abstractmethod", "overload"})


class SelfUse(NamedTuple):
    """`self.name` in a method or in a closure of it."""

    name: str
    scope: Scope
    id: Id
    stored: Id | None  # the value assigned to it, if this is an assignment


def methods_of(cls: Scope) -> list[Scope]:
    """The functions in a class body that are more than a declaration."""
    return [
        child
        for child in cls.children
        if child.kind == "function" and _DECLARATIONS.isdisjoint(child.decorator_names)
    ]


@query(on_cycle=())
def self_uses(program: Program, method: Scope) -> tuple[SelfUse, ...]:
    """Each attribute of its own instance that a method reads or assigns."""
    uses = []
    for scope in method.walk():
        stored = {one.target: one.value for one in scope.body.stores if one.value != NONE}
        for number, value in scope.each(sorted({*scope.body.reads, *stored}), v.Attr):
            if scope.method_of_self(value.base) is method:
                uses.append(SelfUse(value.name, scope, number, stored.get(number)))
    return tuple(uses)


def changing_fields(program: Program, methods: Iterable[Scope]) -> set[str]:
    """The fields that some method, other than a constructor, assigns or changes in place."""
    fields: set[str] = set()
    for method in (method for method in methods if method.name not in CONSTRUCTORS):
        held = {(scope, write.holder) for scope in method.walk() for write in plain_writes(scope)}
        uses = self_uses(program, method)
        fields.update(it.name for it in uses if it.stored is not None or (it.scope, it.id) in held)
    return fields


@query(on_cycle=[])
def project_bases(program: Program, cls: Scope) -> list[Scope]:
    """A class's direct bases in the project. Libraries are not read unless a name suggests one."""
    names = (cls.outer.last_name(unsubscripted(cls.outer, base)) for base in cls.header.bases)
    if not any(
        "mixin" in words_of(name) or program.project.paths_with("def:" + name) for name in names
    ):
        return []
    return [
        base for base in bases(program, cls) if isinstance(base, Scope) and base.module.in_project
    ]


@query(on_cycle=())
def own_mixins(program: Program, cls: Scope) -> tuple[Scope, ...]:
    """The bases, at any depth, that exist only to be part of one class."""
    found: list[Scope] = []
    for base in project_bases(program, cls):
        if host_of(program, base) is cls:
            found += [base, *own_mixins(program, base)]
    return tuple(found)


@query(on_cycle=None)
def host_of(program: Program, cls: Scope) -> Scope | None:
    """The one class that this is a mixin of, if it is not also used by itself."""
    direct = [one for one in direct_subclasses(program, cls) if not one.module.is_test]
    if len(direct) != 1:
        return None
    if "mixin" in words_of(cls.name):
        return direct[0]
    is_partial = len(direct[0].header.bases) > 1 or "__init__" not in cls.body.bindings
    return direct[0] if is_partial and not _is_constructed(program, cls) else None


def _is_constructed(program: Program, cls: Scope) -> bool:
    project = program.project
    paths = (
        path for name in spellings(program, cls.name) for path in project.paths_with("call:" + name)
    )
    return any((module := project.module(path)) and not module.is_test for path in paths)

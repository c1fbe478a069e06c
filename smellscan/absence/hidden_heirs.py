"""Subclasses of the project's classes that no `class` statement is seen to derive."""

from collections.abc import Iterator

from smellscan.absence.doubts import MembersTable, Wanted
from smellscan.absence.stores import keyword_names, may_be
from smellscan.dataflow.evaluate import ANYTHING, Patterns, overlap, texts_inside
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import Unresolved, defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import classes_at, is_subclass, subclasses, unsubscripted
from smellscan.program.types.members import shows_member
from smellscan.program.types.model import ClassValue, Instance


def hidden_heir_may_have(program: Program, cls: Scope, wanted: Wanted) -> bool:
    """Whether one that a call makes or registers, or whose base it supplies, may have a name."""
    return (
        cls in _given_to_base_makers(program)
        or any(
            heir.kind == "class"
            and wanted.may_follow(heir)
            and shows_member(program, Instance(heir), wanted.name)
            for base in (cls, *subclasses(program, cls))
            for heir in (*_loaded_heirs(program, base), *_adopted_heirs(program, base))
        )
        or any(
            wanted.may_follow(scope)
            and overlap({wanted.name}, names)
            and _may_name(program, scope, base, cls, is_guess_allowed=wanted.name in names)
            for scope, base, names in _derivations(program)
        )
    )


@query(on_cycle=())
def _loaded_heirs(program: Program, cls: Scope) -> tuple[Scope, ...]:
    """Those below a base of its name that cannot be read, as in `Base = get_class("Base")`."""
    direct = [
        heir
        for heir in program.project.scopes_with("base:" + cls.name)
        for base in heir.header.bases
        if heir.outer.last_name(unsubscripted(heir.outer, base)) == cls.name
        and Unresolved() in classes_at(program, heir.outer, base)
    ]
    return tuple(found for heir in direct for found in (heir, *subclasses(program, heir)))


@query(on_cycle=())
def _adopted_heirs(program: Program, cls: Scope) -> tuple[Scope, ...]:
    """Those of a function that is passed the class as their base, and virtual subclasses."""
    passed = (
        heir
        for heir, base in _bases_passed_in(program)
        if may_be(program, heir.outer, base, ClassValue(cls))
    )
    users = program.project.scopes_with("value:" + cls.name)
    return (*passed, *(heir for scope in users for heir in _registered(program, scope, cls)))


def _registered(program: Program, scope: Scope, cls: Scope) -> Iterator[Scope]:
    """The classes given to `cls.register`, by a call or as a decorator."""
    for at, read in scope.each(scope.body_for("register").reads, v.Attr):
        if read.name == "register" and classes_at(program, scope, read.base) == [cls]:
            yield from (child for child in scope.children if at in child.header.decorators)
            given = (value for _, call in scope.calls() if call.func == at for value in call.args)
            for argument in given:
                yield from defined_scopes(reference_symbols(program, scope, argument))


@query(on_cycle=())
def _bases_passed_in(program: Program) -> tuple[tuple[Scope, Id], ...]:
    return tuple(
        (heir, base)
        for heir in program.project.scopes_with("base:*")
        if heir.outer.kind == "function"
        for base in heir.header.bases
        if heir.outer.get(heir.outer.origin(base), v.Param)
    )


@query(on_cycle=frozenset())
def _given_to_base_makers(program: Program) -> frozenset[Scope]:
    """The `Base` of `class C(with_metaclass(Meta, Base))`, whose subclass cannot be read."""
    return frozenset(
        given
        for heir in program.project.scopes_with("base:*")
        for _, call in heir.outer.each(heir.header.bases, v.Call)
        for argument in call.args
        for given in defined_scopes(reference_symbols(program, heir.outer, argument))
    )


def _may_name(
    program: Program, scope: Scope, base: Id, cls: Scope, *, is_guess_allowed: bool
) -> bool:
    """Any name below any class is no witness: one of the two must be known."""
    if is_guess_allowed:
        return may_be(program, scope, base, ClassValue(cls, exact=False)) is not False
    named = classes_at(program, scope, base)
    return any(isinstance(found, Scope) and is_subclass(program, found, cls) for found in named)


@query(on_cycle=())
def _derivations(program: Program) -> tuple[tuple[Scope, Id, Patterns], ...]:
    """Each base in a call such as `type(title, bases, namespace)`, and the names that it adds."""
    return tuple(
        (scope, base, _names_added(program, scope, call))
        for maker, keyword in program.knowledge.load(MembersTable).class_makers.items()
        for name in [maker.rpartition(".")[2]]
        for scope in program.project.scopes_with("call:" + name)
        for _, call in scope.calls_named(name)
        for base in _bases(scope, call, keyword)
        if maker in dotted_names(program, scope, call.func)
    )


def _bases(scope: Scope, call: v.Call, keyword: str) -> Iterator[Id]:
    given = scope.argument(call, None, keyword)
    for bases in call.args[1:2] if given == v.NONE else [given]:
        listed = scope.get(scope.origin(bases), v.Display)
        yield from listed.items if listed else [bases]


def _names_added(program: Program, scope: Scope, call: v.Call) -> Patterns:
    if len(call.args) == 3:
        return texts_inside(program, scope, call.args[2])
    if len(call.args) > 1:
        return ANYTHING
    keywords = scope.each(call.keywords, v.Keyword)
    return frozenset(name for _, word in keywords for name in keyword_names(program, scope, word))

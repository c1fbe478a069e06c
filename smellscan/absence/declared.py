"""Finds the project's annotation behind a value, what it is given, and what is read of it."""

from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from smellscan.absence.hooks import maker_of
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass, known_ancestors
from smellscan.program.types.fields import class_variables
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import ClassValue, Function, Instance, is_known, without_none
from smellscan.program.types.stores import project_stores, self_stores
from smellscan.program.types.value_types import is_cast


class Declared(Struct, frozen=True):
    """A parameter, variable, attribute or result whose annotation nothing enforces."""

    names: frozenset[str] = frozenset()  # read from it, anywhere
    given: tuple[Place, ...] = ()
    is_open: bool = False  # it may be given more than its observed type shows


def declared_at(program: Program, scope: Scope, value_id: Id) -> Declared | None:
    """None where a framework enforces the type, or a library's annotation gives it."""
    found = _declared(program, scope, value_id)
    return found and replace(found, names=found.names | names_read(scope, value_id))


def called_for(program: Program, scope: Scope, value_id: Id) -> Scope | None:
    """The one function whose result, awaited or not, a value is."""
    source = scope.origin(value_id)
    awaited = scope.get(source, v.Await)
    call = scope.get(scope.origin(awaited.value) if awaited else source, v.Call)
    called = type_of(program, scope, call.func) if call else ()
    return called[0].scopes[-1] if len(called) == 1 and type(called[0]) is Function else None


def names_read(scope: Scope, value_id: Id) -> frozenset[str]:
    """What a scope reads from a value, or from one that is spelled like it."""
    path, origin = scope.path(value_id), scope.origin(value_id)
    return _names(
        scope, lambda base: scope.origin(base) == origin or scope.path(base) == path != ""
    )


def _names(scope: Scope, is_wanted: Callable[[Id], bool]) -> frozenset[str]:
    reads = scope.each(scope.body.reads, v.Attr)
    return frozenset(read.name for _, read in reads if is_wanted(read.base))


def _declared(program: Program, scope: Scope, value_id: Id) -> Declared | None:
    value = scope.values[value_id]
    while isinstance(value, (v.Local, v.Bound, v.Tested, v.Await)) and value.value != NONE:
        if type(value) is v.Bound and value.annotation != NONE:
            return Declared(given=((scope, value.value),))
        value = scope.values[value.value]
    if type(value) is v.Param:
        return _parameter(program, scope, value.index)
    if type(value) is v.Element or type(value) is v.Subscript:
        container = value.iterable if type(value) is v.Element else value.base
        return _declared(program, scope, container) and Declared()
    if type(value) is v.Attr:
        homes = (
            cls
            for holder in without_none(type_of(program, scope, value.base))
            if isinstance(holder, (Instance, ClassValue)) and not maker_of(program, holder.cls)
            for cls in known_ancestors(program, holder.cls)[::-1]
            if cls.module.in_project
            and (value.name in cls.body.bindings or self_stores(program, cls, value.name))
        )
        home = next(homes, None)
        return _attribute(program, home, value.name) if home else None
    if type(value) is v.Call:
        callee = type_of(program, scope, value.func)
        if is_cast(callee, value):
            return Declared(given=((scope, value.args[1]),))
        function = callee[0].scopes[-1] if callee and type(callee[0]) is Function else None
        if function is None or not function.module.in_project:
            return None
        # What an inherited class method gives to one class says nothing of what it gives another.
        is_per_class = function.receiver == "class" and function.header.returns == NONE
        return Declared() if is_per_class else _result(program, function)
    return Declared()


def _parameter(program: Program, function: Scope, number: int) -> Declared | None:
    outer = function.outer
    if any(
        outer.last_name(decorator) in model.declaring_names(program)
        and any(model.entry_points(program, outer, decorator))
        for decorator in function.header.decorators
        for model in models_in_use(program)
    ):
        return None
    sites = callers(program, function) if function.kind == "function" else ()
    return Declared(given=_present((site.scope, site.match().argument(number)) for site in sites))


@query(on_cycle=None)
def _result(program: Program, function: Scope) -> Declared | None:
    names: set[str] = set()
    for site in callers(program, function) if function.kind == "function" else ():
        scope = site.scope
        for _, read in scope.each(scope.body.reads, v.Attr):
            source = scope.origin(read.base)
            awaited = scope.get(source, v.Await)
            if (awaited.value if awaited else source) == site.id:
                names.add(read.name)
    return Declared(frozenset(names), _present((function, at) for at in function.body.returns))


@query(on_cycle=None)
def _attribute(program: Program, cls: Scope, name: str) -> Declared | None:
    def is_holder(scope: Scope, value_id: Id) -> bool:
        return any(
            isinstance(atom, (Instance, ClassValue)) and is_subclass(program, atom.cls, cls)
            for atom in type_of(program, scope, value_id)
        )

    names: set[str] = set()
    for scope in program.project.scopes_with("use:" + name):
        for _, read in scope.each(scope.body.reads, v.Attr):
            held = scope.get(scope.origin(read.base), v.Attr)
            if held and held.name == name and is_holder(scope, held.base):
                names.add(read.name)
    stores = [
        store
        for store in project_stores(program, name)
        if store.value != NONE
        and (
            is_holder(store.scope, store.base)
            or not is_known(type_of(program, store.scope, store.base))
        )
    ]
    bounds = [bound for _, bound in cls.each(cls.body.bindings.get(name, ()), v.Bound)]
    is_field = any(bound.annotation != NONE for bound in bounds)
    is_generated = is_field and "__init__" not in cls.body.bindings
    passed = _passed_to_class(program, cls, name) if is_generated else ()
    stored = [(store.scope, store.value) for store in stores]
    getters = [child for child in cls.children if child.name == name and child.kind == "function"]
    if getters:
        stored = [*_present((getters[0], at) for at in getters[0].body.returns)]
    else:
        stored += _present((cls, bound.value) for bound in bounds)
    is_open = not stored or any(
        not (store.scope.module.is_test or is_known(type_of(program, store.scope, store.value)))
        for store in stores
    )
    return Declared(frozenset(names), (*passed, *stored), is_open or bool(passed))


def _passed_to_class(program: Program, cls: Scope, field: str) -> tuple[Place, ...]:
    """What the constructor that is generated from a class's fields is given for one of them."""
    fields = [variable.name for variable in class_variables(program, cls)]
    is_whole = not any(base.module.in_project for base in known_ancestors(program, cls)[1:])
    position = fields.index(field) if is_whole and field in fields else None
    return _present(
        (scope, scope.argument(call, position, field))
        for scope in program.project.scopes_with("call:" + cls.name)
        for _, call in scope.calls_named(cls.name)
        if any(
            type(atom) is ClassValue and atom.cls is cls
            for atom in plain_type_of(program, scope, call.func)
        )
    )


def _present(places: Iterable[Place]) -> tuple[Place, ...]:
    return tuple(place for place in places if place[1] != NONE)

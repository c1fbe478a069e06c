"""How a function in a class body is read: as a method or a property, and with what receiver."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import (
    Binding,
    Symbol,
    Unresolved,
    defined_scopes,
    own_symbols,
    reference_symbols,
    source_twins,
    without_aliases,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.decorators import is_standard, nested_function, returned_values
from smellscan.program.types.stores import self_stores

UNKNOWN_RECEIVER = "unknown"
_MAX_DEPTH = 3


class Descriptor(Struct, frozen=True):
    """What a function becomes. `receiver` is as `Scope.receiver`, or UNKNOWN_RECEIVER."""

    receiver: str
    is_getter: bool = False  # reading the attribute calls the function
    gives_result: bool = False  # and gives just what that returns


PROPERTY = Descriptor("instance", is_getter=True, gives_result=True)
_METHODS = {receiver: Descriptor(receiver) for receiver in ("instance", "class", "")}
_STANDARD = {
    "builtins.property": PROPERTY,
    "functools.cached_property": PROPERTY,
    "builtins.classmethod": _METHODS["class"],
    "builtins.staticmethod": _METHODS[""],
    "enum.property": Descriptor("instance", is_getter=True),
    "types.DynamicClassAttribute": Descriptor("instance", is_getter=True),
}


def descriptor_of(program: Program, function: Scope) -> Descriptor:
    """What its decorators make of a function."""
    if not function.header.decorators:
        return _METHODS[function.receiver]
    found: Descriptor = _decorated(program, function)
    return found


def getter_given(program: Program, symbol: Symbol) -> Scope | None:
    """The plain method `read`, where a class body has `name = property(read)`."""
    bound = symbol.bound if type(symbol) is Binding else None
    if type(symbol) is not Binding or bound is None:
        return None
    cls = symbol.scope
    call = cls.get(bound.value, v.Call)
    if (
        call is None
        or cls.path(call.func) != "property"
        or not is_standard(program, cls, call.func)
    ):
        return None
    given = cls.argument(call, 0, "fget")
    methods = defined_scopes(reference_symbols(program, cls, given)) if given != NONE else []
    is_plain = len(methods) == 1 and methods[0].owner is cls and not methods[0].header.decorators
    return methods[0] if is_plain else None


@query(on_cycle=Descriptor(UNKNOWN_RECEIVER))
def _decorated(program: Program, function: Scope) -> Descriptor:
    decorators, scope = function.header.decorators, function.outer
    for decorator in decorators:
        if found := _of_decorator(program, scope, decorator):
            is_of_class = found.is_getter and function.receiver == "class"
            return Descriptor("class", is_getter=True) if is_of_class else found
    return _METHODS[function.receiver]


def _of_decorator(program: Program, scope: Scope, decorator: Id) -> Descriptor | None:
    """The descriptor that one decorator expression makes, if any."""
    if is_standard(program, scope, decorator):
        is_getter = scope.last_name(decorator) in ("property", "cached_property")
        return PROPERTY if is_getter else None
    return next(_made_by(program, scope, decorator, 0), None)


def _made_by(program: Program, scope: Scope, maker: Id, depth: int) -> Iterator[Descriptor]:
    while call := scope.get(maker, v.Call):
        maker = call.func
    method = scope.get(maker, v.Attr)
    if method and scope.kind == "class" and scope.get(method.base, v.Local):
        held = defined_scopes(reference_symbols(program, scope, method.base))
        if any(one.owner and descriptor_of(program, one).is_getter for one in held):
            yield Descriptor(UNKNOWN_RECEIVER)  # such as the SQL side of a hybrid property
    for symbol in without_aliases(program, reference_symbols(program, scope, maker)):
        defined = symbol.defined if type(symbol) is Binding else None
        if defined and defined.kind == "class":
            yield from _of_class(program, defined)
        elif defined and depth < _MAX_DEPTH:
            yield from _returned_by(program, defined, depth + 1)
        if type(symbol) is Unresolved or (
            type(symbol) is Binding and not symbol.scope.module.in_project
        ):
            yield from _as_library_calls_it(symbol.name)


def _as_library_calls_it(name: str) -> Iterator[Descriptor]:
    """Where a library's code does not show it: compiled, or not installed."""
    word = name.rpartition(".")[2].lower().replace("_", "")
    if word.endswith("classmethod"):
        yield _METHODS["class"]
    elif word.endswith("property"):
        receiver = "class" if word.endswith("classproperty") else "instance"
        yield Descriptor(receiver, is_getter=True, gives_result=word == "cachedproperty")


def _returned_by(program: Program, decorator: Scope, depth: int) -> Iterator[Descriptor]:
    results = returned_values(decorator)
    is_at_times_plain = any(
        (inner := nested_function(decorator, returned))
        and len(inner.header.parameters) != 1
        and set(inner.decorator_names) <= {"wraps"}
        for returned in results
    )
    for returned in results:
        inner = nested_function(decorator, returned)
        makers = list(inner.header.decorators) if inner else []
        if decorator.get(returned, v.Call):
            makers.append(returned)
        elif inner and len(inner.header.parameters) == 1:
            yield from _returned_by(program, inner, depth)
        for maker in makers:
            for made in _made_by(program, decorator, maker, depth):
                if is_at_times_plain and not made.is_getter:  # it goes by what it is given
                    yield Descriptor(UNKNOWN_RECEIVER)
                else:
                    yield Descriptor(made.receiver, made.is_getter)  # of a wrapper, maybe


def _of_class(program: Program, cls: Scope) -> Iterator[Descriptor]:
    family = known_ancestors(program, cls)
    standard = next(filter(None, (_STANDARD.get(one.full_name) for one in family)), None)
    for one in family:
        if one.full_name in _STANDARD:
            break
        source = source_twins(program, one)[-1:] if one.module.is_stub else (one,)
        getters = [
            get for s in source for get in defined_scopes(own_symbols(program, s, "__get__"))
        ]
        for getter in getters[-1:]:
            if found := _of_getter(program, family, getter):
                yield found
            elif standard:
                yield Descriptor(standard.receiver, standard.is_getter)
            elif cls.module.in_project and not getter.is_placeholder:
                yield Descriptor(UNKNOWN_RECEIVER)
            elif cls.module.in_project and "__call__" not in one.body.bindings:
                yield Descriptor("instance", is_getter=True)  # as declared for type checkers
            return
    if standard:
        yield standard


def _of_getter(program: Program, family: list[Scope], getter: Scope) -> Descriptor | None:
    """A property, if `__get__` calls a function that it holds, with the instance or the class."""
    calls = {
        number: getter.reaching(given.value)[0]
        for number, call in getter.calls()
        if len(call.args) == 1 and (given := getter.get(call.args[0], v.Local))
        if (held := getter.get(call.func, v.Attr)) and getter.method_of_self(held.base)
        if held.name == "fget" or any(self_stores(program, cls, held.name) for cls in family)
    }
    if not calls:
        return None
    receivers = {
        {1: "instance", 2: "class"}.get(given, UNKNOWN_RECEIVER) for given in calls.values()
    }
    results = {getter.origin(one) for one in returned_values(getter) if one != NONE}
    gives_result = all(one in calls or not getter.get(one, v.Call) for one in results)
    receiver = receivers.pop() if len(receivers) == 1 else UNKNOWN_RECEIVER
    return Descriptor(receiver, is_getter=True, gives_result=gives_result)

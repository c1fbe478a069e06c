"""What FastAPI makes of the signature of a route or a dependency."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.model import Parameter
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.routes.invocations import Invocation
from smellscan.frameworks.routes.views import definition_at
from smellscan.program.names.resolution import (
    Binding,
    Unresolved,
    defined_scopes,
    reference_symbols,
    without_aliases,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import annotation_type
from smellscan.program.types.model import Evaluator, Instance, Type, is_known, join

DEPENDS = ("Depends", "Security")
_MARKERS = (*DEPENDS, "Path", "Query", "Header", "Cookie", "Body", "Form", "File")
_MAX_ALIASES = 6


class Marker(Struct, frozen=True):
    """A call such as `Depends(...)` or `Query(...)`."""

    kind: str
    call: Invocation


class Declared(Struct, frozen=True):
    """One parameter."""

    parameter: Parameter
    annotated: Marker | None  # the last in `Annotated[...]`
    default: Marker | None
    type: Place | None  # the annotation, without `Annotated`
    is_plain: bool  # nothing in it could be a marker that was not recognised

    @property
    def marker(self) -> Marker | None:
        """The one that counts."""
        return self.default or self.annotated

    @property
    def kind(self) -> str:
        """That of its marker; else empty."""
        return self.marker.kind if self.marker else ""


def declared(program: Program, function: Scope, parameter: Parameter) -> Declared:
    """A parameter's markers, seen through aliases."""
    outer, annotated, extras = function.outer, None, []
    type_ = _unaliased(program, outer, parameter.annotation)
    generic = type_[0].get(type_[1], v.Subscript) if type_ else None
    if type_ and generic and type_[0].last_name(generic.base) == "Annotated":
        scope, listed = type_[0], type_[0].get(generic.index, v.Display)
        extras = listed.items[1:] if listed else []
        markers = filter(None, (marker_at(program, scope, extra) for extra in extras[::-1]))
        annotated = next(markers, None)
        type_ = (scope, listed.items[0]) if listed and listed.items else None
    is_class = type_ is None or _is_type(program, *type_)
    is_literal = parameter.default == NONE or outer.get(parameter.default, v.Const) is not None
    default = marker_at(program, outer, parameter.default)
    return Declared(parameter, annotated, default, type_, is_class and is_literal and not extras)


def _is_type(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether an annotation is a class, a union or a library's generic, and so hides no marker."""
    value = scope.values[value_id]
    if type(value) is v.Subscript:
        symbols = reference_symbols(program, scope, value.base)
        return not any(
            type(it) is Unresolved or (type(it) is Binding and it.scope.module.in_project)
            for it in symbols
        )
    defined = definition_at(program, (scope, value_id))
    return type(value) is v.Binary or (defined is not None and defined.kind == "class")


def marker_at(program: Program, scope: Scope, value_id: Id) -> Marker | None:
    """The marker that a value is."""
    place = _unaliased(program, scope, value_id)
    call = place[0].get(place[1], v.Call) if place else None
    if not (place and call):
        return None
    symbols = without_aliases(program, reference_symbols(program, place[0], call.func))
    names = [defined.full_name for defined in defined_scopes(symbols)]
    names += [symbol.name for symbol in symbols if type(symbol) is Unresolved]
    kind = next((it.rpartition(".")[2] for it in names if it.startswith("fastapi.")), "")
    return Marker(kind, Invocation(*place)) if kind in _MARKERS else None


def _unaliased(program: Program, scope: Scope, value_id: Id) -> Place | None:
    for _ in range(_MAX_ALIASES if value_id != NONE else 0):
        is_name = type(scope.values[value_id]) in (v.Local, v.Outer, v.Attr)
        symbols = reference_symbols(program, scope, value_id) if is_name else ()
        alias = symbols[0] if len(symbols) == 1 else None
        if type(alias) is not Binding or not alias.scope.module.in_project or alias.defined:
            break
        if alias.bound is None or alias.bound.value == NONE:
            break
        scope, value_id = alias.scope, alias.bound.value
    return (scope, value_id) if value_id != NONE else None


def dependency_of(program: Program, marker: Marker, type_: Place | None = None) -> Scope | None:
    """The function or class that `Depends` calls. Without an argument, that is the annotation."""
    return definition_at(program, marker.call.argument(0, "dependency") or type_)


def supplied(types: Evaluator, function: Scope, number: int) -> Type | None:
    """What a parameter's dependency returns or yields, if that is known."""
    program, parameter = types.program, function.header.parameters[number]
    if parameter.default == parameter.annotation == NONE:
        return None
    found = declared(program, function, parameter)
    source = (
        dependency_of(program, found.marker) if found.marker and found.kind in DEPENDS else None
    )
    if source is None or source.header.decorators or not source.module.in_project:
        return None
    if source.kind == "class":
        return (Instance(source, exact=True),)
    given = [it.value for _, it in source.each(source.body.yields, v.Yield) if not it.delegates]
    results = given if source.body.yields else source.body.returns
    observed = join(types.type_of(source, result) for result in results if result != NONE)
    if not (observed and is_known(observed)) and not given and source.header.returns != NONE:
        observed = annotation_type(program, source.outer, source.header.returns)
    return observed if observed and is_known(observed) else None


def reached(program: Program, function: Scope | None, depth: int = 0) -> Iterator[Declared | None]:
    """The parameters of a function and of all its dependencies. None for any that are not seen."""
    if function is None or function.kind != "function" or depth > _MAX_ALIASES:
        yield None
        return
    for parameter in function.header.parameters:
        found = declared(program, function, parameter)
        yield found if found.marker or found.is_plain else None
        if found.marker and found.kind in DEPENDS:
            yield from reached(program, dependency_of(program, found.marker, found.type), depth + 1)

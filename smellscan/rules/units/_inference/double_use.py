"""One value, of no stated unit, that two calls take in different units."""

from collections.abc import Iterator
from typing import Any

from smellscan.conventions.units.names import Vocabulary, vocabulary
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.evaluate.names import global_symbols
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.resolution import Binding
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.apis import api_index
from smellscan.rules.units._inference.constraints import Kind, constraints
from smellscan.rules.units._inference.inference import class_of, field_of
from smellscan.rules.units._inference.measures import Link, stated
from smellscan.rules.units._inference.seeds import readers_of
from smellscan.rules.units._inference.solver import Sides, Solver

_READS = (v.Local, v.Outer, v.Attr)

Holder = tuple[Scope, str, Id]  # where a name is bound and, if it is a local, by which binding


def double_uses(solver: Solver, module: Module) -> Iterator[Iterator[Sides]]:
    """Each use of a value whose unit another use, in this module, gives away."""
    program = solver.program
    names, unusual = vocabulary(program), api_index(program).unusual_in(module)
    for scope in module.scopes:
        values = scope.values
        for call_id, call in scope.calls():
            if unusual and getattr(values[call.func], "name", "") in unusual:
                arguments = scope.arguments(call)
            elif call.keywords:
                arguments = _spelled(names, scope, call)
            else:
                continue
            for argument in arguments:
                if type(values[argument]) in _READS and not names.unit(scope.last_name(argument)):
                    solver.restart()
                    yield _other_uses(solver, scope, call_id, call, argument)


def _spelled(names: Vocabulary, scope: Scope, call: v.Call) -> list[Id]:
    """The arguments whose keyword states a unit."""
    values: list[Any] = scope.values
    return [values[word].value for word in call.keywords if names.unit(values[word].name)]


def _other_uses(
    solver: Solver, scope: Scope, call_id: Id, call: v.Call, argument: Id
) -> Iterator[Sides]:
    program, holder = solver.program, _holder(solver.program, scope, argument)
    if holder is None:
        return
    home, name, binding = holder
    readers = (
        [(home, name)] if binding != NONE else readers_of(program, home.module, ("use:",), name)
    )
    for reader, alias in dict.fromkeys([*readers, (scope, scope.last_name(argument))]):
        for constraint in constraints(program, reader, alias):
            other_id, value = constraint.other, constraint.value
            other = reader.get(other_id, v.Call) if constraint.kind is Kind.ARGUMENT else None
            # A use that spells its unit is meant, and so is one of two like calls.
            if other is None or reader.last_name(other_id) == scope.last_name(call_id):
                continue
            if (
                value in _spelled(vocabulary(program), reader, other)
                or _holder(program, reader, value) != holder
            ):
                continue
            wanted = solver.parameter(reader, other_id, other, value)
            if wanted is None or wanted.steps[0].link is not Link.API_PARAMETER:
                continue
            own, first = (
                solver.measure(scope, argument),
                solver.parameter(scope, call_id, call, argument),
            )
            if (own and own.unit) or number(program, scope, argument) == 0:
                return
            if first and first.unit and first.factor == 1 and not first.is_weak:
                given = stated(first.unit, Link.OTHER_USE, scope, call_id, scope.quote(argument))
                yield Sides(reader, constraint, value, given, wanted)


def _holder(program: Program, scope: Scope, value_id: Id) -> Holder | None:
    """The variable that a value reads. A loop's counter is a number of anything."""
    read = scope.values[value_id]
    if type(read) is v.Local:
        bindings = scope.reaching(read.value)
        if len(bindings) != 1 or type(scope.values[scope.origin(bindings[0])]) in (
            v.Element,
            v.Unpacked,
        ):
            return None
        return scope, read.name, NONE if scope.kind == "module" else bindings[0]
    if type(read) is not v.Outer and type(read) is not v.Attr:
        return None
    if scope.own_member(value_id) and type(read) is v.Attr:
        cls = class_of(program, scope, read.base)
        field = cls and field_of(program, cls, read.name)
        return (field.scope, field.name, NONE) if field else None
    symbols = global_symbols(program, scope, value_id)
    symbol = symbols[0] if len(symbols) == 1 else None
    is_own = type(symbol) is Binding and symbol.scope.module.in_project
    return (symbol.scope, symbol.name, NONE) if is_own and type(symbol) is Binding else None

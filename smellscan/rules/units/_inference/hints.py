"""Names that only suggest a unit, such as `lat`, and what it takes to believe them."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.prose import speaks_of
from smellscan.conventions.units.scales import Unit
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import Source, origins
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.apis import api_index, api_parameter
from smellscan.rules.units._inference.constraints import Constraint, Kind
from smellscan.rules.units._inference.forms import name_of, text_at
from smellscan.rules.units._inference.measures import Link, Measure, Step, stated
from smellscan.rules.units._inference.solver import Sides, Solver
from smellscan.rules.units._inference.table import Hints


def hinted_arguments(solver: Solver, module: Module) -> Iterator[Sides]:
    """The first arguments, in a module, that have no unit but the one that their name suggests."""
    program = solver.program
    calls = (
        (hints, scope, call_id, call)
        for hints in api_index(program).hints
        for callee in hints.into
        for scope in module.scopes_with("call:" + callee)
        for call_id, call in scope.calls_named(callee)
        if call.args
    )
    for hints, scope, call_id, call in calls:
        argument = call.args[0]
        solver.restart()
        given = _hinted(program, scope, argument, hints)
        wanted = given and api_parameter(program, scope, call_id, call, argument)
        if given and wanted and not ((own := solver.measure(scope, argument)) and own.unit):
            constraint = Constraint(Kind.ARGUMENT, argument, call_id, argument)
            yield Sides(scope, constraint, argument, given, wanted)


def _hinted(program: Program, scope: Scope, argument: Id, hints: Hints) -> Measure | None:
    """It is weak if it needs a witness and has none."""
    behind = list(_unconverted(program, scope, argument))
    if type(scope.values[behind[-1]]) is v.Binary:
        return None
    for value_id in behind:
        key = _key_of(program, scope, value_id)
        name = key or name_of(scope, value_id)
        if unit := hints.names.get(name) or hints.keys.get(key):
            said = stated(unit, Link.HINT, scope, value_id, name)
            if hints.witness_above is None:
                return said
            witness = _witness(program, scope, behind[-1], hints, unit)
            return said.then(witness) if witness else replace(said, is_weak=True)
    return None


def _unconverted(program: Program, scope: Scope, value_id: Id) -> Iterator[Id]:
    """A value, and what it is behind local names and calls such as `float`."""
    yield value_id
    call = scope.get(value_id, v.Call)
    if (
        call
        and call.args
        and scope.last_name(value_id) in vocabulary(program).table.calls.keep_argument
    ):
        yield from _unconverted(program, scope, call.args[0])
    elif (origin := scope.origin(value_id)) != value_id:
        yield from _unconverted(program, scope, origin)


def _key_of(program: Program, scope: Scope, value_id: Id) -> str:
    value = scope.values[value_id]
    if (
        type(value) is v.Call
        and scope.last_name(value_id) in vocabulary(program).table.calls.lookups
    ):
        return text_at(scope, scope.argument(value, 0))
    return text_at(scope, value.index) if type(value) is v.Subscript else ""


def _witness(program: Program, scope: Scope, value_id: Id, hints: Hints, unit: Unit) -> Step | None:
    """A constant too large for the other unit, or a use of such a name in this one."""
    found = origins(Flows(program), scope, value_id, into_callers=True)
    # `map` hands on its items as far as origins go, and may convert them.
    if any(move.scope.last_name(move.id) == "map" for move in found.route):
        return None
    for source in found.sources:
        amount = None if source.path else number(program, source.scope, source.id)
        if amount and abs(amount) > (hints.witness_above or 0):
            return Step(Link.WITNESS, source.scope, source.id)
    names = vocabulary(program)
    is_said_otherwise = any(
        speaks_of(names, source.scope, other, frozenset(hints.into))
        for source in found.sources
        for other in Unit
        if other.dimension == unit.dimension and other is not unit
    )
    if is_said_otherwise or not (found.is_complete and all(map(_is_input, found.sources))):
        return None
    uses = list(_uses(program, hints, unit))
    return uses[0] if uses and all(use.unit is unit for use in uses) else None


def _is_input(source: Source) -> bool:
    """Whether it is a parameter, a constant or an entry of a record, and so not computed here."""
    is_keyed = any(kind == "item" and isinstance(key, str) for kind, key in source.path)
    return is_keyed or type(source.scope.values[source.id]) in (v.Param, v.Const)


def _uses(program: Program, hints: Hints, unit: Unit) -> Iterator[Step]:
    """Where the project gives such names to the other functions that take this dimension."""
    for callee, entries in api_index(program).calls.items():
        dimensions = {taken.dimension for entry in entries for taken in entry.takes.values()}
        if callee in hints.into or unit.dimension not in dimensions:
            continue
        for scope in program.project.scopes_with("call:" + callee):
            for call_id, call in scope.calls_named(callee):
                for argument in scope.arguments(call):
                    is_such = name_of(scope, argument) in hints.names
                    if is_such and (
                        taken := api_parameter(program, scope, call_id, call, argument)
                    ):
                        yield Step(Link.WITNESS, scope, call_id, scope.quote(call_id), taken.unit)

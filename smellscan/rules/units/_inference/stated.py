"""The unit that the code states for a variable, a parameter, a field or a result."""

import re
from math import prod

from msgspec.structs import replace

from smellscan.conventions.docstrings import RESULT
from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.units.prose import documented_units
from smellscan.conventions.units.scales import Unit
from smellscan.conventions.words import has_word
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.trace.fields import own_ancestors
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.units._inference.apis import api_name
from smellscan.rules.units._inference.declared import (
    annotated_unit,
    commented,
    described_parameters,
    marker_unit,
    parsed_options,
)
from smellscan.rules.units._inference.forms import name_of, without_factors
from smellscan.rules.units._inference.labels import labels
from smellscan.rules.units._inference.measures import (
    Link,
    Measure,
    Step,
    checked_by_literal,
    stated,
)


def by_name(program: Program, scope: Scope, value_id: Id, name: str = "") -> Measure | None:
    """What a name or a key says: by default, the one that the value is spelled with."""
    name = name or name_of(scope, value_id)
    if known := api_name(program, scope, value_id, name):
        return stated(known, Link.API_RESULT, scope, value_id, name)
    names = vocabulary(program)
    unit = names.unit(name)
    if unit is None or (name.lower().endswith("min") and _has_maximum(scope, name)):
        return None
    return replace(stated(unit, Link.NAME, scope, value_id, name), is_weak=names.is_weak(name))


def by_option(program: Program, scope: Scope, base: Id, name: str) -> Measure | None:
    """What the help says of `args.name`, or of Django's `options["name"]`."""
    said = parsed_options(program, scope.module).get(name)
    if said is None:
        return None
    spellings = (scope.last_name(base), scope.last_name(scope.origin(base)))
    options = vocabulary(program).table.options
    return said if any(has_word(spelling, options) for spelling in spellings) else None


def for_binding(program: Program, scope: Scope, binding: Id) -> Measure | None:
    """What is said of a Bound or a Param. A declaration outranks the name."""
    value = scope.values[binding]
    if type(value) is v.Param:
        return _for_parameter(program, scope, value)
    assert type(value) is v.Bound
    if unit := annotated_unit(program, scope, value.annotation):
        return stated(unit, Link.ANNOTATION, scope, binding, value.name)
    named = by_name(program, scope, binding, value.name.rpartition(".")[2])
    is_any_share = named and named.unit is Unit.PERCENT and value.name.isalpha()
    if is_any_share and without_factors(program, scope, value.value)[1] == Unit.PERCENT.scale:
        return None  # `percent = done / 100`
    operator = getattr(scope.get(value.value, v.Binary), "op", "")
    if named and named.unit is Unit.BITS and operator in ("&", "|", "^"):
        return None  # `length_bits = header & 0x7F` holds bits, and does not count them
    named = named or commented(program, scope).get(binding)
    if named or scope.kind != "class":
        return named
    is_described = scope.get(value.value, v.Call) is not None
    unit = marker_unit(vocabulary(program), scope, value.value) if is_described else None
    unit = unit or documented_units(program, scope).get(value.name)
    return stated(unit, Link.DOCSTRING, scope, binding, value.name) if unit else None


def for_field(program: Program, cls: Scope, name: str) -> Measure | None:
    """What the body or the `__init__` of a class, or of one of its bases, says of a field."""
    for owner in own_ancestors(program, cls):
        said = [for_binding(program, owner, at) for at in owner.body.bindings.get(name, ())]
        if found := next(filter(None, said), None) or _commented_fields(program, owner).get(name):
            return found
    return None


def _commented_fields(program: Program, cls: Scope) -> dict[str, Measure]:
    """Those that `__init__` sets as in `self.wait = 500  # ms`."""
    return {
        said.steps[0].name: said
        for method in cls.children
        if method.name == "__init__" and method.owner
        for target, said in commented(program, method).items()
        if method.own_member(target)
    }


def for_result(program: Program, function: Scope) -> Measure | None:
    """What is said of a function's result."""
    if function.kind != "function":
        return None
    names, header = vocabulary(program), function.header
    place = function.outer, header.value, function.name
    if unit := annotated_unit(program, function.outer, header.returns):
        return stated(unit, Link.ANNOTATION, *place)
    is_read = not header.parameters[bool(function.receiver) :]
    held = names.unit(function.name) if is_read else None
    if unit := names.signature(function.name).returns or held:
        return replace(stated(unit, Link.NAME, *place), is_weak=names.is_weak(function.name))
    unit = documented_units(program, function).get(RESULT)
    return stated(unit, Link.DOCSTRING, *place) if unit else None


def is_named_for_source(program: Program, scope: Scope, bound: v.Bound) -> bool:
    """Whether a bare word says what a value was, as in `hours = int(text) * 3600`."""
    unit = vocabulary(program).unit(bound.name) if bound.name.isalpha() else None
    if unit is None or not _factor(program, scope, bound.value) == unit.scale > 1:
        return False
    # Sixty also turns hours into minutes, so it takes a larger part to settle it.
    return unit is not Unit.MINUTES or any(
        is_named_for_source(program, scope, larger)
        for name in (Unit.HOURS, Unit.DAYS)
        for _, larger in scope.each(scope.body.bindings.get(name, ()), v.Bound)
    )


def _factor(program: Program, scope: Scope, value_id: Id) -> float:
    """What the constants in a product come to, on whichever side they stand."""
    product = scope.get(value_id, v.Binary)
    sides = (product.left, product.right) if product and product.op == "*" else ()
    return prod(number(program, scope, side) or _factor(program, scope, side) for side in sides)


def _for_parameter(program: Program, function: Scope, value: v.Param) -> Measure | None:
    parameters = function.header.parameters
    parameter, place = parameters[value.index], (function, value.index, value.name)
    if unit := annotated_unit(program, function.outer, parameter.annotation):
        return stated(unit, Link.ANNOTATION, *place)
    said = by_name(program, *place)
    if said is None or said.is_weak:
        unit = documented_units(program, function).get(value.name)
        if unit is None and function.owner and function.name == "__init__":
            unit = documented_units(program, function.owner).get(value.name)
        said = stated(unit, Link.DOCSTRING, *place) if unit else said
        said = said or described_parameters(program, function).get(value.name)
    if said is None and value.index == bool(function.receiver) == len(parameters) - 1:
        unit = vocabulary(program).signature(function.name).takes
        header = function.outer, function.header.value, function.name
        if unit and not _shows_converted(program, function, value.index, unit):
            said = stated(unit, Link.NAME, *header)
    if said and said.is_weak and said.unit is Unit.PERCENT:
        witness = _percent_witness(program, function, value.index)
        said = replace(said.then(witness), is_weak=False) if witness else said
    if said is None or parameter.default == NONE:
        return said
    return checked_by_literal(said, number(program, function.outer, parameter.default))


@query(on_cycle=None)
def _percent_witness(program: Program, function: Scope, parameter: Id) -> Step | None:
    """What shows that a parameter runs to 100: a test against that, or a caller's constant."""
    for at, test in function.every(v.Compare):
        has_limit = any(number(program, function, side) == 100 for side in test.operands)
        if has_limit and parameter in map(function.origin, test.operands):
            return Step(Link.WITNESS, function, at)
    for site in shipped_callers(program, function):
        given = site.match().argument(parameter)
        if given != NONE and (number(program, site.scope, given) or 0) > 1:
            return Step(Link.WITNESS, site.scope, site.id)
    return None


def _shows_converted(program: Program, function: Scope, parameter: Id, unit: Unit) -> bool:
    """`format_mb` is named for its output if it writes `f"{size / 2**20} MB"`."""
    names = vocabulary(program)
    scaled = {
        at
        for at in range(len(function.values))
        if (binary := function.get(_bare(program, function, at), v.Binary))
        and binary.op in ("*", "/", "//", ">>")
        and _bare(program, function, without_factors(program, function, binary.left)[0])
        == parameter
    }
    texts = [at for at, _ in (*function.every(v.FString), *function.calls())]
    texts += [at for at, binary in function.every(v.Binary) if binary.op == "%"]
    return any(shown is unit for at in texts for _, shown, _ in labels(names, function, at, scaled))


def _bare(program: Program, scope: Scope, value_id: Id) -> Id:
    """The `size` of `float(size or 0)`."""
    value_id = scope.origin(value_id)
    value, keeping = scope.get(value_id, v.Value), vocabulary(program).table.calls.keep_argument
    if type(value) is v.Logical and value.op == "or":
        return _bare(program, scope, value.operands[0])
    if type(value) is v.Call and value.args and scope.last_name(value_id) in keeping:
        return _bare(program, scope, value.args[0])
    return value_id


def _has_maximum(scope: Scope, name: str) -> bool:
    """Whether `delay_min` has a `delay_max` beside it."""
    twin = re.compile(re.escape(name[:-3]) + "max", re.IGNORECASE)
    return any(map(twin.search, scope.module.lines))

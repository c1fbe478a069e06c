"""The unit that the code states for a variable, a parameter, a field or a result."""

import re

from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.apis import api_name
from smellscan.rules.units._inference.constants import number
from smellscan.rules.units._inference.declared import (
    RESULT,
    annotated_unit,
    documented_units,
    marker_unit,
)
from smellscan.rules.units._inference.holders import key_of
from smellscan.rules.units._inference.measures import Link, Measure, stated
from smellscan.rules.units._inference.naming import vocabulary
from smellscan.rules.units._inference.scales import Unit

_LABEL = regex(r"( ?%| ?°?[A-Za-z]+)(?![\w/=-]| per )")


def by_name(program: Program, scope: Scope, value_id: Id, name: str) -> Measure | None:
    """What a name or a key says."""
    if known := api_name(program, scope, name):
        return stated(known, Link.API_RESULT, scope, value_id, name)
    names = vocabulary(program)
    unit = names.unit(name)
    if unit is None or (name.lower().endswith("min") and _has_maximum(scope, name)):
        return None
    return replace(stated(unit, Link.NAME, scope, value_id, name), is_weak=names.is_weak(name))


def for_binding(program: Program, scope: Scope, binding: Id) -> Measure | None:
    """What is said of a Bound or a Param. A declaration outranks the name."""
    value = scope.values[binding]
    if type(value) is v.Param:
        return _for_parameter(program, scope, value)
    assert type(value) is v.Bound
    if unit := annotated_unit(program, scope, value.annotation):
        return stated(unit, Link.ANNOTATION, scope, binding, value.name)
    named = by_name(program, scope, binding, value.name.rpartition(".")[2])
    if named and _is_misnomer(scope, value, named):
        return None
    if named or scope.kind != "class":
        return named
    is_described = scope.get(value.value, v.Call) is not None
    unit = marker_unit(vocabulary(program), scope, value.value) if is_described else None
    unit = unit or documented_units(program, scope).get(value.name)
    return stated(unit, Link.DOCSTRING, scope, binding, value.name) if unit else None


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


def shown_unit(
    program: Program, scope: Scope, text_id: Id, value_id: Id
) -> tuple[Unit | None, Link]:
    """The unit in which an f-string presents one of its values: `{x:.1%}`, `{x} ms`, `${x}`."""
    text = scope.values[text_id]
    assert type(text) is v.FString
    parts = [NONE, *text.parts, NONE]
    part_id, part = next(one for one in scope.each(parts, v.Formatted) if one[1].value == value_id)
    spec = scope.get(part.spec, v.FString)
    if key_of(scope, spec.parts[-1] if spec and spec.parts else part.spec).endswith("%"):
        return Unit.FRACTION, Link.PERCENT_FORMAT
    at = parts.index(part_id)
    before, after = key_of(scope, parts[at - 1]), key_of(scope, parts[at + 1])
    label, names = _LABEL.match(after), vocabulary(program)
    if before.endswith((".", ":", ",")) and len(before) == 1:
        return None, Link.LABEL  # the last part of `12.345s`
    if label is None:
        return Unit.DOLLARS if before.endswith("$") else None, Link.LABEL
    word = label[1].strip()
    is_plain = word == "%" or word[0] == "°" or names.unit("size_" + word.lower())
    return names.word_unit(word) if is_plain and word not in ("ratio", "Mb") else None, Link.LABEL


def checked_by_literal(said: Measure, amount: float | None) -> Measure | None:
    """A stated unit, confirmed or put in doubt by the constant that the name is given."""
    unit = said.unit
    if unit is None or not amount:
        return said
    if unit is Unit.PERCENT:
        return replace(said, is_weak=False) if abs(amount) > 1 else replace(said, is_weak=True)
    if unit is Unit.FRACTION:
        return replace(said, is_weak=abs(amount) > 1)
    # `LIMIT_MB = 10 * 1024 * 1024` holds bytes, whatever it is called.
    is_large = unit.dimension in ("size", "time") and unit.scale >= Unit.HOURS.scale
    return None if is_large and amount % unit.scale == 0 else said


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
    if said is None and value.index == bool(function.receiver) == len(parameters) - 1:
        unit = vocabulary(program).signature(function.name).takes
        header = function.outer, function.header.value, function.name
        said = stated(unit, Link.NAME, *header) if unit else None
        if unit and _shows_converted(program, function, value.index, unit):
            return None
    if said is None or parameter.default == NONE:
        return said
    return checked_by_literal(said, number(program, function.outer, parameter.default))


def _shows_converted(program: Program, function: Scope, parameter: Id, unit: Unit) -> bool:
    """`format_mb` is named for its output if it writes `f"{size / 2**20} MB"`."""
    for text_id, text in function.each(range(len(function.values)), v.FString):
        for _, part in function.each(text.parts, v.Formatted):
            scaled = function.get(function.origin(part.value), v.Binary)
            if (
                scaled
                and scaled.op in ("/", "//", "*", ">>")
                and function.origin(scaled.left) == parameter
                and shown_unit(program, function, text_id, part.value)[0] is unit
            ):
                return True
    return False


def _is_misnomer(scope: Scope, bound: v.Bound, named: Measure) -> bool:
    """`length_bits = header & 0x7F` is a bit field, and `percent = done / 100` a share."""
    binary = scope.get(bound.value, v.Binary)
    if binary and named.unit is Unit.BITS:
        return binary.op in ("&", "|", "^")
    is_bare = bound.name in ("percent", "percentage")
    return bool(binary and is_bare and binary.op == "/" and scope.literal(binary.right) == 100)


def _has_maximum(scope: Scope, name: str) -> bool:
    """Whether `delay_min` has a `delay_max` beside it."""
    twin = re.compile(re.escape(name[:-3]) + "max", re.IGNORECASE)
    return any(map(twin.search, scope.module.lines))

"""Values whose unit may depend on which branch is taken."""

from collections.abc import Iterator

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.words import words_of
from smellscan.dataflow.conditions.atoms import atoms_of, parts_of_test
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.constraints import Kind
from smellscan.rules.units._inference.forms import name_of, without_factors
from smellscan.rules.units._inference.inference import Inference
from smellscan.rules.units._inference.measures import Link, Step, fault
from smellscan.rules.units._inference.solver import Sides

Tests = set[tuple[Scope, Id, bool]]

_ORDERINGS = frozenset({"<", "<=", ">", ">="})


def is_chosen_by_branch(program: Program, sides: Sides) -> bool:
    """Whether the unit is given under one test and the value used under another."""
    scope, steps = sides.scope, sides.given.steps
    if steps[0].link is Link.OTHER_USE:
        is_fixed = scope.last_name(sides.value).isupper() and number(program, scope, sides.value)
        return all(_apart(sides, steps[0])) and not is_fixed
    read = scope.get(sides.value, v.Local)
    if read is None or steps[-1].scope is not scope or len(scope.reaching(read.value)) < 2:
        return False
    here, there = (
        {name for _, test, _ in tests for name in _tested(scope, test)}
        for tests in _apart(sides, steps[-1])
    )
    return not here.isdisjoint(there)


def is_overruled_by_tag(program: Program, sides: Sides) -> bool:
    """Whether a test such as `interval_type == "days"` belies the name `interval_hours`."""
    scope, names = sides.scope, vocabulary(program)
    named = [side.steps[0] for side in (sides.given, sides.wanted)]
    for whole in scope.tests(scope.values[sides.value]):
        for test, holds in atoms_of(scope, *whole):
            compare = scope.get(test, v.Compare)
            if compare is None or compare.ops not in (["=="], ["!="]):
                continue
            is_equal = holds == (compare.ops == ["=="])
            for tag, case in (compare.operands, compare.operands[::-1]):
                unit = names.word_unit(str(scope.literal(case) or name_of(scope, case)))
                stem = {word for word in words_of(name_of(scope, tag)) if not names.word_unit(word)}
                if unit and any(
                    (step.unit is unit) != is_equal and not stem.isdisjoint(words_of(step.name))
                    for step in named
                    if step.link is Link.NAME and step.unit
                    if step.unit.dimension == unit.dimension
                ):
                    return True
    return False


def is_of_either_unit(program: Program, sides: Sides) -> bool:
    """Whether another branch gets the same value right, and the value may be in either unit."""
    scope, inference = sides.scope, Inference(program)
    path = _scaled_path(program, scope, sides.value)
    here = set(scope.tests(scope.values[sides.value]))
    for rival in _rivals(inference, sides) if path and here else ():
        parting = [at for at, holds in scope.tests(scope.values[rival]) if (at, not holds) in here]
        if not parting or _scaled_path(program, scope, rival) != path:
            continue
        other = inference.measure(scope, rival)
        if other is None or other.unit is None or fault(other, sides.wanted):
            continue
        if any(_checks_size(program, scope, test, path) for test in parting):
            return True
        if _has_fallback(inference, sides.given.steps[0]):
            return True
    return False


def _scaled_path(program: Program, scope: Scope, value_id: Id) -> str:
    """The `wait` of `int(wait * 1000)`."""
    value_id = without_factors(program, scope, value_id)[0]
    call, keeping = scope.get(value_id, v.Call), vocabulary(program).table.calls.keep_argument
    if call and call.args and scope.last_name(value_id) in keeping:
        return _scaled_path(program, scope, call.args[0])
    return scope.path(value_id)


def _rivals(inference: Inference, sides: Sides) -> list[Id]:
    """All that the same result, variable or argument may be given."""
    scope, constraint = sides.scope, sides.constraint
    given = [constraint.value]
    if constraint.kind is Kind.RETURN:
        given = list(scope.body.returns)
    elif constraint.kind is Kind.ASSIGNMENT and (target := scope.get(constraint.other, v.Bound)):
        bindings = scope.body.bindings.get(target.name, ())
        given = [bound.value for _, bound in scope.each(bindings, v.Bound)]
    return [arm for at in given if at != NONE for arm in inference.alternatives(scope, at)]


def _checks_size(program: Program, scope: Scope, test: Id, path: str) -> bool:
    """Whether a test holds a value against a threshold, and not just against zero."""
    return any(
        _ORDERINGS.issuperset(compare.ops)
        and path in map(scope.path, compare.operands)
        and any(number(program, scope, operand) for operand in compare.operands)
        for _, compare in scope.each(list(parts_of_test(scope, test)), v.Compare)
    )


def _has_fallback(inference: Inference, source: Step) -> bool:
    """Whether the unit is that of one key in `row.get("length_ms") or row.get("length")`."""
    scope, lookups = source.scope, vocabulary(inference.program).table.calls.lookups
    call = scope.get(source.id, v.Call)
    others = call.args[1:] if call and scope.last_name(source.id) in lookups else []
    for _, either in scope.every(v.Logical):
        if either.op == "or" and source.id in either.operands:
            others = [*others, *either.operands]
    return any(
        not ((measure := inference.measure(scope, at)) and measure.unit)
        for at, other in scope.each(others, v.Value)
        if isinstance(other, (v.Call, v.Subscript, v.Attr))
    )


def _apart(sides: Sides, step: Step) -> tuple[Tests, Tests]:
    """The tests that are only around the use, and those that are only around a step."""
    here, there = (
        {(scope, *test) for test in scope.tests(scope.values[at])}
        for scope, at in ((sides.scope, sides.value), (step.scope, step.id))
    )
    return here - there, there - here


def _tested(scope: Scope, test: Id) -> Iterator[str]:
    """The variables that a test compares with a string."""
    for _, value in scope.each([test], v.Value):
        parts = list(operands(value))
        if type(value) is not v.Compare:
            yield from (name for part in parts for name in _tested(scope, part))
        elif any(isinstance(scope.literal(part), str) for part in parts):
            yield from filter(None, map(scope.path, parts))

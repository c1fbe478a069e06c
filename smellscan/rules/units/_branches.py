"""Values whose unit may depend on which branch is taken."""

from collections.abc import Iterator

from smellscan.conventions.units.names import vocabulary
from smellscan.conventions.words import words_of
from smellscan.dataflow.conditions.atoms import atoms_of
from smellscan.dataflow.evaluate import number
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.units._inference.forms import name_of
from smellscan.rules.units._inference.measures import Link, Step
from smellscan.rules.units._inference.solver import Sides

Tests = set[tuple[Scope, Id, bool]]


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

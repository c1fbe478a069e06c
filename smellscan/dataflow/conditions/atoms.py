"""Takes tests apart: through `not`, `and` and `or`, flags, and functions that return a test."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from msgspec import Struct

from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.conditions.exits import cuts_off, earlier_statements
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_MAX_HOPS = 6
_MAX_CONSULTED = 300


class Condition(Struct, frozen=True):
    """A test whose truth is `holds`. Behind a flag or a function, `scope` is where it stands."""

    scope: Scope
    test: Id
    holds: bool


class Consulted(Struct, frozen=True):
    """An expression that a test's outcome depends on."""

    scope: Scope
    id: Id
    is_tested: bool  # its own value is tested, not something that is computed from it


def tests_around(scope: Scope, item: v.Value) -> Iterator[tuple[Scope, Id, bool]]:
    """Each written test that decides whether a use runs or its function is defined."""
    for inner, place in scope.outwards(item, through_functions=True):
        for test, holds in inner.tests(place):
            while (negation := inner.get(test, v.Unary)) and negation.op == "not":
                test, holds = negation.operand, not holds
            yield inner, test, holds


def own_tests(scope: Scope, item: v.Value | Statement) -> Iterator[tuple[Id, bool]]:
    """The tests around a value or statement within its own scope, each with its outcome."""
    return scope.tests(item)


def guards_at(program: Program, scope: Scope, item: v.Value) -> Iterator[Condition]:
    """`tests_around`, and each earlier `if` of which one branch calls what never returns."""
    yield from (Condition(*test) for test in tests_around(scope, item))
    for inner, place in scope.outwards(item, through_functions=True):
        statements = inner.body.statements
        for index in earlier_statements(program, inner, statement_at(inner, place), "if"):
            for block in ("body", "else"):
                if any(cuts_off(program, inner, last) for last in inner.block(index, block)[-1:]):
                    yield Condition(inner, statements[index].operands[0], block == "else")


def conditions_at(program: Program, scope: Scope, item: v.Value) -> Iterator[Condition]:
    """The atomic conditions that hold wherever a value is computed."""
    for guard in guards_at(program, scope, item):
        yield from implied(program, guard.scope, guard.test, guard.holds)


def implied(
    program: Program, scope: Scope, test: Id, holds: bool, hops: int = 0
) -> Iterator[Condition]:
    """The atomic conditions that an outcome shows, as along a `Tested` or an arm of a `Choice`.

    A flag or a call is one itself, and is followed by those of the one test behind it. A true `or`
    and a false `and` stay whole.
    """
    for atom, truth in atoms_of(scope, test, holds):
        yield Condition(scope, atom, truth)
        behind = assigned_values(program, scope, atom) if hops < _MAX_HOPS else ()
        if len(behind) == 1 and not (scope.get(atom, v.Call) and behind[0][0].body.falls_through):
            yield from implied(program, *behind[0], truth, hops + 1)


def atoms_of(scope: Scope, test: Id, holds: bool) -> Iterator[tuple[Id, bool]]:
    """`implied`, of the test as it is written. Nothing is resolved."""
    value = scope.values[test]
    if type(value) is v.Unary and value.op == "not":
        yield from atoms_of(scope, value.operand, not holds)
    elif type(value) is v.Logical and (value.op == "and") == holds:
        for operand in value.operands:
            yield from atoms_of(scope, operand, holds)
    else:
        yield test, holds


@query(on_cycle=())
def consulted(program: Program, scope: Scope, test: Id) -> tuple[Consulted, ...]:
    """A test and all that it is computed from, nearest first.

    Where a flag is set to a literal, the tests that choose the literal count too.
    """
    found = {Consulted(scope, test, True): 0}
    pending = list(found)
    for part in pending:
        if len(found) > _MAX_CONSULTED:
            break
        hops = found[part]
        nearer = [(each, hops) for each in _operands(part)]
        further = [(each, hops + 1) for each in _behind(program, part)] if hops < _MAX_HOPS else []
        for each, distance in nearer + further:
            if each.id != NONE and each not in found:
                found[each] = distance
                pending.append(each)
    return tuple(found)


def consulted_at(program: Program, scope: Scope, item: v.Value) -> Iterator[Consulted]:
    """All that the tests which guard a value are computed from."""
    for guard in guards_at(program, scope, item):
        yield from consulted(program, guard.scope, guard.test)


def parts_of_test(scope: Scope, test: Id) -> Iterator[Id]:
    """A test and the expressions within it, without following names."""
    pending = [Consulted(scope, test, True)]
    while pending:
        part = pending.pop()
        if part.id != NONE:
            yield part.id
            pending += _operands(part)


def statement_at(scope: Scope, item: v.Value) -> int:
    """The innermost statement whose range holds a value; NONE in a lambda."""
    start, statements = (item.line, item.col), scope.bare_body.statements
    index = bisect_right(statements, start, key=attrgetter("line", "col")) - 1
    while index != NONE and (statements[index].end_line, statements[index].end_col) <= start:
        index = statements[index].parent
    return index


def _operands(part: Consulted) -> list[Consulted]:
    value = part.scope.values[part.id]
    tested: list[Id] = []
    computed_from: list[Id] = []
    if isinstance(value, (v.Logical, v.Compare)):
        tested = value.operands
    elif type(value) is v.Unary:
        tested = [value.operand]
    elif type(value) is v.Matches:
        tested = [value.subject]
    elif type(value) is v.Choice:
        tested = [value.when_true, value.when_false] + [value.test] * part.is_tested
    elif isinstance(value, (v.Attr, v.Subscript)):
        computed_from = [value.base]
    elif type(value) is v.Call:
        computed_from = [value.func, *value.args]
    elif type(value) is v.Display and value.kind == "tuple":
        computed_from = value.items
    elif type(value) is v.Comprehension:
        computed_from = [value.item]
    elif type(value) is v.Element:
        computed_from = [value.iterable]
    elif type(value) is v.Unpacked:
        computed_from = [value.value]
    return [Consulted(part.scope, each, part.is_tested) for each in tested] + [
        Consulted(part.scope, each, False) for each in computed_from
    ]


def _behind(program: Program, part: Consulted) -> Iterator[Consulted]:
    behind = assigned_values(program, part.scope, part.id)
    for scope, value_id in behind:
        yield Consulted(scope, value_id, part.is_tested)
    is_flag = part.is_tested and all(scope.get(each, v.Const) for scope, each in behind)
    for scope, value_id in behind if is_flag and len(behind) > 1 else ():
        yield from (Consulted(scope, test, True) for test, _ in scope.tests(scope.values[value_id]))

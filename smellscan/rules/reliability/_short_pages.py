"""Finds paging loops that end at a short page although the reply says whether more follow."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.conventions.lexicon import lexicon
from smellscan.conventions.words import says
from smellscan.core.location import Location
from smellscan.dataflow.reach import Region, steps_in
from smellscan.dataflow.slices import sources, words_in
from smellscan.dataflow.trace.moves import Flows
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Instance
from smellscan.rules.reliability._code import innermost_loop, keyed_values

_READERS = frozenset({"get", "json", "len", "loads", "read"})


class ShortPage(Struct, frozen=True):
    """A test of a page's length that ends a loop, and the marker that it should have trusted."""

    test: Id
    marker: str
    marker_location: Location


def short_page_stops(program: Program, scope: Scope) -> Iterator[ShortPage]:
    """Each such test in a scope."""
    for index, statement in enumerate(scope.body.statements):
        loop = _loop_ended_by(scope, index) if statement.kind in ("if", "while") else NONE
        for test, page in _length_tests(scope, statement) if loop != NONE else ():
            body = scope.value_range(loop)
            calls = scope.each(sources(scope, page), v.Call)
            requests = [
                call_id for call_id, _ in calls if call_id in body and _is_request(scope, call_id)
            ]
            if requests and not _is_under_marker(program, scope, statement):
                marker = _read_marker(program, scope, requests)
                if marker := marker or _declared_marker(program, scope, requests):
                    yield ShortPage(test, *marker)


def _loop_ended_by(scope: Scope, index: int) -> int:
    """A `while` itself, or the loop that an `if` leaves; else NONE."""
    statements = scope.body.statements
    if statements[index].kind == "while":
        return index
    block = scope.block(index)
    if not block or statements[block[-1]].kind not in ("break", "return"):
        return NONE
    loop = innermost_loop(scope, statements[index])
    return loop.statement if loop else NONE


def _length_tests(scope: Scope, statement: Statement) -> Iterator[tuple[Id, Id]]:
    """The tests of `len(page)` against a size that are enough to end a loop, each with its page."""
    goes_on = statement.kind == "while"
    joined = scope.get(statement.operands[0], v.Logical)
    is_split = joined is not None and joined.op == ("and" if goes_on else "or")
    tests = joined.operands if joined and is_split else statement.operands[:1]
    for test, compare in scope.each(tests, v.Compare):
        if compare.ops not in ((["=="], [">="]) if goes_on else (["<"], ["!="], [">"])):
            continue
        length, size = compare.operands[:: -1 if compare.ops == [">"] else 1]
        call = scope.get(scope.origin(length), v.Call)
        is_length = call is not None and scope.last_name(call.func) == "len"
        if call and is_length and call.args and scope.literal(size) not in (0, 1):
            yield test, call.args[0]


def _is_request(scope: Scope, call_id: Id) -> bool:
    call = scope.values[call_id]
    assert type(call) is v.Call
    key = scope.literal(scope.argument(call, 0))
    is_lookup = not call.keywords and (not call.args or (isinstance(key, str) and "/" not in key))
    name = scope.last_name(call_id)
    if name == "list":
        return scope.get(call.func, v.Attr) is not None
    return name not in _READERS or (name == "get" and not is_lookup)


def _is_under_marker(program: Program, scope: Scope, statement: Statement) -> bool:
    """Whether an `if` around the test has asked the marker already."""
    tests = [
        context.value
        for context in scope.contexts(statement)
        if context.kind is Within.TEST and scope.body.statements[context.statement].kind == "if"
    ]
    return any(
        _is_marker(program, name) for name in words_in(scope, sources(scope, *tests)).split()
    )


def _is_marker(program: Program, name: str) -> bool:
    return says(name, lexicon(program).requests.page_marker)


def _read_marker(program: Program, scope: Scope, requests: list[Id]) -> tuple[str, Location] | None:
    """A marker that the scope takes out of a reply, or unpacks from it."""
    flows = Flows(program)
    for number, value in enumerate(scope.values):
        parts = [
            (move.path[0][1], move.id)
            for move in flows.moves(scope, number, ())
            if move.path and move.scope is scope
        ]
        if type(value) is v.Bound and scope.get(value.value, v.Unpacked):
            parts = [(value.name, value.value)]
        for name, whole in parts:
            if _is_marker(program, str(name)) and not set(requests).isdisjoint(
                sources(scope, whole)
            ):
                return str(name), scope.head(number)
    return None


def _declared_marker(
    program: Program, scope: Scope, requests: list[Id]
) -> tuple[str, Location] | None:
    """A marker among the fields of the reply's class, or in the dict that the callee returns."""
    for request in requests:
        is_awaited = scope.get(min(request + 1, len(scope.values) - 1), v.Await) is not None
        for atom in plain_type_of(program, scope, request + is_awaited):
            if type(atom) is Instance and atom.cls.module.in_project:
                for name, bindings in atom.cls.body.bindings.items():
                    if _is_marker(program, name):
                        return name, atom.cls.head(bindings[0])
        for step in steps_in(program, Region.call(scope, request)):
            returned = sources(step.callee, *step.callee.body.returns)
            for name, value_id in keyed_values(step.callee):
                if name != "cursor" and _is_marker(program, name) and value_id in returned:
                    return name, step.callee.head(value_id)
    return None

"""Searches of a list that the same loop makes longer."""

from collections.abc import Iterator

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.writes.plain import Action, plain_writes
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import has_loop, written_length
from smellscan.rules.wording import named

_HELP = {
    "in": "keep a `set` of the items beside the list, or use a `dict`, which keeps their order",
    "index": "keep a `dict` from each item to its position",
    "count": "keep a `collections.Counter` of the items",
}
_FEW = 30


class Spared(Reason):
    """See the rule's page."""

    BOUNDED = "bounded"


class QuadraticLookup(ProgramRule):
    """Pairs each linear search with the growth of the same list in the same loop."""

    name = "quadratic-lookup"
    family = "reliability"
    level = Level.NOTE
    checks_tests = False
    preview = True

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each function with a loop. A list draws one finding."""
        growths = list(_growths(scope)) if has_loop(scope) else []
        for search, sequence, how in _searches(scope) if growths else ():
            path = scope.path(sequence)
            for growth in [at for at, grown in growths if grown == path]:
                loops = _shared_loops(program, scope, search, sequence, growth)
                long = [loop for loop in loops if not _is_short(program, scope, loop)]
                if long and not _is_bounded(scope, path):
                    growths = [other for other in growths if other[1] != path]
                    yield self._finding(scope, search, growth, long[0], path, how)
                    break
                if loops:
                    yield self.exempt(Spared.BOUNDED, scope.head(search))

    def _finding(
        self, scope: Scope, search: Id, growth: Id, loop: Id, path: str, how: str
    ) -> Finding:
        return self.finding(
            f"{named(scope)} searches the list `{path}` with `{how}` in the loop that fills it, so "
            "the time grows with the square of its length",
            scope.head(search),
            evidence=[
                Evidence("the loop", scope.head(loop)),
                Evidence("the list grows here", scope.head(growth)),
            ],
            help=_HELP[how],
            subject=path,
        )


def _growths(scope: Scope) -> Iterator[tuple[Id, str]]:
    """Each write, or `xs = xs + ...`, that adds something other than a constant, with the list."""
    for write in plain_writes(scope):
        adds = write.method and write.key == NONE and write.action in (Action.ADDS, Action.SPREADS)
        if adds and not scope.get(scope.origin(write.value), v.Const) and scope.path(write.holder):
            yield write.at, scope.path(write.holder)
    for bound_id, bound in scope.every(v.Bound):
        total = scope.get(bound.value, v.Binary)
        if total and total.op == "+" and scope.path(total.left) == bound.name:
            yield bound_id, bound.name


def _searches(scope: Scope) -> Iterator[tuple[Id, Id, str]]:
    for number, value in enumerate(scope.values):
        if type(value) is v.Compare and value.ops[-1] in ("in", "not in"):
            if not scope.get(value.operands[0], v.Const):
                yield number, _searched(scope, value.operands[-1]), "in"
        elif type(value) is v.Call:
            method = scope.get(value.func, v.Attr)
            if method and method.name in ("index", "count") and value.args:
                yield number, method.base, method.name


def _searched(scope: Scope, container: Id) -> Id:
    """The container itself, or the `rows` of `[row.id for row in rows]`."""
    made = scope.get(container, v.Comprehension)
    element = scope.get(made.loops[0], v.Element) if made else None
    return element.iterable if element else container


def _shared_loops(program: Program, scope: Scope, search: Id, sequence: Id, growth: Id) -> list[Id]:
    """The loops that hold both but not the making of the list; none if it may be no list."""
    made = [(holder, holder.origin(at)) for holder, at in assigned_values(program, scope, sequence)]
    made = [(holder, at) for holder, at in made if not holder.get(at, v.Binary)]
    if not made or not all(_is_list(*place) for place in made):
        return []
    loops = set(scope.loops(scope.values[growth])).difference(
        *(scope.loops(scope.values[at]) for holder, at in made if holder is scope)
    )
    return [loop for loop in scope.loops(scope.values[search]) if loop in loops]


def _is_list(scope: Scope, value_id: Id) -> bool:
    value = scope.values[value_id]
    if isinstance(value, (v.Display, v.Comprehension)):
        return value.kind == "list"
    return type(value) is v.Call and scope.last_name(value_id) in ("list", "sorted")


def _is_short(program: Program, scope: Scope, loop: Id) -> bool:
    """A loop over items that are written out, or over the first few of something."""
    element = scope.get(loop, v.Element)
    if element is None:
        return False
    iterable = scope.origin(element.iterable)
    call = scope.get(iterable, v.Call)
    if call and (method := scope.get(call.func, v.Attr)) and method.name in ("items", "values"):
        iterable = method.base
    elif call and scope.last_name(iterable) in ("enumerate", "range", "sorted") and call.args:
        iterable = call.args[-1 if scope.last_name(iterable) == "range" else 0]
    part = scope.get(iterable, v.Subscript)
    first_few = scope.get(part.index, v.Slice) if part else None
    limit = constant(program, scope, first_few.upper if first_few else iterable)
    is_written_out = written_length(program, scope, iterable) > 0
    return is_written_out or (isinstance(limit, int) and 0 < limit <= _FEW)


def _is_bounded(scope: Scope, path: str) -> bool:
    """Whether the list is a stack, or its length is tested against a cap."""
    for write in plain_writes(scope):
        if write.method == "pop" and write.key == NONE and scope.path(write.holder) == path:
            return True
    return any(
        scope.source(compare.operands[0]) == f"len({path})"
        and scope.literal(compare.operands[1]) != 0
        for _, compare in scope.every(v.Compare)
    )

"""Searches of a list that the same loop makes longer."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import (
    assigned_values,
    defining_value,
    loops_around,
    shipped_scopes,
)
from smellscan.rules.wording import named

_GROWING = ("append", "extend", "insert")
_HELP = {
    "in": "keep a `set` of the items beside the list, or use a `dict`, which keeps their order",
    "index": "keep a `dict` from each item to its position",
    "count": "keep a `collections.Counter` of the items",
}
_FEW = 30


class QuadraticLookup(ProgramRule):
    """Pairs each linear search with the growth of the same list in the same loop."""

    name = "quadratic-lookup"
    family = "reliability"
    level = Level.NOTE
    preview = True

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each function with a loop. A list draws one finding."""
        for scope in shipped_scopes(module):
            if not any(one.kind is Within.LOOP for one in scope.body.contexts):
                continue
            growths = list(_growths(scope))
            for search, sequence, how in _searches(scope) if growths else ():
                path = scope.path(sequence)
                for growth in [at for at, grown in growths if grown == path]:
                    loop = _shared_loop(program, scope, search, sequence, growth)
                    if loop != NONE and not _is_bounded(scope, path):
                        growths = [one for one in growths if one[1] != path]
                        yield self._finding(scope, search, growth, loop, path, how)
                        break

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
    for call_id, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        if method and method.name in _GROWING and call.args and (path := scope.path(method.base)):
            item = scope.values[scope.origin(call.args[-1])]
            if method.name == "extend" or type(item) is not v.Const:
                yield call_id, path
    for statement in scope.body.statements:
        if statement.kind in ("augassign", "assign"):
            total, target = scope.get(statement.operands[0], v.Binary), statement.operands[-1]
            bound = scope.get(target, v.Bound)
            path = bound.name if bound else scope.path(target)
            if total and total.op == "+" and path and scope.path(total.left) == path:
                yield statement.operands[0], path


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


def _shared_loop(program: Program, scope: Scope, search: Id, sequence: Id, growth: Id) -> Id:
    """The loop, of unknown length, that holds both but not the making of the list."""
    made = _made_at(program, scope, sequence)
    if made is None:
        return NONE
    remade = {one for at in made for one in loops_around(scope, scope.values[at])}
    growing = loops_around(scope, scope.values[growth])
    for loop in loops_around(scope, scope.values[search]):
        if loop in growing and loop not in remade and not _is_short(program, scope, loop):
            return loop
    return NONE


def _made_at(program: Program, scope: Scope, sequence: Id) -> list[Id] | None:
    """Where this scope makes the list, which may be nowhere; None if it may be no list."""
    local = scope.get(sequence, v.Local)
    if local is None:
        places = assigned_values(program, scope, sequence)
    else:
        places = [(scope, one) for one in scope.reaching(local.value)]
    made = [(holder, holder.origin(one)) for holder, one in places]
    made = [(holder, one) for holder, one in made if not holder.get(one, v.Binary)]
    if not made or not all(_is_list(holder, one) for holder, one in made):
        return None
    return [one for holder, one in made if holder is scope]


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
    holder, written = defining_value(program, scope, iterable)
    value = holder.values[written]
    if type(value) is v.Subscript and (part := holder.get(value.index, v.Slice)):
        written = part.upper
    limit = holder.literal(written)
    return bool(getattr(value, "items", None)) or (isinstance(limit, int) and 0 < limit <= _FEW)


def _is_bounded(scope: Scope, path: str) -> bool:
    """Whether the list is a stack or a window, or its length is capped."""
    for call_id, call in scope.calls():
        method = scope.get(call.func, v.Attr)
        if method and method.name == "pop" and not call.args and scope.path(method.base) == path:
            return True
        if scope.last_name(call_id) == "len" and call.args and scope.path(call.args[0]) == path:
            tests = [
                one.operands[0] for one in scope.body.statements if one.kind in ("if", "while")
            ]
            if any(_caps(scope, test, call_id) for test in tests):
                return True
    return False


def _caps(scope: Scope, test: Id, length: Id) -> bool:
    compares = scope.each(sources(scope, test), v.Compare)
    return any(
        one.operands[0] == length and scope.literal(one.operands[1]) != 0 for _, one in compares
    )

"""The values that a context or a container is seen to hold, though it may hold others too."""

from collections.abc import Iterator

from smellscan.dataflow.trace.calls import argument_moves
from smellscan.dataflow.trace.model import Move
from smellscan.dataflow.trace.moves import Flows, Moves
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import Path, Place, item
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import shipped_callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import Atom

Value = Place | Atom  # an expression, or what a framework makes
_MAX_CALLERS_DEEP = 4


class _Parts(Flows):
    """Stops at the part that is wanted, and at attributes: types say more of both."""

    def moves(self, scope: Scope, value_id: Id, path: Path) -> tuple[Move, ...]:
        return super().moves(scope, value_id, path) if path else ()

    def reference(self, scope: Scope, value_id: Id, path: Path) -> Moves:
        if not scope.get(value_id, v.Attr):
            yield from super().reference(scope, value_id, path)


def parts(
    program: Program, place: Place, path: Path, calls: tuple[CallSite, ...] = (), depth: int = 0
) -> list[Move] | None:
    """The expressions for a part, and with a path those that hide it. None if some were missed.

    A parameter is followed into the first of `calls`, or without any into each of its callers.
    """
    found = origins(_Parts(program), *place, path)
    moves = [move for move in found.route if not move.path]
    for source in found.sources:
        function = source.scope
        is_given = function.kind == "function" and function.get(source.id, v.Param)
        sites = [site for site in calls[:1] if is_given and site.callee is function]
        if is_given and not calls and source.path and depth < _MAX_CALLERS_DEEP:
            sites += shipped_callers(program, function)
        if not sites and source.path:
            moves.append(Move(function, source.id, source.path))
        for move in (it for site in sites for it in argument_moves(site, source.id, source.path)):
            inner = parts(program, (move.scope, move.id), move.path, calls[1:], depth + 1)
            if inner is None:
                return None
            moves += inner
    return moves if found.is_complete else None


def entries(
    program: Program, place: Place, key: str, calls: tuple[CallSite, ...] = ()
) -> list[Place]:
    """What a dict is given under a key that is written out."""
    found = parts(program, place, (item(key),), calls) or ()
    return [(it.scope, it.id) for it in found if not it.path and it.id in keyed(it.scope, key)]


def passed(place: Place, calls: tuple[CallSite, ...]) -> Place:
    """The argument for which a wrapper's parameter stands."""
    for site in calls:
        scope, at = place
        parameter = scope.get(scope.origin(at), v.Param) if scope is site.callee else None
        if parameter and (argument := site.match().argument(parameter.index)) != v.NONE:
            place = site.scope, argument
    return place


def keyed(scope: Scope, key: str) -> Iterator[Id]:
    """The values that a scope pairs with a key: in a display, a keyword or a store."""
    for value in scope.values:
        if type(value) is v.DictDisplay:
            pairs = zip(value.keys, value.items, strict=True)
            yield from (held for written, held in pairs if scope.literal(written) == key)
        elif type(value) is v.Keyword and value.name == key:
            yield value.value
    for store in scope.body.stores:
        if (target := scope.get(store.target, v.Subscript)) and scope.literal(target.index) == key:
            yield store.value

"""The walk of the call graph: what code leads to, and what leads to it."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.effects_table import spelled_name
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees, callers
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Function

_MAX_SCOPES = 60


class Step(Struct, frozen=True):
    """A call that runs one of the project's functions, or that is handed it to run."""

    scope: Scope
    id: Id
    callee: Scope
    is_callback: bool = False

    @property
    def location(self) -> Location:
        """The name in the call."""
        return self.scope.head(self.id)


class Region(Struct, frozen=True):
    """Part of a scope."""

    scope: Scope
    values: range
    statements: range = range(0)

    @classmethod
    def whole(cls, scope: Scope) -> "Region":
        """All of a scope, without the functions that it only defines."""
        return cls(scope, range(len(scope.values)), range(len(scope.body.statements)))

    @classmethod
    def run(cls, scope: Scope, first: int, last: int | None = None) -> "Region":
        """The statements from `first` to `last`, and those nested in them."""
        last = first if last is None else last
        values = range(scope.value_range(first).start, scope.value_range(last).stop)
        return cls(scope, values, range(first, scope.body.statements[last].end))

    @classmethod
    def call(cls, scope: Scope, call_id: Id) -> "Region":
        """One call, without the calls in its arguments."""
        return cls(scope, range(call_id, call_id + 1))

    def calls(self) -> Sequence[tuple[Id, v.Call]]:
        """The calls in it."""
        ids, values = self.scope.body.calls, self.values
        return self.scope.calls()[bisect_left(ids, values.start) : bisect_left(ids, values.stop)]

    def each_statement(self) -> Iterator[Statement]:
        """The statements in it, nested ones included."""
        return (self.scope.body.statements[index] for index in self.statements)


class Reached(Struct, frozen=True):
    """A scope, and the shortest path between it and a start, in the order that the calls run."""

    scope: Scope
    path: tuple[Step, ...] = ()


class Walk:
    """Iterates over some scopes and then over those that they lead to, nearest first, each once.

    `follow` gives the steps out of a scope or, `backwards`, into it. It is asked only when the
    iteration gets that far. No path is longer than `depth`, and at most `limit` scopes are added.
    """

    def __init__(
        self,
        starts: Iterable[Scope],
        follow: Callable[[Scope], Iterable[Step]],
        *,
        depth: int = _MAX_SCOPES,
        limit: int = _MAX_SCOPES,
        backwards: bool = False,
    ) -> None:
        self._seen = dict.fromkeys(starts)
        self._follow = follow
        self._depth = depth
        self._limit = limit + len(self._seen)
        self._backwards = backwards
        self._open = deque(map(Reached, self._seen))  # not all of their steps are taken yet
        self._reached = self._visit()

    def __iter__(self) -> Iterator[Reached]:
        return self._reached

    def is_cut_off(self) -> bool:
        """Whether a bound leaves a scope unvisited. This finishes the walk."""
        deque(self._reached, maxlen=0)
        return any(any(self._unseen(reached)) for reached in self._open)

    def _visit(self) -> Iterator[Reached]:
        yield from tuple(self._open)
        while self._open and len(self._open[0].path) < self._depth:
            for reached in self._unseen(self._open[0]):
                if len(self._seen) >= self._limit:
                    return
                self._seen[reached.scope] = None
                self._open.append(reached)
                yield reached
            self._open.popleft()

    def _unseen(self, reached: Reached) -> Iterator[Reached]:
        for step in self._follow(reached.scope):
            if self._backwards and step.scope not in self._seen:
                yield Reached(step.scope, (step, *reached.path))
            elif not self._backwards and step.callee not in self._seen:
                yield Reached(step.callee, (*reached.path, step))


def below(program: Program, where: Scope | Region, depth: int) -> Walk:
    """A scope, and the project's functions that it, or a part of it, may run."""
    if isinstance(where, Scope):
        return Walk([where], partial(steps, program), depth=depth)

    def follow(scope: Scope) -> Iterable[Step]:
        return steps_in(program, where) if scope is where.scope else steps(program, scope)

    return Walk([where.scope], follow, depth=depth)


def above(program: Program, function: Scope) -> Walk:
    """A function, and the shipped code that may lead to it: its callers, and what it is part of."""

    def follow(scope: Scope) -> list[Step]:
        sites = callers(program, scope) if scope.kind == "function" else ()
        found = [Step(site.scope, site.id, scope) for site in sites]
        if scope.parent and (scope.kind != "function" or scope.outer.kind == "function"):
            found.append(defining_step(scope))
        return [step for step in found if not step.scope.module.is_test]

    return Walk([function], follow, backwards=True)


def calls_by_name(program: Program, function: Scope) -> Iterator[Step]:
    """The first call in each scope that is spelled like a function, whatever it resolves to."""
    for name in spellings(program, function.name):
        for scope in program.project.scopes_with("call:" + name):
            yield Step(scope, scope.calls_named(name)[0][0], function)


def defining_step(inner: Scope) -> Step:
    """The definition of a closure or a class, taken as a step: what defines it may run it."""
    return Step(inner.outer, inner.header.value, inner, is_callback=True)


@query(on_cycle=())
def steps(program: Program, scope: Scope) -> tuple[Step, ...]:
    """The project's functions that a scope calls, or passes to a call."""
    return tuple(steps_in(program, Region.whole(scope)))


def steps_in(program: Program, region: Region) -> Iterator[Step]:
    """`steps`, for part of a scope."""
    scope = region.scope
    for call_id, call in region.calls():
        is_local = scope.get(call.func, v.Local) is not None
        if is_local or _is_defined(program, spelled_name(scope, call)):
            for site in callees(program, scope, call_id):
                if site.callee.module.in_project:
                    yield Step(scope, call_id, site.callee)
        for argument in scope.arguments(call):
            for function in functions_at(program, scope, argument):
                yield Step(scope, call_id, function, is_callback=True)


def functions_at(program: Program, scope: Scope, value_id: Id) -> list[Scope]:
    """The project's functions and lambdas that a value is."""
    value = scope.values[scope.origin(value_id)]
    if type(value) is v.Defined:
        child = scope.children[value.index]
        return [] if child.kind == "class" else [child]
    if not isinstance(value, (v.Outer, v.Attr, v.Imported)) or not _is_defined(program, value.name):
        return []
    found = [one for one in plain_type_of(program, scope, value_id) if type(one) is Function]
    return [one.scopes[-1] for one in found if one.scopes[-1].module.in_project]


def _is_defined(program: Program, name: str) -> bool:
    return bool(program.project.paths_with("def:" + name))

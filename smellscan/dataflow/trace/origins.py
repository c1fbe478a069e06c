"""The origins of a value, in one call."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from smellscan.dataflow.trace.fields import receiver_moves
from smellscan.dataflow.trace.model import Move, Step
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.search import Task, Tracer, Trail, steps_on
from smellscan.dataflow.writes.local import WRITTEN_OUT
from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.calls.callsites import CallSite
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.scope import Scope

# These only hand a value on, so where one leads nowhere, that way cannot be taken.
_CONDUITS = (v.Local, v.Bound, v.Choice)


class Source(Struct, frozen=True):
    """An expression or a parameter at which the search ends. With a path, that part of it."""

    scope: Scope
    id: Id
    path: Path
    trail: Trail = None

    @property
    def steps(self) -> tuple[Step, ...]:
        """From there to the value that was asked about."""
        return steps_on(self.trail)


class Origins(Struct, frozen=True):
    """What a value may be, the nearest first."""

    sources: tuple[Source, ...]
    route: tuple[Move, ...]  # every value on the way, with the part of it that was wanted
    is_complete: bool  # the search was not cut off


def origins(
    flows: Flows,
    scope: Scope,
    value_id: Id,
    path: Path = (),
    *,
    into_callers: bool = False,
    needs: Callable[[Source], bool] | None = None,
) -> Origins:
    """Follow a part of a value back through names, choices, containers, fields and results.

    A parameter of a function that was not entered by a call is a source. `into_callers` also adds
    what the project's calls give it. The search is cut off at the first source that fails `needs`.
    """
    search = _Search(flows, into_callers, needs)
    is_finished = search.trace(scope, [Move(scope, value_id, path)], None)
    if not is_finished:
        flows.program.tracker.mask |= OUT_OF_STEPS
    return Origins(tuple(search.sources), tuple(search.route), is_finished and not search.has_gaps)


class _Search(Tracer[None]):
    visits_constants = True

    def __init__(
        self, flows: Flows, into_callers: bool, needs: Callable[[Source], bool] | None
    ) -> None:
        super().__init__(flows.program)
        self._flows = flows
        self._into_callers = into_callers
        self._needs = needs
        self.sources: list[Source] = []
        self.route: list[Move] = []

    def visit(self, task: Task[None]) -> None:
        scope, value = task.scope, task.scope.values[task.id]
        self.route.append(Move(scope, task.id, task.path))
        if type(value) is v.Param:
            is_source = not self.answer(task)
            moves = tuple(self._given(task)) if is_source else ()
        else:
            moves = self._flows.moves(scope, task.id, task.path)
            is_source = not moves and not (
                isinstance(value, _CONDUITS)
                or (task.path and isinstance(value, WRITTEN_OUT))  # it lacks the part
                or (type(value) is v.Opaque and value.kind == "unbound")
            )
        if is_source:
            self._end_at(scope, task)
        for move in moves:
            self.follow(task, move)

    def arguments(self, site: CallSite, parameter: Task[None]) -> Iterable[Move]:
        is_collector = site.callee.header.parameters[parameter.id].kind in VARIADIC
        is_made_by_call = is_collector and not parameter.path
        moves = [] if is_made_by_call else list(super().arguments(site, parameter))
        if not moves:
            self._end_at(site.callee, parameter)
        return moves

    def _end_at(self, scope: Scope, task: Task[None]) -> None:
        self.sources.append(source := Source(scope, task.id, task.path, task.whole_trail))
        if self._needs and not self._needs(source):
            self.has_gaps = True
            self.stop()

    def _given(self, task: Task[None]) -> Iterator[Move]:
        program, function = self._flows.program, task.scope
        if task.id == 0 and function.receiver and function.owner:
            yield from receiver_moves(program, function.owner, task.path, self._flows.lasts)
        elif self._into_callers and function.kind == "function":
            for site in callers(program, function):
                yield from self.arguments(site, task)

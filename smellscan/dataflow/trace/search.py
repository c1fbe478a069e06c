"""Searches backwards from a value, across functions, for whatever a subclass is after.

A function that is entered through a call is searched once for each thing that is asked of it. Its
summary, the parameters that the answer depends on, is then applied at every call that asks the
same. So each call sees only its own arguments, and recursion comes to a fixed point.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from smellscan.dataflow.trace.calls import argument_moves
from smellscan.dataflow.trace.model import Move, Step
from smellscan.dataflow.trace.receivers import Classes, member_of_self, narrowed
from smellscan.dataflow.writes.parts import Path
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

# A value is followed any distance. Objects are not: in a framework, each leads to all the others.
_MAX_MEMBERS = 3
_MAX_DETOURS = 4
_MAX_PATH = 7
_MAX_TRAIL = 4_000

Mark = TypeVar("Mark", bound=Hashable)
# Steps from the start backwards, as a tree so that joining two trails costs nothing.
Trail = Step | tuple["Trail", "Trail"] | None


@dataclass(eq=False)
class Summary(Generic[Mark]):
    """One question put to a function, the calls that put it, and the answers so far."""

    scope: Scope
    trail: Trail  # from the start to the first of those calls
    askers: list[tuple[Task[Mark], CallSite]] = field(default_factory=list)
    answers: list[Task[Mark]] = field(default_factory=list)


class Task(Struct, Generic[Mark]):
    """A part of a value that is still to be explained. The mark is what the search has noted."""

    scope: Scope
    id: Id
    path: Path
    mark: Mark
    within: Summary[Mark] | None = None
    trail: Trail = None  # from where `within` starts
    detours: int = 0  # the functions left so far while only an object's attribute was wanted
    receiver: Classes = None  # what `self` may be, by the methods on the way here

    @property
    def whole_trail(self) -> Trail:
        """The trail from the start of the search."""
        return (self.within.trail, self.trail) if self.within else self.trail

    def steps(self) -> tuple[Step, ...]:
        """The steps from here to the start of the search, in the order that they happen."""
        return steps_on(self.whole_trail)


def steps_on(trail: Trail) -> tuple[Step, ...]:
    """The steps of a trail, in the order that they happen."""
    found, pending = [], [trail]
    for _ in range(_MAX_TRAIL):
        last = pending.pop() if pending else ()
        if isinstance(last, Step):
            found.append(last)
        elif last:
            pending += last
        elif not pending:
            break
    return tuple(found)


class Tracer(Generic[Mark]):
    """One breadth-first search, so that the first trail to any place is a shortest one."""

    max_steps = 20_000
    visits_constants = False

    def __init__(self, program: Program) -> None:
        self._program = program
        self.has_gaps = False  # a part lay too deep inside other objects to be followed
        self._is_stopped = False
        self._pending: deque[Task[Mark]] = deque()
        self._seen: set[Hashable] = set()
        self._summaries: dict[Hashable, Summary[Mark]] = {}

    def visit(self, task: Task[Mark]) -> None:
        """Look at a value, and `follow` what it may come from."""
        raise NotImplementedError

    def arguments(self, site: CallSite, parameter: Task[Mark]) -> Iterable[Move]:
        """What a call gives to a parameter."""
        return argument_moves(site, parameter.id, parameter.path)

    def give_up(self, task: Task[Mark], move: Move) -> None:
        """Note that a move is not made, because the part that it is after lies too deep."""
        self.has_gaps = True

    def trace(self, scope: Scope, starts: Iterable[Move], mark: Mark) -> bool:
        """Search from some values. False if it ran out of steps."""
        for move in starts:
            self.follow(Task(scope, move.id, (), mark), move)
        for _ in range(self.max_steps):
            if not self._pending or self._is_stopped:
                break
            self.visit(self._pending.popleft())
        return not self._pending or self._is_stopped

    def stop(self) -> None:
        """End the search, once what is left cannot change its outcome."""
        self._is_stopped = True

    def answer(self, task: Task[Mark]) -> bool:
        """At a parameter, go on at the calls that asked. False if no call did."""
        summary = task.within
        if summary:
            summary.answers.append(task)
            for asker, site in summary.askers:
                self._resume(asker, site, task)
        return summary is not None

    def follow(self, task: Task[Mark], move: Move) -> None:
        """Go on to another value."""
        if type(move.scope.values[move.id]) is v.Const and not self.visits_constants:
            return
        receiver = self._receiver_after(task, move)
        if receiver is not None and not receiver:
            return
        members = 0
        for kind, _ in move.path:
            members += kind == "attribute"
        detours = task.detours + (members > 0 and move.scope is not task.scope)
        if len(move.path) > _MAX_PATH or members > _MAX_MEMBERS or detours > _MAX_DETOURS:
            self.give_up(task, move)
            return
        trail = (task.trail, move.step) if move.step else task.trail
        moved = Task(
            move.scope, move.id, move.path, task.mark, task.within, trail, detours, receiver
        )
        if move.site:
            self._ask(replace(task, trail=trail), moved, move.site)
        elif task.within and move.scope is not task.within.scope:
            self._add(replace(moved, within=None, trail=moved.whole_trail))
        else:
            self._add(moved)

    def _receiver_after(self, task: Task[Mark], move: Move) -> Classes:
        site = move.site
        member = member_of_self(site) if site else move.on_self
        if member is None:
            return task.receiver if move.scope is task.scope and not site else None
        callee = site.callee if site else task.scope
        # A move that resumes a call is already in the caller.
        is_found = member == callee.name and (site or move.scope is not task.scope)
        found = callee if is_found else None
        return narrowed(self._program, task.receiver, task.scope, move.scope, found)

    def _ask(self, asker: Task[Mark], question: Task[Mark], site: CallSite) -> None:
        key = (question.scope, question.id, question.path, question.mark, question.receiver)
        summary = self._summaries.get(key)
        if summary is None:
            summary = self._summaries[key] = Summary(question.scope, asker.whole_trail)
            self._add(replace(question, within=summary, trail=None))
        summary.askers.append((asker, site))
        for answer in summary.answers:
            self._resume(asker, site, answer)

    def _resume(self, asker: Task[Mark], site: CallSite, answer: Task[Mark]) -> None:
        resumed = replace(asker, mark=answer.mark, trail=(asker.trail, answer.trail))
        if member_of_self(site) is not None:
            # What came through an override goes on only among the methods of its class.
            resumed.receiver = narrowed(
                self._program, answer.receiver, answer.scope, asker.scope, None
            )
        for move in self.arguments(site, answer):
            self.follow(resumed, move)

    def _add(self, task: Task[Mark]) -> None:
        key = (task.scope, task.id, task.path, task.mark, task.within, task.receiver)
        if key not in self._seen:
            self._seen.add(key)
            self._pending.append(task)

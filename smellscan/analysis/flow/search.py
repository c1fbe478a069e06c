"""Searches backwards from a sink for the origins of the pieces of its text.

A function that is entered through a call is searched once for each thing that is asked of it. Its
summary, the parameters that the answer depends on, is then applied at every call that asks the
same. So each call sees only its own arguments, and recursion comes to a fixed point.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from smellscan.analysis.flow.calls import argument_moves
from smellscan.analysis.flow.model import Event, Hole, Move, Origin, Path, Step
from smellscan.analysis.flow.moves import moves
from smellscan.analysis.flow.parameters import (
    guessed_arguments,
    is_declared_harmless,
    parameter_sources,
)
from smellscan.analysis.flow.sinks import SinkCall
from smellscan.analysis.flow.tables import Language
from smellscan.analysis.flow.templates import open_quote
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.scope import Scope

_MAX_STEPS = 20_000
_MAX_PATH = 6
_MAX_TRACE = 4_000
_OPERATOR_NEXT = re.compile(r"\s*(?:[=<>!]|(?:asc|desc|i?like|in|is)\b)", re.IGNORECASE)

# Steps from the sink backwards, as a tree so that joining two trails costs nothing.
Trail = Step | tuple["Trail", "Trail"] | None


class Splice(Struct, frozen=True):
    """Where a piece goes into the text, with the text on each side as far as it is known."""

    scope: Scope
    builder: Id
    piece: Id
    before: str
    after: str
    is_value: bool  # a bound parameter could stand there

    @property
    def quote(self) -> str:
        """The quote character around the piece; else empty."""
        return open_quote(self.before)


class Flow(Struct, frozen=True):
    """Text from an origin that reaches a sink; whole where there is no splice."""

    origin: Origin
    splice: Splice | None
    sink: SinkCall
    steps: tuple[Step, ...]  # from the origin onwards


@dataclass(eq=False)
class _Summary:
    """One question put to a function, the calls that put it, and the answers so far."""

    scope: Scope
    trail: Trail  # from the sink to the first of those calls
    askers: list[tuple[_Task, CallSite]] = field(default_factory=list)
    answers: list[_Task] = field(default_factory=list)


class _Task(Struct, frozen=True):
    scope: Scope
    id: Id
    path: Path
    splice: Splice | None
    within: _Summary | None
    trail: Trail  # from where `within` starts
    is_guessed: bool  # it came through a call that was matched by name alone


def flows_to(program: Program, language: type[Language], sink: SinkCall) -> list[Flow]:
    """Every way for outside text or a public parameter to reach a sink, the shortest first."""
    return _Search(program, language, sink).run()


class _Search:
    def __init__(self, program: Program, language: type[Language], sink: SinkCall) -> None:
        self._program = program
        self._language = language
        self._table = program.knowledge.load(language)
        self._sink = sink
        self._pending: deque[_Task] = deque()
        self._seen: set[object] = set()
        self._summaries: dict[object, _Summary] = {}
        self._found: list[Flow] = []

    def run(self) -> list[Flow]:
        start = _Task(self._sink.scope, self._sink.id, (), None, None, None, False)
        for move in self._sink.starts:
            self._follow(start, move)
        for _ in range(_MAX_STEPS):
            if not self._pending:
                break
            self._visit(self._pending.popleft())
        return self._found

    def _visit(self, task: _Task) -> None:
        if isinstance(task.scope.values[task.id], v.Param):
            self._parameter(task)
            return
        found = moves(self._program, self._language, task.scope, task.id, task.path)
        if isinstance(found, Origin):
            self._report(task, found)
        else:
            for move in found:
                self._follow(task, move)

    def _parameter(self, task: _Task) -> None:
        program, splice, summary = self._program, task.splice, task.within
        if is_declared_harmless(program, task.scope, task.id, task.path):
            return
        if summary:
            summary.answers.append(task)
            for asker, site in summary.askers:
                self._answer(asker, site, task)
            return
        sources = parameter_sources(program, task.scope, task.id, task.path)
        if sources.origin and (not sources.only_as_value or (splice and splice.is_value)):
            self._report(task, sources.origin)
        for move in sources.moves:
            self._follow(task, move)
        for move in (
            guessed_arguments(program, task.scope, task.id, task.path) if not splice else ()
        ):
            self._follow(replace(task, is_guessed=True), move)

    def _answer(self, asker: _Task, site: CallSite, answer: _Task) -> None:
        resumed = replace(asker, splice=answer.splice, trail=(asker.trail, answer.trail))
        for move in argument_moves(site, answer.id, answer.path):
            self._follow(resumed, move)

    def _follow(self, task: _Task, move: Move) -> None:
        splice, trail = task.splice, (task.trail, move.step) if move.step else task.trail
        if len(move.path) > _MAX_PATH or isinstance(move.scope.values[move.id], v.Const):
            return
        if move.doubled and splice and splice.quote == move.doubled:
            return
        if move.hole and (inner := self._splice(splice, move, move.hole)) is not splice:
            splice, trail = inner, (trail, Step(Event.SPLICED, move.scope, move.id))
        within = task.within
        if move.site:
            self._ask(replace(task, trail=trail), move, move.site)
            return
        if within and move.scope is not within.scope:
            trail = (within.trail, trail)
            within = None
        self._add(_Task(move.scope, move.id, move.path, splice, within, trail, task.is_guessed))

    def _ask(self, asker: _Task, move: Move, site: CallSite) -> None:
        key = (move.scope, move.id, move.path, _place(asker.splice))
        summary = self._summaries.get(key)
        if summary is None:
            trail = (asker.within.trail, asker.trail) if asker.within else asker.trail
            summary = self._summaries[key] = _Summary(move.scope, trail)
            self._add(_Task(*key[:3], asker.splice, summary, None, asker.is_guessed))
        summary.askers.append((asker, site))
        for answer in summary.answers:
            self._answer(asker, site, answer)

    def _add(self, task: _Task) -> None:
        key = (task.scope, task.id, task.path, _place(task.splice), task.within, task.is_guessed)
        if key not in self._seen:
            self._seen.add(key)
            self._pending.append(task)

    def _splice(self, outer: Splice | None, move: Move, hole: Hole) -> Splice | None:
        """The splice to mend: the innermost one that is still about the language's own syntax."""
        table = self._table
        if outer and (outer.quote or not re.search(table.fragment, hole.wording)):
            return outer
        before = (outer.before if outer else "") + hole.before
        after = hole.after + (outer.after if outer else "")
        is_operand = self._sink.is_fragment and _OPERATOR_NEXT.match(after)
        if not is_operand and re.search(table.statement_position, before):
            return outer
        is_value = bool(open_quote(before) == "'" or re.search(table.value_position, before[-200:]))
        return Splice(move.scope, hole.builder, move.id, before, after, is_value)

    def _report(self, task: _Task, origin: Origin) -> None:
        splice, sink = task.splice, self._sink
        if splice is None and origin.kind != "request":
            return  # running a whole statement is what a wrapper, a console or a migration is for
        if task.is_guessed or not sink.is_sure:
            pattern = self._table.fragment if sink.is_fragment else self._table.statement
            if splice is None or not re.search(pattern, f"{splice.before}x{splice.after}"):
                return
        trail = (task.within.trail, task.trail) if task.within else task.trail
        self._found.append(Flow(origin, splice, sink, tuple(_flattened(trail))))


def _place(splice: Splice | None) -> object:
    return splice and (splice.scope, splice.builder, splice.piece)


def _flattened(trail: Trail) -> Iterator[Step]:
    pending = [trail]
    for _ in range(_MAX_TRACE):
        if not pending:
            return
        last = pending.pop()
        if isinstance(last, Step):
            yield last
        elif last:
            pending += last

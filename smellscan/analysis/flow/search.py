"""Searches backwards from a sink for the origins of the pieces of its text."""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from smellscan.analysis.flow.model import UNKNOWN_TEXT, Event, Hole, Move, Origin, Path, Step
from smellscan.analysis.flow.moves import moves
from smellscan.analysis.flow.parameters import (
    Flags,
    flags_around,
    guessed_arguments,
    is_declared_harmless,
    parameter_sources,
)
from smellscan.analysis.flow.sinks import SinkCall
from smellscan.analysis.flow.tables import Language
from smellscan.analysis.flow.templates import open_quote, template_of
from smellscan.analysis.flow.tracer import Task, Tracer
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.program.signatures import VARIADIC
from smellscan.program.tracking import OUT_OF_STEPS

_OPERATOR_NEXT = re.compile(r"\s*(?:[=<>!]|(?:asc|desc|i?like|in|is)\b)", re.IGNORECASE)
_CONTEXT = 400  # characters of the surrounding text that are kept from each end


@dataclass(frozen=True)
class Splice:
    """Where a piece goes into the text, with the text on each side as far as it is known."""

    scope: Scope
    builder: Id
    piece: Id
    before: str = field(compare=False)
    after: str = field(compare=False)
    quote: str  # the quote character around the piece; else empty
    is_value: bool  # a bound parameter could stand there


class Flow(Struct, frozen=True):
    """Text from an origin that reaches a sink; whole where there is no splice."""

    origin: Origin
    splice: Splice | None
    sink: SinkCall
    steps: tuple[Step, ...]  # from the origin onwards


class _Mark(NamedTuple):
    splice: Splice | None = None
    is_guessed: bool = False  # it came through a call that was matched by name alone
    flags: Flags = ()  # what must hold where a parameter is read, on the way to that parameter


def flows_to(program: Program, language: type[Language], sink: SinkCall) -> list[Flow]:
    """Every way for outside text or a public parameter to reach a sink, the shortest first."""
    search = _Search(program, language, sink)
    if not search.trace(sink.scope, sink.starts, _Mark()):
        program.tracker.mask |= OUT_OF_STEPS
    return search.found


class _Search(Tracer[_Mark]):
    def __init__(self, program: Program, language: type[Language], sink: SinkCall) -> None:
        super().__init__()
        self._program = program
        self._language = language
        self._table = program.knowledge.load(language)
        self._sink = sink
        self.found: list[Flow] = []

    def visit(self, task: Task[_Mark]) -> None:
        program, place = self._program, (task.scope, task.id, task.path)
        if type(task.scope.values[task.id]) is v.Param:
            if not is_declared_harmless(program, *place) and not self.answer(task):
                self._from_anywhere(task)
            return
        found = moves(program, self._language, *place)
        if isinstance(found, Origin):
            self._report(task, found)
        else:
            for move in found:
                self.follow(_flagged(task, move), move)

    def follow(self, task: Task[_Mark], move: Move) -> None:
        splice = task.mark.splice
        if move.doubled and splice and splice.quote == move.doubled:
            return
        if move.hole and (inner := self._splice(splice, move, move.hole)):
            step = Step(Event.SPLICED, move.scope, move.id)
            task = replace(task, mark=task.mark._replace(splice=inner), trail=(task.trail, step))
        super().follow(task, move)

    def _from_anywhere(self, task: Task[_Mark]) -> None:
        splice, place = task.mark.splice, (task.scope, task.id, task.path)
        sources = parameter_sources(self._program, *place, task.mark.flags)
        task = replace(task, mark=task.mark._replace(flags=()))
        is_chosen_here = sources.only_as_value or (sources.is_called and _is_indirect(task))
        if sources.origin and (not is_chosen_here or (splice and splice.is_value)):
            self._report(task, sources.origin)
        for move in sources.moves:
            self.follow(task, move)
        is_statement = splice is None and not task.path
        for move in guessed_arguments(self._program, task.scope, task.id) if is_statement else ():
            self.follow(replace(task, mark=_Mark(is_guessed=True)), move)

    def _splice(self, outer: Splice | None, move: Move, hole: Hole) -> Splice | None:
        """The hole as the splice to mend, if it is still about the language's own syntax."""
        table = self._table
        if outer and (outer.quote or not re.search(table.fragment, hole.wording)):
            return None
        before = (outer.before if outer else "") + hole.before
        after = (hole.after + (outer.after if outer else ""))[:_CONTEXT]
        is_operand = self._sink.is_fragment and _OPERATOR_NEXT.match(after)
        if not is_operand and re.search(table.statement_position, before):
            return None
        quote = open_quote(before)
        is_value = quote == "'" or bool(
            re.search(table.value_position, before[-_CONTEXT:])
            and not re.search(table.setting, before)
        )
        return Splice(move.scope, hole.builder, move.id, before, after, quote, is_value)

    def _report(self, task: Task[_Mark], origin: Origin) -> None:
        (splice, is_guessed, _), sink, table = task.mark, self._sink, self._table
        if splice is None and origin.kind != "request":
            return  # running a whole statement is what a wrapper, a console or a migration is for
        if is_guessed or not sink.is_sure:
            pattern = table.fragment if sink.is_fragment else table.statement
            if splice is None or not re.search(pattern, f"{splice.before}x{splice.after}"):
                return
        if splice and _is_meant_as_syntax(table, origin, splice):
            return
        flow = Flow(origin, splice, sink, task.steps())
        if origin.kind != "parameter" or not _is_remote(flow, task.path):
            self.found.append(flow)


def _flagged(task: Task[_Mark], move: Move) -> Task[_Mark]:
    """Notes the tests around the read of a parameter, which some calls may not pass."""
    if task.within or move.scope is not task.scope or not move.scope.get(move.id, v.Param):
        return task
    flags = flags_around(task.scope, task.id)
    return replace(task, mark=task.mark._replace(flags=flags)) if flags else task


def _is_indirect(task: Task[_Mark]) -> bool:
    """Whether a parameter is kept in an object, as a builder's are, or is handed far down."""
    steps = task.steps()
    ahead = takewhile(lambda step: step.event is not Event.SPLICED, steps)
    return sum(step.event is Event.PASSED for step in ahead) > 1 or any(
        step.event is Event.STORED and "." in step.name for step in steps
    )


def _is_meant_as_syntax(table: Language, origin: Origin, splice: Splice) -> bool:
    """Whether the origin is there to supply statements or settings, not data."""
    if origin.kind == "environment":
        lead = re.search(table.setting, splice.before)  # and it chooses which setting, too
        return lead is not None and splice.before[lead.end() :].lstrip()[:1] in ("", UNKNOWN_TEXT)
    if origin.kind == "file":  # its lines are only being put back together
        is_bare = not (splice.before + splice.after).strip(UNKNOWN_TEXT + " \n")
        return is_bare and template_of(splice.scope, splice.builder) == NONE
    parameter = origin.scope.get(origin.id, v.Param) if origin.kind == "parameter" else None
    return bool(parameter and not splice.quote and re.search(table.whole_names, parameter.name))


def _is_remote(flow: Flow, path: Path) -> bool:
    """Whether a parameter is an object or a bag of settings, of which the piece is a far part."""
    steps = list(takewhile(lambda step: step.event is not Event.SPLICED, flow.steps))
    fields = sum(step.name.count(".") for step in steps if step.event is Event.STORED)
    calls = sum(step.event is Event.PASSED for step in steps)
    members = sum(kind == "attribute" for kind, _ in path)
    has_key = any(kind == "item" and isinstance(key, str) for kind, key in path)
    if flow.origin.scope.header.parameters[flow.origin.id].kind in VARIADIC and calls:
        return True
    is_name = flow.splice is not None and not flow.splice.is_value
    return fields + members + has_key > 1 or (is_name and fields > 0 and calls > 1)

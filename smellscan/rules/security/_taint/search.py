"""Searches backwards from a sink for the origins of the pieces of its text."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.finding import Level
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.sinks import Language, Sql
from smellscan.dataflow.trace.calls import Tests, argument_moves, may_pass, parameter_tests
from smellscan.dataflow.trace.model import Event, Move, Step
from smellscan.dataflow.trace.search import Task, Tracer
from smellscan.dataflow.writes.parts import (
    ANY_ITEM,
    ITERATED,
    Path,
    attribute,
    first_attribute,
    item,
)
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import class_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.store.masks import OUT_OF_STEPS
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.security._taint import tables
from smellscan.rules.security._taint.callers import why_trusted
from smellscan.rules.security._taint.calls import handed_out, is_among
from smellscan.rules.security._taint.control import (
    Spared,
    breaks_on_honest_text,
    is_confined,
    is_far_part,
    is_indirect,
    is_meant_as_syntax,
    is_quoted_data,
    is_unproven,
    is_vetted,
    level_of,
    statements_for_any_engine,
    steers_a_task,
)
from smellscan.rules.security._taint.model import Hole, Origin, Splice, TextMove
from smellscan.rules.security._taint.moves import moves
from smellscan.rules.security._taint.objects import may_hold
from smellscan.rules.security._taint.parameters import (
    Sources,
    guessed_arguments,
    is_declared_harmless,
    is_given_numbers,
    parameter_sources,
)
from smellscan.rules.security._taint.sinks import SinkCall
from smellscan.rules.security._taint.sources import is_own_state
from smellscan.rules.security._taint.templates import open_quote

_OPERATOR_NEXT = regex(r"\s*(?:[=<>!]|(?:asc|desc|i?like|in|is)\b)", re.IGNORECASE)
_CODE_NAMES = (attribute("__name__"), attribute("__qualname__"))
_MAX_NESTING = 3
_CONTEXT = 400  # characters of the surrounding text that are kept from each end


class Flow(Struct, frozen=True):
    """Text from an origin that reaches a sink; whole where there is no splice."""

    origin: Origin
    splice: Splice | None
    sink: SinkCall
    steps: tuple[Step, ...]  # from the origin onwards
    level: Level
    spared: Spared | None
    is_called: bool  # the origin is a parameter of a function that the project calls
    is_weak: bool = False  # whoever runs the program chose the text, and honest text does no harm


class _Mark(NamedTuple):
    splice: Splice | None = None
    is_guessed: bool = False  # it came through a call that was matched by name alone
    tests: Tests = ()  # at a parameter, those around the read that led to it
    wants_keys: bool = False  # the path ends in the keys of a mapping, which text does not have
    is_setting: bool = False  # it came through a parser of settings


def flows_to(program: Program, language: type[Language], sink: SinkCall) -> list[Flow]:
    """Every way for outside text or a public parameter to reach a sink, the shortest first."""
    search = _Search(program, language, sink)
    if not search.trace(sink.scope, sink.starts, _Mark()):
        program.tracker.mask |= OUT_OF_STEPS
    return search.found


class _Search(Tracer[_Mark]):
    def __init__(self, program: Program, language: type[Language], sink: SinkCall) -> None:
        super().__init__(program)
        self._language = language
        self._table = program.knowledge.load(language)
        self._is_sql = language is Sql
        self._settings_readers = program.knowledge.load(tables.Flow).settings_readers
        self._sink = sink
        self.found: list[Flow] = []

    def visit(self, task: Task[_Mark]) -> None:
        program, place = self._program, (task.scope, task.id, task.path)
        if task.path and (task.path[0] in _CODE_NAMES or _has_no_keys(program, task)):
            return
        kind = type(task.scope.values[task.id])
        if kind is v.Param:
            if self._is_for_any_engine(task, task.scope, task.id):
                return
            if not is_declared_harmless(program, *place) and not self.answer(task):
                self._from_anywhere(task)
            return
        found = moves(program, self._language, *place)
        if isinstance(found, Origin):
            self._report(task, found, Sources())
            return
        is_call = found and kind is v.Call
        if is_call and is_among(program, task.scope, task.id, self._settings_readers):
            task = replace(task, mark=task.mark._replace(is_setting=True))
        splice = task.mark.splice
        if kind is v.Call and splice and splice.is_literal:
            found += handed_out(program, self._table, *place)
        for move in found:
            self.follow(task, move)

    def follow(self, task: Task[_Mark], move: Move) -> None:
        splice = task.mark.splice
        if type(move) is TextMove and move.doubled and splice and splice.quote == move.doubled:
            return
        hole = move.hole if type(move) is TextMove else None
        if hole and (inner := self._splice(splice, move, hole)):
            step = Step(Event.SPLICED, move.scope, move.id)
            task = replace(task, mark=task.mark._replace(splice=inner), trail=(task.trail, step))
        wants_keys = move.path[-1:] == (ITERATED,) and (
            task.mark.wants_keys or (len(move.path) == 1 and _lists_entries(task))
        )
        is_parameter = move.scope is task.scope and type(move.scope.values[move.id]) is v.Param
        tests = _tests_at(self._program, task.scope, task.id) if is_parameter else ()
        if (wants_keys, tests) != (task.mark.wants_keys, task.mark.tests):
            task = replace(task, mark=task.mark._replace(wants_keys=wants_keys, tests=tests))
        super().follow(task, move)

    def arguments(self, site: CallSite, parameter: Task[_Mark]) -> Iterable[Move]:
        splice, tests = parameter.mark.splice, parameter.mark.tests
        if splice and splice.scope is site.callee:
            tests += _tests_at(self._program, splice.scope, splice.builder)
        if not may_pass(self._program, site, tests):
            return ()
        return _given(self._program, site, parameter.id, _with_key_given(site, parameter))

    def give_up(self, task: Task[_Mark], move: Move) -> None:
        splice = task.mark.splice
        # A recursion that unwraps any nesting makes the path grow, and leads nowhere new.
        is_unwrapping = any(len(list(run)) > _MAX_NESTING for _, run in groupby(move.path)) or (
            sum(kind == "attribute" for kind, _ in move.path) <= 1
            and any(task.scope.calls_named(task.scope.name))
        )
        if splice and self._fits(task.mark) and not is_unwrapping:
            end = Origin("unknown", move.scope, move.id)
            self.found.append(Flow(end, splice, self._sink, (), Level.NOTE, Spared.TOO_DEEP, False))

    def _is_for_any_engine(self, parameter: Task[_Mark], scope: Scope, given: Id) -> bool:
        """Whether SQL is given to one of several classes, of which only this one uses a shell."""
        return not self._is_sql and (scope, given) in statements_for_any_engine(
            self._program, parameter.scope, parameter.id
        )

    def _fits(self, mark: _Mark) -> bool:
        """Whether the text is in the language, by where it goes or else by its looks."""
        sink, splice = self._sink, mark.splice
        if sink.is_sure and not mark.is_guessed:
            return True
        pattern = self._table.fragment if sink.is_fragment else self._table.statement
        return bool(splice and re.search(pattern, f"{splice.before}x{splice.after}"))

    def _from_anywhere(self, task: Task[_Mark]) -> None:
        sources = parameter_sources(self._program, task.scope, task.id, task.path, task.mark.tests)
        if sources.origin:
            self._report(task, sources.origin, sources)
        for move in sources.moves:
            if not self._is_for_any_engine(task, move.scope, move.id):
                self.follow(task, move)
        is_statement = task.mark.splice is None and not task.path
        guessed = replace(task, mark=_Mark(is_guessed=True))
        for move in guessed_arguments(self._program, task.scope, task.id) if is_statement else ():
            self.follow(guessed, move)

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
        is_literal = hole.wording == f"'{WILDCARD}'"
        return Splice(move.scope, hole.builder, move.id, before, after, quote, is_value, is_literal)

    def _report(self, task: Task[_Mark], origin: Origin, sources: Sources) -> None:
        splice, sink, table = task.mark.splice, self._sink, self._table
        if splice is None and origin.kind != "request":
            return  # running a whole statement is what a wrapper, a console or a migration is for
        if not self._fits(task.mark):
            return
        if not may_hold(origin, task.path):
            return
        steps, spared, is_weak = task.steps(), None, False
        level = level_of(self._program, origin, task.path, is_setting=task.mark.is_setting)
        if splice is None:
            level = Level.WARNING if self._is_sql else level  # it may be a console
            is_console = is_confined(table, sink.scope, sink.id) or (
                self._is_sql and is_vetted(self._program, origin, steps)
            )
            spared = Spared.CONFINED if is_console else None
        elif is_meant_as_syntax(table, origin, splice):
            spared = Spared.MEANT_AS_SYNTAX
        elif level is not Level.ERROR and steers_a_task(self._program, table, origin, splice):
            spared = Spared.TASK_DEFAULT
        elif origin.kind == "parameter":
            spared = self._spare_parameter(task, origin, splice, sources)
            level = Level.NOTE if sources.is_called and not splice.is_value else level
        elif origin.kind == "file" or level is Level.NOTE:
            spared = Spared.OWN_STATE if self._is_own_state(origin, splice) else None
            is_weak = not breaks_on_honest_text(self._program, table, origin, splice)
            level = Level.NOTE if is_weak else level
        elif is_unproven(self._program, splice, steps):
            level = Level.WARNING
        flow = Flow(origin, splice, sink, steps, level, spared, sources.is_called, is_weak)
        self.found.append(flow)

    def _spare_parameter(
        self, task: Task[_Mark], origin: Origin, splice: Splice, sources: Sources
    ) -> Spared | None:
        program, path, steps = self._program, task.path, task.steps()
        is_chosen = sources.only_as_value or (sources.is_called and is_indirect(steps))
        if is_chosen and not splice.is_value:
            return Spared.CHOSEN_BY_CALLERS
        if is_far_part(origin, path, steps) and not is_quoted_data(splice, path):
            return Spared.PART_OF_AN_OBJECT
        if not path and is_given_numbers(program, origin.scope, origin.id):
            return Spared.GIVEN_NUMBERS
        return why_trusted(program, self._table, origin, path, splice, is_called=sources.is_called)

    def _is_own_state(self, origin: Origin, splice: Splice) -> bool:
        may_be_state = origin.kind == "file" and not (self._is_sql and splice.is_value)
        return may_be_state and is_own_state(self._program, origin.scope, origin.id)


# The searches from different sinks keep coming to the same parameters and calls.
@query(on_cycle=())
def _tests_at(program: Program, function: Scope, value_id: Id) -> Tests:
    return parameter_tests(function, value_id)


@query(on_cycle=())
def _given(program: Program, site: CallSite, number: int, path: Path) -> tuple[Move, ...]:
    return tuple(argument_moves(site, number, path))


def _lists_entries(task: Task[_Mark]) -> bool:
    call = task.scope.get(task.id, v.Call)
    return call is not None and task.scope.last_name(call.func) in ("items", "keys")


def _has_no_keys(program: Program, task: Task[_Mark]) -> bool:
    """Whether the search for a mapping's keys has come to a string or a list."""
    if not task.mark.wants_keys or len(task.path) > 1:
        return False
    value = task.scope.values[task.id]
    if isinstance(value, (v.Display, v.Comprehension)):
        return value.kind != "dict"
    names = class_names(program, task.scope, task.id) if type(value) is v.Call else ()
    return type(value) is v.FString or ("builtins.str" in names and "typing.Mapping" not in names)


def _with_key_given(site: CallSite, parameter: Task[_Mark]) -> Path:
    """The path, where a method reads only `self.table[key]` and this call's `key` is a literal."""
    path, method = parameter.path, site.callee
    if parameter.id != 0 or path[1:2] != (ANY_ITEM,) or not (name := first_attribute(path)):
        return path
    reads = {one for one, read in method.each(method.body.reads, v.Attr) if read.name == name}
    keys = {}
    for value in method.values:
        if type(value) is v.Subscript and value.base in reads:
            keys[value.base] = method.origin(value.index)
        elif type(value) is v.Call and value.args and method.last_name(value.func) == "get":
            getter = method.get(value.func, v.Attr)
            if getter and getter.base in reads:
                keys[getter.base] = method.origin(value.args[0])
    numbers = set(keys.values())
    if len(keys) < len(reads) or len(numbers) != 1 or not method.get(min(numbers), v.Param):
        return path
    key = site.scope.literal(site.match().argument(min(numbers)))
    return (path[0], item(key), *path[2:]) if isinstance(key, str) else path

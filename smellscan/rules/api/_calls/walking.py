"""Walks one function, taking the branches that a followed argument decides."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from smellscan.absence.library_search import package_of
from smellscan.dataflow.evaluate import Reference, is_scalar
from smellscan.dataflow.exceptions import exception_classes, handlers
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.rules.api._calls.binding import (
    Fault,
    Place,
    Problem,
    Shape,
    Signature,
    arguments_of,
    shape_of,
)
from smellscan.rules.api._calls.folding import CARRIER, Frame
from smellscan.rules.api._calls.knowledge import OptionsTable
from smellscan.rules.api._calls.spreading import deferred_call
from smellscan.rules.api._calls.uses import dependents, inputs, keyword_changes, strings_in

_KIND = attrgetter("kind")
_HARMLESS_HANDLERS = frozenset(
    {"ImportError", "ModuleNotFoundError", "OSError", "FileNotFoundError", "KeyboardInterrupt"}
)


class Probe(Struct, frozen=True):
    """The argument that is followed: for its keyword alone, or for its `value`."""

    shape: Shape
    place: Place
    value: str | None = None
    depth: int = 0


class End(Enum):
    """How some statements end, if not by refusing the argument."""

    CONTINUES = auto()
    RAISES = auto()  # for another reason
    LEAVES = auto()  # without having used the argument
    UNCLEAR = auto()


Follow = Callable[[Frame, v.Call, Probe], Problem | None]


class Run:
    """Walks the statements of one function, taking the branches that the argument decides."""

    def __init__(
        self, frame: Frame, signature: Signature, probe: Probe, seeds: frozenset[Id], follow: Follow
    ) -> None:
        self.frame = frame
        self.program = frame.program
        self.scope = frame.scope
        self.signature = signature
        self.probe = probe
        self.follow = follow
        self.tainted = dependents(self.program, self.scope, seeds, bool(frame.keyword))
        self.tests: list[Id] = []  # those that the argument has decided

    def block(self, parent: int, name: str, is_decided: bool) -> Problem | End:
        """`is_decided` says that a test of the argument led here."""
        statements = self.scope.body.statements
        for index in self.scope.block(parent, name):
            tests = len(self.tests)
            end = self._statement(index, statements[index], is_decided)
            if end is not End.CONTINUES:
                return end
            if self._may_leave(index):
                # What follows a test that would have left is the `else` of that test.
                is_decided = len(self.tests) > tests and self._is_settled(index)
        return End.CONTINUES

    def _statement(self, index: int, statement: Statement, is_decided: bool) -> Problem | End:
        kind = statement.kind
        if kind == "raise":
            return self._refused(self.tests[-1]) if is_decided else End.RAISES
        problem = self._in_expressions(index, statement)
        if problem:
            return problem
        if kind == "if":
            return self._branches(index, statement.operands[0], is_decided)
        if kind == "match":
            return self._cases(index, is_decided)
        if kind == "assert" and self._decided(statement.operands[0]) is False:
            return self._refused(statement.operands[0])
        if kind == "return":
            return self._return(index, statement)
        if kind in ("break", "continue"):
            return End.LEAVES
        return (
            self._compound(index, statement)
            if kind in ("try", "with", "for", "while")
            else End.CONTINUES
        )

    def _decided(self, test: Id) -> bool | None:
        known = self.frame.truth(test)
        if known is not None and test in self.tainted:
            self.tests.append(test)
            return known
        return None

    def _branches(self, index: int, test: Id, is_decided: bool) -> Problem | End:
        known = self.frame.truth(test)
        if known is not None:
            is_decided = self._decided(test) is not None or is_decided
            return self.block(index, "body" if known else "else", is_decided)
        if not self._touches(index):
            is_optional = is_decided or self._is_side_check()
            return End.UNCLEAR if is_optional and self._may_leave(index) else End.CONTINUES
        tests = len(self.tests)
        ends = [self.block(index, name, False) for name in ("body", "else")]
        problems = [one for one in ends if isinstance(one, Problem)]
        del self.tests[tests:]
        if End.UNCLEAR in ends or (test in self.tainted and End.LEAVES in ends):
            return End.UNCLEAR
        if self.scope.name == "__new__" and len(problems) == 1 and End.RAISES not in ends:
            return End.UNCLEAR  # on the other branch, `__init__` gets the argument
        if End.CONTINUES in ends and not (problems and self._is_only_use(index, ends, test)):
            return End.CONTINUES
        return problems[0] if problems else End.LEAVES if End.LEAVES in ends else End.RAISES

    def _is_side_check(self) -> bool:
        """Whether it is a helper without a result, whose caller then goes on with the value."""
        is_followed = self.probe.depth > 0 and self.probe.value is not None
        return is_followed and all(result == NONE for result in self.scope.body.returns)

    def _is_only_use(self, index: int, ends: list[Problem | End], test: Id) -> bool:
        """Whether the branch that refuses a keyword is the only one that does anything with it."""
        scope, frame = self.scope, self.frame
        if self.probe.value is not None or test in self.tainted or frame.outer or scope.children:
            return False
        failing = scope.block(index, "body" if isinstance(ends[0], Problem) else "else")
        inside = range(scope.value_range(failing[0]).start, scope.value_range(failing[-1]).stop)
        uses = (v.Call, v.Keyword, v.Element, v.DictDisplay, v.Display, v.Formatted)
        return not any(
            frame.value(operand) is CARRIER
            for number in sorted(self.tainted)
            if number not in inside and isinstance(scope.values[number], uses)
            for operand in self._arguments(scope.values[number])
        )

    def _arguments(self, value: v.Value) -> Iterator[Id]:
        """The operands of a value, and the object whose method it calls."""
        yield from inputs(value)
        method = self.scope.get(value.func, v.Attr) if type(value) is v.Call else None
        if method:
            yield method.base

    def _cases(self, index: int, is_decided: bool) -> Problem | End:
        for clause in self.scope.block(index, "clauses"):
            test = self.scope.body.statements[clause].operands[0]
            known = self._decided(test)
            if known is None:
                return End.UNCLEAR if self._may_leave(index) else End.CONTINUES
            if known:
                return self.block(clause, "body", True)
        return End.CONTINUES

    def _compound(self, index: int, statement: Statement) -> Problem | End:
        if not self._touches(index):
            return End.CONTINUES
        if any(handler.statement == index for handler in handlers(self.program, self.scope)):
            return End.UNCLEAR  # `with suppress(...)`
        tests = len(self.tests)
        end = self.block(index, "body", False)
        if statement.kind == "with":
            return end
        del self.tests[tests:]
        if isinstance(end, Problem):
            clauses = self.scope.block(index, "clauses")
            return end if all(map(self._lets_through, clauses)) else End.UNCLEAR
        return (
            End.UNCLEAR if end is End.UNCLEAR or self._may_leave(index, "return") else End.CONTINUES
        )

    def _lets_through(self, clause: int) -> bool:
        statements = self.scope.body.statements
        if {
            cls.name
            for cls in exception_classes(self.program, self.scope, statements[clause].operands[0])
        } <= _HARMLESS_HANDLERS:
            return True
        body = self.scope.block(clause)
        return bool(body) and statements[body[-1]].kind == "raise" and not self._may_leave(clause)

    def _return(self, index: int, statement: Statement) -> Problem | End:
        """A function that is returned, as a decorator factory's is, is there to be called."""
        defined = self.scope.get(self.scope.origin(statement.operands[0]), v.Defined)
        inner = self.scope.children[defined.index] if defined else None
        if inner is None or inner.kind != "function":
            return End.UNCLEAR if self._touches(index) else End.LEAVES
        bindings = self.scope.body.bindings
        names = {name for name, ids in bindings.items() if not self.tainted.isdisjoint(ids)}
        seeds = frozenset(number for number, read in inner.every(v.Outer) if read.name in names)
        frame = Frame(self.program, inner, {}, keyword=self.frame.keyword, outer=self.frame)
        end = Run(frame, self.signature, self.probe, seeds, self.follow).block(NONE, "body", False)
        return end if isinstance(end, Problem) else End.UNCLEAR

    def _touches(self, index: int) -> bool:
        values = self.scope.value_range(index)
        return not self.tainted.isdisjoint(values)

    def _may_leave(self, index: int, *kinds: str) -> bool:
        statements = self.scope.body.statements
        inside = map(_KIND, statements[index : statements[index].end])
        return not {*(kinds or ("return", "continue", "break"))}.isdisjoint(inside)

    def _is_settled(self, index: int) -> bool:
        """Whether every test of an `if` and its `elif`s is known to be false."""
        statements = self.scope.body.statements
        if statements[index].kind != "if":
            return statements[index].kind == "match"
        rest = self.scope.block(index, "else")
        is_false = self.frame.truth(statements[index].operands[0]) is False
        return is_false and all(self._is_settled(one) for one in rest if self._may_leave(one))

    def _in_expressions(self, index: int, statement: Statement) -> Problem | None:
        scope, frame = self.scope, self.frame
        statements = scope.body.statements
        last = (
            statements[index + 1].first_value if index + 1 < len(statements) else len(scope.values)
        )
        for number in filter(self.tainted.__contains__, range(statement.first_value, last)):
            value = scope.values[number]
            if type(value) not in (v.Call, v.Subscript):
                continue
            if not frame.runs(value, statement.context):
                continue
            if self._is_missing_key(number, value):
                end = self._refused(number)
                return end if isinstance(end, Problem) else None
            if type(value) is v.Call and (problem := self._call(number, value)):
                return problem
        return None

    def _is_missing_key(self, number: Id, value: v.Value) -> bool:
        """Whether a subscript, or a library's checking helper, looks for the value in vain."""
        scope, frame = self.scope, self.frame
        if type(value) is v.Subscript:
            is_read = not any(one.target == number for one in scope.body.stores)
            table, keys = value.base, [value.index] * is_read
        else:
            helpers = self.program.knowledge.load(OptionsTable).membership_checks
            name = f"{package_of(scope)}.{scope.last_name(number)}"
            if type(value) is not v.Call or len(value.args) != 1 or name not in helpers:
                return False
            table, keys = (
                value.args[0],
                [one.value for _, one in scope.each(value.keywords, v.Keyword)],
            )
        key = next(filter(self._is_the_value, keys), NONE)
        members = None if key == NONE else frame.members(table)
        return members is not None and frame.value(key) not in members

    def _is_the_value(self, value_id: Id) -> bool:
        """Whether a value is the literal being followed, perhaps in another case."""
        if self.frame.keyword or value_id not in self.tainted:
            return False
        found = self.frame.value(value_id)
        return isinstance(found, str) and found.lower() == str(self.probe.value).lower()

    def _refused(self, check: Id) -> Problem | End:
        if self.frame.keyword and self.probe.value is not None:
            return End.RAISES
        accepted = tuple(
            dict.fromkeys(one for test in (*self.tests, check) for one in self._options(test))
        )
        fault = Fault.UNEXPECTED if self.frame.keyword else Fault.OPTION
        # A value that the function names is one that it knows, and refuses for another reason.
        if fault is Fault.OPTION and (not accepted or self.probe.value in accepted):
            return End.RAISES
        names = (self.frame.keyword,) if self.frame.keyword else ()
        return Problem(fault, names, self.signature, accepted, check=(self.scope, check))

    def _options(self, test: Id) -> Iterator[str]:
        """The strings with which a test or look-up compares the argument."""
        value = self.scope.get(self.scope.origin(test), v.Value)
        if value is None or type(value) is v.OneOf:
            return
        is_comparison = isinstance(value, (v.Compare, v.Matches))
        for part in (*inputs(value), *(value.constants if type(value) is v.Matches else ())):
            if part in self.tainted:
                yield from self._options(part)
            else:
                table = self.scope.get(part, v.Attr) if type(value) is v.Call else None
                members = self.frame.members(table.base if table else part)
                found = members or (self.frame.value(part),) * is_comparison
                yield from (one for one in found if isinstance(one, str))

    def _call(self, call_id: Id, written: v.Call) -> Problem | None:
        scope, frame = self.scope, self.frame
        call, shape = deferred_call(self.program, scope, written) or (
            written,
            shape_of(scope, written),
        )
        placed, value = arguments_of(scope, call), self.probe.value
        if frame.keyword:
            spreads = [at.value for _, at in scope.each(call.keywords, v.Keyword) if not at.name]
            if not any(frame.value(spread) is CARRIER for spread in spreads):
                return None
            if frame.keyword in shape.keywords:
                repeated = Problem(Fault.REPEATED, (frame.keyword,), self.signature)
                return replace(repeated, chain=((scope, call_id),)) if value is None else None
            place: Place = frame.keyword
            shape = self._with_forwarded(shape, spreads, call is not written)
        else:
            place = next((at for at in placed if self._is_the_value(placed[at])), "")
            if place == "":
                return None
            value = frame.value(placed[place])
        constants = tuple(
            (at, found)
            for at, argument in placed.items()
            if at != place and type(scope.values[argument]) in (v.Const, v.Local)
            if is_scalar(found := frame.value(argument)) or type(found) is Reference
        )
        probe = Probe(replace(shape, constants=constants), place, value, self.probe.depth + 1)
        problem = self.follow(frame, call, probe)
        return replace(problem, chain=((scope, call_id), *problem.chain)) if problem else None

    def _with_forwarded(self, shape: Shape, spreads: list[Id], is_open: bool) -> Shape:
        """The shape of a call once the function's `**kwargs` are written out."""
        function, own = self.signature.scope, self.probe.shape
        collected = [name for name in own.keywords if self.signature.number_of(name) is None]
        changes = keyword_changes(self.program, function)
        is_plain = len(spreads) == 1 and self.scope.origin(spreads[0]) < len(
            function.header.parameters
        )
        is_open |= (
            own.has_double_star or changes.adds_computed or not is_plain or bool(self.frame.outer)
        )
        if changes.adds:  # under some of the names that it writes out
            collected += sorted(filter(str.isidentifier, strings_in(self.program, function)))
        return Shape(shape.count, (*shape.keywords, *collected), shape.has_star, is_open)

"""The paths from the start of a scope to one of its values, with what each assigns and tests.

Only the statements that bear on one name are run, and a loop at most once. So each path that is
found agrees with all its tests, but there may be others.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from smellscan.dataflow.conditions.exits import cuts_off
from smellscan.dataflow.conditions.failures import can_fail
from smellscan.dataflow.conditions.formulas import Facts, Reader, opaque
from smellscan.dataflow.exceptions import Handler, handlers
from smellscan.dataflow.terms import ABSENT, Term
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_MAX_PATHS = 96
_JUMPS = ("return", "raise", "break", "continue")


class Turn(Enum):
    """What a path does at a step."""

    TESTS = auto()
    ENTERS = auto()  # a loop
    PASSES = auto()  # a loop that has nothing to go through
    FAILS = auto()
    LEAVES = auto()  # by a jump, to a `finally`
    ASSIGNS = auto()  # the name that the search is about


class Step(Struct, frozen=True):
    """One turn of a path."""

    turn: Turn
    statement: int
    value: Id = NONE  # the test, the iterable or the Bound
    holds: bool = True
    is_forced: bool = False  # what came before allows no other outcome
    term: Term = ABSENT  # the test
    facts: Facts | None = None  # as they are after it
    handler: int = NONE  # the clause, `with` or `try` that gets a failure

    @property
    def is_free(self) -> bool:
        """Whether the path takes an outcome for granted here."""
        return self.turn in (Turn.TESTS, Turn.ENTERS) and not self.is_forced


class Path(Struct, frozen=True):
    """One way through a scope."""

    names: dict[str, Term]
    facts: Facts
    steps: tuple[Step, ...] = ()

    @property
    def since_assigned(self) -> tuple[Step, ...]:
        """The steps from the last assignment of the name, or all if there is none."""
        starts = (at for at, step in enumerate(self.steps) if step.turn is Turn.ASSIGNS)
        return self.steps[max(starts, default=0) :]

    def then(self, step: Step) -> "Path":
        """The path, one step longer."""
        return Path(self.names, step.facts or self.facts, (*self.steps, step))


class Search:
    """Finds the paths to a value. With `unbound`, only those that do not assign its name.

    The tests among `checks` are taken both ways even where nothing else depends on them. The
    value or parameter `none` is taken to be None.
    """

    def __init__(
        self,
        program: Program,
        scope: Scope,
        use: Id,
        *,
        none: Id = NONE,
        unbound: bool = False,
        checks: Iterable[Id] = (),
    ) -> None:
        self.program, self.scope, self.use = program, scope, use
        self.name = scope.path(use)
        self.is_complete = True  # no way to the value was left out
        self.paths: list[Path] = []
        self._unbound, self._none = unbound, none
        self._statements = scope.body.statements
        self._goal = scope.statement_of(use)
        self._left: list[tuple[Path, int]] = []  # by a jump, or perhaps by a failure
        self._bounds = _bounds_by_statement(scope, use)
        self._tracked, self._relevant = self._slice(checks)
        names = {given.name: opaque(none) for _, given in scope.each([none], v.Param)}
        self._block(NONE, "body", [Path(names, Facts({opaque(none): None}))])

    def term(self, path: Path, value_id: Id) -> Term:
        """An expression, at the end of a path."""
        return Reader(self.program, self.scope, path.names).term(value_id)

    def holds_use(self, statement: int) -> bool:
        """Whether the value is in a statement, or in one that is nested in it."""
        return statement <= self._goal < self._statements[statement].end

    def is_guard(self, step: Step) -> bool:
        """Whether the other outcome of a test could have kept a path from the value."""
        inside = range(step.statement, min(self._statements[step.statement].end, self._goal))
        return step.is_free and (
            self.holds_use(step.statement) or any(map(self._may_leave, inside))
        )

    def _slice(self, checks: Iterable[Id]) -> tuple[set[str], set[int]]:
        """The names and the statements that decide whether the value is reached, and with what."""
        scope, statements = self.scope, self._statements
        tracked, relevant = set(paths_in(scope, self.use)), set[int]()
        for test, _ in scope.tests(scope.values[self.use]):
            tracked.update(paths_in(scope, test))
        pending = [self._goal, *filter(self._may_leave, range(self._goal))]
        pending += map(scope.statement_of, checks)
        waiting = [pair for bounds in self._bounds.values() for pair in bounds]
        while True:
            for index in pending:
                while index != NONE and index not in relevant:
                    relevant.add(index)
                    if statements[index].kind in ("if", "while", "case", "assert", "for"):
                        tracked.update(paths_in(scope, statements[index].operands[0]))
                    elif statements[index].kind == "match":
                        pending += scope.block(index, "clauses")
                    index = statements[index].parent
            found = [pair for pair in waiting if pair[1].name in tracked]
            if not found:
                return tracked, relevant
            waiting = [pair for pair in waiting if pair[1].name not in tracked]
            pending = [scope.statement_of(number) for number, _ in found]
            for _, bound in found:
                if not scope.get(bound.value, v.Call):
                    tracked.update(paths_in(scope, bound.value))

    def _may_leave(self, index: int) -> bool:
        statements = self._statements
        statement, after = statements[index], statements[index + 1]
        is_last = (after.parent, after.block) != (statement.parent, statement.block)
        return statement.kind in (*_JUMPS, "assert") or (
            is_last and cuts_off(self.program, self.scope, index)
        )

    def _block(self, parent: int, name: str, paths: list[Path]) -> list[Path]:
        for index in self.scope.block(parent, name):
            if not paths or index > self._goal:
                break
            if len(paths) > _MAX_PATHS:
                paths = sorted(paths, key=lambda path: len(path.steps))[:_MAX_PATHS]
                self.is_complete = False
            paths = self._statement(index, paths)
        return paths

    def _statement(self, index: int, paths: list[Path]) -> list[Path]:
        statement = self._statements[index]
        kind = statement.kind
        if index not in self._relevant or statement.end == index + 1:
            self._left += [(path, index) for path in paths]
        if index not in self._relevant:
            return paths
        if kind in ("for", "while"):
            return self._loop(index, paths)
        paths = self._bind(index, paths)
        if index == self._goal:
            return self._arrive(paths)
        if kind == "if":
            return self._arm(index, True, paths) + self._arm(index, False, paths)
        if kind == "match":
            return self._match(index, paths)
        if kind in ("try", "with"):
            return self._guarded(index, paths)
        if kind == "assert":
            return self._test(index, statement.operands[0], True, paths)
        return [] if kind in (*_JUMPS, "expr") and self._may_leave(index) else paths

    def _arrive(self, paths: list[Path]) -> list[Path]:
        first = self._statements[self._goal].first_value
        for context in reversed(list(self.scope.contexts(self.scope.values[self.use]))):
            if context.value >= first and context.kind is Within.TEST:
                paths = self._test(self._goal, context.value, context.holds, paths)
            elif context.value >= first and context.kind is Within.LOOP:
                paths = self._enter(self._goal, context.value, True, paths)
        self.paths += paths
        return []

    def _test(self, index: int, test: Id, holds: bool, paths: Iterable[Path]) -> list[Path]:
        found = []
        for path in paths:
            term = self.term(path, test)
            is_forced = path.facts.truth(term) is not None
            for facts in path.facts.assuming(term, holds):
                step = Step(Turn.TESTS, index, test, holds, is_forced, term, facts)
                found.append(path.then(step))
        return found

    def _bind(self, index: int, paths: list[Path]) -> list[Path]:
        for number, bound in self._bounds.get(index, ()):
            if bound.name == self.name and self._unbound:
                return []
            if bound.name in self._tracked:
                paths = list(self._assign(index, number, bound, bound.value, paths))
        return paths

    def _assign(
        self, index: int, number: Id, bound: v.Bound, value_id: Id, paths: list[Path]
    ) -> Iterator[Path]:
        choice = self.scope.get(value_id, v.Choice)
        if choice:
            for arm, holds in ((choice.when_true, True), (choice.when_false, False)):
                taken = self._test(index, choice.test, holds, paths)
                yield from self._assign(index, number, bound, arm, taken)
            return
        is_shared = "global:" + bound.name in self.scope.module.facts.index
        for path in paths:
            held = opaque(number if is_shared else value_id)
            if not is_shared and value_id != self._none:
                held = Reader(self.program, self.scope, path.names).held(value_id)
            path = _with(path, bound.name, held)
            is_subject = bound.name == self.name
            yield path.then(Step(Turn.ASSIGNS, index, number)) if is_subject else path

    def _arm(self, index: int, holds: bool, paths: list[Path]) -> list[Path]:
        """The paths that get through one arm of an `if`, or through the body of a `case`."""
        block = "body" if holds else "else"
        if self.holds_use(index) and not any(map(self.holds_use, self.scope.block(index, block))):
            return []
        test = self._statements[index].operands[0]
        return self._block(index, block, self._test(index, test, holds, paths))

    def _match(self, index: int, paths: list[Path]) -> list[Path]:
        ends = []
        for clause in self.scope.block(index, "clauses"):
            if clause == self._goal:
                return self._arrive(self._bind(clause, paths))
            if clause > self._goal:
                break
            ends += self._arm(clause, True, self._bind(clause, paths))
            paths = self._test(clause, self._statements[clause].operands[0], False, paths)
        return [] if self.holds_use(index) else ends + paths

    def _enter(self, index: int, head: Id, holds: bool, paths: list[Path]) -> list[Path]:
        element = self.scope.get(head, v.Element)
        tested = self._test(index, element.iterable if element else head, holds, paths)
        turn = Turn.ENTERS if holds else Turn.PASSES
        return [
            replace(path, steps=(*path.steps[:-1], replace(path.steps[-1], turn=turn)))
            for path in tested
            if holds or path.steps[-1].is_forced
        ]

    def _loop(self, index: int, paths: list[Path]) -> list[Path]:
        statement, scope = self._statements[index], self.scope
        head = statement.operands[0]
        assigned = [
            (number, bound.name)
            for number, bound in scope.each(scope.value_range(index), v.Bound)
            if bound.name in self._tracked
        ]
        self.is_complete &= not assigned
        if index == self._goal:
            return self._arrive(self._bind(index, paths))
        is_inside = any(map(self.holds_use, scope.block(index)))
        if not is_inside and all(name != self.name for _, name in assigned):
            for number, name in assigned:
                paths = [_with(path, name, opaque(number)) for path in paths]
            return self._block(index, "else", paths) if self.holds_use(index) else paths
        mark = len(self._left)
        if statement.kind == "while":
            paths = self._bind(index, paths)
        entered = self._enter(index, head, True, paths)
        ends = self._block(index, "body", self._bind(index, entered))
        if is_inside:
            return []
        ends += self._jumped(mark, "continue")
        broken = self._jumped(mark, "break")
        if statement.kind == "while":
            ends = self._test(index, head, False, ends)
        return broken + self._block(index, "else", ends + self._enter(index, head, False, paths))

    def _jumped(self, mark: int, kind: str) -> list[Path]:
        """Take out the paths that have left by one kind of statement."""
        left = self._left[mark:]
        self._left[mark:] = [pair for pair in left if self._statements[pair[1]].kind != kind]
        return [path for path, index in left if self._statements[index].kind == kind]

    def _guarded(self, index: int, paths: list[Path]) -> list[Path]:
        scope, mark = self.scope, len(self._left)
        ends = self._block(index, "body", paths)
        if any(map(self.holds_use, scope.block(index))):
            return []
        left = self._left[mark:]
        own = [handler for handler in handlers(self.program, scope) if handler.opening == index]
        if any(handler.is_broad for handler in own):
            self._left[mark:] = [pair for pair in left if self._is_jump(pair[1])]
        ends = self._block(index, "else", ends)
        last = scope.block(index, "finally")
        is_in_finally = any(map(self.holds_use, last))
        self.is_complete &= not (own or is_in_finally)
        if self.holds_use(index) and not is_in_finally:
            ends, own = [], [handler for handler in own if self.holds_use(handler.statement)]
        for handler in own:
            failed = self._failed(left, handler.statement, handler)
            if handler.statement == self._goal:
                return self._arrive(failed)
            if not handler.is_suppress:
                clause = handler.statement
                failed = self._block(clause, "body", self._bind(clause, failed))
            ends += failed
        if is_in_finally:
            left = self._left[mark:]
            jumps = [(path, at) for path, at in left if self._is_jump(at)]
            ends += [path.then(Step(Turn.LEAVES, at, handler=index)) for path, at in jumps]
            ends += self._failed(left, index, None)
        return self._block(index, "finally", ends)

    def _is_jump(self, index: int) -> bool:
        return self._statements[index].kind in ("return", "break", "continue")

    def _failed(
        self, left: list[tuple[Path, int]], taker: int, handler: Handler | None
    ) -> list[Path]:
        """Each path once, from the first statement at which it is seen to fail."""
        failed: dict[int, Path] = {}
        verdicts: dict[int, bool] = {}
        for path, index in left:
            if id(path) not in failed and len(failed) < _MAX_PATHS:
                if index not in verdicts:
                    verdicts[index] = can_fail(self.program, self.scope, index, handler)
                if verdicts[index]:
                    failed[id(path)] = path.then(Step(Turn.FAILS, index, handler=taker))
        return list(failed.values())


def paths_in(scope: Scope, value_id: Id) -> Iterator[str]:
    """How each name, attribute chain and constant subscript in an expression is spelled."""
    if path := scope.path(value_id):
        yield path
    for operand in operands(scope.values[value_id]):
        yield from paths_in(scope, operand)


def _with(path: Path, name: str, term: Term) -> Path:
    below = (name + ".", name + "[")
    kept = {other: held for other, held in path.names.items() if not other.startswith(below)}
    return Path(kept | {name: term}, path.facts, path.steps)


def _bounds_by_statement(scope: Scope, end: Id) -> dict[int, list[tuple[Id, v.Bound]]]:
    """The assignments before a value, without those to the variables of comprehensions."""
    body = scope.body
    found: dict[int, list[tuple[Id, v.Bound]]] = {}
    for number, bound in scope.each(range(end), v.Bound):
        own = body.bindings.get(bound.name) or body.outer_writes.get(bound.name, [])
        if bound.value != NONE and (number in own or not bound.name.isidentifier()):
            found.setdefault(scope.statement_of(number), []).append((number, bound))
    return found

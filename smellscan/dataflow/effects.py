"""What code does, itself or through the project's functions: I/O, logging, raising, asserting."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.effects_table import (
    Action,
    Effects,
    Kind,
    action_of,
    spelled_name,
    spellings_of,
)
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import Function

__all__ = ["Action", "Effects", "Kind", "action_of"]

IO = frozenset(
    {Kind.NETWORK, Kind.DATABASE, Kind.FILES, Kind.MAIL, Kind.PROCESS, Kind.QUEUE, Kind.CACHE}
)
CONCERNS = IO | {Kind.TEMPLATE, Kind.IMAGE}
OUTPUT = frozenset({Kind.LOG, Kind.PRINT})
LEAVING = frozenset({Kind.RAISE, Kind.EXIT})
NETWORK = frozenset({Kind.NETWORK})
ASSERTS = frozenset({Kind.ASSERT})
SLEEPS = frozenset({Kind.SLEEP})

_MAX_FUNCTIONS = 60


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


class Effect(Struct, frozen=True):
    """One place where something is done, and the calls that lead there."""

    action: Action
    scope: Scope
    id: Id  # the call; NONE for a `raise` or `assert` statement
    statement: int
    chain: tuple[Step, ...] = ()

    @property
    def kind(self) -> Kind:
        """What is done."""
        return self.action.kind

    @property
    def item(self) -> v.Value | Statement:
        """The call or statement, for `scope.quote` and `scope.contexts`."""
        scope = self.scope
        return scope.values[self.id] if self.id != NONE else scope.body.statements[self.statement]

    @property
    def location(self) -> Location:
        """Where it is done."""
        return self.scope.head(self.item)

    @property
    def start(self) -> Id:
        """The call that leads to it in the scope that was asked about."""
        return self.chain[0].id if self.chain else self.id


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


def effects(
    program: Program, where: Scope | Region, kinds: frozenset[Kind], depth: int = 4
) -> Iterator[Effect]:
    """What may be done of some kinds, nearest first, through at most `depth` calls.

    Callees are resolved only when the iteration gets to them, and each is visited once.
    """
    region = where if isinstance(where, Region) else Region.whole(where)
    yield from _direct(program, region, kinds)
    seen = {region.scope}
    pending: deque[tuple[Step, ...]] = deque()
    if depth:
        pending.extend((step,) for step in steps_in(program, region))
    while pending and len(seen) <= _MAX_FUNCTIONS:
        chain = pending.popleft()
        function = chain[-1].callee
        if function in seen:
            continue
        seen.add(function)
        for one in own_effects(program, function, kinds):
            yield Effect(one.action, function, one.id, one.statement, chain)
        if len(chain) < depth:
            pending.extend((*chain, step) for step in steps(program, function))


def first_effect(
    program: Program, where: Scope | Region, kinds: frozenset[Kind], depth: int = 4
) -> Effect | None:
    """The nearest of `effects`."""
    return next(effects(program, where, kinds, depth), None)


@query(on_cycle=())
def own_effects(program: Program, scope: Scope, kinds: frozenset[Kind]) -> tuple[Effect, ...]:
    """What a scope does without the help of the project's other functions."""
    return tuple(_direct(program, Region.whole(scope), kinds))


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
        keywords = [one.value for _, one in scope.each(call.keywords, v.Keyword)]
        for argument in (*call.args, *keywords):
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


def _direct(program: Program, region: Region, kinds: frozenset[Kind]) -> Iterator[Effect]:
    scope = region.scope
    if not kinds.isdisjoint(LEAVING) or Kind.ASSERT in kinds:
        for index in region.statements:
            for kind in _statement_kinds(scope, scope.body.statements[index]):
                if kind in kinds:
                    yield Effect(Action(kind), scope, NONE, index)
                    break
    names, prefixes = spellings_of(program, kinds)
    for call_id, call in region.calls():
        name = spelled_name(scope, call)
        if name not in names and not name.startswith(prefixes):
            continue
        if action := action_of(program, scope, call_id, kinds):
            yield Effect(action, scope, call_id, scope.statement_of(call_id))


def _statement_kinds(scope: Scope, statement: Statement) -> tuple[Kind, ...]:
    if statement.kind == "assert":
        return (Kind.ASSERT,)
    if statement.kind != "raise":
        return ()
    name = scope.last_name(statement.operands[0])
    if name in ("SystemExit", "Exit"):
        return (Kind.EXIT,)
    return (Kind.ASSERT, Kind.RAISE) if name == "AssertionError" else (Kind.RAISE,)

"""What code does, itself or through the project's functions: I/O, logging, raising, asserting."""

from collections.abc import Iterator
from itertools import islice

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
from smellscan.dataflow.reach import Region, Step, below
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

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


def effects(
    program: Program, where: Scope | Region, kinds: frozenset[Kind], depth: int = 4
) -> Iterator[Effect]:
    """What may be done of some kinds, nearest first, through at most `depth` calls.

    Callees are resolved only when the iteration gets to them, and each is visited once.
    """
    region = where if isinstance(where, Region) else Region.whole(where)
    yield from _direct(program, region, kinds)
    for reached in islice(below(program, region, depth), 1, None):
        for own in own_effects(program, reached.scope, kinds):
            yield Effect(own.action, reached.scope, own.id, own.statement, reached.path)


def first_effect(
    program: Program, where: Scope | Region, kinds: frozenset[Kind], depth: int = 4
) -> Effect | None:
    """The nearest of `effects`."""
    return next(effects(program, where, kinds, depth), None)


@query(on_cycle=())
def own_effects(program: Program, scope: Scope, kinds: frozenset[Kind]) -> tuple[Effect, ...]:
    """What a scope does without the help of the project's other functions."""
    return tuple(_direct(program, Region.whole(scope), kinds))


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

"""Searches backwards from a payment's sum for a price that the request supplied."""

import re
from collections.abc import Iterator
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.knowledge import Regex
from smellscan.dataflow.evaluate import constant
from smellscan.dataflow.sinks import Cleaning
from smellscan.dataflow.trace.model import Move, Step
from smellscan.dataflow.trace.search import Task, Tracer
from smellscan.dataflow.uses import operands
from smellscan.dataflow.writes.parts import ITERATED, Path, attribute
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.moves import moves
from smellscan.rules.security._taint.parameters import parameter_sources
from smellscan.rules.security._taint.secrets import label_of


class Prices(Cleaning, frozen=True):
    """See `rules/knowledge/prices.toml`."""

    table_name: ClassVar[str] = "prices"

    prices: Regex
    amounts: frozenset[str]
    open_sums: Regex
    calls: tuple[str, ...]
    conversions: frozenset[str]


class ClientPrice(Struct, frozen=True):
    """A field of a request, and its way to a payment."""

    name: str
    origin: Origin
    steps: tuple[Step, ...]
    is_open_sum: bool  # it passes through a function that is named for a donation or the like


def client_price(program: Program, scope: Scope, amount: Id) -> ClientPrice | None:
    """The price from a request that a sum is computed from, unless it is checked on the way."""
    search = _Search(program, scope)
    search.trace(scope, [Move(scope, amount)], "")
    return search.found


class _Search(Tracer[str]):
    """The mark is the name of the field that was read last."""

    max_steps = 2_000

    def __init__(self, program: Program, home: Scope) -> None:
        super().__init__(program)
        self._home = home
        self._table = program.knowledge.load(Prices)
        self.found: ClientPrice | None = None

    def visit(self, task: Task[str]) -> None:
        program, scope, value = self._program, task.scope, task.scope.values[task.id]
        if (self.found and not self.found.is_open_sum) or self._is_checked(task):
            return
        if not task.path and type(value) is not v.Bound:
            task = replace(task, mark=label_of(scope, task.id) or task.mark)
        found: tuple[Move, ...] | Origin
        if type(value) is not v.Param:
            found = tuple(self._as_number(scope, task.id, task.path))
            found = found or moves(program, Prices, scope, task.id, task.path)
        elif self.answer(task):
            return
        else:
            sources = parameter_sources(program, scope, task.id, task.path)
            is_entry = sources.origin and sources.origin.kind != "parameter"
            found = sources.origin if sources.origin and is_entry else sources.moves
        if not isinstance(found, Origin):
            for move in found:
                self.follow(task, move)
        elif found.kind == "request" and re.search(self._table.prices, task.mark):
            scopes = (self._home, scope, *(step.scope for step in task.steps()))
            is_open_sum = any(re.search(self._table.open_sums, each.name) for each in scopes)
            self.found = ClientPrice(task.mark, found, task.steps(), is_open_sum)

    def _as_number(self, scope: Scope, value_id: Id, path: Path) -> Iterator[Move]:
        """The moves that matter for a number, where those for text would stop."""
        value, name = scope.values[value_id], scope.last_name(value_id)
        if type(value) is v.Binary and not path:
            yield from (Move(scope, value.left), Move(scope, value.right))
        elif type(value) is v.Attr and re.search(self._table.prices, name):
            yield Move(scope, value.base, (attribute(name), *path))
        elif type(value) is v.Call and name in self._table.conversions and value.args:
            func = scope.get(value.func, v.Attr)
            given = func.base if func and name == "quantize" else value.args[0]
            yield Move(scope, given, (ITERATED,) if name == "sum" else ())

    def _is_checked(self, task: Task[str]) -> bool:
        """Whether a value is compared with something that the server worked out, or validated."""
        scope = task.scope
        spelled = scope.path(task.id) if not task.path else ""
        for other_id, other in enumerate(scope.values if spelled else ()):
            name = scope.last_name(other_id) if type(other) is v.Call else ""
            is_check = re.search(self._table.sanitizer_words, name) or (
                type(other) is v.Compare and not _is_bound(self._program, scope, other)
            )
            if is_check and _mentions(scope, other_id, spelled):
                return True
        return False


def _is_bound(program: Program, scope: Scope, compare: v.Compare) -> bool:
    """Whether a comparison is with a fixed number, as `price > 0`, and is not of a difference."""
    known = [constant(program, scope, operand) for operand in compare.operands]
    is_fixed = any(each is not ... and not isinstance(each, tuple) for each in known)
    return is_fixed and "abs" not in map(scope.last_name, compare.operands)


def _mentions(scope: Scope, value_id: Id, spelled: str) -> bool:
    path, parts = scope.path(value_id), operands(scope.values[value_id])
    return path == spelled if path else any(_mentions(scope, part, spelled) for part in parts)

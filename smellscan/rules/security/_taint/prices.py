"""Searches backwards from a payment's sum for a price that the request supplied."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from msgspec import Struct

from smellscan.core.knowledge import Regex
from smellscan.dataflow.constants import constant
from smellscan.dataflow.trace.model import Move, Step
from smellscan.dataflow.trace.search import Task, Tracer
from smellscan.dataflow.writes.parts import ITERATED, Path, attribute
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.security._taint.model import Origin
from smellscan.rules.security._taint.moves import moves
from smellscan.rules.security._taint.parameters import parameter_sources
from smellscan.rules.security._taint.secrets import label_of
from smellscan.rules.security._taint.tables import Cleaning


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


def client_price(program: Program, scope: Scope, amount: Id) -> ClientPrice | None:
    """The price from a request that a sum is computed from, unless it is checked on the way."""
    search = _Search(program)
    search.trace(scope, [Move(scope, amount)], "")
    return search.found


class _Search(Tracer[str]):
    """The mark is the name of the field that was read last."""

    max_steps = 2_000

    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program = program
        self._table = program.knowledge.load(Prices)
        self.found: ClientPrice | None = None

    def visit(self, task: Task[str]) -> None:
        program, scope, value = self._program, task.scope, task.scope.values[task.id]
        if self.found or re.search(self._table.open_sums, scope.name) or self._is_checked(task):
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
            self.found = ClientPrice(task.mark, found, task.steps())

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
            operands: list[Id] = []
            if type(other) is v.Compare:
                known = [constant(self._program, scope, one) for one in other.operands]
                is_bound = all(one is ... or not isinstance(one, tuple) for one in known) and any(
                    one is not ... for one in known
                )
                is_difference = any(scope.last_name(one) == "abs" for one in other.operands)
                operands = other.operands if is_difference or not is_bound else []
            elif type(other) is v.Call and re.search(
                self._table.sanitizer_words, scope.last_name(other_id)
            ):
                operands = other.args
            if any(_mentions(scope, one, spelled) for one in operands):
                return True
        return False


def _mentions(scope: Scope, value_id: Id, spelled: str) -> bool:
    value = scope.values[value_id] if value_id != NONE else None
    if type(value) is v.Call:
        return any(_mentions(scope, one, spelled) for one in value.args)
    if type(value) is v.Binary:
        return _mentions(scope, value.left, spelled) or _mentions(scope, value.right, spelled)
    return scope.path(value_id) == spelled

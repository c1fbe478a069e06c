"""What an `except` clause or a `suppress` block covers, and what it does with a failure."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.catching import BROAD, exception_names
from smellscan.dataflow.effects import LEAVING, OUTPUT, Effect, Kind, Region, first_effect
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_DEPTH = 3
_READS_EXCEPTION = frozenset({"exc_info", "format_exc", "exception", "format_exception", "locals"})


class Catch(Struct, frozen=True):
    """An `except` clause, or `with suppress(...)`."""

    scope: Scope
    statement: int  # the clause, or the `with`
    names: frozenset[str]  # the last name of each exception class; "BaseException" if bare

    @property
    def clause(self) -> Statement:
        """The clause, or the `with`."""
        return self.scope.body.statements[self.statement]

    @property
    def is_suppress(self) -> bool:
        """Whether it is a `with`."""
        return self.clause.kind == "with"

    @property
    def is_broad(self) -> bool:
        """Whether it catches Exception, BaseException or everything."""
        return not self.names.isdisjoint(BROAD)

    @property
    def opening(self) -> int:
        """The `try` or the `with`."""
        return self.statement if self.is_suppress else self.clause.parent

    @property
    def location(self) -> Location:
        """The first line of the clause."""
        return self.scope.head(self.clause)

    @property
    def covered(self) -> Region:
        """The statements whose failure it catches, nested ones included."""
        return _block(self.scope, self.opening)

    @property
    def body(self) -> Region:
        """What runs after a failure; nothing, for `suppress`."""
        if self.is_suppress:
            return Region(self.scope, range(0))
        return _block(self.scope, self.statement)

    @property
    def returns(self) -> list[Statement]:
        """Its `return` statements. The operand of a bare one is NONE."""
        return [one for one in self.body.each_statement() if one.kind == "return"]

    @property
    def falls_through(self) -> bool:
        """Whether its last statement lets the code after the `try` run."""
        block = [] if self.is_suppress else self.scope.block(self.statement)
        last = self.scope.body.statements[block[-1]].kind if block else ""
        return last not in ("return", "raise", "continue", "break")

    def exception_uses(self) -> list[Id]:
        """The reads of the name after `as`, and calls such as `sys.exc_info()`."""
        scope, body = self.scope, self.body
        names = {
            value.name
            for one in scope.value_range(self.statement)
            if type(value := scope.values[one]) is v.Bound and scope.get(value.value, v.Caught)
        }
        return [one for one in body.values if _is_use(scope, one, names)]


def catches(scope: Scope) -> Iterator[Catch]:
    """The handlers of a scope, in source order."""
    if len(scope.body.contexts) == 1:  # nothing is inside any block
        return
    for index, statement in enumerate(scope.body.statements):
        if statement.kind == "except":
            yield Catch(scope, index, exception_names(scope, statement.operands[0]))
        elif statement.kind == "with" and "call:suppress" in scope.module.facts.index:
            for _, entered in scope.each(statement.operands, v.Entered):
                call = scope.get(entered.manager, v.Call)
                if call and scope.last_name(call.func) == "suppress":
                    names = (name for one in call.args for name in exception_names(scope, one))
                    yield Catch(scope, index, frozenset(names))


def leaves(program: Program, catch: Catch) -> Effect | None:
    """Where the handler, or something that it calls, may raise or exit."""
    return first_effect(program, catch.body, LEAVING, _DEPTH - 1)


def swallows(program: Program, catch: Catch) -> bool:
    """Whether a failure leaves no trace: not raised, logged, asserted on or looked at."""
    traces = LEAVING | OUTPUT | {Kind.ASSERT}
    return not catch.exception_uses() and not first_effect(program, catch.body, traces, _DEPTH)


def _block(scope: Scope, parent: int) -> Region:
    block = scope.block(parent)
    return Region.run(scope, block[0], block[-1]) if block else Region(scope, range(0))


def _is_use(scope: Scope, value_id: Id, names: set[str]) -> bool:
    value = scope.values[value_id] if value_id != NONE else None
    if type(value) is v.Defined:
        inner = (one for child in scope.children[value.index].walk() for one in child.values)
        return any(type(one) is v.Outer and one.name in names for one in inner)
    if type(value) is v.Call:
        return scope.last_name(value_id) in _READS_EXCEPTION
    return type(value) is v.Local and value.name in names

"""Handlers: the classes that each catches, what it covers, and what it does with a failure."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.core.location import Location
from smellscan.dataflow.effects import LEAVING, OUTPUT, Effect, Kind, first_effect
from smellscan.dataflow.effects_table import spelled_name
from smellscan.dataflow.reach import Region
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import models_in_use
from smellscan.program.names.loading import is_deferred
from smellscan.program.names.resolution import (
    Binding,
    Symbols,
    Unresolved,
    library_class,
    reference_symbols,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import Ancestor, ancestry
from smellscan.program.types.members import declaring

BROAD = frozenset({"Exception", "BaseException"})
_DEPTH = 3
_MAX_STEPS = 200
_READS_EXCEPTION = frozenset({"exc_info", "format_exc", "exception", "format_exception", "locals"})


class ExceptionClass(Struct, frozen=True):
    """A class, by full names. One that cannot be traced has only the name that the code spells."""

    full_name: str
    bases: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Its last name, where it is defined."""
        return self.full_name.rpartition(".")[2]


class Handler(Struct, frozen=True):
    """An `except` clause, or a `with` that catches: `suppress(...)`, or a test's expectation."""

    program: Program
    scope: Scope
    statement: int  # the clause, or the `with`
    types: tuple[Id, ...]  # the expressions that name its classes
    is_expectation: bool = False  # a test that wants the exception

    @property
    def classes(self) -> tuple[ExceptionClass, ...]:
        """What it catches. Resolving that may load a library, so ask cheaper questions first."""
        return tuple(
            cls for part in self.types for cls in exception_classes(self.program, self.scope, part)
        )

    @property
    def names(self) -> frozenset[str]:
        """The last name of each class; "BaseException" if the clause is bare."""
        return frozenset(cls.name for cls in self.classes)

    def takes(self, raised: ExceptionClass) -> bool:
        """Whether it names a class, or a base of that."""
        return any(cls.full_name in (raised.full_name, *raised.bases) for cls in self.classes)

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


def handlers(program: Program, scope: Scope) -> Iterator[Handler]:
    """The `except` clauses and `suppress` blocks of a scope, in source order."""
    if len(scope.body.contexts) == 1:  # nothing is inside any block
        return
    for index, statement in enumerate(scope.body.statements):
        if statement.kind == "except":
            yield Handler(program, scope, index, (statement.operands[0],))
        elif statement.kind == "with":
            for _, entered in scope.each(statement.operands, v.Entered):
                yield from _suppression(program, scope, index, entered.manager)


def handlers_around(program: Program, scope: Scope, item: v.Value | Statement) -> Iterator[Handler]:
    """The handlers in this scope that an exception raised here would meet, in order."""
    if type(item) is v.Imported and is_deferred(program, item):
        return
    for context in scope.contexts(item):
        if context.kind is Within.TRY:
            for clause in scope.block(context.statement, "clauses"):
                types = scope.body.statements[clause].operands[0]
                yield Handler(program, scope, clause, (types,))
        elif context.kind is Within.WITH:
            yield from _suppression(program, scope, context.statement, context.value)
            call = scope.get(context.value, v.Call)
            if call and _expects_failure(program, scope, call):
                expected = tuple(call.args[:1])
                yield Handler(program, scope, context.statement, expected, is_expectation=True)


@query(on_cycle=())
def exception_classes(program: Program, scope: Scope, types: Id) -> tuple[ExceptionClass, ...]:
    """The classes that an expression names, through tuples, constants, imports and aliases."""
    if types == NONE:
        return (builtin_exception(program, "BaseException"),)
    found: list[ExceptionClass] = []
    places = [(scope, types)]
    for holder, value_id in places:
        inner = [(holder, part) for part in _parts(holder, value_id)]
        symbols = () if inner else _symbols(program, holder, value_id)
        for symbol in symbols:
            if type(symbol) is Binding and (cls := symbol.defined) and cls.kind == "class":
                found.append(_described(program, cls))
            elif type(symbol) is Binding and symbol.bound and symbol.bound.value != NONE:
                inner.append((symbol.scope, symbol.bound.value))
            else:
                traced = symbol.name if type(symbol) is Unresolved else ""
                found.append(ExceptionClass(traced or holder.last_name(value_id)))
        if not inner and not symbols:
            found.append(ExceptionClass(holder.last_name(value_id)))
        if len(places) < _MAX_STEPS:
            places += [place for place in inner if place not in places]
    return tuple(dict.fromkeys(found))


def builtin_exception(program: Program, name: str) -> ExceptionClass:
    """A class such as "KeyError"."""
    cls = library_class(program, "builtins." + name)
    return _described(program, cls) if cls else ExceptionClass(name)


def is_anticipated(program: Program, scope: Scope, item: v.Value, *exceptions: str) -> bool:
    """Whether a test expects a failure here, or a handler is meant for one of some built-in ones.

    A broad handler is meant for none: it hides a mistake as readily as anything else.
    """
    raised = [builtin_exception(program, name) for name in exceptions]
    meant = {name for cls in raised for name in (cls.full_name, *cls.bases)}
    return _is_passed_to_expectation(program, scope) or any(
        handler.is_expectation
        or any(cls.full_name in meant and cls.name not in BROAD for cls in handler.classes)
        for inner, place in scope.outwards(item, through_functions=False)
        for handler in handlers_around(program, inner, place)
    )


def hiding_handler(program: Program, scope: Scope, item: v.Value) -> Statement | None:
    """The broad handler that would catch a failure here and not raise again."""
    statements = scope.body.statements
    for handler in handlers_around(program, scope, item):
        if handler.is_broad:
            clause = statements[handler.statement]
            inside = statements[handler.statement + 1 : clause.end]
            raises = clause.kind == "except" and any(one.kind == "raise" for one in inside)
            return None if raises else clause
    return None


def leaves(program: Program, handler: Handler) -> Effect | None:
    """Where the handler, or something that it calls, may raise or exit."""
    return first_effect(program, handler.body, LEAVING, _DEPTH - 1)


def swallows(program: Program, handler: Handler) -> bool:
    """Whether a failure leaves no trace: not raised, logged, asserted on or looked at."""
    traces = LEAVING | OUTPUT | {Kind.ASSERT}
    return not handler.exception_uses() and not first_effect(program, handler.body, traces, _DEPTH)


def _parts(scope: Scope, value_id: Id) -> list[Id]:
    """What a tuple of classes is put together from."""
    match scope.values[value_id]:
        case v.Display(items=items):
            return items
        case v.Starred(value=inner):
            return [inner]
        case (
            v.Binary(op="+", left=first, right=second)
            | v.Choice(when_true=first, when_false=second)
        ):
            return [first, second]
        case v.Call(func=func, args=[inner]) if scope.path(func) == "tuple":
            return [inner]
    return []


def _symbols(program: Program, scope: Scope, value_id: Id) -> Symbols:
    member = scope.get(value_id, v.Attr)
    method = scope.method_of_self(member.base) if member else None
    if member and method and method.owner:
        return declaring(program, ancestry(program, method.owner), member.name)[1]
    return reference_symbols(program, scope, value_id)


def _described(program: Program, cls: Scope) -> ExceptionClass:
    own, *bases = map(_full_name, ancestry(program, cls))
    return ExceptionClass(own or cls.full_name, tuple(filter(None, bases)))


def _full_name(cls: Ancestor) -> str:
    return cls.full_name if isinstance(cls, Scope) else cls.name


def _suppression(program: Program, scope: Scope, statement: int, manager: Id) -> Iterator[Handler]:
    call = scope.get(manager, v.Call)
    is_spelled_so = call and spelled_name(scope, call) == "suppress"
    if call and is_spelled_so and "contextlib.suppress" in dotted_names(program, scope, manager):
        yield Handler(program, scope, statement, tuple(call.args))


def _expects_failure(program: Program, scope: Scope, call: v.Call) -> bool:
    return any(model.expects_failure(program, scope, call) for model in models_in_use(program))


def _is_passed_to_expectation(program: Program, scope: Scope) -> bool:
    """As the lambda is in `assertRaises(KeyError, lambda: ...)`."""
    if not scope.module.is_test or scope.parent is None:
        return False
    outer = scope.outer
    return any(
        scope.header.value in map(outer.origin, call.args)
        and _expects_failure(program, outer, call)
        for _, call in outer.calls()
    )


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

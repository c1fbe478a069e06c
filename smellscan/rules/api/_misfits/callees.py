"""What a project's function does to a parameter, on every path or on some."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from operator import attrgetter
from typing import NamedTuple

from smellscan.dataflow.conditions import parts_of_test
from smellscan.dataflow.exceptions import handlers_around, is_anticipated
from smellscan.dataflow.uses import operands
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callees
from smellscan.program.calls.callsites import CallSite
from smellscan.program.calls.signatures import VARIADIC
from smellscan.program.names.resolution import defined_scopes, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.decorators import combined_effect
from smellscan.program.types.inference import evaluators, type_of
from smellscan.program.types.model import ClassValue, Function, Type
from smellscan.program.types.stores import self_stores
from smellscan.rules.api._misfits.demands import Demand, demands
from smellscan.rules.api._misfits.needs import Need

_MAX_DEPTH = 4
_PROBE_SIZE = 2  # a `try` of so few statements is there for them


class Use(NamedTuple):
    """A need that a call cannot avoid, and the way to it: calls that hand on, then the use."""

    steps: tuple[tuple[Scope, Demand], ...]
    is_direct: bool  # no test, and no handler, stands on the way
    needs_truth: bool  # a false value may avoid it

    @property
    def need(self) -> Need:
        """What the last step needs."""
        return self.steps[-1][1].need


def is_in_project(callee: Type) -> bool:
    """Whether all that may be called are the project's functions and classes."""
    for atom in callee:
        if not (
            (type(atom) is Function and atom.scopes[-1].module.in_project)
            or (type(atom) is ClassValue and atom.cls.module.in_project)
        ):
            return False
    return True


def entered_by(program: Program, scope: Scope, call_id: Id) -> list[CallSite]:
    """The project's functions that get a call's arguments as they are; none if others may."""
    call = scope.values[call_id]
    if type(call) is not v.Call or not is_in_project(type_of(program, scope, call.func)):
        return []
    sites = []
    for site in callees(program, scope, call_id):
        function: Scope | None = site.callee
        if not combined_effect(evaluators(program)[0], site.callee).keeps_identity:
            function = wrapper_of(program, site.callee, 0)
        if function is None or function.kind != "function" or not function.module.in_project:
            return []
        sites.append(CallSite(scope, call_id, function, site.implicit))
    return sites


def wrapper_of(program: Program, function: Scope, position: int) -> Scope | None:
    """The closure that one of a function's decorators puts in its place."""
    outer, decorator = function.outer, function.header.decorators[position]
    call = outer.get(decorator, v.Call)
    found = defined_scopes(reference_symbols(program, outer, call.func if call else decorator))
    for _ in range(2 if call else 1):
        if len(found) != 1 or found[0].kind != "function" or not found[0].module.in_project:
            return None
        maker = found[0]
        returned = dict.fromkeys(map(maker.origin, maker.body.returns))
        found = [maker.children[made.index] for _, made in maker.each([*returned], v.Defined)]
    is_plain = len(found) == 1 and set(found[0].decorator_names) <= {"wraps"}
    return found[0] if is_plain and found[0].kind == "function" else None


@query(on_cycle=())
def uses_of(program: Program, function: Scope, number: int) -> tuple[Use, ...]:
    """The needs that no path through a function avoids, unless the parameter is None."""
    reads = _reads_of(function, number)
    by_need: dict[Need, list[Use]] = {}
    for use in _candidates(program, function, reads, uses_of) if reads else ():
        if not _is_foreseen(program, function, use, reads):
            by_need.setdefault(use.need, []).append(use)
    found = (_Paths(function, reads).unavoidable(uses) for uses in by_need.values())
    return tuple(filter(None, found))


@query(on_cycle=())
def avoidable_uses_of(program: Program, function: Scope, number: int) -> tuple[Use, ...]:
    """The needs that some path has, also in the methods that read it from a field."""
    reads = _reads_of(function, number)
    holders = [(function, reads), *_field_readers(program, function, reads)]
    if any(_asks_class(holder, held) for holder, held in holders):
        return ()
    by_need: dict[Need, Use] = {}
    for holder, held in holders:
        for use in _candidates(program, holder, held, avoidable_uses_of) if held else ():
            if not _is_foreseen(program, holder, use, held):
                by_need.setdefault(use.need, use._replace(is_direct=False))
    return tuple(by_need.values())


def _reads_of(function: Scope, number: int) -> set[Id]:
    parameter = function.header.parameters[number]
    if parameter.kind in VARIADIC or "global:" + parameter.name in function.module.facts.index:
        return set()
    return {
        at
        for at, value in function.every(v.Local)
        if value.name == parameter.name and function.reaching(value.value) == [number]
    }


def _field_readers(
    program: Program, function: Scope, reads: set[Id]
) -> Iterator[tuple[Scope, set[Id]]]:
    """Where a constructor alone fills a field from a parameter, each method's reads of that."""
    cls = function.owner if function.name == "__init__" else None
    for store in function.body.stores if cls else ():
        fallback = function.get(store.value, v.Logical)
        given = fallback.operands[0] if fallback and fallback.op == "or" else store.value
        name = function.own_member(store.target) if given in reads else ""
        if not (cls and name) or name in cls.body.bindings:
            continue
        if len(self_stores(program, cls, name)) == 1:
            for method in cls.children:
                own = method.each(method.body.reads, v.Attr)
                yield method, {at for at, _ in own if method.own_member(at) == name}


def _asks_class(function: Scope, reads: set[Id]) -> bool:
    """Whether a function expects values of several kinds, whatever it declares."""
    probes = function.calls_named("isinstance", "hasattr", "getattr", "type", "callable")
    return any(not reads.isdisjoint(call.args[:1]) for _, call in probes)


def _candidates(
    program: Program,
    function: Scope,
    reads: set[Id],
    further: Callable[[Program, Scope, int], tuple[Use, ...]],
) -> Iterator[Use]:
    calls = [
        (at, call, type_of(program, function, call.func))
        for at, call in function.calls()
        if call.func in reads
    ]
    own = list(demands(program, function, reads.__contains__, calls))
    for at, read in function.each(function.body.reads, v.Attr):
        if read.base in reads and not read.name.startswith("__"):
            need = Need(f"has no `{read.name}`", attribute=read.name, raises="AttributeError")
            own.append(Demand(at, read.base, need))
    yield from (
        Use(((function, demand),), True, False) for demand in sorted(own, key=attrgetter("at"))
    )
    for at, call in function.calls():
        is_handed = not reads.isdisjoint(function.arguments(call) if call.keywords else call.args)
        sites = entered_by(program, function, at) if is_handed else []
        if len(sites) != 1:
            continue
        for number, argument in sites[0].match().passed:
            for use in further(program, sites[0].callee, number) if argument in reads else ():
                if len(use.steps) < _MAX_DEPTH:
                    step = function, Demand(at, argument, use.need)
                    yield use._replace(steps=(step, *use.steps))


def _is_foreseen(program: Program, function: Scope, use: Use, reads: set[Id]) -> bool:
    """Whether a test of the parameter, or a handler, is there for values of another kind."""
    read = function.values[use.steps[0][1].operand]
    if _is_sorted_out(function, read, reads):
        return True
    if not any(context.kind in (Within.TRY, Within.WITH) for context in function.contexts(read)):
        return False
    return is_anticipated(program, function, read, use.need.raises) or any(
        len(handler.covered.statements) <= _PROBE_SIZE
        or not reads.isdisjoint(function.value_range(handler.statement))
        for handler in handlers_around(program, function, read)
        if handler.is_broad
    )


def _is_sorted_out(function: Scope, item: v.Value | Statement, reads: set[Id]) -> bool:
    """Whether a test around a place passes the parameter on, compares it, or asks its class."""
    return any(
        function.last_name(part) == "__class__"
        or (
            type(value := function.values[part]) not in (v.Attr, v.Subscript, v.Logical)
            and not reads.isdisjoint(operands(value))
            and _outcome(function, part, reads) is None
        )
        for test, _ in function.tests(item)
        for part in parts_of_test(function, function.origin(test))
    )


def _outcome(function: Scope, test: Id, reads: set[Id]) -> bool | None:
    """What a test comes to for a parameter that is true, and so is not None."""
    value = function.values[test]
    if type(value) is v.Unary and value.op == "not":
        inner = _outcome(function, value.operand, reads)
        return None if inner is None else not inner
    if type(value) is v.Compare and value.ops[0] in ("is", "is not") and value.operands[0] in reads:
        other = function.get(value.operands[1], v.Const)
        return value.ops[0] == "is not" if other and other.value is None else None
    return True if test in reads else None


class _End(Enum):
    USES = auto()  # or raises
    LEAVES = auto()
    GOES_ON = auto()


class _Paths:
    """Follows every path through a function, for uses that have one need."""

    def __init__(self, function: Scope, reads: set[Id]) -> None:
        self._function = function
        self._reads = reads
        self._using: dict[int, Use] = {}
        self._met: list[Use] = []
        self._needs_truth = False

    def unavoidable(self, uses: Sequence[Use]) -> Use | None:
        function = self._function
        for use in reversed(uses):
            operand = use.steps[0][1].operand
            index = function.statement_of(operand)
            around = list(function.contexts(function.values[operand]))
            depth = len(list(function.contexts(function.body.statements[index])))
            if all(
                context.kind is Within.TEST and self._decide(context.value) is context.holds
                for context in around[: len(around) - depth]
            ):
                self._using[index] = use
        if not self._using or self._follow(NONE, "body") is not _End.USES or not self._met:
            return None
        first = self._met[0]
        is_direct = all(
            context.kind is Within.WITH
            or (
                context.kind in (Within.TEST, Within.PASSED)
                and self._decide(context.value) is context.holds
            )
            for context in function.contexts(function.values[first.steps[0][1].operand])
        )
        needs_truth = first.needs_truth or self._needs_truth
        return Use(first.steps, first.is_direct and is_direct, needs_truth)

    def _decide(self, test: Id) -> bool | None:
        outcome = _outcome(self._function, test, self._reads)
        if outcome is not None and self._function.get(test, v.Compare) is None:
            self._needs_truth = True
        return outcome

    def _follow(self, parent: int, block: str) -> _End:
        statements = self._function.body.statements
        for index in self._function.block(parent, block):
            statement = statements[index]
            if index in self._using:
                self._met.append(self._using[index])
                return _End.USES
            if statement.kind == "raise":
                is_refusal = _is_sorted_out(self._function, statement, self._reads)
                return _End.LEAVES if is_refusal else _End.USES
            if statement.kind == "if":
                taken = self._decide(statement.operands[0])
                arms = ("body", "else") if taken is None else ("body" if taken else "else",)
                ends = {self._follow(index, arm) for arm in arms}
                if ends == {_End.USES} or _End.LEAVES in ends:
                    return _End.LEAVES if _End.LEAVES in ends else _End.USES
            elif statement.kind in ("try", "with") and self._is_passed_through(index):
                return _End.USES
            elif any(inner.kind == "return" for inner in statements[index : statement.end]):
                return _End.LEAVES
        return _End.GOES_ON

    def _is_passed_through(self, index: int) -> bool:
        """Whether a `try` or a `with` must use it. What only raises in there may be caught."""
        inside = self._function.body.statements[index : self._function.body.statements[index].end]
        met = len(self._met)
        is_using = self._follow(index, "body") is _End.USES and len(self._met) > met
        return is_using and not any(
            statement.kind == "raise" and statement.line < self._line(self._met[-1])
            for statement in inside
        )

    def _line(self, use: Use) -> int:
        return self._function.values[use.steps[0][1].operand].line

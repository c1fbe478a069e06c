"""A datetime with a time zone and one without, subtracted or ordered."""

from collections.abc import Iterator
from itertools import pairwise

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions import can_run
from smellscan.dataflow.exceptions import is_anticipated
from smellscan.dataflow.trace.model import told
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence
from smellscan.rules.units._zones import Origin, TimeZones, Zone, maker_names, moment_of

_OPPOSITE = {Zone.NAIVE: Zone.AWARE, Zone.AWARE: Zone.NAIVE}
_ORDERINGS = ("<", "<=", ">", ">=")
_MAX_STEPS = 5


class Spared(Reason):
    """See the rule's page."""

    NORMALISED = "normalised"
    ANTICIPATED = "anticipated"


class NaiveAwareMix(ProgramRule):
    """Traces the operands of each subtraction and ordering of which one looks like a datetime."""

    name = "naive-aware-mix"
    family = "units"
    level = Level.ERROR
    checks_tests = False
    tables = (TimeZones,)

    def check_scope(self, scope: Scope, program: Program) -> Iterator[Finding | Exemption]:
        """Check each operation in which one side is settled, and the other may differ."""
        causes: set[tuple[Evidence, ...]] = set()  # each pair of origins is reported once
        for at, left, right in _operations(scope):
            verdicts = (
                self._judged(program, scope, at, anchor, other)
                for anchor, other in ((left, right), (right, left))
                if _looks_timely(program, scope, anchor, _MAX_STEPS)
            )
            verdict = next(filter(None, verdicts), None)
            if isinstance(verdict, Exemption):
                yield verdict
            elif verdict and verdict.evidence not in causes:
                causes.add(verdict.evidence)
                yield verdict

    def _judged(
        self, program: Program, scope: Scope, at: Id, anchor: Id, other: Id
    ) -> Finding | Exemption | None:
        settled = moment_of(program, scope, anchor, if_settled=True)
        if settled.zone not in _OPPOSITE:
            return None
        moment, value = moment_of(program, scope, other), scope.values[at]
        opposite = _OPPOSITE[settled.zone]
        witness = next(
            (
                origin
                for origin in moment.origins
                if origin.zone is opposite and not _stands_in(origin, scope, anchor)
            ),
            None,
        )
        if witness is None or not can_run(program, scope, at):
            is_spared = moment.is_normalised
            return self.exempt(Spared.NORMALISED, scope.head(at)) if is_spared else None
        if is_anticipated(program, scope, value, "TypeError"):
            return self.exempt(Spared.ANTICIPATED, scope.head(at))
        is_always = moment.zone is opposite
        # A row holds what it was assigned until it is loaded again.
        is_loaded = any(origin.column for origin in (*settled.origins, *moment.origins))
        is_sure = is_always and settled.is_local and moment.is_local and not is_loaded
        action = "subtracting" if type(value) is v.Binary else "ordering"
        return self.finding(
            f"`{scope.quote(anchor, 40)}` is {settled.zone} and `{scope.quote(other, 40)}` "
            f"{'is' if is_always else 'may be'} {opposite}, so {action} them raises TypeError",
            scope.head(at),
            level=Level.ERROR if is_sure else Level.WARNING,
            evidence=[
                _explained(settled.origins[0]),
                _explained(witness),
                *handler_evidence(program, scope, value),
            ],
            trace=told(witness.source.steps),
            help="give the naive one its zone where it is made or loaded",
        )


def _operations(scope: Scope) -> Iterator[tuple[Id, Id, Id]]:
    """Each subtraction and ordering without a literal, and its two operands."""
    values = scope.values
    for at, value in scope.every(v.Binary, v.Compare):
        if type(value) is v.Binary and value.op == "-":
            pairs = [(value.left, value.right)]
        elif type(value) is v.Compare:
            every = zip(value.ops, pairwise(value.operands), strict=True)
            pairs = [pair for op, pair in every if op in _ORDERINGS]
        else:
            continue
        for left, right in pairs:
            if type(values[left]) is not v.Const and type(values[right]) is not v.Const:
                yield at, left, right


def _looks_timely(program: Program, scope: Scope, value_id: Id, steps: int) -> bool:
    """A filter that resolves nothing: whether a value is spelled as if it were a datetime."""
    value = scope.get(value_id, v.Value) if steps else None
    parts: list[Id] = []
    if type(value) is v.Call:
        name, method = scope.last_name(value_id), scope.get(value.func, v.Attr)
        if name == "replace":
            return bool(value.keywords)
        return (
            name in maker_names(program) and (method is not None or name not in ("min", "max"))
        ) or _is_clock(program, name)
    if type(value) is v.Param:
        annotation = scope.header.parameters[value.index].annotation
        return annotation != NONE and "datetime" in scope.outer.source(annotation)
    if type(value) is v.Local:
        parts = scope.reaching(value.value)
    elif type(value) is v.Bound or type(value) is v.Tested:
        parts = [value.value]
    elif type(value) is v.Binary and value.op in ("+", "-"):
        parts = [value.left]
    elif type(value) is v.Logical:
        parts = value.operands
    elif type(value) is v.Attr:
        parts = [value.refined]
    elif type(value) is v.Outer:
        holders = (holder for holder, _ in scope.outwards(value, through_functions=True))
        return any(
            _looks_timely(program, holder, binding, steps - 1)
            for holder in holders
            for binding in holder.body.bindings.get(value.name, ())
        )
    is_step = not isinstance(value, (v.Bound, v.Tested))
    return any(_looks_timely(program, scope, part, steps - is_step) for part in parts)


@query(on_cycle=False)
def _is_clock(program: Program, name: str) -> bool:
    """Whether a function of this name, such as `utc_now`, returns what makes a datetime."""
    functions = program.project.scopes_with("def:" + name)
    makers = maker_names(program) - {"min", "max"} | {"replace"}
    return any(
        function.last_name(function.origin(result)) in makers
        for function in functions
        for result in function.body.returns
    )


def _stands_in(origin: Origin, scope: Scope, anchor: Id) -> bool:
    """Whether it is the fallback for a missing clock, and the other side reads that clock."""
    call = scope.get(scope.origin(anchor), v.Call)
    method = scope.get(call.func, v.Attr) if call else None
    clock, giver = scope.path(method.base) if method else "", origin.source.scope
    tests = giver.tests(giver.values[origin.source.id])
    return bool(clock) and any(not holds and giver.path(test) == clock for test, holds in tests)


def _explained(origin: Origin) -> Evidence:
    scope, at = origin.source.scope, origin.source.id
    if origin.column:
        text = f"`{scope.quote(at)}` is loaded from this column, which gives {origin.zone} values"
        return Evidence(text, origin.column.location)
    return Evidence(f"`{scope.quote(at)}` is {origin.zone}", scope.head(at))

"""A local that a feasible path leaves unbound."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions.paths import Path, Search, Step, Turn
from smellscan.dataflow.conditions.witness import (
    Doubt,
    Turns,
    Witness,
    find_witness,
    follows_handled_failure,
    has_fallback,
    is_guarded_after,
    overlap,
    skips,
)
from smellscan.dataflow.exceptions import exception_classes, hiding_handler
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.frameworks.entry_points import routes_of
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.api._callers import is_taken_by_a_caller
from smellscan.rules.api._calls.excuses import CallExcuse, is_probed
from smellscan.rules.api._none.repeats import is_found_by_decorator
from smellscan.rules.api._none.uses import checks_in, exposed
from smellscan.rules.api._unbound import LISTING_NAMES, is_bound_by_closure, local_fault
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence

_MERGES = frozenset({v.OneOf, v.Choice, v.Tested})
_MAX_READS = 6  # of one name


class Spared(Reason):
    BEST_EFFORT = "best-effort"
    DEFENSIVE_TEST = "defensive-test"
    FOUND_BEFORE = "found-before"
    NO_CALLER = "no-caller-takes-it"


class MaybeUnbound(ProgramRule):
    name = "maybe-unbound"
    family = "api"
    level = Level.WARNING
    checks_tests = False

    def check_scope(self, scope: Scope, program: Program) -> Iterable[Finding | Exemption]:
        # A test's data are fixed, so each run of it takes the same path.
        if scope.kind == "function" and len(scope.body.contexts) > 1:
            reported: set[tuple[int, ...]] = set()
            for reads in _suspects(scope).values():
                yield from self._check_name(program, scope, reads[:_MAX_READS], reported)

    def _check_name(
        self,
        program: Program,
        scope: Scope,
        reads: list[tuple[Id, v.Local]],
        reported: set[tuple[int, ...]],
    ) -> Iterator[Finding | Exemption]:
        """Report the first read that fails. The names that one branch skips are one mistake."""
        earlier = scope.each(range(reads[0][0]), v.Local)
        if any(
            other.name == reads[0][1].name and local_fault(scope, at, other)
            for at, other in earlier
        ):
            return  # `undefined-name` reports it
        for read_id, read in reads:
            if local_fault(scope, read_id, read):
                return
            witness = _witness(Search(program, scope, read_id, unbound=True))
            if witness is None:
                continue
            reason = witness.doubt or _exemption(program, scope, read)
            if not reason and has_fallback(program, scope, read_id):
                reason = None if _is_certain(witness) else Spared.BEST_EFFORT
            if reason:
                yield self.exempt(reason, scope.head(read))
                continue
            cause = tuple(step.statement for step in witness.pivots) or (-read_id,)
            if cause not in reported:
                reported.add(cause)
                yield self._report(program, scope, read, witness)
            return

    def _report(self, program: Program, scope: Scope, read: v.Local, witness: Witness) -> Finding:
        name, is_certain = read.name, _is_certain(witness)
        is_weak = scope.module.role is Role.SCRIPT or _needs_missing_attribute(witness)
        doubtful = Level.NOTE if is_weak else None
        bound = next(scope.each(scope.reaching(read.value), v.Bound))[1]
        failure = Evidence(f"`{name}` is read, which raises UnboundLocalError", scope.head(read))
        return self.finding(
            f"`{name}` is read here, but {'no' if is_certain else 'not every'} path has bound it",
            scope.head(read),
            level=Level.ERROR if is_certain else doubtful,
            evidence=[
                Evidence(f"`{name}` is bound here", scope.head(bound)),
                *handler_evidence(program, scope, read),
            ],
            trace=[*witness.trace(), failure],
            help="bind it on this path too, or read it only where it is bound",
            subject=name,
        )


def _is_certain(witness: Witness) -> bool:
    search = witness.search
    every = Search(search.program, search.scope, search.use)
    return every.is_complete and not any(search.name in other.names for other in every.paths)


def _needs_missing_attribute(witness: Witness) -> bool:
    """Whether the path is taken only if an attribute is missing, which it may never be."""
    program, scope = witness.search.program, witness.search.scope
    statements = scope.body.statements
    for step in witness.pivots:
        is_caught = step.turn is Turn.FAILS and step.handler != v.NONE
        if not is_caught or statements[step.handler].kind != "except":
            continue
        failing, types = statements[step.statement], statements[step.handler].operands[0]
        read = scope.get(failing.operands[0], v.Attr) if failing.kind == "assign" else None
        caught = {cls.name for cls in exception_classes(program, scope, types)}
        if caught == {"AttributeError"} or (read and scope.get(read.base, v.Local)):
            return True
    return False


def _suspects(scope: Scope) -> dict[str, list[tuple[Id, v.Local]]]:
    """The reads that a binding reaches on some edges of the graph and not on others."""
    values = scope.values
    found: dict[str, list[tuple[Id, v.Local]]] = {}
    if not scope.every(v.Opaque):
        return found
    places: dict[tuple[Id, int], tuple[Id, v.Local]] = {}
    for number, read in scope.every(v.Local):
        if type(values[read.value]) in _MERGES:
            places.setdefault((read.value, read.context), (number, read))
    for number, read in places.values():
        kinds = {type(values[binding]) for binding in scope.reaching(read.value)}
        if {v.Opaque, v.Bound} <= kinds and not is_bound_by_closure(scope, read.name):
            found.setdefault(read.name, []).append((number, read))
    return found


def _witness(search: Search) -> Witness | None:
    def turns(path: Path) -> Turns:
        pivots = skips(search, path)
        if follows_handled_failure(search, pivots):
            return pivots, Spared.BEST_EFFORT
        if any(_misses_what_was_found(search, step) for step in pivots):
            return pivots, Spared.FOUND_BEFORE
        if _is_row_of_cases(search.scope, pivots):
            return pivots, Doubt.OPEN_CHAIN
        # That one thing is absent while another is present is often ruled out by whoever calls.
        is_coincidence = any(
            _finds_nothing(search.scope, step) and is_guarded_after(search, path, step)
            for step in pivots
        )
        if not is_taken_by_a_caller(search, path, pivots, surely=is_coincidence):
            return pivots, Spared.NO_CALLER
        is_defensive = pivots and all(_only_guards_look_up(search, step) for step in pivots)
        return pivots, Spared.DEFENSIVE_TEST if is_defensive else None

    return find_witness(search, turns)


def _is_row_of_cases(scope: Scope, pivots: list[Step]) -> bool:
    """Whether bare `if`s, side by side, each bind the name, as the arms of one chain would."""
    statements = scope.body.statements
    skipped = [
        statements[step.statement] for step in pivots if step.turn is Turn.TESTS and not step.holds
    ]
    return any(
        first.kind == "if" and statements[first.end] is second and first.parent == second.parent
        for first, second in pairwise(skipped)
    )


def _finds_nothing(scope: Scope, step: Step) -> bool:
    """Whether a step is the test of a name or an entry that is empty or None."""
    if step.turn is not Turn.TESTS:
        return False
    return any(
        scope.path(check.subject) and check.sends_none(scope, step.value, step.holds)
        for check in checks_in(scope)
    )


def _misses_what_was_found(search: Search, step: Step) -> bool:
    """Whether a step is taken only if a look-up fails that a decorator has seen succeed."""
    program, scope = search.program, search.scope
    if step.turn is not Turn.TESTS or scope.get(step.value, v.Logical):
        return False
    return any(
        check.sends_none(scope, step.value, step.holds)
        and (parts := exposed(scope, check.subject))
        and all(is_found_by_decorator(program, scope, part) for part in parts)
        for check in checks_in(scope)
    )


def _only_guards_look_up(search: Search, step: Step) -> bool:
    """As `if "id" in row: key = row["id"]`, where callers supply `row` and may always fill it."""
    scope, statements = search.scope, search.scope.body.statements
    *tests, last = statements[step.statement : statements[step.statement].end]
    entry = _looked_up(scope, last.operands[0]) if last.kind == "assign" else None
    if step.turn is not Turn.TESTS or entry is None or any(test.kind != "if" for test in tests):
        return False
    table, key = map(scope.source, entry)
    asking = {f"{table}.get({key})", f"{key} in {table}", f"{table}[{key}]"}
    written = [scope.source(test.operands[0]) for test in tests]
    return (
        overlap([scope.path(entry[0])], {parameter.name for parameter in scope.header.parameters})
        and not asking.isdisjoint(written)
        and asking.issuperset(text for text in written if text != table)
        and not routes_of(search.program, scope)
    )


def _looked_up(scope: Scope, value_id: Id) -> tuple[Id, Id] | None:
    """The table and the key of `table[key]` or `table.pop(key)`."""
    value = scope.values[value_id]
    if type(value) is v.Call and value.args and (method := scope.get(value.func, v.Attr)):
        return (method.base, value.args[0]) if method.name == "pop" else None
    return (value.base, value.index) if type(value) is v.Subscript else None


def _exemption(program: Program, scope: Scope, read: v.Local) -> Reason | None:
    if is_probed(program, scope, read, LISTING_NAMES):
        return CallExcuse.PROBED
    hiding = hiding_handler(program, scope, read)
    if hiding and any(
        context.kind in (Within.HANDLER, Within.FINALLY) for context in scope.contexts(hiding)
    ):
        return Spared.BEST_EFFORT
    return excuse_for(program, scope, read, "NameError", "UnboundLocalError")

"""A local that a feasible path leaves unbound."""

from collections.abc import Iterable, Iterator

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions.paths import Search
from smellscan.dataflow.conditions.witness import Witness, find_witness, skips
from smellscan.dataflow.exceptions import hiding_handler
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.api._calls.excuses import CallExcuse, is_probed
from smellscan.rules.api._unbound import LISTING_NAMES, is_bound_by_closure, local_fault
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence

_MERGES = frozenset({v.OneOf, v.Choice, v.Tested})
_MAX_READS = 6  # of one name


class Spared(Reason):
    BEST_EFFORT = "best-effort"


class MaybeUnbound(ProgramRule):
    name = "maybe-unbound"
    family = "api"
    level = Level.WARNING

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        # A test's data are fixed, so each run of it takes the same path.
        for scope in () if module.is_test else module.scopes:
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
        for read_id, read in reads:
            if local_fault(scope, read_id, read):
                return  # `undefined-name` reports it
            witness = _witness(Search(program, scope, read_id, unbound=True))
            if witness is None:
                continue
            if reason := witness.doubt or _exemption(program, scope, read):
                yield self.exempt(reason, scope.head(read))
                continue
            cause = tuple(step.statement for step in witness.pivots) or (-read_id,)
            if cause not in reported:
                reported.add(cause)
                yield self._report(program, scope, read, witness)
            return

    def _report(self, program: Program, scope: Scope, read: v.Local, witness: Witness) -> Finding:
        name, every = read.name, Search(program, scope, witness.search.use)
        is_certain = every.is_complete and not any(name in other.names for other in every.paths)
        bound = next(scope.each(scope.reaching(read.value), v.Bound))[1]
        failure = Evidence(f"`{name}` is read, which raises UnboundLocalError", scope.head(read))
        return self.finding(
            f"`{name}` is read here, but {'no' if is_certain else 'not every'} path has bound it",
            scope.head(read),
            level=Level.ERROR if is_certain else None,
            evidence=[
                Evidence(f"`{name}` is bound here", scope.head(bound)),
                *handler_evidence(program, scope, read),
            ],
            trace=[*witness.trace(), failure],
            help="bind it on this path too, or read it only where it is bound",
            subject=name,
        )


def _suspects(scope: Scope) -> dict[str, list[tuple[Id, v.Local]]]:
    """The reads that a binding reaches on some edges of the graph and not on others."""
    values = scope.values
    found: dict[str, list[tuple[Id, v.Local]]] = {}
    if not any(type(value) is v.Opaque for value in values):
        return found
    places: dict[tuple[Id, int], tuple[Id, v.Local]] = {}
    for number, read in enumerate(values):
        if type(read) is v.Local and type(values[read.value]) in _MERGES:
            places.setdefault((read.value, read.context), (number, read))
    for number, read in places.values():
        kinds = {type(values[binding]) for binding in scope.reaching(read.value)}
        if {v.Opaque, v.Bound} <= kinds and not is_bound_by_closure(scope, read.name):
            found.setdefault(read.name, []).append((number, read))
    return found


def _witness(search: Search) -> Witness | None:
    return find_witness(search, lambda path: (skips(search, path), None))


def _exemption(program: Program, scope: Scope, read: v.Local) -> Reason | None:
    if is_probed(program, scope, read, LISTING_NAMES):
        return CallExcuse.PROBED
    hiding = hiding_handler(program, scope, read)
    if hiding and any(
        context.kind in (Within.HANDLER, Within.FINALLY) for context in scope.contexts(hiding)
    ):
        return Spared.BEST_EFFORT
    return excuse_for(program, scope, read, "NameError", "UnboundLocalError")

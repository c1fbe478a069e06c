"""A local that a feasible path leaves unbound."""

from collections.abc import Iterable, Iterator

from smellscan.absence.excuses import excuse_for
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions.formulas import Facts
from smellscan.dataflow.conditions.paths import Path, Search, Step
from smellscan.dataflow.conditions.witness import doubt_about, is_possible, skips, trace_of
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
        for scope in module.scopes:
            if scope.kind == "function" and len(scope.body.contexts) > 1:
                yield from self._check_function(program, scope)

    def _check_function(self, program: Program, scope: Scope) -> Iterator[Finding | Exemption]:
        reported: set[tuple[int, ...]] = set()  # names that one branch skips are one mistake
        for reads in _suspects(scope).values():
            spared = None
            for read_id, read in reads[:_MAX_READS]:
                if local_fault(scope, read_id, read):
                    break  # `undefined-name` reports it
                search = Search(program, scope, read_id, Facts(), unbound=True)
                path, reason = _witness(search)
                reason = reason or (_exemption(program, scope, read) if path else None)
                if reason:
                    spared = spared or self.exempt(reason, scope.head(read))
                elif path:
                    pivots, spared = skips(search, path), None
                    cause = tuple(step.statement for step in pivots) or (-read_id,)
                    if cause not in reported:
                        reported.add(cause)
                        yield self._report(search, read, path, pivots)
                    break
            if spared:
                yield spared

    def _report(self, search: Search, read: v.Local, path: Path, pivots: list[Step]) -> Finding:
        program, scope, name = search.program, search.scope, read.name
        every = Search(program, scope, search.use, Facts())
        is_certain = every.is_complete and not any(name in other.names for other in every.paths)
        bound = next(scope.each(scope.reaching(read.value), v.Bound))[1]
        return self.finding(
            f"`{name}` is read here, but {'no' if is_certain else 'not every'} path has bound it",
            scope.head(read),
            level=Level.ERROR if is_certain else None,
            evidence=[
                Evidence(f"`{name}` is bound here", scope.head(bound)),
                *handler_evidence(program, scope, read),
            ],
            trace=[
                *trace_of(search, path, pivots),
                Evidence(f"`{name}` is read, which raises UnboundLocalError", scope.head(read)),
            ],
            help="bind it on this path too, or read it only where it is bound",
            subject=name,
        )


def _suspects(scope: Scope) -> dict[str, list[tuple[Id, v.Local]]]:
    """The reads that a binding reaches on some edges of the graph and not on others."""
    values = scope.values
    found: dict[str, list[tuple[Id, v.Local]]] = {}
    if not any(type(value) is v.Opaque for value in values):
        return found
    seen = set()
    for number, read in enumerate(values):
        if type(read) is v.Local and type(values[read.value]) in _MERGES:
            if (place := (read.value, read.context)) not in seen:
                seen.add(place)
                kinds = {type(values[binding]) for binding in scope.reaching(read.value)}
                if {v.Opaque, v.Bound} <= kinds and not is_bound_by_closure(scope, read.name):
                    found.setdefault(read.name, []).append((number, read))
    return found


def _witness(search: Search) -> tuple[Path | None, Reason | None]:
    """The shortest path that is not in doubt; else the doubt about the shortest."""
    first = None
    for path in sorted(search.paths, key=lambda path: len(path.steps)):
        if is_possible(search, path):
            doubt = doubt_about(search, path, skips(search, path))
            if doubt is None:
                return path, None
            first = first or doubt
    return None, first


def _exemption(program: Program, scope: Scope, read: v.Local) -> Reason | None:
    if is_probed(program, scope, read, LISTING_NAMES):
        return CallExcuse.PROBED
    hiding = hiding_handler(program, scope, read)
    if hiding and any(
        context.kind in (Within.HANDLER, Within.FINALLY) for context in scope.contexts(hiding)
    ):
        return Spared.BEST_EFFORT
    return excuse_for(program, scope, read, "NameError", "UnboundLocalError")

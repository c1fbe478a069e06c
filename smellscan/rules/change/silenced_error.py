"""A change after which a failure that used to surface no longer does."""

from collections.abc import Iterable

from smellscan.conventions.comments import comments_on
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import Effects
from smellscan.dataflow.exceptions import Handler, handlers
from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope
from smellscan.rules.base import Change, ChangeRule
from smellscan.rules.change._matching import pair_functions
from smellscan.rules.change._silencing import (
    Silencing,
    hides,
    hiding_decorators,
    silencings,
    why_spared,
)
from smellscan.rules.change._wording import Wording

_HELP = "mend what fails; or catch only the error that you expect, and report it"


class SilencedError(ChangeRule):
    """Compares the handlers around each operation that both versions have."""

    name = "silenced-error"
    family = "change"
    level = Level.WARNING
    tables = (Effects, Wording)

    def compare(self, change: Change) -> Iterable[Finding | Exemption]:
        """Report each handler, or decorator, that newly hides a failure."""
        pairing = pair_functions(change.before, change.after, change.paths)
        for old, new in (pairing.edited | pairing.holders).items():
            for catch in handlers(pairing.after, new):
                found = list(silencings(pairing, old, catch))
                if found and hides(pairing.after, catch):
                    reasons = [why_spared(pairing, old, silencing) for silencing in found]
                    if reasons[0] and all(reasons):
                        yield self.exempt(reasons[0], catch.location)
                    else:
                        yield self._by_handler(found[reasons.index(None)])
        for old, new in pairing.edited.items():
            for decorator, catch in hiding_decorators(pairing, old, new):
                yield self._by_decorator(new, decorator, catch)

    def _by_handler(self, found: Silencing) -> Finding:
        catch, scope = found.catch, found.catch.scope
        operation = scope.quote(found.operation)
        evidence = [
            Evidence(f"a failure of `{operation}` used to surface", scope.head(found.operation)),
            Evidence(
                f"before: `{_summary(found.former)}`" if found.former else "before: no handler"
            ),
            Evidence(f"now: `{_summary(catch)}`"),
        ]
        return self.finding(
            f"this change {found.cause.value}, so `{scope.name}` now hides a failure",
            catch.location,
            evidence=evidence,
            help=_HELP,
        )

    def _by_decorator(self, function: Scope, decorator: Id, catch: Handler) -> Finding:
        name = function.outer.last_name(decorator)
        return self.finding(
            f"this change puts `{function.name}` under `@{name}`, which swallows its errors",
            function.outer.head(decorator),
            evidence=[Evidence(f"now: `{_summary(catch)}`", catch.location)],
            help=_HELP,
        )


def _summary(catch: Handler) -> str:
    """A handler's first line and its last statement."""
    scope, clause = catch.scope, catch.clause
    comments = comments_on(scope.module, clause.line, clause.line)
    head = scope.module.lines[clause.line - 1][: comments[0].col if comments else None].strip()
    block = [] if catch.is_suppress else scope.block(catch.statement)
    body = [scope.body.statements[index] for index in block]
    if not body or body[-1].line == clause.line:
        return head
    return f"{head} {'...; ' if len(body) > 1 else ''}{scope.quote(body[-1])}"

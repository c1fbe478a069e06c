"""A change after which a failure that used to surface no longer does."""

from collections.abc import Iterable

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import Effects
from smellscan.dataflow.exceptions import Handler
from smellscan.facts.values import Id
from smellscan.program.store.scope import Scope
from smellscan.rules.base import Change, ChangeRule
from smellscan.rules.change._matching import pair_functions
from smellscan.rules.change._silencing import Cause, Silencing, hiding_decorators, silencings

_HELP = "mend what fails; or catch only the error that you expect, and report it"
_WORDS = {
    Cause.WRAPPED: "wraps existing code in a handler that swallows its errors",
    Cause.WIDENED: "widens a handler that swallows errors",
    Cause.RAISE_REMOVED: "stops a handler from raising",
}


class SilencedError(ChangeRule):
    """Compares the handlers around each operation that both versions have."""

    name = "silenced-error"
    family = "change"
    level = Level.WARNING
    tables = (Effects,)

    def compare(self, change: Change) -> Iterable[Finding]:
        """Report each handler, or decorator, that newly hides a failure."""
        pairing = pair_functions(change.before, change.after, change.paths)
        for old, new in (pairing.edited | pairing.holders).items():
            yield from map(self._by_handler, silencings(pairing, old, new))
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
            f"this change {_WORDS[found.cause]}, so `{scope.name}` now hides a failure",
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
    head = scope.module.lines[clause.line - 1].partition("#")[0].strip()
    body = (
        []
        if catch.is_suppress
        else [scope.body.statements[it] for it in scope.block(catch.statement)]
    )
    if not body or body[-1].line == clause.line:
        return head
    return f"{head} {'...; ' if len(body) > 1 else ''}{scope.quote(body[-1])}"

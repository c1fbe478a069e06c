"""A change that removes a validation or an access check."""

from collections.abc import Hashable, Iterable

from smellscan.analysis.changes.matching import features, pair_functions
from smellscan.analysis.changes.validations import (
    Validation,
    access_mentions,
    validations,
    validations_around,
)
from smellscan.analysis.effects import Effects
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.rules.base import Change, ChangeRule

Words = frozenset[Hashable]


class RemovedGuard(ChangeRule):
    name = "removed-guard"
    family = "change"
    level = Level.WARNING
    tables = (Effects,)

    def compare(self, change: Change) -> Iterable[Finding]:
        pairing = pair_functions(change.before, change.after, change.paths)
        edited = [pair for pair in pairing.edited() if not pair[1].module.is_test]
        newcomers = _words(one for new in pairing.added for one in validations(change.after, new))
        for old, new in edited:
            had, has = validations(change.before, old), validations(change.after, new)
            newcomers |= _words(has) - _words(had)
        for old, new in edited:
            gone = [
                one
                for one in validations(change.before, old)
                if _is_gone(change, old, new, one) and not _is_covered(one, newcomers)
            ]
            if gone:
                yield self._report(new, gone)

    def _report(self, function: Scope, gone: list[Validation]) -> Finding:
        is_access = any(one.is_access for one in gone)
        kind, effect = (
            ("an access check", "callers that it refused are now let in")
            if is_access
            else ("a validation", "what it rejected is now accepted")
        )
        return self.finding(
            f"this change removes {kind} from `{function.name}`, so {effect}",
            function.name_location,
            evidence=[Evidence(f"before: `{one.scope.quote(one.place, 80)}`") for one in gone[:3]],
            help="restore it; if it is no longer needed, say why in a suppression",
        )


def _words(found: Iterable[Validation]) -> set[Words]:
    return {one.words for one in found}


def _is_covered(validation: Validation, others: Iterable[Words]) -> bool:
    return any(3 * len(validation.words & one) >= 2 * len(validation.words) for one in others)


def _is_gone(change: Change, old: Scope, new: Scope, validation: Validation) -> bool:
    own = validations(change.after, new)
    if validation.words in _words(own) or _no_longer_applies(old, new, validation):
        return False
    had = _words(_all_around(change.before, old))
    has = _all_around(change.after, new)
    if any(one.words not in had and one.is_access >= validation.is_access for one in has):
        return False  # reworded, or moved into a callee, a decorator or a caller
    if validation.is_access and _is_guarded_from_outside(change):
        return False
    name = validation.scope.last_name(validation.place)
    is_still_called = len(validation.words) == 1 and name in features(new)
    return not is_still_called


def _all_around(program: Program, function: Scope) -> list[Validation]:
    holders = dict.fromkeys(site.scope for site in callers(program, function))
    shipped = (one for one in holders if one.kind == "function" and not one.module.is_test)
    above = [validation for one in shipped for validation in validations(program, one)]
    return [*validations_around(program, function), *above]


def _no_longer_applies(old: Scope, new: Scope, validation: Validation) -> bool:
    """The parameter that it looked at is gone, or the work that it guarded."""
    before, after = ({one.name for one in side.header.parameters} for side in (old, new))
    if not validation.is_access and not validation.words.isdisjoint(before - after):
        return True
    used, uses = features(old), features(new)
    return bool(uses - used) and 2 * len(uses & used) < len(uses)


def _is_guarded_from_outside(change: Change) -> bool:
    """Whether a class, router or URL list has gained words of access control in this change."""
    for path in change.paths:
        counts = []
        for program in (change.before, change.after):
            module = program.project.module(path) if path.endswith(".py") else None
            holders = (
                [one for one in module.scopes if one.kind in ("module", "class")] if module else []
            )
            counts.append(sum(map(access_mentions, holders)))
        if counts[1] > counts[0]:
            return True
    return False

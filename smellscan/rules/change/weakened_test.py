"""A change that makes a test easier to pass."""

from collections.abc import Iterable, Iterator

from smellscan.analysis.changes.matching import Pairing, features, pair_functions
from smellscan.analysis.changes.weakening import (
    Loss,
    Weakening,
    has_vanished,
    stated,
    subject_words,
    weakenings,
)
from smellscan.analysis.effects import Effects, steps
from smellscan.analysis.testing.cases import skips, tests_in
from smellscan.analysis.testing.checks import Testing, checks_in
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.program import Program
from smellscan.program.scope import Scope
from smellscan.rules.base import Change, ChangeRule

_HELP = (
    "restore it and mend the code; if the behaviour was meant to change, say so in a suppression"
)
_WORDS = {
    Loss.REMOVED: "lost an assertion",
    Loss.LOOSENED: "now has a looser assertion",
    Loss.TOLERANCE: "now allows a wider tolerance",
}
_SURVIVING_SHARE = 0.8


class WeakenedTest(ChangeRule):
    name = "weakened-test"
    family = "change"
    level = Level.WARNING
    tables = (Testing, Effects)

    def compare(self, change: Change) -> Iterable[Finding]:
        pairing = pair_functions(change.before, change.after, change.paths)
        modules = {one.module for one in (*pairing.removed, *(old for old, _ in pairing.pairs))}
        tests = {test for module in modules for test in tests_in(module)}
        edited = pairing.edited()
        touched = [
            one for one in (*pairing.added, *(new for _, new in edited)) if one.module.is_test
        ]
        for old, new in pairing.pairs:
            if old in tests:
                yield from self._switched_off(old, new)
        kept = {stated(check) for one in pairing.added for check in checks_in(change.after, one)}
        changed_subjects = {old: new for old, new in edited if not old.module.is_test}
        for old, new in edited:
            if old in tests:
                found = list(weakenings(change.before, change.after, old, new, kept))
                yield from self._weakened(change, new, found, changed_subjects)
        for old in pairing.removed:
            if old in tests and not any(skips(old)):
                yield from self._deleted(change, pairing, old, touched)

    def _switched_off(self, old: Scope, new: Scope) -> Iterator[Finding]:
        if any(skips(old)):
            return
        for scope, mark in list(skips(new))[:1]:
            is_own = scope is new or (mark in new.header.decorators and scope is new.outer)
            what = f"`{new.name}`" if is_own else f"the tests of `{(new.owner or scope).name}`"
            yield self.finding(
                f"this change switches off {what}",
                scope.head(mark),
                evidence=[Evidence(f"now: `{scope.quote(mark)}`")],
                help=_HELP,
            )
        if new not in tests_in(new.module) and new.name.lstrip("_x") == old.name:
            message = f"this change renames `{old.name}` to `{new.name}`, which is not run"
            yield self.finding(message, new.name_location, help=_HELP)

    def _weakened(
        self, change: Change, test: Scope, found: list[Weakening], changed: dict[Scope, Scope]
    ) -> Iterator[Finding]:
        losses = [
            one
            for one in found
            if one.loss is not Loss.EXPECTATION
            and not has_vanished(change.before, change.after, subject_words(one.old))
        ]
        if losses:
            first = losses[0]
            yield self.finding(
                f"`{test.name}` {_WORDS[first.loss]}, so it passes for code that it used to reject",
                first.new.location if first.new else test.name_location,
                evidence=[step for one in losses[:3] for step in _before_and_after(one)],
                help=_HELP,
            )
            return
        for one in [one for one in found if one.loss is Loss.EXPECTATION][:1]:
            subjects = _subjects(change.before, one.old.scope)
            edited = next((changed[old] for old in subjects if old in changed), None)
            if edited and one.new:
                yield self.finding(
                    f"`{test.name}` expects a new value, and `{edited.name}` changed with it",
                    one.new.location,
                    level=Level.NOTE,
                    evidence=[*_before_and_after(one), Evidence("changed", edited.name_location)],
                    help="check that the new value is right, and not just what the code now gives",
                )

    def _deleted(
        self, change: Change, pairing: Pairing, old: Scope, touched: list[Scope]
    ) -> Iterator[Finding]:
        subjects = _subjects(change.before, old)
        used = features(old)
        if (
            not subjects
            or not checks_in(change.before, old)
            or set(subjects) & set(pairing.removed)
        ):
            return
        if has_vanished(change.before, change.after, used):
            return
        subject = _later(change.after, pairing, subjects[-1])
        heirs = [
            one for one in touched if subjects[-1].name in features(one) or one.name == old.name
        ]
        inherited = frozenset().union(*map(features, heirs))
        if subject is None or len(used & inherited) >= _SURVIVING_SHARE * len(used):
            return
        if any("parametrize" in one.decorator_names and one in pairing.added for one in heirs):
            return
        was = checks_in(change.before, old)[0].text
        module = change.after.project.module(old.module.path)
        home = module.scope.name_location if module else None
        yield self.finding(
            f"this change deletes the test `{old.name}`, although `{subject.qualname}` stays",
            subject.name_location,
            evidence=[Evidence(f"in {old.module.path} it checked `{was}`", home)],
            help=_HELP,
        )


def _before_and_after(weakening: Weakening) -> list[Evidence]:
    new = weakening.new
    after = [Evidence(f"now: `{new.text}`", new.location)] if new else []
    return [Evidence(f"before: `{weakening.old.text}`"), *after]


def _subjects(program: Program, test: Scope) -> list[Scope]:
    """The shipped functions that a test calls, constructors first."""
    called = dict.fromkeys(step.callee for step in steps(program, test))
    shipped = [one for one in called if not one.module.is_test]
    return sorted(shipped, key=lambda one: one.name != "__init__")


def _later(program: Program, pairing: Pairing, function: Scope) -> Scope | None:
    paired = next((new for old, new in pairing.pairs if old is function), None)
    module = program.project.module(function.module.path)
    unchanged = module.scopes_with("def:" + function.name) if module else []
    return paired or next((one for one in unchanged if one.qualname == function.qualname), None)

"""A change that makes a test easier to pass."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from smellscan.conventions.words import says
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.dataflow.effects import Effects
from smellscan.facts import values as v
from smellscan.facts.model import Statement
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.listed import EntryPoints
from smellscan.frameworks.pytest.cases import skips, tests_in
from smellscan.frameworks.pytest.checks import Testing, checks_in
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.base import Change, ChangeRule
from smellscan.rules.change._lost_tests import SuiteChange, subjects_of
from smellscan.rules.change._matching import (
    Pairing,
    Words,
    changed_modules,
    features,
    first_line,
    header_values,
    pair_functions,
)
from smellscan.rules.change._weakening import Loss, Spared, Weakening, subject_words, weakenings
from smellscan.rules.change._wording import Wording

_HELP = (
    "restore it and mend the code; if the behaviour was meant to change, say so in a suppression"
)
_SHOWN = 3
_LONGEST = 10_000


class _Switch(NamedTuple):
    """What keeps a test from running."""

    scope: Scope
    item: Id | Statement
    is_need: bool = False  # a test may well need a platform, a version, a package or a program


class WeakenedTest(ChangeRule):
    """Compares each test, and each helper that asserts, with its earlier self."""

    name = "weakened-test"
    family = "change"
    level = Level.WARNING
    tables = (Testing, Effects, EntryPoints, Wording)

    def compare(self, change: Change) -> Iterable[Finding | Exemption]:
        """Report at most one weakening for each test, and each switch once."""
        pairing = pair_functions(change.before, change.after, change.paths)
        suite = SuiteChange(pairing)
        were_run, are_run = (_tests(version, change) for version in pairing.versions)
        for old, new in pairing.pairs.items():
            if old in were_run:
                yield from self._switched_off(pairing, old, is_run=new in are_run)
            if old in were_run or suite.is_edited_helper(old):
                yield from self._weakened(suite, old, new)
        for old in pairing.removed:
            is_live = old in were_run and all(at.is_need for at in _switches(change.before, old))
            if is_live and (deletion := suite.deletion(old)):
                subject, reason = deletion
                if reason:
                    yield self.exempt(reason, subject.name_location)
                else:
                    yield self._deleted(change.before, old, subject)

    def _switched_off(
        self, pairing: Pairing, old: Scope, *, is_run: bool
    ) -> Iterator[Finding | Exemption]:
        new = pairing.pairs[old]
        has = _switches(pairing.after, new)
        had = _switches(pairing.before, old) if has else []
        switch = next((switch for switch in has if not switch.is_need), None)
        if switch and all(earlier.is_need for earlier in had):
            scope, item, _ = switch
            line = scope.head(item).line
            group = new.outer if _marks(new.owner, line) else scope
            is_own = scope is new or _marks(new, line)
            yield self.finding(
                "this change switches off "
                + (f"`{new.name}`" if is_own else f"the tests of `{group.name}`"),
                scope.head(item),
                evidence=[Evidence(f"now: `{scope.quote(item)}`")],
                help=_HELP,
            )
        elif not is_run and not new.name.startswith("test") and old.name in new.name:
            message = f"this change renames `{old.name}` to `{new.name}`, which is not run"
            yield self.finding(message, new.name_location, help=_HELP)
        elif not switch and len(has) > len(had):
            yield self.exempt(Spared.STATES_A_NEED, new.name_location)

    def _weakened(
        self, suite: SuiteChange, old: Scope, new: Scope
    ) -> Iterator[Finding | Exemption]:
        losses, edits = [], []
        for found in weakenings(suite.pairing, old, suite.new_claims):
            if isinstance(found, Spared):
                yield self.exempt(found, new.name_location)
            elif found.loss is Loss.EXPECTATION:
                edits.append(found)
            elif _is_about_retired(suite, found, old, new):
                yield self.exempt(Spared.RETIRED, new.name_location)
            else:
                losses.append(found)
        if losses:
            first = losses[0]
            evidence = [step for loss in losses[:_SHOWN] for step in _before_and_after(loss)]
            place = first.new.location if first.new else new.name_location
            yield self._weaker(new, first.loss.value, place, list(dict.fromkeys(evidence)))
        elif old in suite.pairing.edited:
            yield from self._thinned(suite, old, new) or self._new_expectation(suite.pairing, edits)

    def _thinned(self, suite: SuiteChange, old: Scope, new: Scope) -> list[Finding]:
        if calls := [old.quote(step.id) for step in suite.dropped_helpers(old)]:
            words, lost = "no longer calls a helper that asserts", calls
        else:
            words, lost = "lost a case", [old.outer.quote(one) for one in suite.dropped_cases(old)]
        evidence = [Evidence(f"before: `{text}`") for text in lost[:_SHOWN]]
        return [self._weaker(new, words, new.name_location, evidence)] if lost else []

    def _weaker(self, test: Scope, how: str, place: Location, evidence: list[Evidence]) -> Finding:
        message = f"`{test.name}` {how}, so it passes for code that it used to reject"
        return self.finding(message, place, evidence=evidence, help=_HELP)

    def _new_expectation(self, pairing: Pairing, edits: list[Weakening]) -> list[Finding]:
        return [
            self.finding(
                f"`{edit.old.scope.name}` {edit.loss.value}, and `{subject.qualname}` changed"
                " with it",
                edit.new.location,
                level=Level.NOTE,
                evidence=[*_before_and_after(edit), Evidence("changed", subject.name_location)],
                help="check that the new value is right, and not just what the code now gives",
            )
            for edit in edits
            if edit.new and (subject := _changed_subject(pairing, edit))
        ][:1]

    def _deleted(self, before: Program, test: Scope, subject: Scope) -> Finding:
        checks = checks_in(before, test)[:_SHOWN]
        return self.finding(
            f"this change deletes the test `{test.name}`, although `{subject.qualname}` stays",
            subject.name_location,
            evidence=[Evidence(f"before, in {test.module.path}: `{one.text}`") for one in checks],
            help=_HELP,
        )


def _tests(program: Program, change: Change) -> set[Scope]:
    modules = changed_modules(program, change.paths)
    return {test for module in modules for test in tests_in(program, module)}


def _switches(program: Program, test: Scope) -> list[_Switch]:
    """A test's skips, skipped cases and early returns."""
    need, found = program.knowledge.load(Wording).need, []
    for scope, skip, conditions in skips(program, test):
        is_need = any(says(scope.source(part), need) for part in conditions if part != NONE)
        found.append(_Switch(scope, skip, is_need))
    for mark, keyword in test.outer.each(header_values(test), v.Keyword):
        if keyword.name == "marks" and test.outer.last_name(keyword.value) == "skip":
            found.append(_Switch(test.outer, mark))
    early = (at for at in test.body.statements[:-1] if at.kind == "return" and at.parent == NONE)
    return found + [_Switch(test, statement) for statement in early]


def _marks(scope: Scope | None, line: int) -> bool:
    """Whether a line is among the decorators of a function or class."""
    return scope is not None and first_line(scope) <= line <= scope.header.line


def _changed_subject(pairing: Pairing, edit: Weakening) -> Scope | None:
    """The reworked function that gives a value, rather than one that only sets the scene."""
    test = edit.old.scope
    if _setting(test) != _setting(pairing.pairs[test]):
        return None  # that may be why the value differs
    decorators = {name for inner in test.children for name in inner.decorator_names}
    called = [one for one in subjects_of(pairing.before, test) if one.name not in decorators]
    about = subject_words(edit.old)
    reworked = [
        one for one in called if pairing.is_reworked(one) and _bears_on(pairing, one, about)
    ]
    named = [one for one in reworked if one.name in about]
    return pairing.pairs[(named or reworked)[-1]] if named or len(reworked) == 1 else None


def _setting(test: Scope) -> list[str]:
    """The fixtures that a test asks for, and the bases of its class."""
    cls = test.owner
    bases = [cls.outer.last_name(one) for one in cls.header.bases] if cls else []
    return [*bases, *(one.name for one in test.header.parameters)]


def _bears_on(pairing: Pairing, function: Scope, about: Words) -> bool:
    """Nearly every test calls a constructor, so its change must touch what the check names."""
    changed = features(function) ^ features(pairing.pairs[function])
    return function.name != "__init__" or not (changed - {None}).isdisjoint(about)


def _is_about_retired(suite: SuiteChange, weakening: Weakening, old: Scope, new: Scope) -> bool:
    """Whether a check went with something that the shipped code, and the test, no longer have."""
    about = subject_words(weakening.old)
    if weakening.old.relation == "raises":  # what it is about is in its block
        about = features(old)
    return bool(about & suite.retired - features(new))


def _before_and_after(weakening: Weakening) -> list[Evidence]:
    old, new = weakening.old, weakening.new
    if new is None:
        return [Evidence(f"before: `{old.text}`")]
    before, after = old.text, new.text
    if before == after and before.endswith("..."):  # they differ further on
        before, after = (one.scope.quote(one.item, _LONGEST) for one in (old, new))
        differing = (at for at, (a, b) in enumerate(zip(before, after, strict=False)) if a != b)
        start = max(next(differing, 0) - 30, 0)
        before, after = (f"...{one[start : start + 70]}..." for one in (before, after))
    return [Evidence(f"before: `{before}`"), Evidence(f"now: `{after}`", new.location)]

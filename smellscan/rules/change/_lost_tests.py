"""Tests, cases and checking helpers that a change drops, while what they tested stays."""

import re
from collections.abc import Iterator
from functools import cached_property

from smellscan.dataflow.reach import Step, steps
from smellscan.dataflow.terms import term_of, words
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.entry_points import all_routes
from smellscan.frameworks.pytest.checks import checks_in
from smellscan.frameworks.pytest.fixtures import is_fixture
from smellscan.program.calls.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.rules.change._matching import (
    Pairing,
    Words,
    changed_modules,
    features,
    features_of,
    likeness,
)
from smellscan.rules.change._retired import retired_words
from smellscan.rules.change._strictness import Claim, claim_of, is_incidental
from smellscan.rules.change._validations import raised_classes
from smellscan.rules.change._weakening import Spared

_SURVIVING_SHARE = 0.8
_REWRITTEN = 0.45


class SuiteChange:
    """What the tests of a change have gained, against which their losses are judged."""

    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing

    @cached_property
    def retired(self) -> Words:
        """See `retired_words`."""
        return retired_words(self.pairing)

    @cached_property
    def new_claims(self) -> set[Claim]:
        """What functions assert that they did not before."""
        before, after = self.pairing.versions
        return {
            claim
            for new, old in self.pairing.written.items()
            for claim in _claims(after, new) - (_claims(before, old) if old else set())
        }

    def is_edited_helper(self, function: Scope) -> bool:
        """Whether a function of the earlier version is edited, and is there for tests to call."""
        if function not in self.pairing.edited or not _is_helper(function):
            return False
        users = [site.scope for site in callers(self.pairing.before, function)]
        is_used = any(one.name.startswith("test") for one in users)
        return is_fixture(self.pairing.before, function) or (
            is_used and all(one.module.is_test for one in users)
        )

    def deletion(self, test: Scope) -> tuple[Scope, Spared | None] | None:
        """What a deleted test exercised, if all of that stays, and any reason why it could go."""
        before = self.pairing.before
        subjects = subjects_of(before, test) or list(_routes_requested(before, test))
        later = [self.pairing.later(subject) for subject in subjects]
        checks, subject = checks_in(before, test), later[-1] if later else None
        if not subject or not all(later) or not (checks or _checking_calls(before, test)):
            return None
        if all(
            called.name == "__init__" and self.pairing.is_reworked(called) for called in subjects
        ):
            return None  # too much lies behind a constructor to tell what the test was about
        if any(is_incidental(before, check) for check in checks):
            return subject, Spared.INCIDENTAL
        if features(test) & self.retired.union(*map(self._lost_by, subjects)):
            return subject, Spared.RETIRED
        return subject, Spared.MOVED if self._has_heir(test, subject) else None

    def dropped_helpers(self, test: Scope) -> Iterator[Step]:
        """Calls of helpers that assert, which a test has lost with nothing in their place."""
        (before, after), new = self.pairing.versions, self.pairing.pairs[test]
        had, has = _checking_calls(before, test), _checking_calls(after, new)
        if len(has) < len(had) and _claims(after, new) <= _claims(before, test):
            kept = {one.callee for one in has}
            for step in had:
                helper = self.pairing.later(step.callee)
                if helper and helper not in kept and not features(step.callee) & self.retired:
                    yield step

    def dropped_cases(self, test: Scope) -> list[Id]:
        """The rows that a test's `parametrize` tables have lost, if they have gained none."""
        new = self.pairing.pairs[test]
        had, has = ({term_of(one.outer, row): row for row in _rows(one)} for one in (test, new))
        if not has or not has.keys() < had.keys() or self.pairing.is_reworked(test):
            return []
        lost = self.retired.union(*map(self._lost_by, subjects_of(self.pairing.before, test)))
        return [
            row
            for term, row in had.items()
            if term not in has and not words(term) & lost and not words(term) <= self._new_words
        ]

    @cached_property
    def _new_words(self) -> Words:
        """The features that tests, and the tables beside them, have gained."""
        pairing = self.pairing
        gained = [
            features(new) - (features(old) if old else frozenset())
            for new, old in pairing.written.items()
            if new.module.is_test
        ]
        for old, new in pairing.holders.items():
            if new.module.is_test:
                gained.append(features_of(new.values) - features_of(old.values))
        return frozenset().union(*gained)

    @cached_property
    def _remaining(self) -> dict[Scope, Words]:
        modules = changed_modules(self.pairing.after, self.pairing.paths)
        scopes = (scope for module in modules if module.is_test for scope in module.scopes)
        return {one: features(one) for one in scopes if one.kind == "function"}

    def _has_heir(self, test: Scope, subject: Scope) -> bool:
        before, after = self.pairing.versions
        used, added = features(test), set(self.pairing.added)
        name = subject.outer.name if subject.name == "__init__" else subject.name
        peers = [one for one, has in self._remaining.items() if name in has]
        claims = _claims(before, test)
        if claims and claims <= self.new_claims.union(*(_claims(after, one) for one in peers)):
            return True
        if any("parametrize" in one.decorator_names for one in peers if one in added):
            return True
        if any(
            likeness(used, self._remaining.get(one, frozenset())) >= _REWRITTEN for one in added
        ):
            return True
        data = features_of(one for one in test.values if type(one) is v.Const) or used
        return bool(peers) and len(data & self._new_words) >= _SURVIVING_SHARE * len(data)

    def _lost_by(self, subject: Scope) -> Words:
        """What a function no longer mentions, or raises in fewer places."""
        new = self.pairing.edited.get(subject)
        if new is None:
            return frozenset()
        return (features(subject) - features(new)).union(
            raised_classes(subject) - raised_classes(new)
        )


def _is_helper(function: Scope) -> bool:
    return function.module.is_test and (function.owner or function).outer.kind == "module"


def _checking_calls(program: Program, test: Scope) -> list[Step]:
    helpers = (step for step in steps(program, test) if _is_helper(step.callee))
    return [step for step in helpers if checks_in(program, step.callee)]


def subjects_of(program: Program, test: Scope) -> list[Scope]:
    """The shipped functions that a test calls, constructors first."""
    called = dict.fromkeys(step.callee for step in steps(program, test))
    shipped = [one for one in called if not one.module.is_test]
    return sorted(shipped, key=lambda one: one.name != "__init__")


def _routes_requested(program: Program, test: Scope) -> Iterator[Scope]:
    """The views behind calls such as `client.get("/orders/1")`."""
    for call_id, call in () if test.children else test.calls():  # it may define its own views
        url, method = test.literal(test.argument(call, 0)), test.last_name(call_id)
        if not isinstance(url, str) or not url.startswith("/"):
            continue
        for route in all_routes(program):
            if method.upper() in route.methods and _serves(route.path, url):
                yield route.scope


def _serves(path: str, url: str) -> bool:
    pattern = "[^/]+".join(map(re.escape, re.split(r"[<{][^>}]*[>}]", path)))
    return re.fullmatch(pattern, url.partition("?")[0]) is not None


def _claims(program: Program, function: Scope) -> set[Claim]:
    return set(map(claim_of, checks_in(program, function)))


def _rows(test: Scope) -> Iterator[Id]:
    outer = test.outer
    for mark, call in outer.each(test.header.decorators, v.Call):
        table = outer.get(outer.argument(call, 1, "argvalues"), v.Display)
        if table and outer.last_name(mark) == "parametrize":
            yield from table.items

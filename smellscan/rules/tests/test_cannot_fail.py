"""A test whose checks all pass whatever the code does, or that has none."""

import re
from collections.abc import Iterable

from smellscan.analysis.effects import Effects
from smellscan.analysis.testing.cases import description, skips, tests_in
from smellscan.analysis.testing.checks import Testing
from smellscan.analysis.testing.hollow import Hollow, HollowCheck, drops_a_result, hollow_checks
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.rules.base import ProgramRule

_SMOKE = re.compile(
    r"smoke|(?:\b|_)(?:no|not|never|without|nt|n't)[\s_]*(?:\w+[\s_]+)?"
    r"(?:rais|crash|error|exception|fail|throw|hang|blow|warn|deadlock|break)|"
    r"gracefully|importable|can_import|imports?\b|regression|tolerat|no.?op|"
    r"(?:should|must|just|still) (?:work|succeed|complete|run|pass)"
)
_ABOUT_EQUALITY = re.compile(r"eq|compar|hash|identi|reflex|order|nan")
_REASONS = {
    Hollow.CONSTANT: (
        "checks only constants",
        "assert on what the code under test returns or does",
    ),
    Hollow.ALWAYS_TRUE: ("is true of any value", "assert the value that you expect"),
    Hollow.SELF_COMPARISON: ("compares a value with itself", "compare it with an expected value"),
    Hollow.TUPLE: ("asserts a tuple, which is always true", "write `assert condition, message`"),
    Hollow.MADE_UP_BY_MOCK: (
        "calls a method that a mock makes up, and that checks nothing",
        "use the mock's `assert_...` method",
    ),
    Hollow.NOT_CALLED: ("names an assertion without calling it", "add the parentheses"),
    Hollow.NOT_ASSERTED: ("compares, but without `assert`", "put `assert` before it"),
    Hollow.CAUGHT: ("is under a handler that passes or skips", "remove the handler, or narrow it"),
}


class TestCannotFail(ProgramRule):
    name = "test-cannot-fail"
    family = "tests"
    level = Level.WARNING
    tables = (Testing, Effects)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        for test in tests_in(module):
            hollow = hollow_checks(program, test)
            if hollow is None or any(skips(test)):
                continue
            is_smoke = _SMOKE.search(description(test))
            reasons = {one.why for one in hollow}
            if is_smoke and reasons <= {Hollow.CONSTANT, Hollow.ALWAYS_TRUE}:
                continue
            if reasons & {Hollow.SELF_COMPARISON, Hollow.NOT_ASSERTED} and _ABOUT_EQUALITY.search(
                test.name
            ):
                continue
            if hollow:
                yield self._hollow(test, hollow)
            elif drops_a_result(program, test) or (test.is_placeholder and not test.owner):
                yield self.finding(
                    f"`{test.name}` checks nothing, so any result passes",
                    test.name_location,
                    level=Level.NOTE,
                    help="assert on the result, or say in its name that it is a smoke test",
                )

    def _hollow(self, test: Scope, hollow: list[HollowCheck]) -> Finding:
        evidence = []
        for one in hollow[:3]:
            statement = test.body.statements[one.statement]
            text = f"`{test.quote(statement)}` {_REASONS[one.why][0]}"
            evidence.append(Evidence(text, test.head(statement)))
        catch = next((one.catch for one in hollow if one.catch), None)
        if catch:
            evidence.append(Evidence("this handler catches the failed assertion", catch.location))
        return self.finding(
            f"no check in `{test.name}` can fail, so it passes whatever the code does",
            test.name_location,
            evidence=evidence,
            help=_REASONS[hollow[0].why][1],
        )

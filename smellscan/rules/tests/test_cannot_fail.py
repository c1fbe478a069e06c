"""A test whose checks all pass whatever the code does, or that has none."""

from collections.abc import Iterable
from itertools import pairwise

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import Effects
from smellscan.facts import values as v
from smellscan.frameworks.pytest.cases import description, prose, skips, tests_in
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._hollow import HollowCheck, hollow_checks
from smellscan.rules.tests._tautologies import Hollow
from smellscan.rules.tests._unchecked import Unchecked, missing_check

_SMOKE = regex(
    r"smoke|(?:\b(?:no|not|never|without|doesnt|shouldnt)|n't)\s+(?:\w+\s+){0,2}"
    r"(?:rais|crash|error|exception|fail|throw|hang|blow|warn|deadlock|break|problem|segfault)|"
    r"graceful|importable|can (?:be )?import|test imports?\.|\bimports\.|regression|"
    r"diagnostic|tolerat|\bno.?op|benchmark|performance|(?:\bit|\.) works|"
    r"(?:should|must|just|still) (?:work|succeed|complete|run|pass)|"
    r"\b(?:bug|issue|ticket|gh)\W*\d|#\d"
)
_ABOUT_EQUALITY = regex(r"\beq|compar|hash|identi|reflex|ordering|\bnan|itself|\bself|cach")
_REASONS = {
    Hollow.CONSTANT: ("checks only constants", "assert on what the code returns or does"),
    Hollow.ALWAYS_TRUE: ("is true of any value", "assert the value that you expect"),
    Hollow.SELF_COMPARISON: ("compares a value with itself", "compare it with an expected value"),
    Hollow.TUPLE: ("asserts a tuple, which is always true", "write `assert condition, message`"),
    Hollow.MADE_UP_BY_MOCK: (
        "uses a method that a mock makes up, and that checks nothing",
        "use the mock's `assert_...` method",
    ),
    Hollow.NOT_CALLED: ("names a method without calling it", "add the parentheses"),
    Hollow.NOT_ASSERTED: ("compares, but without `assert`", "put `assert` before it"),
    Hollow.CAUGHT: ("is under a handler that passes or skips", "remove the handler, or narrow it"),
}
_OMISSIONS = {
    Unchecked.EMPTY: "is empty, and counts as a test that passes",
    Unchecked.RETURNED: "returns its outcome and asserts nothing, so any outcome passes",
    Unchecked.PRINTED: "prints its results and asserts nothing, so any result passes",
    Unchecked.UNREAD: "never looks at its result, so any result passes",
    Unchecked.PROMISED: "does not check the outcome that its name promises",
}


class TestCannotFail(ProgramRule):
    name = "test-cannot-fail"
    family = "tests"
    level = Level.WARNING
    tables = (Testing, Effects)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        for test in tests_in(module):
            finding = self._judge(program, test)
            if finding and not _is_input_of_a_test(program, test):
                yield finding

    def _judge(self, program: Program, test: Scope) -> Finding | None:
        hollow = hollow_checks(program, test)
        if hollow is None or any(skips(test)) or _is_step_of_a_script(test):
            return None
        if hollow:
            return None if _is_deliberate(test, hollow) else self._hollow(test, hollow)
        omission = missing_check(program, test)
        if omission is None or _is_deliberate(test, hollow):
            return None
        return self.finding(
            f"`{test.name}` {_OMISSIONS[omission]}",
            test.name_location,
            level=Level.NOTE,
            help="assert what you expect, or say in the name that this is a smoke test",
        )

    def _hollow(self, test: Scope, hollow: list[HollowCheck]) -> Finding:
        evidence = []
        for one in hollow[:3]:
            statement = test.body.statements[one.statement]
            text = f"`{test.quote(statement)}` {_REASONS[one.why][0]}"
            evidence.append(Evidence(text, test.head(statement)))
        if catch := next((one.catch for one in hollow if one.catch), None):
            evidence.append(Evidence("this handler catches the failed assertion", catch.location))
        return self.finding(
            f"no check in `{test.name}` can fail, so it passes whatever the code returns",
            test.name_location,
            evidence=evidence,
            help=_REASONS[hollow[0].why][1],
        )


def _is_deliberate(test: Scope, hollow: list[HollowCheck]) -> bool:
    """Whether this is a declared smoke test, or a test of comparison itself."""
    reasons = {one.why for one in hollow}
    if reasons <= {Hollow.CONSTANT, Hollow.ALWAYS_TRUE}:
        return "smoke" in test.module.path or bool(_SMOKE.search(description(test)))
    is_comparison = reasons <= {Hollow.SELF_COMPARISON, Hollow.NOT_ASSERTED}
    return is_comparison and bool(_ABOUT_EQUALITY.search(prose(test.name)))


def _is_step_of_a_script(test: Scope) -> bool:
    """Whether its own file runs it, and no runner is likely to."""
    module = test.module
    is_in_suite = not {"test", "tests"}.isdisjoint(module.path.split("/"))
    is_called = any(key + test.name in module.facts.index for key in ("call:", "use:"))
    return is_called and not is_in_suite and "import:pytest" not in module.facts.index


def _is_input_of_a_test(program: Program, test: Scope) -> bool:
    """Whether another test has its dotted name, or its package's, as tests of a test runner do."""
    module = test.module
    parts = [*module.path.removesuffix(".py").split("/"), *test.qualname.split(".")]
    for parent, name in pairwise(parts[1:]):
        for scope in program.project.scopes_with("text:" + name):
            if scope.module.is_test and scope.module is not module:
                texts = (str(one.value) for one in scope.values if type(one) is v.Const)
                if any(text.endswith(f"{parent}.{name}") for text in texts):
                    return True
    return False

"""Shipped code that knows when it is being tested."""

from collections.abc import Iterable

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.program import Program
from smellscan.program.store.scope import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._awareness import detections
from smellscan.rules.tests._shortcuts import Shortcut, served_test, shortcuts

_TEST_SUPPORT_KEYS = ("import:pytest", "import:_pytest", "base:TestCase", "base:DiscoverRunner")


class TestSpecialCase(ProgramRule):
    name = "test-special-case"
    family = "tests"
    level = Level.WARNING
    tables = (Testing,)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        if module.is_test or _supports_tests(module):
            return
        for scope, probe, detected in detections(program, module):
            yield self.finding(
                f"`{scope.quote(probe)}` detects {detected.value}, so the tests run different code"
                " from what users run",
                scope.head(probe),
                help="remove the branch; let the test pass a setting or a faithful stand-in",
            )
        for scope in module.scopes:
            for shortcut in shortcuts(scope):
                yield from self._check_shortcut(program, shortcut)

    def _check_shortcut(self, program: Program, shortcut: Shortcut) -> Iterable[Finding]:
        function, answer = shortcut.function, shortcut.answer
        if served := served_test(program, shortcut):
            test, call = served
            yield self.finding(
                f"`{function.name}` skips its computation for an input that only a test uses",
                function.head(shortcut.condition),
                evidence=[
                    Evidence(f"it returns `{function.quote(answer)}`", function.head(answer)),
                    Evidence("this test has that input, and that answer", test.head(call)),
                ],
                help="make the general computation give this answer, and remove the branch",
            )


def _supports_tests(module: Module) -> bool:
    """Whether a module is a plug-in for a test runner, or has helpers for the tests of others."""
    file = module.path.rpartition("/")[2]
    if "pytest" in module.path or file.startswith(("testing", "testutil")):
        return True
    if any(key in module.facts.index for key in _TEST_SUPPORT_KEYS):
        return True
    return any(one.name.startswith("pytest_") for one in module.scope.children)

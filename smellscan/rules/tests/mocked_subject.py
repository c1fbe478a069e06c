"""A test that only checks what it told a mock to return."""

from collections.abc import Iterable

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.frameworks.pytest.cases import never_counts, tests_in
from smellscan.frameworks.pytest.checks import Testing, checks_in
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._isolation import checks_only_mocks


class Spared(Reason):
    """See the rule's page."""

    SKIPPED = "skipped"


class MockedSubject(ProgramRule):
    name = "mocked-subject"
    family = "tests"
    level = Level.WARNING
    tables = (Testing,)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for test in tests_in(program, module):
            if not checks_only_mocks(program, test):
                continue
            if never_counts(program, test):
                yield self.exempt(Spared.SKIPPED, test.name_location)
            else:
                checks = checks_in(program, test)[:2]
                yield self.finding(
                    f"`{test.name}` only checks what it told a mock, and runs none of the code"
                    " that it is meant to test",
                    test.name_location,
                    evidence=[
                        Evidence(f"`{one.text}` reads the mock", one.location) for one in checks
                    ],
                    help="call the real code, and mock only what that code depends on",
                )

"""Shipped code that knows when it is being tested."""

from collections.abc import Iterable, Iterator

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._detection import Detected, detections
from smellscan.rules.tests._shortcuts import is_known, served_tests, shortcuts
from smellscan.rules.tests._wording import Wording, supports_tests


class Spared(Reason):
    """See the rule's page."""

    TEST_SUPPORT = "test-support"
    TEST_COMMAND = "test-command"
    SETTINGS = "settings"
    ONLY_REFUSES = "only-refuses"
    ONLY_CONFIGURES = "only-configures"
    KNOWN_INPUT = "known-input"


class TestSpecialCase(ProgramRule):
    name = "test-special-case"
    family = "tests"
    level = Level.WARNING
    tables = (Testing, Wording)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        if module.is_test:
            return
        reported: set[Scope] = set()
        for scope, probe, detected in detections(program, module):
            if reason := _why_spared(program, scope, probe, detected):
                yield self.exempt(reason, scope.head(probe))
            elif scope not in reported:
                reported.add(scope)
                yield self.finding(
                    f"`{scope.quote(probe)}` detects {detected.value}, so the tests run different"
                    " code from what users run",
                    scope.head(probe),
                    level=None if detected is Detected.MOCK else Level.NOTE,
                    help="remove the branch; let the test pass a setting or a faithful stand-in",
                )
        for scope in module.scopes:
            yield from self._written_answers(program, scope)

    def _written_answers(self, program: Program, function: Scope) -> Iterator[Finding | Exemption]:
        for shortcut in shortcuts(function):
            served = served_tests(program, shortcut)
            place, answer = function.head(shortcut.condition), shortcut.answer
            calls = (call for given, call in served if not is_known(program, function, given))
            if call := next(calls, None):
                yield self.finding(
                    f"`{function.name}` skips its computation for an input that only a test uses",
                    place,
                    level=Level.NOTE if shortcut.is_verdict else None,
                    evidence=[
                        Evidence(f"it returns `{function.quote(answer)}`", function.head(answer)),
                        Evidence("this test has that input, and that answer", call.location),
                    ],
                    help="make the general computation give this answer, and remove the branch",
                )
            elif served:
                yield self.exempt(Spared.KNOWN_INPUT, place)


def _why_spared(program: Program, scope: Scope, probe: Id, detected: Detected) -> Spared | None:
    module, index = scope.module, scope.statement_of(probe)
    if supports_tests(program, module) or module.keys_starting("def:pytest_"):
        return Spared.TEST_SUPPORT
    if detected is Detected.COMMAND and (scope.kind == "module" or scope.name == "main"):
        return Spared.TEST_COMMAND
    if any(model.holds_settings(program, scope) for model in models_in_use(program)):
        return Spared.SETTINGS
    statements = scope.body.statements
    guard = statements[index : statements[index].end] if statements else []
    if [part.kind for part in guard] == ["if", "raise"]:
        return Spared.ONLY_REFUSES
    if detected is Detected.MOCK or not guard:
        return None
    answers = any(part.kind == "return" and part.operands[0] != NONE for part in guard)
    chooses = guard[0].kind == "if" or any(scope.each(guard[0].operands, v.Choice))
    return Spared.ONLY_CONFIGURES if chooses and not answers else None

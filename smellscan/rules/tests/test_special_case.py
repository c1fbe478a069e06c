"""Shipped code that knows when it is being tested."""

from collections.abc import Iterable, Iterator

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.pytest.checks import Testing
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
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
    preview = True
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
    is_harmless = detected is not Detected.MOCK and _only_configures(program, scope, probe)
    return Spared.ONLY_CONFIGURES if is_harmless else None


def _only_configures(program: Program, scope: Scope, probe: Id, hops: int = 2) -> bool:
    """Whether what is found out is seen to be used, and never in a guard that gives an answer."""
    uses = []
    for index, statement in enumerate(scope.body.statements):
        if statement.kind == "if" and probe in sources(scope, statement.operands[0]):
            last = scope.body.statements[scope.block(index)[-1]]
            is_answer = last.kind == "return" and scope.source(last) not in (
                "return",
                "return None",
            )
            uses.append(not is_answer or statement.parent != NONE)
    own = scope.body.statements[scope.statement_of(probe)] if scope.body.statements else None
    if own and own.kind == "assign" and scope.get(own.operands[0], v.Choice):
        uses.append(True)
    elif own and hops and own.kind in ("assign", "return"):
        flag = scope.get(own.operands[-1], v.Bound) if scope.kind == "module" else None
        name = scope.name if own.kind == "return" else flag.name if flag else ""
        uses += [_only_configures(program, *read, hops - 1) for read in _reads(program, name)]
    return bool(uses) and all(uses)


def _reads(program: Program, name: str) -> Iterator[tuple[Scope, Id]]:
    """Where shipped code spells the name of a flag, or of a function that gives one."""
    holders = (one for key in ("use:", "call:") for one in program.project.scopes_with(key + name))
    for scope in dict.fromkeys(holders):
        if not scope.module.is_test:
            yield from (
                (scope, at) for at, _ in scope.every(v.Outer, v.Attr) if scope.last_name(at) == name
            )

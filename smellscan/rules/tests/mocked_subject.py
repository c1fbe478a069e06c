"""A test that only checks what it told a mock to return."""

from collections.abc import Iterable

from smellscan.analysis.testing.cases import skips, tests_in
from smellscan.analysis.testing.checks import Check, Testing, checks_in
from smellscan.analysis.testing.mocks import Mocks
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.inference import plain_type_of
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.program.types import Atom, ClassValue, Function
from smellscan.rules.base import ProgramRule


class MockedSubject(ProgramRule):
    name = "mocked-subject"
    family = "tests"
    level = Level.WARNING
    tables = (Testing,)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        for test in tests_in(module):
            checks = checks_in(program, test)
            if not checks or test.children or any(skips(test)):
                continue
            mocks = Mocks(program, test)
            if not all(_is_about_mock(mocks, check) for check in checks):
                continue
            if mocks.is_told_what_to_return and not _runs_real_code(program, mocks, test):
                yield self.finding(
                    f"`{test.name}` only checks what it told a mock, and runs none of the code"
                    " that it is meant to test",
                    test.name_location,
                    evidence=[
                        Evidence(f"`{one.text}` reads the mock", one.location) for one in checks[:2]
                    ],
                    help="call the real code, and mock only what that code depends on",
                )


def _is_about_mock(mocks: Mocks, check: Check) -> bool:
    operands = [one for one in (check.left, check.right) if one != NONE]
    return check.relation != "raises" and any(mocks.is_mocked(check.scope, one) for one in operands)


def _runs_real_code(program: Program, mocks: Mocks, test: Scope) -> bool:
    """Whether any call, fixture or property in a test may reach what is not mocked."""
    plain_fixtures = program.knowledge.load(Testing).plain_fixtures
    calls = list(test.calls())
    # Making the object whose method is patched does not test that method.
    receivers = {
        test.origin(method.base)
        for _, call in calls
        if (method := test.get(call.func, v.Attr)) and mocks.is_patched(test, call)
    }
    for number, parameter in enumerate(test.header.parameters):
        is_harmless = parameter.name in plain_fixtures or number in receivers
        if not is_harmless and not mocks.is_mocked(test, number):
            return True
    for call_id, call in calls:
        is_assertion = test.last_name(call.func).startswith("assert")
        if is_assertion or call_id in receivers or mocks.is_mocked(test, call_id):
            continue
        if not all(map(_is_inert, plain_type_of(program, test, call.func))):
            return True
    return any(
        test.method_of_self(read.base)
        and not read.name.startswith("assert")
        and read_id not in receivers
        and not mocks.is_mocked(test, read_id)
        for read_id, read in test.each(test.body.reads, v.Attr)
    ) or any(one.kind == "import" and one.context for one in test.body.statements)


def _is_inert(atom: Atom) -> bool:
    """Something of the standard library that does not go on to run the project's code."""
    if isinstance(atom, Function):
        module = atom.scopes[-1].module
    elif isinstance(atom, ClassValue):
        module = atom.cls.module
    else:
        return False
    top = module.name.partition(".")[0]
    return top in ("builtins", "json", "datetime", "pathlib", "decimal", "unittest", "typing")

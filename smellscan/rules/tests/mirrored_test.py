"""A test whose expected value is worked out in the same way as the value that it checks."""

from collections.abc import Iterable

from smellscan.conventions.words import says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.terms import term_of
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.pytest.cases import tests_in
from smellscan.frameworks.pytest.checks import Check, Testing, checks_in
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._formulas import (
    is_worked_example,
    mirrored_return,
    produced_by,
    subject_of,
)
from smellscan.rules.tests._wording import Wording, description


class Spared(Reason):
    """See the rule's page."""

    WORKED_EXAMPLE = "worked-example"
    ON_PURPOSE = "on-purpose"


class MirroredTest(ProgramRule):
    name = "mirrored-test"
    family = "tests"
    level = Level.WARNING
    preview = True
    tables = (Testing, Wording)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for test in tests_in(program, module):
            for check in filter(_is_computed_equality, checks_in(program, test)):
                if found := self._same_call(program, check) or self._same_formula(program, check):
                    yield found
                    if isinstance(found, Finding):
                        break

    def _same_formula(self, program: Program, check: Check) -> Finding | Exemption | None:
        test = check.scope
        for actual, expected in ((check.left, check.right), (check.right, check.left)):
            if mirror := mirrored_return(program, test, actual, expected):
                function, returned = mirror
                copy, formula = test.origin(expected), function.quote(returned)
                if is_worked_example(test, copy):
                    return self.exempt(Spared.WORKED_EXAMPLE, check.location)
                return self.finding(
                    f"`{test.name}` works out its expected value with the formula of"
                    f" `{function.name}`, so a wrong formula passes",
                    check.location,
                    evidence=[
                        Evidence(f"the test has `{test.quote(copy)}`", test.head(copy)),
                        Evidence(f"`{function.name}` returns `{formula}`", function.head(returned)),
                    ],
                    help="compare with a literal that was worked out independently",
                )
        return None

    def _same_call(self, program: Program, check: Check) -> Finding | Exemption | None:
        test = check.scope
        earlier, later = sorted(produced_by(test, one) for one in check.operands)
        if not _are_same_call(test, earlier, later) or _acts_between(check, earlier, later):
            return None
        subject = subject_of(program, test, later)
        if subject is None:
            return None
        if _repeats_on_purpose(program, check):
            return self.exempt(Spared.ON_PURPOSE, check.location)
        return self.finding(
            f"`{test.name}` compares `{subject.function.name}` with itself, so any result passes",
            check.location,
            evidence=[
                Evidence("called with these arguments", test.head(earlier)),
                Evidence("and again with the same", test.head(later)),
            ],
            help="compare with a literal, or say in the name that this is a test of determinism",
        )


def _is_computed_equality(check: Check) -> bool:
    test = check.scope
    if check.relation not in ("==", "close"):
        return False
    return not any(test.get(test.origin(one), v.Const) for one in check.operands)


def _are_same_call(test: Scope, earlier: Id, later: Id) -> bool:
    first, second = test.get(earlier, v.Call), test.get(later, v.Call)
    if not first or not second or earlier == later or first.context != second.context:
        return False
    if test.last_name(earlier) != test.last_name(later):
        return False
    is_spelled_alike = _spelling(test, first) == _spelling(test, second)
    return is_spelled_alike and term_of(test, earlier) == term_of(test, later)


def _spelling(test: Scope, call: v.Call) -> list[str]:
    """A call's parts as written, since two objects that were made alike may differ by now."""
    parts = (call.func, *test.arguments(call))
    constants = (test.get(test.origin(one), v.Const) for one in parts)
    return [
        repr(constant.value) if constant else "".join(test.source(part).split())
        for part, constant in zip(parts, constants, strict=True)
    ]


def _acts_between(check: Check, earlier: Id, later: Id) -> bool:
    """Whether a call or a store may change the second answer, or either one before the check."""
    test = check.scope
    own = (test.statement_of(later), check.statement)
    calls = (one for one in test.body.calls if not test.last_name(one).startswith("assert"))
    actions = (*calls, *(store.target for store in test.body.stores))
    end = check.item.first_value
    return any(earlier < one < end and test.statement_of(one) not in own for one in actions)


def _repeats_on_purpose(program: Program, check: Check) -> bool:
    test = check.scope
    others = (one for one in checks_in(program, test) if one != check)
    if any(one.relation in ("==", "!=", "is", "is not", "close") for one in others):
        return True
    wording = program.knowledge.load(Wording)
    has_expected = any("expect" in test.path(side).lower() for side in check.operands)
    phrases = wording.repetition + (() if has_expected else wording.weak_repetition)
    return says(description(test), phrases)

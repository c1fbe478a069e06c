"""A test whose expected value is worked out in the same way as the value that it checks."""

import re
from collections.abc import Iterable

from smellscan.analysis.terms import subterms, term_of
from smellscan.analysis.testing.cases import description, tests_in
from smellscan.analysis.testing.checks import Check, Testing, checks_in
from smellscan.analysis.testing.formulas import mirrored_return, subject_call
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.program.callsites import CallSite
from smellscan.program.program import Program
from smellscan.program.scope import Module, Scope
from smellscan.rules.base import ProgramRule

_REPEATS_ON_PURPOSE = re.compile(
    r"determin|idempot|stab(?:le|il)|same|consisten|repeat|cach|memo|singleton|reproduc|twice|"
    r"again|_eq|equal|hash|identi|reus|compar|multiple|unchanged|second|persist|pure"
)


class MirroredTest(ProgramRule):
    name = "mirrored-test"
    family = "tests"
    level = Level.WARNING
    tables = (Testing,)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        for test in tests_in(module):
            equalities = [
                one for one in checks_in(program, test) if one.relation in ("==", "close")
            ]
            findings = (self._mirror(program, test, check) for check in equalities)
            if finding := next(filter(None, findings), None):
                yield finding

    def _mirror(self, program: Program, test: Scope, check: Check) -> Finding | None:
        if any(test.get(test.origin(one), v.Const) for one in (check.left, check.right)):
            return None
        sites = [subject_call(program, test, one) for one in (check.left, check.right)]
        if sites[0] and sites[1]:
            return self._same_call(program, test, check, sites[0], sites[1])
        for site, expected in zip(sites, (check.right, check.left), strict=True):
            returned = mirrored_return(program, site, expected) if site else NONE
            if site and returned != NONE:
                callee = site.callee
                return self.finding(
                    f"`{test.name}` works out its expected value with the formula of"
                    f" `{callee.name}`, so a wrong formula passes",
                    check.location,
                    evidence=[
                        Evidence(
                            f"the test has `{test.quote(test.origin(expected))}`",
                            test.head(test.origin(expected)),
                        ),
                        Evidence(
                            f"`{callee.name}` returns `{callee.quote(returned)}`",
                            callee.head(returned),
                        ),
                    ],
                    help="compare with a literal that was worked out independently",
                )
        return None

    def _same_call(
        self, program: Program, test: Scope, check: Check, first: CallSite, second: CallSite
    ) -> Finding | None:
        if first.id == second.id or term_of(test, first.id) != term_of(test, second.id):
            return None
        if _REPEATS_ON_PURPOSE.search(description(test)) or len(checks_in(program, test)) > 1:
            return None
        earlier, later = sorted((first.id, second.id))
        receivers = [test.get(one.call.func, v.Attr) for one in (first, second)]
        if len({test.path(one.base) for one in receivers if one}) > 1:
            return None  # two objects, which may differ in ways that their making does not show
        own_calls = sum(kind == "Call" for kind, _, _ in subterms(term_of(test, later)))
        between = [one for one in test.body.calls if earlier < one <= later]
        is_changed = any(earlier < store.target < later for store in test.body.stores)
        is_elsewhere = test.values[earlier].context != test.values[later].context
        is_separate = any(test.statement_of(one) != test.statement_of(later) for one in between)
        if is_changed or is_elsewhere or is_separate or len(between) > own_calls:
            return None
        return self.finding(
            f"`{test.name}` compares `{first.callee.name}` with itself, so any result passes",
            check.location,
            evidence=[
                Evidence("called with these arguments", test.head(one)) for one in (earlier, later)
            ],
            help="compare with a literal, or say in the name that this is a test of determinism",
        )

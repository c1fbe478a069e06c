"""A test whose checks all pass whatever the code does, or that has none."""

from collections.abc import Iterable
from itertools import pairwise

from smellscan.conventions.comments import comments_on, joined
from smellscan.conventions.words import as_prose, says
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.patterns import regex
from smellscan.dataflow.effects import Effects
from smellscan.facts import values as v
from smellscan.frameworks.pytest.cases import marks, never_counts, tests_in
from smellscan.frameworks.pytest.checks import Testing, catching_handler
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import is_in_suite
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import known_ancestors, subclasses
from smellscan.rules.base import ProgramRule
from smellscan.rules.tests._assertion_free import Omission, missing_check
from smellscan.rules.tests._tautologies import Vacuity
from smellscan.rules.tests._vacuity import may_be_checked_elsewhere, vacuous_checks
from smellscan.rules.tests._wording import Wording, description

_PLAIN_MARK = regex(r"pytest|mark|unittest|mock|patch|skip|freeze")
_SENTENCE = regex(r"\w+ \w+ \w+")


class Spared(Reason):
    """See the rule's page."""

    SKIPPED = "skipped"
    CHECKED_ELSEWHERE = "checked-elsewhere"
    SCRIPT_STEP = "script-step"
    TEST_INPUT = "test-input"
    ONLY_RUNS = "only-runs"
    TESTS_COMPARISON = "tests-comparison"
    EMPTY_ON_PURPOSE = "empty-on-purpose"


class TestCannotFail(ProgramRule):
    name = "test-cannot-fail"
    family = "tests"
    level = Level.WARNING
    tables = (Testing, Effects, Wording)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        for test in tests_in(program, module):
            vacuous = vacuous_checks(program, test)
            omission = missing_check(test) if vacuous == {} else None
            if vacuous is None or not (vacuous or omission):
                continue
            if reason := _why_spared(program, test, vacuous):
                yield self.exempt(reason, test.name_location)
            elif omission:
                finding = self.finding(
                    f"`{test.name}` {omission.value}",
                    test.name_location,
                    level=Level.NOTE,
                    help="assert what you expect, or mark the test as skipped",
                )
                is_sure = omission in (Omission.EMPTY, Omission.RETURNED)
                yield finding if is_sure else self.tentative(finding)
            else:
                yield self._vacuous(program, test, list(vacuous.items()))

    def _vacuous(self, program: Program, test: Scope, checks: list[tuple[int, Vacuity]]) -> Finding:
        evidence = []
        for index, why in checks[:3]:
            check = test.body.statements[index]
            evidence.append(Evidence(f"`{test.quote(check)}` {why.value[0]}", test.head(check)))
        caught = (index for index, why in checks if why is Vacuity.CAUGHT)
        if handler := next((catching_handler(program, test, index) for index in caught), None):
            evidence.append(Evidence("this handler catches the failed assertion", handler.location))
        # A misspelt method is mended on its own line; the others call for a new test.
        misspelt = [index for index, why in checks if why is Vacuity.MADE_UP_BY_MOCK]
        return self.finding(
            f"no check in `{test.name}` can fail, so it passes whatever the code returns",
            test.head(test.body.statements[misspelt[0]]) if misspelt else test.name_location,
            evidence=evidence,
            help=checks[0][1].value[1],
        )


def _why_spared(program: Program, test: Scope, vacuous: dict[int, Vacuity]) -> Spared | None:
    wording, kinds = program.knowledge.load(Wording), set(vacuous.values())
    if never_counts(program, test):
        return Spared.SKIPPED
    is_plain = all(_PLAIN_MARK.match(scope.source(mark)) for scope, mark in marks(test))
    if not (vacuous or is_plain) or may_be_checked_elsewhere(program, test, vacuous):
        return Spared.CHECKED_ELSEWHERE
    if _is_step_of_a_script(test) or (not vacuous and _reports_to_its_script(test)):
        return Spared.SCRIPT_STEP
    if _is_input_of_a_test(program, test):
        return Spared.TEST_INPUT
    if kinds <= {Vacuity.CONSTANT, Vacuity.ALWAYS_TRUE}:
        if "smoke" in test.module.path or says(description(test), wording.smoke):
            return Spared.ONLY_RUNS
        return Spared.EMPTY_ON_PURPOSE if _is_empty_on_purpose(program, test) else None
    compares = kinds <= {Vacuity.SELF_COMPARISON, Vacuity.NOT_ASSERTED}
    is_named_so = says(as_prose(test.name), wording.comparison)
    return Spared.TESTS_COMPARISON if compares and is_named_so else None


def _is_step_of_a_script(test: Scope) -> bool:
    """Whether its own file gives it arguments, or runs it where no runner is likely to."""
    module = test.module
    if not test.owner and test.header.parameters and "call:" + test.name in module.facts.index:
        return True
    is_called = any(key + test.name in module.facts.index for key in ("call:", "use:"))
    return is_called and not is_in_suite(module.path) and "import:pytest" not in module.facts.index


def _reports_to_its_script(test: Scope) -> bool:
    """Whether it returns its outcome to its own file's `main`, or top level, which uses that."""
    if test.owner or missing_check(test) is not Omission.RETURNED:
        return False
    for scope in test.module.scopes_with("call:" + test.name):
        if scope.kind == "module" or scope.qualname == "main":
            bare = [each.operands[0] for each in scope.body.statements if each.kind == "expr"]
            dropped = {*bare, *(awaited.value for _, awaited in scope.each(bare, v.Await))}
            for _, call in scope.each(bare, v.Call):
                if scope.last_name(call.func) in ("run", "run_until_complete"):
                    dropped.update(call.args)
            if any(at not in dropped for at, _ in scope.calls_named(test.name)):
                return True
    return False


def _is_input_of_a_test(program: Program, test: Scope) -> bool:
    """Whether another test has its dotted name, or its package's, as tests of a test runner do."""
    parts = [*test.module.path.removesuffix(".py").split("/"), *test.qualname.split(".")]
    return any(
        type(value) is v.Const and str(value.value).endswith(f"{parent}.{name}")
        for parent, name in pairwise(parts[1:])
        for scope in program.project.scopes_with("text:" + name)
        if scope.module.is_test and scope.module is not test.module
        for value in scope.values
    )


def _is_empty_on_purpose(program: Program, test: Scope) -> bool:
    """Whether a comment explains it, it switches off an inherited test, or a subclass fills it."""
    if not test.is_placeholder:
        return False
    cls = test.owner
    relatives = (*known_ancestors(program, cls)[1:], *subclasses(program, cls)) if cls else ()
    remark = joined(comments_on(test.module, test.header.line, test.header.end_line))
    is_postponed = says(remark, program.knowledge.load(Wording).postponing)
    is_explained = bool(_SENTENCE.search(remark)) and not is_postponed
    return is_explained or any(test.name in relative.body.bindings for relative in relatives)
